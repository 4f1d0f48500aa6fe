#include "tests/sim_driver/nvenc/reorder.h"

#include <cstdlib>

namespace transcoded::sim {
namespace {

// Two whole bytes, so that the slice data after the new field keeps its alignment.
constexpr int kH264OrderBits = 16;
constexpr int kReorderedPictures = 1;
constexpr int kBufferedPictures = 2;

void CopyGolombs(BitEditor& bits, int count) {
  while (count-- > 0) bits.CopyGolomb();
}

void RewriteH264Vui(BitEditor& bits) {
  if (bits.Copy(1) && bits.Copy(8) == 255) bits.Copy(32);  // Aspect ratio.
  if (bits.Copy(1)) bits.Copy(1);                          // Overscan.
  if (bits.Copy(1) && (bits.Copy(5) & 1)) bits.Copy(24);   // Signal type and colours.
  if (bits.Copy(1)) CopyGolombs(bits, 2);                  // Chroma location.
  if (bits.Copy(1)) {                                      // Timing.
    for (const int length : {32, 32, 1}) bits.Copy(length);
  }
  bits.Copy(3);  // No HRD parameters, no pic_struct.
  if (bits.Copy(1) == 0) {
    // x264 leaves the restrictions out of intra-only streams alone.
    Die("x264 wrote no bitstream restrictions");
  }
  bits.Copy(1);
  CopyGolombs(bits, 4);
  bits.Replace(kReorderedPictures);
  bits.Replace(kBufferedPictures);
}

void CopyHevcProfile(BitEditor& bits) {
  for (int word = 0; word < 3; ++word) bits.Copy(32);
}

void RewriteHevcOrdering(BitEditor& bits) {
  bits.Copy(1);
  bits.Replace(kBufferedPictures);
  bits.Replace(kReorderedPictures);
  bits.Replace(0);  // No limit on latency.
}

Bytes RewriteHevcVps(const Bytes& unit) {
  BitEditor bits(unit);
  bits.Copy(16);
  bits.Copy(32);
  CopyHevcProfile(bits);
  RewriteHevcOrdering(bits);
  return bits.Finish();
}

}  // namespace

Bytes Reorderer::RewriteHeader(const Bytes& unit) {
  const int type = NalType(codec_, unit);
  if (codec_ == Codec::kH264) return type == 7 ? RewriteH264Sps(unit) : unit;
  if (type == 32) return RewriteHevcVps(unit);
  return type == 33 ? RewriteHevcSps(unit) : unit;
}

Bytes Reorderer::RewriteSlice(const Bytes& unit, int64_t position) {
  Bytes out =
      codec_ == Codec::kH264 ? RewriteH264Slice(unit, position) : RewriteHevcSlice(unit, position);
  previous_position_ = position;
  return out;
}

Bytes Reorderer::RewriteH264Sps(const Bytes& unit) {
  BitEditor bits(unit);
  bits.Copy(8);
  const bool high_profile = bits.Copy(8) >= 100;
  bits.Copy(16);      // Constraints and level.
  bits.CopyGolomb();  // Its id.
  if (high_profile) {
    CopyGolombs(bits, 3);  // Chroma format and depths.
    bits.Copy(2);
  }
  counter_bits_ = 4 + bits.CopyGolomb();
  bits.Replace(0);  // pic_order_cnt_type was 2, the coding order.
  bits.WriteGolomb(kH264OrderBits - 4);
  bits.CopyGolomb();  // Reference frames.
  bits.Copy(1);
  CopyGolombs(bits, 2);  // Size.
  bits.Copy(2);
  if (bits.Copy(1)) CopyGolombs(bits, 4);  // Cropping.
  bits.Copy(1);
  RewriteH264Vui(bits);
  return bits.Finish();
}

Bytes Reorderer::RewriteH264Slice(const Bytes& unit, int64_t position) const {
  BitEditor bits(unit);
  bits.Copy(8);
  CopyGolombs(bits, 3);  // First macroblock, slice type and PPS id.
  bits.Copy(counter_bits_);
  if (NalType(codec_, unit) == 5) bits.CopyGolomb();  // idr_pic_id
  bits.Write(2 * position, kH264OrderBits);
  return bits.Finish();
}

Bytes Reorderer::RewriteHevcSps(const Bytes& unit) {
  BitEditor bits(unit);
  bits.Copy(24);
  CopyHevcProfile(bits);
  CopyGolombs(bits, 4);                    // Its id, chroma format and size.
  if (bits.Copy(1)) CopyGolombs(bits, 4);  // Cropping.
  CopyGolombs(bits, 2);                    // Depths.
  counter_bits_ = 4 + bits.CopyGolomb();
  RewriteHevcOrdering(bits);
  return bits.Finish();
}

Bytes Reorderer::RewriteHevcSlice(const Bytes& unit, int64_t position) const {
  if (position == 0) return unit;
  BitEditor bits(unit);
  bits.Copy(17);
  bits.CopyGolomb();  // PPS id.
  const bool intra = bits.CopyGolomb() == 2;
  bits.Read(counter_bits_);
  bits.Write(position, counter_bits_);
  bits.Copy(1);

  // The reference picture set becomes just the previous picture, which may now be a later one.
  const uint32_t earlier = bits.ReadGolomb();
  for (uint32_t left = earlier + bits.ReadGolomb(); left > 0; --left) {
    bits.ReadGolomb();
    bits.Read(1);
  }
  bits.WriteGolomb(previous_position_ < position);
  bits.WriteGolomb(previous_position_ > position);
  bits.WriteGolomb(std::abs(position - previous_position_) - 1);
  bits.Write(1, 1);

  if (!intra) {
    if (bits.Copy(1)) bits.CopyGolomb();  // Active references.
    bits.CopyGolomb();                    // Merge candidates.
  }
  bits.CopyGolomb();  // QP.
  bits.CopyAlignment();
  return bits.Finish();
}

}  // namespace transcoded::sim
