#include "codec/media/dolby_vision.h"

#include <algorithm>
#include <array>
#include <memory>

#include "codec/media/bit_reader.h"
#include "codec/media/ffmpeg_versions.h"

extern "C" {
#include <libavutil/crc.h>
#include <libavutil/dovi_meta.h>
}

namespace transcoded::media {
namespace {

constexpr uint8_t kRpuPrefix = 25;
// A checksum, and the byte that ends every NAL unit.
constexpr size_t kRpuTrailerBytes = 5;
constexpr int kActiveAreaBits = 13;

// That of MPEG-2, over all between the prefix and the trailer, in the order in which it is stored.
std::array<uint8_t, 4> ChecksumOfRpu(Bytes rpu) {
  const uint32_t crc = av_crc(av_crc_get_table(AV_CRC_32_IEEE), UINT32_MAX, rpu.data() + 1,
                              rpu.size() - 1 - kRpuTrailerBytes);
  return {static_cast<uint8_t>(crc), static_cast<uint8_t>(crc >> 8),
          static_cast<uint8_t>(crc >> 16), static_cast<uint8_t>(crc >> 24)};
}

// Walks an RPU as far as its active areas. Each step returns whether it is still portable.
class RpuWalker {
 public:
  explicit RpuWalker(Bytes rpu) : rpu_(rpu), bits_(rpu) {}

  bool Walk() {
    if (rpu_.size() <= 1 + kRpuTrailerBytes || bits_.Read(8) != kRpuPrefix ||
        !std::ranges::equal(ChecksumOfRpu(rpu_), rpu_.last(kRpuTrailerBytes).first(4)) ||
        !ReadHeader()) {
      return false;
    }
    const bool has_display_data = bits_.Flag();
    const bool reuses_mapping = bits_.Flag();
    return !reuses_mapping && SkipMapping() && (!has_display_data || ReadDisplayData()) &&
           bits_.position() <= 8 * (rpu_.size() - kRpuTrailerBytes);
  }

  // In bits: where each one's left, right, top and bottom offsets begin.
  const std::vector<size_t>& active_areas() const { return active_areas_; }

 private:
  bool ReadHeader() {
    const uint32_t type = bits_.Read(6);
    const uint32_t format = bits_.Read(11);
    const uint32_t profile = bits_.Read(4);
    bits_.Skip(4);
    const bool has_sequence_info = bits_.Flag();
    // Profile 5 has a zero there, and the others a one.
    if (type != 2 || (format & 0x700) != 0 || profile != 1 || !has_sequence_info) return false;
    bits_.Skip(1);
    fixed_point_ = bits_.Read(2) == 0;
    fraction_bits_ = fixed_point_ ? bits_.Golomb() : 32;
    bits_.Skip(3);
    sample_bits_ = size_t{bits_.Golomb()} + 8;
    SkipNumbers(2);
    bits_.Skip(1);
    const bool compressed = bits_.Read(3) != 0;
    bits_.Skip(1);
    const bool single_layer = bits_.Flag();
    return !compressed && single_layer;
  }

  bool SkipMapping() {
    constexpr size_t kMostPieces = 8;
    SkipNumbers(3);
    size_t pieces = 0;
    for (int component = 0; component < 3; ++component) {
      const size_t own = size_t{bits_.Golomb()} + 1;
      if (own > kMostPieces) return false;
      bits_.Skip((own + 1) * sample_bits_);
      pieces += own;
    }
    SkipNumbers(2);
    for (; pieces > 0; --pieces) {
      if (!SkipPiece()) return false;
    }
    return true;
  }

  // A polynomial, or a regression on all three components.
  bool SkipPiece() {
    const uint32_t method = bits_.Golomb();
    const uint32_t order = (method == 0 ? bits_.Golomb() : bits_.Read(2)) + 1;
    if (method > 1 || order == 0 || order > method + 2) return false;
    if (const bool interpolates = method == 0 && order == 1 && bits_.Flag(); interpolates)
      return false;
    for (uint32_t left = 1 + order * (method == 0 ? 1 : 7); left > 0; --left) {
      if (fixed_point_) bits_.Golomb();
      bits_.Skip(fraction_bits_);
    }
    return true;
  }

