#include "codec/media/mpeg4.h"

#include <algorithm>
#include <bit>

#include "codec/media/bit_reader.h"

namespace transcoded::media {
namespace {

constexpr uint8_t kPicture = 0xB6;

// Up to 64 values; a zero ends them early.
void SkipQuantiserMatrix(BitReader& bits) {
  if (!bits.Flag()) return;
  for (int i = 0; i < 64; ++i) {
    if (bits.Read(8) == 0) return;
  }
}

}  // namespace

// One that is not coded ends with a marker bit, vop_coded = 0, and stuffing: a zero and then ones.
// Reading it from the front would take the length of its time, which is in another header.
bool IsCodedMpeg4Picture(Bytes unit) {
  constexpr size_t kLongestUncoded = 5;
  if (unit[0] != kPicture) return false;
  if (unit.size() > kLongestUncoded) return true;
  uint32_t bits = 0;
  for (const uint8_t byte : unit.subspan(1)) bits = bits << 8 | byte;
  const int ones = std::countr_one(bits);
  return ones >= 8 || (bits >> ones & 0b111) != 0b100;
}

std::optional<std::string_view> RareMpeg4Tool(Bytes unit) {
  constexpr uint32_t kExtendedAspect = 15;
  constexpr int kVbvBits = 79;
  constexpr int kSizeBits = 29;
  if (unit[0] >> 4 != 2) return std::nullopt;
  BitReader bits(unit.subspan(1));
  bits.Skip(9);
  const bool version_1 = !bits.Flag() || bits.Read(7) >> 3 == 1;
  if (bits.Read(4) == kExtendedAspect) bits.Skip(16);
  if (bits.Flag() && (bits.Read(4) & 1) != 0) bits.Skip(kVbvBits);
  if (bits.Read(2) != 0) return "shapes";
  bits.Skip(1);
  const uint32_t ticks_a_second = bits.Read(16);
  bits.Skip(1);
  if (bits.Flag()) bits.Skip(std::bit_width(std::max(ticks_a_second, 2U) - 1));
  // And the flags for interlacing and overlapped motion.
  bits.Skip(kSizeBits + 2);
  if (bits.Read(version_1 ? 1 : 2) != 0) return "global motion compensation";
  if (bits.Flag()) return "other depths than 8 bits";
  if (bits.Flag()) {
    SkipQuantiserMatrix(bits);
    SkipQuantiserMatrix(bits);
  }
  if (!version_1) bits.Skip(1);
  if (!bits.Flag() && bits.ok()) return "complexity estimation";
  bits.Skip(1);
  if (bits.Flag()) return "data partitioning";
  return std::nullopt;
}

}  // namespace transcoded::media
