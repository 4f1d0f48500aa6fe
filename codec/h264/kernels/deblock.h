#pragma once

#include "codec/h264/kernels/jobs.h"
#include "codec/h264/kernels/transform.h"
#include "codec/h264/kernels/wavefront.h"

namespace transcoded::h264 {

// By QP.
struct DeblockingTables {
  uint8_t alpha[52];
  uint8_t beta[52];
  // By strength, less one.
  uint8_t clip[3][52];
};

TRANSCODED_TABLE DeblockingTables kDeblockingTables = {
    {0,  0,  0,  0,  0,  0,  0,   0,   0,   0,   0,   0,   0,   0,   0,   0,  4,  4,
     5,  6,  7,  8,  9,  10, 12,  13,  15,  17,  20,  22,  25,  28,  32,  36, 40, 45,
     50, 56, 63, 71, 80, 90, 101, 113, 127, 144, 162, 182, 203, 226, 255, 255},
    {0,  0,  0,  0,  0,  0,  0,  0,  0,  0,  0,  0,  0,  0,  0,  0, 2,  2,
     2,  3,  3,  3,  3,  4,  4,  4,  6,  6,  7,  7,  8,  8,  9,  9, 10, 10,
     11, 11, 12, 12, 13, 13, 14, 14, 15, 15, 16, 16, 17, 17, 18, 18},
    {{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1,  1,  1,
      1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 4, 5, 6, 6, 7, 8, 9, 10, 11, 13},
     {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,  1,  1,  1,  1,  1,
      1, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5, 5, 6, 7, 8, 8, 10, 11, 12, 13, 15, 17},
     {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1,  1,  1,  1,  1,  1,  1,  1,  1,
      1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 4, 5, 6, 6, 7, 8, 9, 10, 11, 13, 14, 16, 18, 20, 23, 25}}};

// Filters one line across an edge. `v` is its eight samples, and the edge is in their middle.
TRANSCODED_PIXEL void FilterLine(int* v, int strength, int qp, bool luma) {
  const int alpha = kDeblockingTables.alpha[qp];
  const int beta = kDeblockingTables.beta[qp];
  const int p2 = v[1];
  const int p1 = v[2];
  const int p0 = v[3];
  const int q0 = v[4];
  const int q1 = v[5];
  const int q2 = v[6];
  if (Abs(p0 - q0) >= alpha || Abs(p1 - p0) >= beta || Abs(q1 - q0) >= beta) return;
  const bool p_flat = luma && Abs(p2 - p0) < beta;
  const bool q_flat = luma && Abs(q2 - q0) < beta;
  if (strength < 4) {
    const int clip = kDeblockingTables.clip[strength - 1][qp];
    const int limit = clip + (luma ? p_flat + q_flat : 1);
    const int delta = Clamp((4 * (q0 - p0) + p1 - q1 + 4) >> 3, -limit, limit);
    const int middle = (p0 + q0 + 1) >> 1;
    v[3] = ClipSample(p0 + delta);
    v[4] = ClipSample(q0 - delta);
    if (p_flat) v[2] += Clamp((p2 + middle - 2 * p1) >> 1, -clip, clip);
    if (q_flat) v[5] += Clamp((q2 + middle - 2 * q1) >> 1, -clip, clip);
    return;
  }
  const bool small_step = Abs(p0 - q0) < (alpha >> 2) + 2;
  v[3] = (2 * p1 + p0 + q1 + 2) >> 2;
  v[4] = (2 * q1 + q0 + p1 + 2) >> 2;
  if (p_flat && small_step) {
    v[3] = (p2 + 2 * (p1 + p0 + q0) + q1 + 4) >> 3;
    v[2] = (p2 + p1 + p0 + q0 + 2) >> 2;
    v[1] = (2 * v[0] + 3 * p2 + p1 + p0 + q0 + 4) >> 3;
  }
  if (q_flat && small_step) {
    v[4] = (q2 + 2 * (q1 + q0 + p0) + p1 + 4) >> 3;
    v[5] = (q2 + q1 + q0 + p0 + 2) >> 2;
    v[6] = (2 * v[7] + 3 * q2 + q1 + q0 + p0 + 4) >> 3;
  }
}

// The deblocking filter (8.7 of the standard). A warp does one row of macroblocks.
struct Deblock {
  static constexpr const char* kKernel = "TranscodedH264Deblock";
  using Job = CodingJob;