  bool ReadDisplayData() {
    // Two matrices and an offset; the signal's transfer function and format; the source's range.
    constexpr size_t kColorBits = 2 * 9 * 16 + 3 * 32 + 80 + 11 + 34;
    constexpr uint32_t kActiveAreaLevel = 5;
    SkipNumbers(3);
    bits_.Skip(kColorBits);
    uint32_t blocks = bits_.Golomb();
    if (blocks > 0) bits_.Skip((8 - bits_.position() % 8) % 8);
    for (; blocks > 0 && bits_.ok(); --blocks) {
      const size_t size = size_t{bits_.Golomb()} * 8;
      if (bits_.Read(8) == kActiveAreaLevel) {
        if (size < size_t{4} * kActiveAreaBits) return false;
        active_areas_.push_back(bits_.position());
      }
      bits_.Skip(size);
    }
    return true;
  }

  void SkipNumbers(int count) {
    for (; count > 0; --count) bits_.Golomb();
  }

  Bytes rpu_;
  BitReader bits_;
  bool fixed_point_ = true;
  size_t fraction_bits_ = 0;
  size_t sample_bits_ = 0;
  std::vector<size_t> active_areas_;
};

void MoveActiveArea(size_t at, const plan::Layout& layout, std::vector<uint8_t>& rpu) {
  BitReader bits(rpu);
  bits.Skip(at);
  using Ends = std::array<int64_t, 2>;
  Ends across{bits.Read(kActiveAreaBits), bits.Read(kActiveAreaBits)};
  Ends down{bits.Read(kActiveAreaBits), bits.Read(kActiveAreaBits)};
  if (layout.orientation.transpose) std::swap(across, down);
  if (layout.orientation.flip_x) std::ranges::reverse(across);
  if (layout.orientation.flip_y) std::ranges::reverse(down);
  const plan::Size from = layout.orientation.Turn(layout.source.size());
  const auto write = [&](const Ends& ends, int old_side, int new_side) {
    for (const int64_t offset : ends) {
      const int64_t moved =
          std::min<int64_t>(av_rescale(offset, new_side, old_side), (1 << kActiveAreaBits) - 1);
      for (int bit = kActiveAreaBits - 1; bit >= 0; --bit, ++at) {
        const int mask = 0x80 >> at % 8;
        rpu[at / 8] = (moved >> bit & 1) != 0 ? rpu[at / 8] | mask : rpu[at / 8] & ~mask;
      }
    }
  };
  write(across, from.width, layout.target.width);
  write(down, from.height, layout.target.height);
}

}  // namespace

bool IsPortableRpu(Bytes rpu) { return RpuWalker(rpu).Walk(); }

std::optional<std::vector<uint8_t>> FitRpu(Bytes rpu, const plan::Layout& layout) {
  RpuWalker walker(rpu);
  if (!walker.Walk()) return std::nullopt;
  std::vector<uint8_t> fitted(rpu.begin(), rpu.end());
  for (const size_t at : walker.active_areas()) MoveActiveArea(at, layout, fitted);
  std::ranges::copy(ChecksumOfRpu(fitted), fitted.end() - kRpuTrailerBytes);
  return fitted;
}

void AddDolbyVisionRecord(const plan::DolbyVisionRecord& record, AVStream& video) {
  size_t size = 0;
  const std::unique_ptr<AVDOVIDecoderConfigurationRecord, FreeByValue<av_free>> fields(
      Allocated(av_dovi_alloc(&size)));
  fields->dv_version_major = 1;
  fields->dv_profile = 8;
  fields->dv_level = record.level;
  fields->rpu_present_flag = fields->bl_present_flag = 1;
  fields->dv_bl_signal_compatibility_id = record.compatibility;
  AddStreamSideData(video, AV_PKT_DATA_DOVI_CONF,
                    {reinterpret_cast<const uint8_t*>(fields.get()), size});
}

}  // namespace transcoded::media
