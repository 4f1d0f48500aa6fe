#pragma once

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "codec/h264/kernels/jobs.h"
#include "codec/nvidia/gpu_queue.h"

namespace transcoded::h264 {

enum class PictureKind { kIdr, kP, kReferenceB, kB };
inline constexpr size_t kPictureKinds = 4;

struct Picture;
using PicturePtr = std::shared_ptr<Picture>;

// A frame on its way through the encoder. Those that are predicted from it keep it alive.
struct Picture {
  // From the caller.
  int64_t pts = 0;
  bool forced_keyframe = false;
  nvidia::GpuQueue::Buffer source_memory;
  SourcePicture source{};

  // From the lookahead. The costs are those of predicting it from the frame before.
  int64_t number = 0;
  PictureCosts costs{};
  bool scene_cut = false;
  PictureKind kind = PictureKind::kIdr;
  // By list. They are let go of once the picture's packet has left.
  std::vector<PicturePtr> references;
  // Its size at a given QP is taken to be in proportion to this.
  double complexity = 0;

  // In the order of decoding.
  int64_t dts = 0;
  // Since the picture before.
  double seconds = 0;
  int frame_num = 0;
  int order_count = 0;
  int idr_id = 0;

  // Set once it is being coded. All but `least_qp` start afresh if it has to be coded again.
  std::optional<double> qp;
  double least_qp = 0;
  double expected_bits = 0;
  nvidia::GpuQueue::Buffer reference_memory;
  // Empty until it has been coded.
  std::vector<uint8_t> bytes;

  bool is_reference() const { return kind != PictureKind::kB; }
  bool is_b_frame() const { return kind == PictureKind::kReferenceB || kind == PictureKind::kB; }
};

// Device addresses are numbers to the driver, and pointers to the kernels.
inline uint8_t* BaseOf(const nvidia::GpuQueue::Buffer& buffer) {
  return buffer ? reinterpret_cast<uint8_t*>(buffer->address()) : nullptr;
}

}  // namespace transcoded::h264
