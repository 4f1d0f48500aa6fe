#include "codec/pipeline/track_ends.h"

#include <algorithm>
#include <map>

#include "base/status_macros.h"
#include "codec/media/clock.h"
#include "codec/plan/track_plan.h"

namespace transcoded::pipeline {
namespace {

constexpr Micros kHeaderRounding = std::chrono::milliseconds(500);

// Follows one track to where it ends on the output's clock. Like a decoder, it gives the clock the
// pictures in the order shown. Decoding times would not do: Matroska stores none.
class EndFinder {
 public:
  // Only video has a frame rate.
  EndFinder(media::Timeline& timeline, AVRational time_base, std::optional<AVRational> frame_rate)
      : timeline_(timeline),
        time_base_(time_base),
        is_video_(frame_rate.has_value()),
        step_(frame_rate ? av_rescale_q(1, av_inv_q(*frame_rate), time_base) : 0),
        clock_(timeline, time_base, step_) {}

  void Add(const AVPacket& packet) {
    constexpr size_t kMostReordered = 16;
    if (media::IsHidden(packet)) return;
    // A program stream leaves most pictures without a time.
    const int64_t stamp = packet.pts != AV_NOPTS_VALUE ? packet.pts : next_stamp_;
    if (stamp == AV_NOPTS_VALUE) return;
    const int64_t duration =
        std::clamp<int64_t>(packet.duration, 0, ToTicks(kLongestTime, time_base_));
    // Which track meets a restart first decides where all go on, so this one must not wait.
    const bool restarts = media::IsKeyframe(packet) && av_sat_add64(stamp, step_) < next_stamp_;
    next_stamp_ = av_sat_add64(stamp, is_video_ ? step_ : duration);
    if (media::IsKeyframe(packet)) PlaceAllBut(0);
    waiting_.emplace(stamp, duration);
    // While a picture waits, it still shows that a pause in the sound is real.
    if (is_video_ && !restarts) timeline_.Witness(stamp, time_base_);
    PlaceAllBut(is_video_ && !restarts ? kMostReordered : 0);
  }

  Micros Finish() {
    PlaceAllBut(0);
    return end_;
  }

 private:
  void PlaceAllBut(size_t count) {
    for (; waiting_.size() > count; waiting_.erase(waiting_.begin())) {
      const auto [stamp, stated] = *waiting_.begin();
      const int64_t time = clock_.Place(stamp, is_video_ ? 0 : stated);
      const int64_t duration = is_video_ ? clock_.CredibleDuration(time, stated) : stated;
      end_ = ToBoundedMicros(time + duration, time_base_);
    }
  }

  media::Timeline& timeline_;
  AVRational time_base_;
  bool is_video_;
  int64_t step_;
  media::TrackClock clock_;
  int64_t next_stamp_ = AV_NOPTS_VALUE;
  // Durations, by timestamp.
  std::multimap<int64_t, int64_t> waiting_;
  Micros end_{0};
};

bool KeepsOwnSound(const plan::Request& request) {
  return request.audio.input.empty() && request.audio.codec != plan::AudioCodec::kNone;
}

}  // namespace

absl::Status MeasureEndsFromTail(media::ProgressTracker& tracker, ProbedInput& input) {
  plan::SourceInfo& source = input.source;
  if (!source.video || !source.duration || !input.demuxer->seekable() ||
      !media::IsOneOf(*input.demuxer->format().iformat, "matroska,flv,mpegts"))
    return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::unique_ptr<media::Demuxer> demuxer, input.OpenAgain());
  const Micros stated_end = source.start + *source.duration;
  RETURN_IF_ERROR(demuxer->SeekBefore(source.video->track, stated_end - media::kLongestPause));
  for (;;) {
    RETURN_IF_ERROR(tracker.Step());
    ASSIGN_OR_RETURN(const media::PacketPtr packet, demuxer->Read());
    if (!packet) return absl::OkStatus();
    const int number = packet->stream_index;
    if (packet->pts == AV_NOPTS_VALUE || number >= std::ssize(source.tracks)) continue;
    plan::TrackInfo& track = source.tracks[number];
    if (track.kind != plan::TrackKind::kVideo && track.kind != plan::TrackKind::kAudio) continue;
    const AVRational time_base = demuxer->stream(number).time_base;
    const Micros start = std::min(ToMicros(packet->pts, time_base), stated_end);
    // FLV gives a picture no duration.
    const Micros duration =
        packet->duration > 0 || number != source.video->track
            ? std::clamp(ToMicros(packet->duration, time_base), Micros(0), *source.duration)
            : ToMicros(1, av_inv_q(source.video->frame_rate));
    track.end = std::max(track.end.value_or(source.start), std::min(start + duration, stated_end));
  }
}

