#pragma once

// Small files made by libavcodec, and NVDEC's view of a file beside libavcodec's.

#include <filesystem>
#include <string>
#include <vector>

#include "codec/nvidia/lane.h"

namespace transcoded::test {

// A run of frames from one encoder.
struct Scene {
  std::string encoder = "libx264";
  // The encoder's, as key=value, separated by spaces.
  std::string options;
  Size size{320, 180};
  AVPixelFormat format = AV_PIX_FMT_YUV420P;
  int frames = 12;
  bool top_field_first = false;
  // Leaves out everything before the second keyframe.
  bool without_first_gop = false;
};

// The name's extension chooses the container.
void WriteClip(const std::filesystem::path& path, const std::vector<Scene>& scenes);

struct DecoderComparison {
  std::string codec;
  // Of the hardware path: what did the decoding, and what it had to say.
  std::string decoder;
  std::string notes;
  // Why a transcode would keep this file from NVDEC.
  std::string software_only;
  bool damaged = false;

  int frames = 0;
  int reference_frames = 0;
  int interlaced_frames = 0;
  std::vector<Size> sizes;

  // In 8-bit levels. The mean is that of the worst frame.
  double greatest_difference = 0;
  double mean_difference = 0;
  int different_timestamps = 0;
  int different_interlacing = 0;
  int different_captions = 0;
};

absl::StatusOr<DecoderComparison> CompareDecoders(Lane& lane, const std::filesystem::path& path);

}  // namespace transcoded::test
