#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "codec/media/byte_io.h"
#include "codec/media/ffmpeg.h"
#include "codec/media/ffmpeg_versions.h"

namespace transcoded::media {

// Presents a ByteSource or a ByteSink, which it borrows, to libavformat.
class Avio {
 public:
  explicit Avio(ByteSource& source);
  explicit Avio(ByteSink& sink);
  Avio(const Avio&) = delete;
  Avio& operator=(const Avio&) = delete;
  ~Avio();

  // Goes on with another source of the same bytes.
  void Attach(ByteSource& source) { source_ = &source; }

  AVIOContext* get() const { return context_; }

  // The first failure of the source or sink. libavformat may hide it, or report it as another.
  const absl::Status& status() const { return status_; }
  // Like CheckAv, but prefers `status()`.
  absl::Status Check(int result, absl::string_view doing, Reason reason) const;

  // Bytes of the source, without moving libavformat's position; fewer at the end or on a failure.
  // Of a stream, it has only the first that were read since KeepStart, and none after ForgetStart.
  std::vector<uint8_t> ReadAgain(int64_t offset, size_t count);
  void KeepStart() { start_.emplace(); }
  void ForgetStart() { start_.reset(); }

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
  std::optional<std::vector<uint8_t>> start_;
  absl::Status status_;
};

}  // namespace transcoded::media
