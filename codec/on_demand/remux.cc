#include "codec/on_demand/remux.h"

#include <algorithm>
#include <vector>

#include "base/status_macros.h"
#include "codec/package/segment_muxer.h"

namespace transcoded::on_demand {
namespace {

using Packets = std::vector<media::PacketPtr>;

// From a keyframe through the first one at or after `end`, with their times on the output's clock.
absl::StatusOr<Packets> ReadThrough(const pipeline::OutputContext& context, media::Demuxer& demuxer,
                                    std::optional<Micros> end) {
  const plan::VideoPlan& video = context.plan.video.value();
  const AVStream& stream = demuxer.stream(video.source.track);
  Packets packets;
  for (int64_t bytes = 0; bytes < package::kLargestSegment;) {
    RETURN_IF_ERROR(context.tracker.Step());
    ASSIGN_OR_RETURN(media::PacketPtr packet, demuxer.Read());
    if (!packet) return packets;
    const bool keyframe = media::IsKeyframe(*packet);
    if (packet->stream_index != stream.index || packet->pts == AV_NOPTS_VALUE ||
        media::IsCorrupt(*packet) || (packets.empty() && !keyframe)) {
      continue;
    }
    av_packet_rescale_ts(packet.get(), stream.time_base, video.time_base);
    packet->pts -= ToTicks(context.plan.origin, video.time_base);
    if (packet->duration <= 0)
      packet->duration = av_rescale_q(1, av_inv_q(video.frame_rate), video.time_base);
    const Micros time = ToMicros(packet->pts, video.time_base);
    bytes += packet->size;
    packets.push_back(std::move(packet));
    if (keyframe && end && time + kRoundingSlack >= *end) return packets;
  }
  return Error(kInputOverLimit, "a segment would be over 512 MiB");
}

size_t NearestKeyframe(const Packets& packets, int64_t time) {
  const auto distance = [&](const media::PacketPtr& packet) {
    return media::IsKeyframe(*packet) ? std::abs(packet->pts - time) : INT64_MAX;
  };
  return std::ranges::min_element(packets, {}, distance) - packets.begin();
}

}  // namespace

absl::Status RemuxRange(const pipeline::OutputContext& context, media::Demuxer& demuxer,
                        Micros begin, std::optional<Micros> end) {
  const plan::VideoPlan& video = context.plan.video.value();
  const AVStream& stream = demuxer.stream(video.source.track);
  RETURN_IF_ERROR(
      demuxer.SeekBefore(stream.index, context.plan.origin + begin + kRoundingSlack, Micros(0)));
  for (int track = 0; track < demuxer.track_count(); ++track) {
    if (track != stream.index) demuxer.Ignore(track);
  }
  ASSIGN_OR_RETURN(Packets packets, ReadThrough(context, demuxer, end));
  if (packets.empty()) return Error(kBadInput, "the input has nothing for this segment");
  context.output.AddTrack(
      0, {stream.codecpar, video.time_base, &stream, video.frame_rate, {}, media::kCopiedVideo});
  RETURN_IF_ERROR(context.output.Open());
  const size_t first = NearestKeyframe(packets, ToTicks(begin, video.time_base));
  const size_t after =
      end ? NearestKeyframe(packets, ToTicks(*end, video.time_base)) : packets.size();
  if (after <= first && end > begin)
    return Error(kBadInput, "the video's keyframes are not where its index says");
  for (size_t i = first; i < std::max(after, first + 1); ++i) {
    context.output.CountFrame();
    RETURN_IF_ERROR(context.output.Write(0, 0, std::move(packets[i])));
  }
  return absl::OkStatus();
}

}  // namespace transcoded::on_demand
