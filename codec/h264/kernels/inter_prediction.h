#pragma once

// Motion compensation (8.4.2.2 of the standard).

#include "codec/h264/kernels/jobs.h"

namespace transcoded::h264 {

// Reads rows of four samples from any place in a plane, with aligned loads.
class RowReader {
 public:
  TRANSCODED_PIXEL RowReader(const PaddedPlanes& planes, int plane, int x, int y)
      : aligned_(planes.data + planes.OffsetOf(plane, x & ~3, y)),
        pitch_(planes.pitch()),
        shift_(8 * (x & 3)) {}

  // `x` is a multiple of four. The low five bytes of the result are samples.
  TRANSCODED_PIXEL uint64_t At(int x, int y) const {
    const uint8_t* word = aligned_ + (y * pitch_ + x);
    return (uint64_t{LoadWord(word + 4)} << 32 | LoadWord(word)) >> (shift_ & 31);
  }

  TRANSCODED_PIXEL Block BlockAt(int x, int y) const {
    Block block;
    TRANSCODED_UNROLL
    for (int i = 0; i < 4; ++i) block.row[i] = static_cast<uint32_t>(At(x, y + i));
    return block;
  }

 private:
  const uint8_t* aligned_;
  int pitch_;
  int shift_;
};

// Far enough outside a picture, moving further changes nothing. So a block of up to 8x8 is kept
// within the padding, whatever its vector.
TRANSCODED_PIXEL int IntoPadding(int position, int size, int steps_per_sample) {
  return Clamp(position, -12 * steps_per_sample, (size + 4) * steps_per_sample);
}

// Predicts up to 8x8 luma samples. Each is the mean of two on the grid of half samples.
class LumaPredictor {
 public:
  TRANSCODED_PIXEL LumaPredictor(const PaddedPlanes& phases, int x, int y, Vector vector)
      : LumaPredictor(phases, IntoPadding(4 * x + vector.x, phases.width, 4),
                      IntoPadding(4 * y + vector.y, phases.height, 4)) {}

  // `block` is one of the four of a quadrant.
  TRANSCODED_PIXEL Block Predict(int block) const {
    const int x = (block & 1) * 4;
    const int y = (block & 2) * 2;
    return Average(upper_.BlockAt(x, y), lower_.BlockAt(x, y));
  }

 private:
  TRANSCODED_PIXEL LumaPredictor(const PaddedPlanes& phases, int x, int y)
      : upper_(AtHalves(phases, (x >> 1) + Rises(x, y), y >> 1)),
        lower_(AtHalves(phases, ((x + 1) >> 1) - Rises(x, y), (y + 1) >> 1)) {}

  // Between four points, the diagonal is the one that avoids whole samples and their centres.
  TRANSCODED_PIXEL static int Rises(int x, int y) { return x & y & ~((x ^ y) >> 1) & 1; }

  TRANSCODED_PIXEL static RowReader AtHalves(const PaddedPlanes& phases, int x, int y) {
    return {phases, (x & 1) + 2 * (y & 1), x >> 1, y >> 1};
  }

