#pragma once

#include <cstdint>

#include "codec/media/ffmpeg.h"

namespace transcoded::media {

// Reads a header, most significant bit first. Past the end it gives zeros, and is no longer ok.
class BitReader {
 public:
  explicit BitReader(Bytes bytes) : bytes_(bytes) {}

  bool ok() const { return position_ <= bytes_.size() * 8; }

  size_t position() const { return position_; }

  bool Flag() {
    const size_t at = position_++;
    return ok() && ((bytes_[at / 8] >> (7 - at % 8)) & 1) != 0;
  }

  // At most 32 bits.
  uint32_t Read(int bits) {
    uint32_t value = 0;
    for (; bits > 0; --bits) value = value << 1 | (Flag() ? 1 : 0);
    return value;
  }

  void Skip(size_t bits) { position_ += bits; }

  // H.264's ue(v), which AV1 calls uvlc.
  uint32_t Golomb() {
    constexpr int kMostZeros = 31;
    for (int zeros = 0; zeros <= kMostZeros; ++zeros) {
      if (Flag()) return (1U << zeros) - 1 + Read(zeros);
    }
    position_ = bytes_.size() * 8 + 1;
    return 0;
  }

 private:
  Bytes bytes_;
  size_t position_ = 0;
};

}  // namespace transcoded::media
