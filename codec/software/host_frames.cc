#include "codec/software/host_frames.h"

#include <algorithm>

namespace transcoded::software {
namespace {

// swscale and the encoders read and write a vector's width beyond a row.
constexpr size_t kOverrunBytes = 256;

}  // namespace

absl::StatusOr<stage::Frame> HostFramePool::Allocate(AVPixelFormat format, plan::Size size) {
  const size_t bytes = stage::Picture::PackedBytes(format, size) + kOverrunBytes;
  if (bytes != bytes_) {
    pool_.reset(media::Allocated(av_buffer_pool_init(bytes, nullptr)));
    bytes_ = bytes;
  }
  AVBufferRef* buffer = av_buffer_pool_get(pool_.get());
  if (buffer == nullptr) return Error(kNoCapacity, "there is no memory left for a picture");
  const std::shared_ptr<AVBufferRef> owner(buffer, media::FreeByAddress<av_buffer_unref>());
  return stage::Frame(
      stage::Picture::Packed(format, size, reinterpret_cast<uint64_t>(buffer->data)),
      stage::Frame::Place::kHost, owner);
}

media::AvFramePtr ShareAsAvFrame(const stage::Frame& frame) {
  const stage::Picture& picture = frame.picture();
  media::AvFramePtr shared = media::NewAvFrame();
  shared->format = picture.format;
  shared->width = picture.size.width;
  shared->height = picture.size.height;
  std::copy_n(picture.Pointers().begin(), picture.PlaneCount(), shared->data);
  std::copy_n(picture.pitch.begin(), picture.PlaneCount(), shared->linesize);
  const auto release = [](void* owner, uint8_t* /*data*/) {
    delete static_cast<stage::Frame*>(owner);
  };
  shared->buf[0] = media::Allocated(av_buffer_create(
      shared->data[0], 0, release, new stage::Frame(frame.Share()), AV_BUFFER_FLAG_READONLY));
  return shared;
}

}  // namespace transcoded::software
