// The macroblock layer in CABAC (7.3.5 and 9.3 of the standard). Numbers passed as contexts are
// those of its table 9-34.

#include "codec/h264/slice_writer.h"

#include <algorithm>

#include "base/errors.h"
#include "codec/h264/headers.h"
#include "codec/h264/level_writer.h"

namespace transcoded::h264 {
namespace {

using Type = MacroblockType;

constexpr int kAllBlocks = (1 << kLevelBlocks) - 1;

// What the contexts take from a macroblock. The defaults are for one that does not exist.
struct Neighbour {
  bool exists = false;
  bool not_skipped = false;
  // Its type is not the slice's most usual: Intra 4x4 or 8x8 in an I slice, direct in a B slice.
  bool unusual_type = false;
  bool has_chroma_mode = false;
  bool transform_8x8 = false;
  // The two parts of coded_block_pattern.
  uint8_t luma_pattern = 0xf;
  uint8_t chroma_pattern = 0;
  int coded_blocks = 0;
  // The sizes of the vector differences, by list, quadrant and axis, as far as they matter.
  uint8_t difference[2][4][2] = {};
};

class MacroblockWriter {
 public:
  MacroblockWriter(const Picture& picture, int slice_qp, bool allows_8x8,
                   std::vector<uint8_t>& unit)
      : intra_slice_(picture.kind == PictureKind::kIdr),
        b_slice_(picture.is_b_frame()),
        allows_8x8_(allows_8x8),
        unit_(unit),
        cabac_(intra_slice_, slice_qp, unit),
        qp_(slice_qp) {}

  CabacEncoder& cabac() { return cabac_; }

  // `self` is filled in for the macroblocks that follow.
  void Write(const MacroblockSyntax& syntax, const Levels* levels, const Neighbour& left,
             const Neighbour& above, Neighbour& self) {
    const bool skipped = syntax.type == Type::kSkip;
    if (!intra_slice_)
      cabac_.Encode((b_slice_ ? 24 : 11) + left.not_skipped + above.not_skipped, skipped);
    self = {.exists = true, .luma_pattern = 0};
    const bool qp_had_changed = std::exchange(qp_changed_, false);
    if (skipped) return;
    left_ = &left;
    above_ = &above;
    self_ = &self;
    Describe(syntax, self);
    if (IsIntra(syntax.type)) {
      WriteIntraType(syntax);
      if (syntax.type == Type::kPcm) return WritePcm(*reinterpret_cast<const Samples*>(levels));
      WriteIntraModes(syntax);
    } else {
      b_slice_ ? WriteBType(syntax) : WritePType(syntax);
      if (syntax.type == Type::kInter) WriteVectors(syntax);
    }
    if (syntax.type != Type::kIntra16x16) WritePattern();
    if (!IsIntra(syntax.type) && self.luma_pattern != 0) WriteTransformSize(syntax);
    if (!SendsQp(syntax.type, syntax.coded_blocks)) return;
    WriteQp(syntax.qp, qp_had_changed);
    WriteResidual(syntax, levels);
  }

 private:
  void Describe(const MacroblockSyntax& syntax, Neighbour& self) const {
    const Type type = syntax.type;
    const int blocks = type == Type::kPcm ? kAllBlocks : syntax.coded_blocks;
    self.not_skipped = true;
    self.unusual_type = b_slice_ ? type != Type::kDirect : type >= Type::kIntra16x16;
    self.has_chroma_mode = IsIntra(type) && syntax.chroma_mode != 0;
    self.transform_8x8 = syntax.transform_8x8;
    self.coded_blocks = blocks;
    for (int quadrant = 0; quadrant < 4; ++quadrant) {
      if ((blocks >> (4 * quadrant) & 0xf) != 0) self.luma_pattern |= 1 << quadrant;
    }
    if (type == Type::kIntra16x16 && self.luma_pattern != 0) self.luma_pattern = 0xf;
    self.chroma_pattern = (blocks & kChromaAcMask) != 0 ? 2 : (blocks & kChromaDcMask) != 0 ? 1 : 0;
  }

