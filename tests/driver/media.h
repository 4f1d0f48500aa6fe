#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tests/driver/gpu.h"

// Small streams made and decoded by libavcodec, to compare a driver with.

namespace transcoded::driver_test {

struct Packet {
  Bytes bytes;
  int64_t timestamp = 0;
};

// Laid out as NVDEC's output, without padding: NV12, P016 or planar 4:4:4, at even sizes.
struct Image {
  int width = 0;
  int height = 0;
  int sample_bytes = 1;
  Bytes bytes;
  int64_t timestamp = 0;
};

struct ClipSpec {
  cudaVideoCodec codec = cudaVideoCodec_H264;
  int width = 320;
  int height = 180;
  int frames = 12;
  std::string pixel_format = "yuv420p";
  std::string options;  // For the encoder: key=value, separated by commas.
  bool interlaced = false;
};

inline constexpr int64_t kFrameTicks = 400'000;  // 25 frames a second on NVDEC's 10 MHz clock.

// Frame N of a moving pattern.
Image MakeImage(int width, int height, int number, const std::string& pixel_format = "yuv420p");

// In coding order, with headers in the stream. Frame N has the timestamp N * kFrameTicks.
std::vector<Packet> MakeClip(const ClipSpec& spec);

struct Reference {
  std::vector<Image> images;
  // Of the first frame.
  std::string colours;  // Range, primaries, transfer and matrix, separated by slashes.
  std::string pixel_aspect;
  std::string profile;
  Bytes captions;
  unsigned max_content_light = 0;
  double red_x = 0;  // Of the mastering display.
};
Reference DecodeInSoftware(cudaVideoCodec type, const std::vector<Packet>& packets);

// In decibels, from each sample's top 8 bits; 99 if those are equal and 0 if the sizes differ.
double Psnr(const Image& a, const Image& b);

// Empty if they are equal, else where and how they first differ.
std::string Difference(const std::vector<Image>& got, const std::vector<Image>& expected);

}  // namespace transcoded::driver_test
