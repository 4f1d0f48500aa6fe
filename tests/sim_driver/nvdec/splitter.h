#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "tests/sim_driver/nvdec/codecs.h"

namespace transcoded::sim {

// The bytes of one coded frame or field.
struct AccessUnit {
  std::vector<uint8_t> bytes;
  std::optional<int64_t> timestamp;
  bool interlaced = false;
  AVPictureStructure structure = AV_PICTURE_STRUCTURE_UNKNOWN;
};

// Leaves out the headers. A codec without start codes has one slice, which is the whole unit.
CodedSlices SlicesOf(const DecoderCodec& codec, const AccessUnit& unit);

// Cuts a byte stream into access units. One ends only where the next begins, which is the real
// parser's one packet of latency. Thread-compatible.
class Splitter {
 public:
  explicit Splitter(const DecoderCodec& codec);

  // With `last`, nothing is held back.
  std::vector<AccessUnit> Split(std::span<const uint8_t> bytes, std::optional<int64_t> timestamp,
                                bool last);

 private:
  void Restart();
  // Returns how many bytes were taken. No bytes means the end of the stream.
  int Parse(const uint8_t* bytes, int size, std::vector<AccessUnit>& units);

  const DecoderCodec& codec_;
  Libav<AVCodecContext> context_;
  Libav<AVCodecParserContext> parser_;
  int64_t bytes_in_ = 0;
  int64_t bytes_out_ = 0;
  std::deque<std::pair<int64_t, int64_t>> timestamps_;  // By position in the stream.
};

}  // namespace transcoded::sim
