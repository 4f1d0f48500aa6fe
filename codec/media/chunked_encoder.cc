#include "codec/media/chunked_encoder.h"

#include <utility>

#include "base/status_macros.h"

namespace transcoded::media {
namespace {

// In frames of about 20 ms. The lead-in lets the rate control and the choice of windows settle,
// and the lead-out is what the encoder looks ahead to.
constexpr size_t kChunkFrames = 256;
constexpr size_t kLeadIn = 16;
constexpr size_t kLeadOut = 4;

}  // namespace

absl::Status ChunkedEncoder::Encode(AvFramePtr frame) {
  frames_.push_back(std::move(frame));
  if (frames_.size() < kLeadIn + kChunkFrames + kLeadOut) return absl::OkStatus();
  RETURN_IF_ERROR(DeliverUntil(threads_ - 1));
  StartChunk(frames_[kLeadIn + kChunkFrames]->pts);
  frames_.erase(frames_.begin(), frames_.begin() + kChunkFrames);
  return absl::OkStatus();
}

absl::Status ChunkedEncoder::Flush() {
  if (!frames_.empty()) StartChunk(INT64_MAX);
  frames_.clear();
  return DeliverUntil(0);
}

void ChunkedEncoder::StartChunk(int64_t end) {
  std::vector<AvFramePtr> frames;
  frames.reserve(frames_.size());
  for (const AvFramePtr& frame : frames_)
    frames.emplace_back(Allocated(av_frame_clone(frame.get())));
  auto encode = [this, frames = std::move(frames), begin = std::exchange(begin_, end),
                 end]() mutable -> absl::StatusOr<Packets> {
    ASSIGN_OR_RETURN(const CodecContextPtr encoder, open_());
    Packets packets;
    const PacketSink keep = [&](PacketPtr packet) {
      if (packet->pts >= begin && packet->pts < end) packets.push_back(std::move(packet));
      return absl::OkStatus();
    };
    for (const AvFramePtr& frame : std::exchange(frames, {})) {
      RETURN_IF_ERROR(EncodeFrame(*encoder, frame.get(), keep));
    }
    RETURN_IF_ERROR(EncodeFrame(*encoder, nullptr, keep));
    return packets;
  };
  // When the host has no thread to give, the chunk is encoded on this one, once it is needed.
  running_.push_back(std::async(std::launch::async | std::launch::deferred, std::move(encode)));
}

// A chunk is a bounded amount of computing, so the wait needs no deadline of its own.
absl::Status ChunkedEncoder::DeliverUntil(size_t still_running) {
  while (running_.size() > still_running) {
    absl::StatusOr<Packets> packets = running_.front().get();
    running_.pop_front();
    RETURN_IF_ERROR(packets.status());
    for (PacketPtr& packet : *packets) RETURN_IF_ERROR(sink_(std::move(packet)));
  }
  return absl::OkStatus();
}

}  // namespace transcoded::media
