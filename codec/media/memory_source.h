#pragma once

#include <algorithm>
#include <vector>

#include "codec/media/byte_io.h"
#include "codec/media/ffmpeg.h"

namespace transcoded::media {

class MemorySource final : public ByteSource {
 public:
  explicit MemorySource(std::vector<uint8_t> bytes) : bytes_(std::move(bytes)) {}

  std::optional<int64_t> size() const override { return bytes_.size(); }

  absl::StatusOr<size_t> Read(int64_t offset, std::span<uint8_t> buffer) override {
    const Bytes rest = Bytes(bytes_).subspan(std::min(offset, std::ssize(bytes_)));
    const size_t count = std::min(rest.size(), buffer.size());
    std::copy_n(rest.begin(), count, buffer.begin());
    return count;
  }

 private:
  std::vector<uint8_t> bytes_;
};

}  // namespace transcoded::media