  RowReader upper_;
  RowReader lower_;
};

TRANSCODED_PIXEL Block PredictChroma(const PaddedPlanes& planes, int plane, int x, int y,
                                     Vector vector) {
  const int eighths_x = IntoPadding(8 * x + vector.x, planes.width, 8);
  const int eighths_y = IntoPadding(8 * y + vector.y, planes.height, 8);
  const uint32_t right = eighths_x & 7;
  const uint32_t down = eighths_y & 7;
  const RowReader reader(planes, plane, eighths_x >> 3, eighths_y >> 3);
  uint32_t even[5];
  uint32_t odd[5];
  TRANSCODED_UNROLL
  for (int i = 0; i < 5; ++i) {
    const uint64_t row = reader.At(0, i);
    const auto here = static_cast<uint32_t>(row);
    const auto next = static_cast<uint32_t>(row >> 8);
    even[i] = EvenSamples(here) * (8 - right) + EvenSamples(next) * right;
    odd[i] = OddSamples(here) * (8 - right) + OddSamples(next) * right;
  }
  const auto blend = [&](uint32_t above, uint32_t below) {
    return EvenSamples((above * (8 - down) + below * down + 0x00200020U) >> 6);
  };
  Block block;
  TRANSCODED_UNROLL
  for (int i = 0; i < 4; ++i) {
    block.row[i] = blend(even[i], even[i + 1]) | blend(odd[i], odd[i + 1]) << 8;
  }
  return block;
}

// The SATD of the 8x8 samples at (x, y), which are `source`, from their prediction.
TRANSCODED_PIXEL int QuadrantSatd(const Block* source, const PaddedPlanes& phases, int x, int y,
                                  Vector vector) {
  const LumaPredictor predictor(phases, x, y, vector);
  int satd = 0;
  TRANSCODED_UNROLL
  for (int i = 0; i < 4; ++i) satd += Satd(source[i], predictor.Predict(i));
  return satd;
}

TRANSCODED_PIXEL int QuadrantSatd(const Block* source, const PaddedPlanes& earlier,
                                  const PaddedPlanes& later, int x, int y, const Motion& motion) {
  // One list goes first whichever it is, so that lanes with different lists stay together.
  const bool from_earlier = motion.Uses(0);
  const LumaPredictor first(
      {from_earlier ? earlier.data : later.data, earlier.width, earlier.height}, x, y,
      from_earlier ? motion.vector[0] : motion.vector[1]);
  Block prediction[4];
  TRANSCODED_UNROLL
  for (int i = 0; i < 4; ++i) prediction[i] = first.Predict(i);
  if (motion.lists == kBoth) {
    const LumaPredictor second(later, x, y, motion.vector[1]);
    TRANSCODED_UNROLL
    for (int i = 0; i < 4; ++i) prediction[i] = Average(prediction[i], second.Predict(i));
  }
  int satd = 0;
  TRANSCODED_UNROLL
  for (int i = 0; i < 4; ++i) satd += Satd(source[i], prediction[i]);
  return satd;
}

// One block of the macroblock at (x, y).
TRANSCODED_PIXEL Block PredictBlock(const CodingJob& job, int x, int y, int block,
                                    const Motion* quadrants) {
  const bool luma = block < kLumaBlocks;
  const Motion& motion = quadrants[luma ? block >> 2 : block & 3];
  Block prediction{};
  TRANSCODED_KEEP_LOOP
  for (int list = 0; list < 2; ++list) {
    if (!motion.Uses(list)) continue;
    const ReferencePicture& reference = job.references[list];
    const Vector vector = motion.vector[list];
    const Block one = luma
                          ? LumaPredictor(reference.luma(), 16 * x + 4 * ColumnOf(block),
                                          16 * y + 4 * RowOf(block), vector)
                                .Predict(0)
                          : PredictChroma(reference.chroma(), block >> 2 & 1,
                                          8 * x + 4 * (block & 1), 8 * y + 2 * (block & 2), vector);
    prediction = list == 1 && motion.Uses(0) ? Average(prediction, one) : one;
  }
  return prediction;
}

// The nearest vector that every level allows across, and the job's level allows down.
TRANSCODED_PIXEL Vector AllowedVector(const CodingJob& job, int x, int y) {
  constexpr int kHorizontalRange = 2048 * 4;
  return MakeVector(Clamp(x, -kHorizontalRange, kHorizontalRange - 1),
                    Clamp(y, -job.vertical_range, job.vertical_range - 1));
}

// The `i`th of the eight vectors around `centre`. The four that are not diagonal come first.
TRANSCODED_PIXEL Vector VectorAround(const CodingJob& job, Vector centre, int i, int step) {
  const int sign = (i & 1) * 2 - 1;
  const int x = i < 2 || i >= 4 ? sign : 0;
  const int y = i < 2 ? 0 : i < 6 ? sign : -sign;
  return AllowedVector(job, centre.x + x * step, centre.y + y * step);
}

}  // namespace transcoded::h264
