#include "codec/on_demand/survey.h"

#include <algorithm>
#include <set>

#include "base/status_macros.h"
#include "codec/media/bitstream.h"
#include "codec/media/clock.h"
#include "codec/media/packet_filter.h"
#include "codec/plan/on_demand_plan.h"
#include "codec/plan/track_plan.h"

namespace transcoded::on_demand {
namespace {

constexpr Micros kHeaderRounding = std::chrono::seconds(2);
// So many keyframes are looked at, to see that the index tells the truth.
constexpr size_t kKeyframeSamples = 6;
constexpr size_t kMostDoubtfulKeyframes = 100;

Micros DurationOf(const AVPacket& packet, const AVStream& stream, const plan::SourceInfo& source) {
  if (packet.duration > 0)
    return std::min(ToBoundedMicros(packet.duration, stream.time_base), kLongestTime);
  return source.video && stream.index == source.video->track
             ? ToMicros(1, av_inv_q(source.video->frame_rate))
             : Micros(0);
}

// Whether an IDR picture is shown at about that time, on the input's clock.
absl::StatusOr<bool> HasCleanStartAt(media::Demuxer& demuxer, const plan::VideoInfo& video,
                                     Micros time) {
  const AVStream& stream = demuxer.stream(video.track);
  const Micros half_frame = ToMicros(1, av_inv_q(video.frame_rate)) / 2;
  RETURN_IF_ERROR(demuxer.SeekBefore(video.track, time + half_frame, Micros(0)));
  ASSIGN_OR_RETURN(const AVPacket* keyframe, demuxer.PeekKeyframe(video.track));
  if (keyframe == nullptr || keyframe->pts == AV_NOPTS_VALUE || media::IsHidden(*keyframe) ||
      std::chrono::abs(ToBoundedMicros(keyframe->pts, stream.time_base) - time) > half_frame) {
    return false;
  }
  ASSIGN_OR_RETURN(media::ElementaryStreamFilter filter,
                   media::ElementaryStreamFilter::Create(*stream.codecpar));
  ASSIGN_OR_RETURN(const media::PacketPtr bare, filter.Apply(*keyframe));
  return bare && media::IsCleanStart(AV_CODEC_ID_H264, media::BytesOf(*bare));
}

void MeasureBitrates(const std::map<Micros, int64_t>& positions, Micros end, int64_t input_bytes,
                     Remux& remux) {
  const auto bitrate = [](int64_t bytes, Micros time) {
    return av_rescale(bytes, 8'000'000, std::max<int64_t>(time.count(), 1));
  };
  remux.peak = remux.average = bitrate(input_bytes, end);
  for (size_t i = 1; i < remux.cuts.size(); ++i) {
    const int64_t bytes =
        positions.at(remux.cuts[i]) - positions.lower_bound(remux.cuts[i - 1])->second;
    remux.peak = std::max(remux.peak, bitrate(bytes, remux.cuts[i] - remux.cuts[i - 1]));
  }
}

}  // namespace

absl::StatusOr<TrackEnds> FindEnds(const pipeline::ProbedInput& input,
                                   media::ProgressTracker& tracker) {
  const plan::SourceInfo& source = input.source;
  ASSIGN_OR_RETURN(const std::unique_ptr<media::Demuxer> demuxer, input.OpenAgain());
  std::vector<int> tracks = plan::TracksOfKind(source, plan::TrackKind::kAudio);
  if (source.video) tracks.insert(tracks.begin(), source.video->track);
  if (source.duration && !tracks.empty()) {
    RETURN_IF_ERROR(demuxer->SeekBefore(tracks.front(),
                                        source.start + *source.duration - media::kLongestPause));
  }
  TrackEnds found;
  while (true) {
    RETURN_IF_ERROR(tracker.Step());
    ASSIGN_OR_RETURN(const media::PacketPtr packet, demuxer->Read());
    if (!packet) break;
    const int track = packet->stream_index;
    if (std::ranges::count(tracks, track) == 0) continue;
    if (media::IsHidden(*packet)) {
      found.hides_frames |= source.video && track == source.video->track;
      continue;
    }
    const AVStream& stream = demuxer->stream(track);
    Micros& end = found.ends.try_emplace(track, source.start).first->second;
    const int64_t stamp = packet->pts != AV_NOPTS_VALUE ? packet->pts : packet->dts;
    const Micros begin = stamp != AV_NOPTS_VALUE ? ToBoundedMicros(stamp, stream.time_base) : end;
    end = std::max(end, begin + DurationOf(*packet, stream, source));
  }
  const auto ends_early = [&](const auto& measured) {
    return measured.second + kHeaderRounding < source.tracks[measured.first].end;
  };
  found.cut_short = demuxer->saw_truncation() || std::ranges::any_of(found.ends, ends_early);
  return found;
}

bool IsUnbroken(const media::Demuxer& demuxer, int track, Micros origin, Micros longest_gap) {
  // Every packet of audio is a keyframe.
  const std::vector<media::Demuxer::IndexEntry> packets = demuxer.IndexedKeyframes(track);
  const auto is_gap = [&](const auto& one, const auto& next) {
    return next.time - one.time >= longest_gap;
  };
  return !packets.empty() && packets.front().time - origin < longest_gap &&
         std::ranges::adjacent_find(packets, is_gap) == packets.end();
}

absl::StatusOr<Remux> FindRemux(const pipeline::ProbedInput& input, const plan::Plan& plan,
                                Micros interval, Micros end, int64_t input_bytes) {
  const plan::VideoInfo& video = plan.video.value().source;
  ASSIGN_OR_RETURN(const std::unique_ptr<media::Demuxer> demuxer, input.OpenAgain());
  ASSIGN_OR_RETURN(const AVPacket* first, demuxer->PeekKeyframe(video.track));
  const Remux unfit{.why_not = "it does not begin anew at each keyframe of its index"};
  if (first == nullptr || first->pts == AV_NOPTS_VALUE || media::IsHidden(*first)) return unfit;
  const Micros start =
      ToBoundedMicros(first->pts, demuxer->stream(video.track).time_base) - plan.origin;
  const bool first_reorders = first->pts != first->dts;
  // Matroska reads its index only when it first seeks.
  RETURN_IF_ERROR(demuxer->SeekBefore(video.track, plan.origin + end));
  const std::vector<media::Demuxer::IndexEntry> index = demuxer->IndexedKeyframes(video.track);
  if (index.empty() || start < Micros(0) || start >= interval / 2) return unfit;

  // MP4's index has decoding times, which lie a steady delay before the others, unless the frames
  // around are unevenly spaced.
  const bool reorders = first_reorders && media::IsOneOf(*demuxer->format().iformat, "mov");
  const Micros frame = ToMicros(1, av_inv_q(video.frame_rate));
  std::set<Micros> doubtful;
  std::vector<Micros> keyframes;
  std::map<Micros, int64_t> positions;
  for (const media::Demuxer::IndexEntry& entry : index) {
    keyframes.push_back(entry.time - index.front().time + start);
    positions[keyframes.back()] = entry.position;
    if (reorders && entry.unevenness > frame / 4) doubtful.insert(keyframes.back());
  }
  Remux remux{.cuts = plan::CutsAtKeyframes(keyframes, interval, end)};
  if (remux.cuts.empty()) return Remux{.why_not = "its keyframes are over 10 s apart"};
  std::erase_if(doubtful,
                [&](Micros time) { return !std::ranges::binary_search(remux.cuts, time); });
  if (doubtful.size() > kMostDoubtfulKeyframes)
    return Remux{.why_not = "its frames are unevenly spaced"};
  for (size_t sample = 0; sample < kKeyframeSamples; ++sample)
    doubtful.insert(std::max(start, remux.cuts[sample * remux.cuts.size() / kKeyframeSamples]));
  for (const Micros cut : doubtful) {
    ASSIGN_OR_RETURN(const bool clean, HasCleanStartAt(*demuxer, video, plan.origin + cut));
    if (!clean) return unfit;
  }
  MeasureBitrates(positions, end, input_bytes, remux);
  return remux;
}

}  // namespace transcoded::on_demand