  void WriteIntraType(const MacroblockSyntax& syntax) {
    if (b_slice_) {
      WriteBTypeBins(0b111101, 6);
    } else if (!intra_slice_) {
      cabac_.Encode(14, true);
    }
    // Only an I slice has a context for each of the bins.
    const int base = b_slice_ ? 32 : 17;
    const auto context = [&](int own, int shared) { return intra_slice_ ? own : base + shared; };
    cabac_.Encode(context(3 + left_->unusual_type + above_->unusual_type, 0),
                  syntax.type >= Type::kIntra16x16);
    if (syntax.type < Type::kIntra16x16) return;
    cabac_.Terminate(syntax.type == Type::kPcm);
    if (syntax.type == Type::kPcm) return;
    cabac_.Encode(context(6, 1), self_->luma_pattern != 0);
    cabac_.Encode(context(7, 2), self_->chroma_pattern != 0);
    if (self_->chroma_pattern != 0) cabac_.Encode(context(8, 2), self_->chroma_pattern == 2);
    cabac_.Encode(context(9, 3), (syntax.intra_16x16_mode & 2) != 0);
    cabac_.Encode(context(10, 3), (syntax.intra_16x16_mode & 1) != 0);
  }

  void WritePcm(const Samples& samples) {
    for (int plane = 0; plane < 3; ++plane) {
      const int side = SideOf(plane);
      for (int i = 0; i < side * side; ++i) unit_.push_back(samples.At(plane, i % side, i / side));
    }
  }

  void WriteIntraModes(const MacroblockSyntax& syntax) {
    if (syntax.type != Type::kIntra16x16) {
      WriteTransformSize(syntax);
      for (int block = 0; block < kLumaBlocks; block += syntax.transform_8x8 ? 4 : 1) {
        const int8_t code = syntax.intra_mode_code[block];
        cabac_.Encode(68, code < 0);
        for (int bit = 0; code >= 0 && bit < 3; ++bit) cabac_.Encode(69, (code >> bit & 1) != 0);
      }
    }
    cabac_.Encode(64 + left_->has_chroma_mode + above_->has_chroma_mode, syntax.chroma_mode > 0);
    for (int i = 1; i <= std::min<int>(syntax.chroma_mode, 2); ++i)
      cabac_.Encode(67, syntax.chroma_mode > i);
  }

  void WriteTransformSize(const MacroblockSyntax& syntax) {
    if (!allows_8x8_) return;
    cabac_.Encode(kFirst8x8Context + left_->transform_8x8 + above_->transform_8x8,
                  syntax.transform_8x8);
  }

  void WritePType(const MacroblockSyntax& syntax) {
    const bool halves = syntax.shape == k16x8 || syntax.shape == k8x16;
    cabac_.Encode(14, false);
    cabac_.Encode(15, halves);
    cabac_.Encode(halves ? 17 : 16, syntax.shape == (halves ? k16x8 : k8x8));
    for (int i = 0; syntax.shape == k8x8 && i < 4; ++i) cabac_.Encode(21, true);
  }

  // The first bin is the highest of `count` bits.
  void WriteBTypeBins(int bins, int count) {
    const auto bin = [&](int i) { return (bins >> (count - 1 - i) & 1) != 0; };
    cabac_.Encode(27 + left_->unusual_type + above_->unusual_type, bin(0));
    for (int i = 1; i < count; ++i) cabac_.Encode(i == 1 ? 30 : i == 2 && bin(1) ? 31 : 32, bin(i));
  }

  void WriteBType(const MacroblockSyntax& syntax) {
    if (syntax.type == Type::kDirect) return WriteBTypeBins(0, 1);
    if (syntax.shape == k8x8) {
      WriteBTypeBins(0b111111, 6);
      for (int quadrant = 0; quadrant < 4; ++quadrant) WriteBQuadrantType(syntax.ListsOf(quadrant));
      return;
    }
    // The mb_type of 16x8, by the lists of each half. That of 8x16 is one more.
    constexpr int kHalves[4][4] = {{}, {0, 4, 8, 12}, {0, 10, 6, 14}, {0, 16, 18, 20}};
    const int type = syntax.shape == k16x16 ? syntax.ListsOf(0)
                                            : kHalves[syntax.ListsOf(0)][syntax.ListsOf(3)] +
                                                  (syntax.shape == k8x16 ? 1 : 0);
    if (type < 3) return WriteBTypeBins(0b100 + type - 1, 3);
    if (type < 11) return WriteBTypeBins(0b110000 + type - 3, 6);
    if (type == 11) return WriteBTypeBins(0b111110, 6);
    WriteBTypeBins(0b1110000 + type - 12, 7);
  }