absl::Status MeasureEndsByReading(std::span<const plan::Request> requests,
                                  media::ProgressTracker& tracker, ProbedInput& input) {
  plan::SourceInfo& source = input.source;
  const plan::Request& request = requests.front();
  std::vector<int> numbers = plan::TracksOfKind(source, plan::TrackKind::kAudio);
  if (source.video) numbers.insert(numbers.begin(), source.video->track);
  // The planner refuses a start that is out of range.
  if (numbers.empty() || !input.demuxer->seekable() ||
      (source.video && !source.video->has_timestamps) || request.start < Micros(0) ||
      request.start > kLongestTime)
    return absl::OkStatus();

  ASSIGN_OR_RETURN(const std::unique_ptr<media::Demuxer> demuxer, input.OpenAgain());
  const Micros origin = source.start + request.start;
  if (request.start > Micros(0) && !input.demuxer->clock_restarts())
    RETURN_IF_ERROR(demuxer->SeekBefore(numbers.front(), origin));
  media::Timeline timeline(origin, request.start);
  if (source.duration) timeline.stated_end = *source.duration - request.start;
  std::map<int, EndFinder> finders;
  for (const int number : numbers) {
    const bool is_video = source.video && number == source.video->track;
    if (!is_video && source.video && std::ranges::none_of(requests, KeepsOwnSound)) continue;
    finders.try_emplace(number, timeline, demuxer->stream(number).time_base,
                        is_video ? std::optional(source.video->frame_rate) : std::nullopt);
  }
  for (;;) {
    RETURN_IF_ERROR(tracker.Step());
    ASSIGN_OR_RETURN(const media::PacketPtr packet, demuxer->Read());
    if (!packet) break;
    if (const auto found = finders.find(packet->stream_index); found != finders.end()) {
      found->second.Add(*packet);
    } else if (std::ranges::count(numbers, packet->stream_index) > 0) {
      timeline.Witness(packet->pts, demuxer->stream(packet->stream_index).time_base);
    }
    if (timeline.frontier.value_or(Micros(0)) - media::kLongestPause >
        request.duration.value_or(Micros::max()))
      return absl::OkStatus();
  }
  std::map<int, Micros> ends;
  Micros latest{0};
  for (auto& [number, finder] : finders) latest = std::max(latest, ends[number] = finder.Finish());
  const bool was_wrong = !source.duration || timeline.leaps > 0 ||
                         request.start + latest > *source.duration + kHeaderRounding;
  for (const auto& [number, end] : ends) {
    std::optional<Micros>& known = source.tracks[number].end;
    // MP4 adds up decoding times, which may leave out a pause before the last pictures.
    if (end > Micros(0) && (was_wrong || !known || origin + end > *known + kHeaderRounding))
      known = origin + end;
  }
  if (was_wrong && latest > Micros(0)) source.duration = request.start + latest;
  return absl::OkStatus();
}

absl::Status MeasureVideoEnd(const plan::Request& request, bool from_tail,
                             media::ProgressTracker& tracker, ProbedInput& input) {
  plan::SourceInfo& source = input.source;
  const Micros wanted = request.duration.value_or(kLongestTime);
  // The planner refuses times that are out of range.
  if (!source.video || !input.demuxer->seekable() || request.start < Micros(0) ||
      request.start > kLongestTime || wanted <= Micros(0) || wanted > kLongestTime)
    return absl::OkStatus();
  const plan::VideoInfo& video = *source.video;
  const Micros origin = source.start + request.start;
  ASSIGN_OR_RETURN(const std::unique_ptr<media::Demuxer> demuxer, input.OpenAgain());
  media::Timeline timeline(origin, request.start);
  Micros from = origin;
  if (source.duration) {
    const Micros stated_end = timeline.stated_end.emplace(*source.duration - request.start);
    timeline.trusts_pauses = from_tail && video.has_timestamps;
    if (timeline.trusts_pauses) from += std::min(stated_end, wanted);
  }
  if (from > source.start && video.has_timestamps && !input.demuxer->clock_restarts())
    RETURN_IF_ERROR(demuxer->SeekBefore(video.track, from, Micros(0)));

  EndFinder finder(timeline, demuxer->stream(video.track).time_base, video.frame_rate);
  // Without timestamps, each picture lasts for one frame's time.
  int64_t pictures = 0;
  const auto counted = [&] {
    return ToMicros(pictures, av_inv_q(video.frame_rate)) - request.start;
  };
  while ((video.has_timestamps ? timeline.frontier.value_or(Micros(0)) : counted()) < wanted) {
    RETURN_IF_ERROR(tracker.Step());
    ASSIGN_OR_RETURN(const media::PacketPtr packet, demuxer->Read());
    if (!packet) break;
    const AVStream& stream = demuxer->stream(packet->stream_index);
    if (stream.index == video.track) {
      ++pictures;
      finder.Add(*packet);
    } else if (stream.codecpar->codec_type == AVMEDIA_TYPE_AUDIO) {
      timeline.Witness(packet->pts, stream.time_base);
    }
  }
  if (pictures > 0)
    source.video_end = origin + (video.has_timestamps ? finder.Finish() : counted());
  return absl::OkStatus();
}

}  // namespace transcoded::pipeline
