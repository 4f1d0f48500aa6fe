#include "codec/pipeline/frame_counter.h"

#include <algorithm>

namespace transcoded::pipeline {
namespace {

constexpr size_t kMostEarlierPackets = 4096;

// Others have packets that show nothing: hidden frames, or frames that are not coded.
bool HasAFrameInEachPacket(AVCodecID codec) {
  const AVCodecDescriptor* descriptor = avcodec_descriptor_get(codec);
  return codec == AV_CODEC_ID_H264 || codec == AV_CODEC_ID_HEVC || codec == AV_CODEC_ID_AV1 ||
         codec == AV_CODEC_ID_MPEG2VIDEO ||
         (descriptor != nullptr && (descriptor->props & AV_CODEC_PROP_INTRA_ONLY) != 0);
}

}  // namespace

FrameCounter::FrameCounter(AVCodecID codec)
    : codec_(codec), countable_(HasAFrameInEachPacket(codec)) {}

void FrameCounter::AddPacket(const AVPacket& packet) {
  countable_ =
      countable_ && packet.pts != AV_NOPTS_VALUE && earlier_packets_.size() < kMostEarlierPackets;
  if (!countable_ || media::IsHidden(packet)) return;
  if (!first_frame_) {
    earlier_packets_.push_back(packet.pts);
  } else if (packet.pts >= *first_frame_) {
    ++packets_;
  }
}

void FrameCounter::AddFrame(const stage::FrameInfo& frame) {
  // Each field may have a packet of its own.
  if (frame.interlaced && codec_ != AV_CODEC_ID_MPEG2VIDEO) countable_ = false;
  ++frames_;
  if (first_frame_) return;
  first_frame_ = frame.pts;
  packets_ = std::ranges::count_if(earlier_packets_, [&](int64_t pts) { return pts >= frame.pts; });
}

int64_t FrameCounter::missing_frames() const {
  return countable_ ? std::max<int64_t>(packets_ - frames_, 0) : 0;
}

}  // namespace transcoded::pipeline
