#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tests/sim_driver/nvenc/config.h"

// The framing of H.264, HEVC (NAL units) and AV1 (OBUs).

namespace transcoded::sim {

using Bytes = std::vector<uint8_t>;
using ByteView = std::span<const uint8_t>;

inline void Append(ByteView bytes, Bytes& out) {
  out.insert(out.end(), bytes.begin(), bytes.end());
}

// The NAL units of an Annex B stream, without start codes or emulation prevention.
std::vector<Bytes> ReadNalUnits(ByteView stream);
void AppendNalUnit(ByteView unit, Bytes& out);
int NalType(Codec codec, const Bytes& unit);

enum ObuType { kSequenceHeaderObu = 1, kTemporalDelimiterObu = 2, kMetadataObu = 5 };
std::vector<ByteView> SplitObus(ByteView stream);
inline int TypeOfObu(ByteView obu) { return obu[0] >> 3 & 15; }

void AppendMetadata(Codec codec, const Metadata& metadata, Bytes& out);
void AppendDelimiter(Codec codec, Bytes& out);

// Copies a NAL unit field by field, so that fields can be changed on the way. Thread-compatible.
class BitEditor {
 public:
  explicit BitEditor(const Bytes& unit) : in_(unit) {}

  uint32_t Read(int bits);
  uint32_t ReadGolomb();
  void Write(uint32_t value, int bits);
  void WriteGolomb(uint32_t value);
  uint32_t Copy(int bits);
  uint32_t CopyGolomb();
  void Replace(uint32_t golomb_value);

  // Copies a one and the zeros up to the next byte, however many that now takes.
  void CopyAlignment();
  // Copies whatever is left, and returns the new unit.
  Bytes Finish();

 private:
  const Bytes& in_;
  size_t read_bits_ = 0;
  Bytes out_;
  size_t written_bits_ = 0;
};

}  // namespace transcoded::sim