  // Edges are filtered in two directions: those crossed by rows, and then those crossed by columns.
  // Arrays of three hold the neighbour in each direction, and then the macroblock itself.
  static constexpr int kSelf = 2;

  struct Scratch {
    Samples samples[3];
    MacroblockState states[3];
    // By direction, edge, and block along the edge.
    int strength[2][4][4];
  };

  TRANSCODED_PIXEL static Grid WarpsFor(Grid grid) { return {1, grid.rows}; }

  TRANSCODED_PIXEL static void Run(const Job& job, int /*column*/, int /*row*/, Scratch& scratch) {
    const WorkingPicture& picture = job.working;
    Wavefront wavefront(picture, kDeblockingPass);
    const bool coded =
        static_cast<int>(picture.coded().summary().finished_rows[kCodingPass]) == picture.grid.rows;
    if (!coded || !wavefront.TakeRow()) return;
    const int y = wavefront.row();
    int running_qp = QpBefore(picture, y);
    int running_qp_above = QpBefore(picture, y - 1);
    int left_qp = 0;
    TRANSCODED_KEEP_LOOP
    for (int x = 0; x < picture.grid.columns; ++x) {
      const auto index_of = [&](int i) {
        return picture.grid.NearestTo(x - (i == 0), y - (i == 1));
      };
      ForEach(3, [&](int i) { scratch.states[i] = picture.states()[index_of(i)]; });
      const int above_qp = FilterQp(scratch.states[1], running_qp_above);
      const int qp = FilterQp(scratch.states[kSelf], running_qp);
      const bool any = Sum(kLanes, [&](int i) {
                         const int direction = i >> 4;
                         const int edge = i >> 2 & 3;
                         const bool outside = edge == 0 && (direction == 0 ? x : y) == 0;
                         return scratch.strength[direction][edge][i & 3] =
                                    outside ? 0 : Strength(scratch, direction, edge, i & 3);
                       }) != 0;
      // Even with nothing to filter, so that a row's progress vouches for the rows above it.
      if (!wavefront.WaitForAbove(x)) return;
      if (any) {
        const auto for_each_block = [&](auto call) {
          ForEach(kBlocks, [&](int block) {
            TRANSCODED_UNROLL
            for (int i = 0; i < 3; ++i) {
              if (!Touches(i, block, x, y)) continue;
              call(picture.samples()[index_of(i)].block[block], scratch.samples[i].block[block]);
            }
          });
        };
        for_each_block([](const Block& stored, Block& copy) { copy = stored; });
        ForEach(kLanes, [&](int line) { FilterAcross<0>(scratch, line, left_qp, qp); });
        ForEach(kLanes, [&](int line) { FilterAcross<1>(scratch, line, above_qp, qp); });
        for_each_block([](Block& stored, const Block& copy) { stored = copy; });
      }
      wavefront.Finish(x);
      left_qp = qp;
    }
  }

 private:
  // The QP that is in force when a row begins.
  TRANSCODED_PIXEL static int QpBefore(const WorkingPicture& picture, int row) {
    const int distance = Least(Max(row, 0), [&](int i) {
      return picture.rows()[row - 1 - i].last_qp >= 0 ? i : INT32_MAX;
    });
    return distance < row ? picture.rows()[row - 1 - distance].last_qp
                          : picture.coded().summary().slice_qp;
  }

