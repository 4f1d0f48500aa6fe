#pragma once

// Small files made by libavcodec.

#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

#include "codec/self_test/test_stream.h"

namespace transcoded::test {

// A run of frames from one encoder.
struct Scene {
  std::string encoder = "libx264";
  // The encoder's, as key=value, separated by spaces.
  std::string options;
  plan::Size size{320, 180};
  AVPixelFormat format = AV_PIX_FMT_YUV420P;
  int frames = 12;
  bool top_field_first = false;
  bool two_passes = false;
  // Each picture comes this many times.
  int repeats = 1;
};

// This build of FFmpeg cannot make the scene.
struct MissingEncoder : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// One after another, as one stream.
self_test::TestStream EncodeScenes(const std::vector<Scene>& scenes, bool global_header);

// Describes a track at 48 kHz.
media::ParametersPtr StereoAac();

// The name's extension chooses the container.
bool NeedsGlobalHeader(const std::filesystem::path& path);
void WriteClip(const std::filesystem::path& path, const self_test::TestStream& stream);
void WriteClip(const std::filesystem::path& path, const std::vector<Scene>& scenes);

}  // namespace transcoded::test
