#pragma once

#include <memory>

#include "codec/media/byte_io.h"
#include "codec/media/ffmpeg.h"
#include "codec/media/ffmpeg_versions.h"

namespace transcoded {

// Presents a ByteSource or a ByteSink, which it borrows, to libavformat.
class Avio {
 public:
  explicit Avio(ByteSource& source);
  explicit Avio(ByteSink& sink);
  Avio(const Avio&) = delete;
  Avio& operator=(const Avio&) = delete;
  ~Avio();

  AVIOContext* get() const { return context_; }

  // The first failure of the source or sink. libavformat may hide it, or report it as another.
  const absl::Status& status() const { return status_; }
  // Like CheckAv, but prefers `status()`.
  absl::Status Check(int result, absl::string_view doing, Reason reason) const;

  // The size of the source, or of all that has been written.
  int64_t size() const { return size_; }

 private:
  static int Read(void* opaque, uint8_t* buffer, int size);
  static int Write(void* opaque, AvioWriteBuffer buffer, int size);
  static int64_t Seek(void* opaque, int64_t offset, int whence);
  void Allocate(bool seekable);

  ByteSource* source_ = nullptr;
  ByteSink* sink_ = nullptr;
  AVIOContext* context_ = nullptr;
  int64_t position_ = 0;
  int64_t size_ = 0;
  absl::Status status_;
};

}  // namespace transcoded