  TRANSCODED_PIXEL static int FilterQp(const MacroblockState& state, int& running_qp) {
    if (SendsQp(state.type, state.coded_blocks)) running_qp = state.qp;
    return state.type == MacroblockType::kPcm ? 0 : running_qp;
  }

  // Of a neighbour, only the blocks along the shared edge.
  TRANSCODED_PIXEL static bool Touches(int which, int block, int x, int y) {
    if (which == kSelf) return true;
    const int last = block < kLumaBlocks ? 3 : 1;
    const int place = block < kLumaBlocks ? block : block & 3;
    return which == 0 ? x > 0 && ColumnOf(place) == last : y > 0 && RowOf(place) == last;
  }

  TRANSCODED_PIXEL static int Strength(const Scratch& scratch, int direction, int edge, int along) {
    const MacroblockState& after = scratch.states[kSelf];
    const MacroblockState& before = scratch.states[edge == 0 ? direction : kSelf];
    if ((edge & 1) != 0 && after.transform_8x8) return 0;
    if (IsIntra(before.type) || IsIntra(after.type)) return edge == 0 ? 4 : 3;
    const int p = direction == 0 ? BlockAt(edge + 3, along) : BlockAt(along, edge + 3);
    const int q = direction == 0 ? BlockAt(edge, along) : BlockAt(along, edge);
    if (((before.coded_blocks >> p | after.coded_blocks >> q) & 1) != 0) return 2;
    // The two lists never hold the same picture.
    const Motion& a = before.motion[p >> 2];
    const Motion& b = after.motion[q >> 2];
    const auto apart = [](Vector u, Vector v) {
      return Abs(u.x - v.x) >= 4 || Abs(u.y - v.y) >= 4;
    };
    return a.lists != b.lists || apart(a.vector[0], b.vector[0]) || apart(a.vector[1], b.vector[1])
               ? 1
               : 0;
  }

  // One line of one plane, across all its edges. There are 16 lines of luma, and 8 of each chroma.
  template <int kDirection>
  TRANSCODED_PIXEL static void FilterAcross(Scratch& scratch, int line, int neighbour_qp, int qp) {
    const bool luma = line < 16;
    const int plane = luma ? 0 : (line >> 3) - 1;
    const int side = SideOf(plane);
    const int across = line & (side - 1);
    if (!luma) {
      neighbour_qp = kTransformTables.chroma_qp[neighbour_qp];
      qp = kTransformTables.chroma_qp[qp];
    }
    TRANSCODED_UNROLL
    for (int edge = 0; edge < 4; ++edge) {
      if (4 * edge >= side) break;
      const int strength = luma ? scratch.strength[kDirection][edge][across >> 2]
                                : scratch.strength[kDirection][2 * edge & 3][across >> 1];
      if (strength == 0) continue;
      // Within a block, a line's samples are evenly spaced.
      constexpr int kSpacing = kDirection == 0 ? 1 : 4;
      const auto first_of = [&](int which, int along) {
        Samples& samples = scratch.samples[which];
        return kDirection == 0 ? &samples.At(plane, along, across)
                               : &samples.At(plane, across, along);
      };
      uint8_t* before = first_of(edge == 0 ? kDirection : kSelf, (4 * edge - 4) & (side - 1));
      uint8_t* after = first_of(kSelf, 4 * edge);
      int values[8];
      TRANSCODED_UNROLL
      for (int i = 0; i < 8; ++i) values[i] = (i < 4 ? before : after)[(i & 3) * kSpacing];
      FilterLine(values, strength, edge == 0 ? (neighbour_qp + qp + 1) >> 1 : qp, luma);
      TRANSCODED_UNROLL
      for (int i = 1; i < 7; ++i) {
        (i < 4 ? before : after)[(i & 3) * kSpacing] = static_cast<uint8_t>(values[i]);
      }
    }
  }
};

}  // namespace transcoded::h264