  void WriteBQuadrantType(int lists) {
    cabac_.Encode(36, lists != 0);
    if (lists == 0) return;
    cabac_.Encode(37, lists == kBoth);
    if (lists == kBoth) {
      cabac_.Encode(38, false);
      cabac_.Encode(39, false);
    }
    cabac_.Encode(39, lists == kLater);
  }

  void WriteVectors(const MacroblockSyntax& syntax) {
    for (int list = 0; list < 2; ++list) {
      for (int quadrant = 0; quadrant < 4; ++quadrant) {
        if ((syntax.ListsOf(quadrant) >> list & 1) == 0) continue;
        const Vector difference = syntax.vector_difference[quadrant][list];
        const uint8_t* left = ((quadrant & 1) != 0 ? self_ : left_)->difference[list][quadrant ^ 1];
        const uint8_t* above =
            ((quadrant & 2) != 0 ? self_ : above_)->difference[list][quadrant ^ 2];
        if (LeaderOf(syntax.shape, quadrant) == quadrant) {
          WriteDifference(40, left[0] + above[0], difference.x);
          WriteDifference(47, left[1] + above[1], difference.y);
        }
        self_->difference[list][quadrant][0] = std::min(Abs(difference.x), UINT8_MAX);
        self_->difference[list][quadrant][1] = std::min(Abs(difference.y), UINT8_MAX);
      }
    }
  }

  void WriteDifference(int base, int around, int difference) {
    constexpr int kLongestPrefix = 9;
    const int size = Abs(difference);
    cabac_.Encode(base + (around > 2) + (around > 32), size > 0);
    if (size == 0) return;
    for (int i = 1; i <= std::min(size, kLongestPrefix - 1); ++i) {
      cabac_.Encode(base + 2 + std::min(i, 4), i < size);
    }
    if (size >= kLongestPrefix) cabac_.ExpGolomb(3, size - kLongestPrefix);
    cabac_.Bypass(1, difference < 0 ? 1 : 0);
  }

  void WritePattern() {
    for (int quadrant = 0; quadrant < 4; ++quadrant) {
      const int left = ~((quadrant & 1) != 0 ? self_ : left_)->luma_pattern >> (quadrant ^ 1) & 1;
      const int above = ~((quadrant & 2) != 0 ? self_ : above_)->luma_pattern >> (quadrant ^ 2) & 1;
      cabac_.Encode(73 + left + 2 * above, (self_->luma_pattern >> quadrant & 1) != 0);
    }
    for (int i = 0; i <= std::min<int>(self_->chroma_pattern, 1); ++i) {
      cabac_.Encode(77 + 4 * i + (left_->chroma_pattern > i) + 2 * (above_->chroma_pattern > i),
                    self_->chroma_pattern > i);
    }
  }

  void WriteQp(int qp, bool had_changed) {
    // The change wraps round, and is from -26 to 25.
    const int change = (qp - std::exchange(qp_, qp) + 78) % 52 - 26;
    const int code = change > 0 ? 2 * change - 1 : -2 * change;
    for (int i = 0; i <= code; ++i)
      cabac_.Encode(i == 0 ? 60 + had_changed : i == 1 ? 62 : 63, i < code);
    qp_changed_ = change != 0;
  }

