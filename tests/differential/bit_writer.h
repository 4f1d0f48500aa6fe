#pragma once

#include <bit>
#include <cstdint>
#include <string_view>
#include <vector>

namespace transcoded::test {

// One unit of a stream that has start codes.
class BitWriter {
 public:
  explicit BitWriter(uint8_t start_code) : bytes_{start_code} {}

  BitWriter& Put(int count, unsigned value) {
    while (count-- > 0) {
      if (free_ == 0) bytes_.push_back(0);
      free_ = (free_ + 7) % 8;
      bytes_.back() |= (value >> count & 1) << free_;
    }
    return *this;
  }
  BitWriter& Flag(bool value) { return Put(1, value ? 1 : 0); }
  // As the standards print them, such as "0001 1".
  BitWriter& Code(std::string_view digits) {
    for (const char digit : digits) {
      if (digit != ' ') Flag(digit == '1');
    }
    return *this;
  }
  BitWriter& Golomb(unsigned value) {
    return Put(2 * static_cast<int>(std::bit_width(value + 1)) - 1, value + 1);
  }
  BitWriter& Align() { return Put(free_, 0); }

  void AppendTo(std::vector<uint8_t>& stream) const {
    stream.insert(stream.end(), {0, 0, 1});
    stream.insert(stream.end(), bytes_.begin(), bytes_.end());
  }
  // With a stop bit, and no run of zeros that could pass for a start code.
  void AppendEscapedTo(std::vector<uint8_t>& stream) {
    Flag(true);
    stream.insert(stream.end(), {0, 0, 1});
    int zeros = 0;
    for (const uint8_t byte : bytes_) {
      if (zeros == 2 && byte <= 3) {
        stream.push_back(3);
        zeros = 0;
      }
      stream.push_back(byte);
      zeros = byte == 0 ? zeros + 1 : 0;
    }
  }

 private:
  std::vector<uint8_t> bytes_;
  // Bits of the last byte.
  int free_ = 0;
};

}  // namespace transcoded::test
