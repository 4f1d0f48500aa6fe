#pragma once

// What the host asks of the kernels. A launch takes up to kBatch jobs, one for each z of its grid.

#include "codec/h264/kernels/pictures.h"

namespace transcoded::h264 {

inline constexpr int kBatch = 4;

template <class Job>
struct Batch {
  Job job[kBatch];
};

// QPs are fractions until a macroblock rounds its own.
inline constexpr int kQpUnit = 256;
inline constexpr int kMostQp = 51;
// Beyond kMostQp the step stays, but bits are priced higher, until nothing is sent that can be
// left.
inline constexpr int kMostPricingQp = 72;

struct PrepareJob {
  // An NV12 frame.
  const uint8_t* luma;
  const uint8_t* chroma;
  int pitch;
  int width;
  int height;
  bool adaptive_quantisation;
  SourcePicture picture;
};

// Sums over a picture's macroblocks.
struct PictureCosts {
  uint32_t intra;
  uint32_t inter;
};

struct EstimateJob {
  SourcePicture picture;
  // From none to two.
  int reference_count;
  SourcePicture references[2];
  // Only for a scan.
  PictureCosts* costs;
};

struct CodingJob {
  SourcePicture source;
  WorkingPicture working;
  // None for an I-frame, one for a P-frame and two for a B-frame.
  int reference_count;
  ReferencePicture references[2];
  // Its base is null if nothing is predicted from this picture.
  ReferencePicture result;
  uint32_t serial;
  // Before each macroblock's offsets.
  int qp;
  // How far the QP falls each time that the worth of a macroblock to later pictures doubles.
  int propagation_strength;
  // Of the level, in quarter samples.
  int vertical_range;
  bool transform_8x8;
};

}  // namespace transcoded::h264