  void WriteResidual(const MacroblockSyntax& syntax, const Levels* levels) {
    const int blocks = syntax.coded_blocks;
    const auto blocks_of = [&](const Neighbour* other) {
      return other->exists ? other->coded_blocks : IsIntra(syntax.type) ? kAllBlocks : 0;
    };
    const int left = blocks_of(left_);
    const int above = blocks_of(above_);
    const auto levels_of = [&](int block) {
      return reinterpret_cast<const int16_t*>(levels + CountBits(blocks & ((1 << block) - 1)));
    };
    const auto write = [&](BlockKind kind, int block, int left_coded, int above_coded) {
      const bool coded = (blocks >> block & 1) != 0;
      cabac_.Encode(85 + 4 * static_cast<int>(kind) + (left_coded & 1) + 2 * (above_coded & 1),
                    coded);
      if (coded) WriteLevels(cabac_, kind, levels_of(block));
    };

    const bool whole = syntax.type == Type::kIntra16x16;
    if (whole) write(BlockKind::kLumaDc, kLumaDc, left >> kLumaDc, above >> kLumaDc);
    for (int first = 0; first < kLumaBlocks; first += 4) {
      if ((self_->luma_pattern >> (first / 4) & 1) == 0) continue;
      if (syntax.transform_8x8) WriteLevels(cabac_, BlockKind::kLuma8x8, levels_of(first));
      for (int block = first; !syntax.transform_8x8 && block < first + 4; ++block) {
        const int column = ColumnOf(block);
        const int row = RowOf(block);
        write(whole ? BlockKind::kLumaAc : BlockKind::kLuma4x4, block,
              (column > 0 ? blocks : left) >> BlockAt(column + 3, row),
              (row > 0 ? blocks : above) >> BlockAt(column, row + 3));
      }
    }
    for (int block = kChromaDc; self_->chroma_pattern > 0 && block < kLevelBlocks; ++block) {
      write(BlockKind::kChromaDc, block, left >> block, above >> block);
    }
    for (int block = kLumaBlocks; self_->chroma_pattern > 1 && block < kBlocks; ++block) {
      write(BlockKind::kChromaAc, block, ((block & 1) != 0 ? blocks : left) >> (block ^ 1),
            ((block & 2) != 0 ? blocks : above) >> (block ^ 2));
    }
  }

  const bool intra_slice_;
  const bool b_slice_;
  const bool allows_8x8_;
  std::vector<uint8_t>& unit_;
  CabacEncoder cabac_;
  int qp_;
  // In the macroblock before.
  bool qp_changed_ = false;
  // During Write.
  const Neighbour* left_ = nullptr;
  const Neighbour* above_ = nullptr;
  Neighbour* self_ = nullptr;
};

// The standard bounds a picture's bins by its bytes (7.4.2.10). Each pair of zeros adds three.
void AppendZeroWords(int64_t bins, int macroblocks, std::vector<uint8_t>& unit) {
  const int64_t least_bytes = (3 * (bins - int64_t{96} * macroblocks) + 31) / 32;
  const int64_t lacking = least_bytes - std::ssize(unit);
  if (lacking > 0) unit.resize(unit.size() + (lacking + 2) / 3 * 2);
}

}  // namespace

absl::StatusOr<std::vector<uint8_t>> WriteSlice(const Picture& picture, const CodedPicture& coded,
                                                bool allows_8x8) {
  const CodedSummary& summary = coded.summary();
  std::vector<uint8_t> unit = SliceHeader(picture, summary.slice_qp);
  MacroblockWriter writer(picture, summary.slice_qp, allows_8x8, unit);
  // Two rows, each with a macroblock before it that does not exist.
  std::vector<Neighbour> above(coded.grid.columns + 1);
  std::vector<Neighbour> row(above.size());
  const MacroblockSyntax* syntax = coded.syntax();
  for (int y = 0; y < coded.grid.rows; ++y) {
    for (int x = 1; x <= coded.grid.columns; ++x, ++syntax) {
      const auto first = static_cast<uint32_t>(syntax->first_levels);
      if (uint64_t{first} + syntax->level_blocks() > summary.level_blocks) {
        return Error(kDeviceError, "the CUDA encoder gave a macroblock without its levels");
      }
      writer.Write(*syntax, coded.levels() + first, row[x - 1], above[x], row[x]);
      writer.cabac().Terminate(y + 1 == coded.grid.rows && x == coded.grid.columns);
    }
    std::swap(above, row);
  }
  AppendZeroWords(writer.cabac().bins(), coded.grid.count(), unit);
  std::vector<uint8_t> stream;
  AppendUnit(unit, stream);
  return stream;
}

}  // namespace transcoded::h264
