#pragma once

// Views of the three kinds of picture in device memory. Each is one allocation, and owns nothing.

#include <cstddef>

#include "codec/h264/kernels/macroblock.h"

namespace transcoded::h264 {

// A picture's size in macroblocks.
struct Grid {
  int columns;
  int rows;

  TRANSCODED_PIXEL int count() const { return columns * rows; }
  TRANSCODED_PIXEL int IndexOf(int x, int y) const { return y * columns + x; }
  TRANSCODED_PIXEL int NearestTo(int x, int y) const {
    return IndexOf(Clamp(x, 0, columns - 1), Clamp(y, 0, rows - 1));
  }
  TRANSCODED_PIXEL bool Contains(int x, int y) const {
    return x >= 0 && y >= 0 && x < columns && y < rows;
  }
};

inline constexpr int kPadding = 16;

// Planes of one size, one after another, each with its edge repeated for kPadding samples.
struct PaddedPlanes {
  uint8_t* data;
  int width;
  int height;

  TRANSCODED_PIXEL int pitch() const { return width + 2 * kPadding; }
  TRANSCODED_PIXEL int plane_bytes() const { return pitch() * (height + 2 * kPadding); }
  TRANSCODED_PIXEL int OffsetOf(int plane, int x, int y) const {
    return plane * plane_bytes() + (y + kPadding) * pitch() + x + kPadding;
  }
};

// Luma is kept in four planes: at whole samples, half a sample to the right, half a sample down,
// and both.
inline constexpr int kPhases = 4;

TRANSCODED_PIXEL size_t PaddedBytes(Grid grid, int side, int planes) {
  return static_cast<size_t>(
             PaddedPlanes{nullptr, grid.columns * side, grid.rows * side}.plane_bytes()) *
         planes;
}

// The coarse search finds one vector for so many macroblocks across and down.
inline constexpr int kCoarseSpan = 4;

TRANSCODED_PIXEL Grid CoarseGrid(Grid grid) {
  return {(grid.columns + kCoarseSpan - 1) / kCoarseSpan,
          (grid.rows + kCoarseSpan - 1) / kCoarseSpan};
}

// An input picture, and what the lookahead makes of it.
struct SourcePicture {
  uint8_t* base;
  Grid grid;

  TRANSCODED_PIXEL Samples* samples() const { return reinterpret_cast<Samples*>(base); }
  TRANSCODED_PIXEL PaddedPlanes half_size() const {
    return {base + HalfSizeOffset(), grid.columns * 8, grid.rows * 8};
  }
  TRANSCODED_PIXEL MacroblockEstimate* estimates() const {
    return reinterpret_cast<MacroblockEstimate*>(base + EstimatesOffset());
  }
  // Luma at an eighth of the size, with no padding.
  TRANSCODED_PIXEL uint8_t* eighth_size() const { return base + EighthSizeOffset(); }
  // For each cell of the coarse grid, one for each list.
  TRANSCODED_PIXEL Vector* coarse_vectors() const {
    return reinterpret_cast<Vector*>(base + CoarseOffset());
  }
  TRANSCODED_PIXEL size_t bytes() const {
    return CoarseOffset() + sizeof(Vector) * 2 * CoarseGrid(grid).count();
  }

 private:
  TRANSCODED_PIXEL size_t HalfSizeOffset() const { return sizeof(Samples) * grid.count(); }
  TRANSCODED_PIXEL size_t EstimatesOffset() const {
    return HalfSizeOffset() + PaddedBytes(grid, 8, kPhases);
  }
  TRANSCODED_PIXEL size_t EighthSizeOffset() const {
    return EstimatesOffset() + sizeof(MacroblockEstimate) * grid.count();
  }
  TRANSCODED_PIXEL size_t CoarseOffset() const {
    return EighthSizeOffset() + size_t{4} * grid.count();
  }
};

// A decoded picture that others are predicted from.
struct ReferencePicture {
  uint8_t* base;
  Grid grid;

  TRANSCODED_PIXEL PaddedPlanes luma() const { return {base, grid.columns * 16, grid.rows * 16}; }
  TRANSCODED_PIXEL PaddedPlanes chroma() const {
    return {base + ChromaOffset(), grid.columns * 8, grid.rows * 8};
  }
  // For each macroblock, a bit for each quadrant that hardly moved: the standard's colZeroFlag.
  TRANSCODED_PIXEL uint8_t* still_quadrants() const { return base + StillOffset(); }
  TRANSCODED_PIXEL size_t bytes() const { return StillOffset() + grid.count(); }

 private:
  TRANSCODED_PIXEL size_t ChromaOffset() const { return PaddedBytes(grid, 16, kPhases); }
  TRANSCODED_PIXEL size_t StillOffset() const { return ChromaOffset() + PaddedBytes(grid, 8, 2); }
};

// The two kernels in which each row of macroblocks follows the row above.
inline constexpr int kCodingPass = 0;
inline constexpr int kDeblockingPass = 1;

struct RowProgress {
  // By pass.
  int finished_columns[2];
  // That of the row's last macroblock that sends one, or -1.
  int last_qp;
  // Rows are written by different warps, so each has a sector of the cache to itself.
  int unused[5];
};

struct alignas(16) CodedSummary {
  uint32_t serial;
  int slice_qp;
  uint32_t level_blocks;
  // By pass.
  uint32_t started_rows[2];
  uint32_t finished_rows[2];
};

// The result of coding a picture, which is copied to the host as far as it is used.
struct CodedPicture {
  uint8_t* base;
  Grid grid;

  TRANSCODED_PIXEL CodedSummary& summary() const { return *reinterpret_cast<CodedSummary*>(base); }
  TRANSCODED_PIXEL MacroblockSyntax* syntax() const {
    return reinterpret_cast<MacroblockSyntax*>(base + sizeof(CodedSummary));
  }
  TRANSCODED_PIXEL Levels* levels() const { return reinterpret_cast<Levels*>(base + BytesWith(0)); }
  TRANSCODED_PIXEL size_t BytesWith(size_t level_blocks) const {
    return sizeof(CodedSummary) + sizeof(MacroblockSyntax) * grid.count() +
           sizeof(Levels) * level_blocks;
  }
  TRANSCODED_PIXEL size_t most_level_blocks() const { return size_t{kLevelBlocks} * grid.count(); }
};

// A picture while it is being coded.
struct WorkingPicture {
  uint8_t* base;
  Grid grid;

  // The reconstruction, which is deblocked in place.
  TRANSCODED_PIXEL Samples* samples() const { return reinterpret_cast<Samples*>(base); }
  TRANSCODED_PIXEL MacroblockState* states() const {
    return reinterpret_cast<MacroblockState*>(samples() + grid.count());
  }
  TRANSCODED_PIXEL SearchedMacroblock* searched() const {
    return reinterpret_cast<SearchedMacroblock*>(states() + grid.count());
  }
  TRANSCODED_PIXEL RowProgress* rows() const {
    return reinterpret_cast<RowProgress*>(searched() + grid.count());
  }
  TRANSCODED_PIXEL CodedPicture coded() const { return {base + CodedOffset(), grid}; }
  TRANSCODED_PIXEL size_t bytes() const {
    const CodedPicture coded{nullptr, grid};
    return CodedOffset() + coded.BytesWith(coded.most_level_blocks());
  }

 private:
  TRANSCODED_PIXEL size_t CodedOffset() const {
    return (sizeof(Samples) + sizeof(MacroblockState) + sizeof(SearchedMacroblock)) * grid.count() +
           sizeof(RowProgress) * grid.rows;
  }
};

}  // namespace transcoded::h264
