#include "codec/pipeline/packet_thinner.h"

#include <algorithm>

#include "base/status_macros.h"
#include "codec/media/bitstream.h"

namespace transcoded::pipeline {
namespace {

constexpr size_t kMostGopBytes = size_t{64} << 20;
constexpr size_t kMostPackets = 2000;

bool KeyframesAreAlwaysClean(AVCodecID codec) {
  const AVCodecDescriptor* descriptor = avcodec_descriptor_get(codec);
  return descriptor != nullptr && (descriptor->props & AV_CODEC_PROP_REORDER) == 0;
}

}  // namespace

PacketThinner::PacketThinner(AVCodecID codec, media::ElementaryStreamFilter filter,
                             IsNeeded is_needed, Sink sink)
    : codec_(codec),
      filter_(std::move(filter)),
      is_needed_(std::move(is_needed)),
      sink_(std::move(sink)) {}

absl::Status PacketThinner::Push(const AVPacket& packet) {
  if (packet.pts == AV_NOPTS_VALUE) return Error(kCannotSplit, "a picture has no timestamp");
  ASSIGN_OR_RETURN(const media::PacketPtr bare, filter_.Apply(packet));
  if (media::IsKeyframe(packet)) {
    const bool clean = KeyframesAreAlwaysClean(codec_) ||
                       (bare && media::IsCleanStart(codec_, media::BytesOf(*bare)));
    RETURN_IF_ERROR(clean ? SendNeeded(packet.pts) : SendAll());
    passing_through_ = false;
  }
  // A new header must reach the decoder, whatever becomes of its picture.
  passing_through_ =
      passing_through_ || bytes_ > kMostGopBytes || gop_.size() > kMostPackets ||
      av_packet_get_side_data(&packet, AV_PKT_DATA_NEW_EXTRADATA, nullptr) != nullptr;
  const bool disposable =
      codec_ == AV_CODEC_ID_H264 && bare && media::IsH264Disposable(media::BytesOf(*bare));
  gop_.push_back({media::ClonePacket(packet), !disposable});
  bytes_ += packet.size;
  return passing_through_ ? SendAll() : absl::OkStatus();
}

absl::Status PacketThinner::Flush() {
  // The last picture's length is not certain, so nothing at the very end is left out.
  return SendAll();
}

absl::Status PacketThinner::SendNeeded(int64_t next_pts) {
  std::vector<Held*> shown;
  for (Held& held : gop_) {
    if ((held.packet->flags & AV_PKT_FLAG_DISCARD) == 0) shown.push_back(&held);
  }
  std::sort(shown.begin(), shown.end(),
            [](const Held* a, const Held* b) { return a->packet->pts < b->packet->pts; });
  for (size_t i = 0; i < shown.size(); ++i) {
    AVPacket& packet = *shown[i]->packet;
    const int64_t until = i + 1 < shown.size() ? shown[i + 1]->packet->pts : next_pts;
    // The first picture also stands for any instant before it.
    shown[i]->selected = (i == 0 && !sent_any_) || is_needed_(packet.pts, until);
    // Its successor may never be decoded to show where it ends.
    packet.duration = until - packet.pts;
  }
  while (!gop_.empty() && !gop_.back().selected) gop_.pop_back();
  std::erase_if(gop_, [](const Held& held) { return !held.selected && !held.referenced; });
  return SendAll();
}

absl::Status PacketThinner::SendAll() {
  bytes_ = 0;
  for (const Held& held : std::exchange(gop_, {})) {
    sent_any_ = true;
    RETURN_IF_ERROR(sink_(*held.packet));
  }
  return absl::OkStatus();
}

}  // namespace transcoded::pipeline
