#include "codec/media/avio.h"

#include <algorithm>
#include <cstdio>

namespace transcoded::media {
namespace {

constexpr int kBufferBytes = 128 * 1024;
constexpr size_t kMostKeptBytes = 16 << 20;

}  // namespace

Avio::Avio(ByteSource& source) : source_(&source), size_(source.size().value_or(0)) {
  Allocate(source.size().has_value());
}

Avio::Avio(ByteSink& sink) : sink_(&sink) { Allocate(sink.seekable()); }

void Avio::Allocate(bool seekable) {
  const bool writes = sink_ != nullptr;
  context_ = Allocated(avio_alloc_context(
      static_cast<uint8_t*>(Allocated(av_malloc(kBufferBytes))), kBufferBytes, writes ? 1 : 0, this,
      writes ? nullptr : Read, writes ? Write : nullptr, seekable ? Seek : nullptr));
}

Avio::~Avio() {
  // libavformat may have replaced the buffer.
  av_freep(&context_->buffer);
  avio_context_free(&context_);
}

absl::Status Avio::Check(int result, absl::string_view doing, Reason reason) const {
  return status_.ok() ? CheckAv(result, doing, reason) : status_;
}

std::vector<uint8_t> Avio::ReadAgain(int64_t offset, size_t count) {
  if (context_->seekable == 0) {
    if (!start_ || offset >= std::ssize(*start_)) return {};
    const Bytes rest = Bytes(*start_).subspan(offset);
    const Bytes wanted = rest.first(std::min(count, rest.size()));
    return {wanted.begin(), wanted.end()};
  }
  std::vector<uint8_t> bytes(
      std::min<int64_t>(static_cast<int64_t>(count), std::max<int64_t>(size_ - offset, 0)));
  for (size_t filled = 0; filled < bytes.size();) {
    const absl::StatusOr<size_t> more =
        source_->Read(offset + static_cast<int64_t>(filled), std::span(bytes).subspan(filled));
    status_.Update(more.status());
    if (more.value_or(0) == 0) bytes.resize(filled);
    filled += more.value_or(0);
  }
  return bytes;
}

int Avio::Read(void* opaque, uint8_t* buffer, int size) {
  Avio& self = *static_cast<Avio*>(opaque);
  const absl::StatusOr<size_t> count =
      self.source_->Read(self.position_, {buffer, static_cast<size_t>(size)});
  self.status_.Update(count.status());
  if (!count.ok()) return AVERROR_EXIT;
  if (self.start_ && self.start_->size() < kMostKeptBytes && !self.source_->size()) {
    self.start_->insert(self.start_->end(), buffer, buffer + *count);
  }
  self.position_ += static_cast<int64_t>(*count);
  return *count == 0 ? AVERROR_EOF : static_cast<int>(*count);
}

int Avio::Write(void* opaque, AvioWriteBuffer buffer, int size) {
  Avio& self = *static_cast<Avio*>(opaque);
  self.status_.Update(self.sink_->Write(self.position_, {buffer, static_cast<size_t>(size)}));
  if (!self.status_.ok()) return AVERROR_EXIT;
  self.position_ += size;
  self.size_ = std::max(self.size_, self.position_);
  return size;
}

int64_t Avio::Seek(void* opaque, int64_t offset, int whence) {
  // No file is this large, and reading there would be an error rather than an end.
  constexpr int64_t kFarthest = int64_t{1} << 60;
  Avio& self = *static_cast<Avio*>(opaque);
  if ((whence & AVSEEK_SIZE) != 0) return self.size_;
  // avio_seek has already made the offset absolute.
  if ((whence & ~AVSEEK_FORCE) != SEEK_SET || offset < 0 || offset > kFarthest) {
    return AVERROR(EINVAL);
  }
  return self.position_ = offset;
}

}  // namespace transcoded::media
