#pragma once

// Pictures as plain numbers. Samples are read and written by libavutil, not by the code under test.

#include <array>
#include <functional>
#include <vector>

#include "codec/nvidia/gpu_queue.h"
#include "codec/stage/frame.h"

namespace transcoded::test {

struct Grid {
  int width = 0;
  int height = 0;
  std::vector<double> values;

  static Grid Of(plan::Size size, const std::function<double(int x, int y)>& value);
  double& operator()(int x, int y) { return values[y * width + x]; }
  double operator()(int x, int y) const { return values[y * width + x]; }
};

// Y, Cb and Cr, in 8-bit levels whatever the depth: 10-bit 941 is 235.25.
struct Image {
  std::array<Grid, 3> planes;
  plan::Size subsampling{2, 2};

  plan::Size size() const { return {planes[0].width, planes[0].height}; }
};

// Gives a sample from its place in its own plane.
using Painter = std::function<double(int plane, int x, int y)>;

// Waves that move with `time`: different in each plane, and with no symmetry.
Painter Waves(int time = 0);
// The same with noise, so that every tap of a filter matters.
Painter NoisyWaves(int time = 0);

// A packed frame on the host. Samples are rounded to the format's depth.
stage::Frame Paint(AVPixelFormat format, plan::Size size, const Painter& painter);
Image ImageOf(const stage::Frame& host_frame);

// These wait for the copy.
stage::Frame ToDevice(nvidia::GpuQueue& gpu_queue, const stage::Frame& frame);
stage::Frame ToHost(nvidia::GpuQueue& gpu_queue, const stage::Frame& frame);

// In 8-bit levels; infinite when the sizes differ.
struct Difference {
  double greatest = 0;
  double mean = 0;
};
Difference Compare(const Image& a, const Image& b);
Difference Compare(const stage::Frame& a, const stage::Frame& b, int planes = 3);

}  // namespace transcoded::test
