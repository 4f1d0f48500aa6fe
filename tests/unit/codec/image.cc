#include "tests/unit/codec/image.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "codec/nvidia/transfer.h"
#include "codec/software/host_frames.h"
#include "tests/unit/codec/must.h"

namespace transcoded::test {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// One component of a host picture, a row at a time.
class Rows {
 public:
  Rows(const stage::Frame& frame, int plane)
      : picture_(frame.picture()), format_(*av_pix_fmt_desc_get(picture_.format)), plane_(plane) {}

  plan::Size size() const {
    if (plane_ == 0) return picture_.size;
    return {AV_CEIL_RSHIFT(picture_.size.width, format_.log2_chroma_w),
            AV_CEIL_RSHIFT(picture_.size.height, format_.log2_chroma_h)};
  }
  double steps_per_level() const { return 1 << (format_.comp[plane_].depth - 8); }

  std::vector<uint16_t> Read(int y) const {
    std::vector<uint16_t> row(size().width);
    const auto pointers = picture_.Pointers();
    const uint8_t* data[4] = {pointers[0], pointers[1], pointers[2]};
    av_read_image_line(row.data(), data, picture_.Pitches().data(), &format_, 0, y, plane_,
                       size().width, 0);
    return row;
  }

  // Onto zeroed memory.
  void Write(int y, const std::vector<uint16_t>& row) const {
    av_write_image_line(row.data(), picture_.Pointers().data(), picture_.Pitches().data(), &format_,
                        0, y, plane_, size().width);
  }

 private:
  const stage::Picture& picture_;
  const AVPixFmtDescriptor& format_;
  int plane_;
};

class Tally {
 public:
  void Add(double a, double b) {
    greatest_ = std::max(greatest_, std::abs(a - b));
    sum_ += std::abs(a - b);
    ++count_;
  }
  Difference Result() const { return {greatest_, sum_ / count_}; }

 private:
  double greatest_ = 0;
  double sum_ = 0;
  double count_ = 0;
};

}  // namespace

Grid Grid::Of(plan::Size size, const std::function<double(int x, int y)>& value) {
  Grid grid{size.width, size.height, std::vector<double>(size.width * size.height)};
  for (int y = 0; y < size.height; ++y) {
    for (int x = 0; x < size.width; ++x) grid(x, y) = value(x, y);
  }
  return grid;
}

Painter Waves(int time) {
  return [time](int plane, int x, int y) {
    const double swing = plane == 0 ? 35 : 15;
    return 128 + swing * (std::sin(0.13 * (x + 2 * time) + 0.04 * y + plane) +
                          std::sin(0.17 * (y + time) - 0.03 * x + 2 * plane));
  };
}

Painter NoisyWaves(int time) {
  return [time, waves = Waves(time)](int plane, int x, int y) {
    uint32_t hash = (((time * 3U + plane) * 4099 + y) * 4099 + x) * 0x9E3779B1U;
    hash = (hash ^ hash >> 15) * 0x85EBCA6BU;
    return waves(plane, x, y) + (hash >> 24) / 8.0 - 16;
  };
}

stage::Frame Paint(AVPixelFormat format, plan::Size size, const Painter& painter) {
  stage::Frame frame = Must(software::HostFramePool().Allocate(format, size));
  std::fill_n(frame.picture().Pointers()[0], stage::Picture::PackedBytes(format, size), 0);
  for (int plane = 0; plane < 3; ++plane) {
    const Rows rows(frame, plane);
    const double steps = rows.steps_per_level();
    std::vector<uint16_t> row(rows.size().width);
    for (int y = 0; y < rows.size().height; ++y) {
      for (int x = 0; x < rows.size().width; ++x) {
        row[x] = std::lround(std::clamp(painter(plane, x, y) * steps, 0.0, 256 * steps - 1));
      }
      rows.Write(y, row);
    }
  }
  return frame;
}

Image ImageOf(const stage::Frame& host_frame) {
  Image image{.subsampling = host_frame.picture().Subsampling()};
  for (int plane = 0; plane < 3; ++plane) {
    const Rows rows(host_frame, plane);
    Grid& grid = image.planes[plane] = {rows.size().width, rows.size().height};
    for (int y = 0; y < grid.height; ++y) {
      for (const int sample : rows.Read(y)) grid.values.push_back(sample / rows.steps_per_level());
    }
  }
  return image;
}

stage::Frame ToDevice(nvidia::GpuQueue& gpu_queue, const stage::Frame& frame) {
  return Must(nvidia::FrameUploader(gpu_queue).Upload(frame));
}

stage::Frame ToHost(nvidia::GpuQueue& gpu_queue, const stage::Frame& frame) {
  if (!frame.on_device()) return frame.Share();
  stage::Frame host = Must(nvidia::StartDownload(gpu_queue, frame));
  Must(gpu_queue.WaitForAll());
  host.info() = frame.info();
  return host;
}

Difference Compare(const Image& a, const Image& b) {
  if (a.size() != b.size() || a.subsampling != b.subsampling) return {kInfinity, kInfinity};
  Tally tally;
  for (int plane = 0; plane < 3; ++plane) {
    for (size_t i = 0; i < a.planes[plane].values.size(); ++i) {
      tally.Add(a.planes[plane].values[i], b.planes[plane].values[i]);
    }
  }
  return tally.Result();
}

Difference Compare(const stage::Frame& a, const stage::Frame& b, int planes) {
  Tally tally;
  for (int plane = 0; plane < planes; ++plane) {
    const Rows first(a, plane);
    const Rows second(b, plane);
    if (first.size() != second.size()) return {kInfinity, kInfinity};
    const double first_step = 1 / first.steps_per_level();
    const double second_step = 1 / second.steps_per_level();
    for (int y = 0; y < first.size().height; ++y) {
      const std::vector<uint16_t> one = first.Read(y);
      const std::vector<uint16_t> other = second.Read(y);
      for (size_t x = 0; x < one.size(); ++x)
        tally.Add(one[x] * first_step, other[x] * second_step);
    }
  }
  return tally.Result();
}

}  // namespace transcoded::test
