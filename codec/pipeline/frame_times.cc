#include "codec/pipeline/frame_times.h"

#include <algorithm>

#include "base/status_macros.h"
#include "codec/software/software_stages.h"

namespace transcoded::pipeline {
namespace {

// Over 18 hours at 60 frames a second.
constexpr size_t kMostFrameTimes = 4'000'000;

}  // namespace

absl::StatusOr<std::optional<Micros>> FirstFrameTime(media::Demuxer& demuxer,
                                                     const plan::SourceInfo& source,
                                                     const plan::Limits& limits,
                                                     media::ProgressTracker& tracker) {
  const plan::VideoInfo& video = source.video.value();
  const AVStream& stream = demuxer.stream(video.track);
  // Only a decoder knows which of the first packets can be shown.
  ASSIGN_OR_RETURN(const std::unique_ptr<stage::Decoder> decoder,
                   software::OpenSoftwareDecoder(stream, limits, 1, /*low_latency=*/false));
  std::optional<int64_t> first;
  const stage::FrameSink note_first = [&](const stage::Frame& frame) {
    first = first.value_or(frame.info().pts);
    return absl::OkStatus();
  };
  for (std::optional<int64_t> keyframe; !first;) {
    RETURN_IF_ERROR(tracker.Step());
    ASSIGN_OR_RETURN(const media::PacketPtr packet, demuxer.Read());
    if (packet && packet->stream_index != video.track) continue;
    // Whatever is shown before a keyframe is stored right after it.
    if (!packet || (keyframe && packet->pts > *keyframe)) break;
    if (media::IsKeyframe(*packet) && !media::IsHidden(*packet)) keyframe = packet->pts;
    RETURN_IF_ERROR(decoder->Decode(packet.get(), note_first));
  }
  RETURN_IF_ERROR(decoder->Decode(nullptr, note_first));
  if (first.value_or(AV_NOPTS_VALUE) == AV_NOPTS_VALUE) return std::nullopt;
  return std::max(ToBoundedMicros(first.value_or(0), stream.time_base) - source.start, Micros(0));
}

absl::StatusOr<std::vector<Micros>> FrameTimes(media::Demuxer& demuxer,
                                               const plan::SourceInfo& source,
                                               media::ProgressTracker& tracker) {
  const plan::VideoInfo& video = source.video.value();
  std::vector<Micros> times;
  for (int track = 0; track < demuxer.track_count(); ++track) {
    if (track != video.track) demuxer.Ignore(track);
  }
  while (true) {
    RETURN_IF_ERROR(tracker.Step());
    ASSIGN_OR_RETURN(const media::PacketPtr packet, demuxer.Read());
    if (!packet) break;
    if (packet->stream_index != video.track || media::IsHidden(*packet)) continue;
    if ((video.has_timestamps && packet->pts == AV_NOPTS_VALUE) || times.size() == kMostFrameTimes)
      return std::vector<Micros>();
    times.push_back(video.has_timestamps
                        ? ToBoundedMicros(packet->pts, demuxer.stream(video.track).time_base) -
                              source.start
                        : ToMicros(std::ssize(times), av_inv_q(video.frame_rate)));
  }
  std::ranges::sort(times);
  return times;
}

}  // namespace transcoded::pipeline
