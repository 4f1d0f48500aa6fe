#include "tests/sim_driver/nvdec/post_process.h"

#include <algorithm>

#include "tests/sim_driver/cuda/driver.h"

namespace transcoded::sim {
namespace {

// Rounding an odd size up to even adds a row or column; it does not stretch the picture.
int SourceLength(int cropped, int target) {
  return AlignUp(cropped, 2) == target ? target : cropped;
}

template <typename In, typename Out, int kStep>
void ConvertPlane(const AVFrame& frame, int plane, const OutputLayout& layout, Field field,
                  Out* out) {
  const AVPixFmtDescriptor& source = *av_pix_fmt_desc_get(static_cast<AVPixelFormat>(frame.format));
  const int halved = plane > 0 && !layout.planar() ? 1 : 0;
  // JPEG comes out as 4:2:0, whatever it was.
  const int skipped_columns = plane > 0 ? halved - source.log2_chroma_w : 0;
  const int skipped_rows = plane > 0 ? halved - source.log2_chroma_h : 0;
  const int up = 16 - source.comp[0].depth;
  constexpr int kDown = 16 - 8 * sizeof(Out);
  const Size to = layout.placement.size();
  const int from_width = SourceLength(layout.crop.size().width, to.width);
  const int from_height = SourceLength(layout.crop.size().height, to.height);
  const int left = layout.crop.left >> halved;
  const int last_x = (frame.width - 1) >> halved;
  const int last_y = (frame.height - 1) >> halved;
  const int width = to.width >> halved;
  const int plain =
      from_width == to.width && skipped_columns == 0 ? std::clamp(last_x + 1 - left, 0, width) : 0;
  for (int y = 0; y < to.height >> halved; ++y) {
    int from_y = (layout.crop.top >> halved) + y * from_height / to.height;
    if (field != Field::kBoth) from_y = (from_y & ~1) + (field == Field::kBottom);
    const In* in = reinterpret_cast<const In*>(
        frame.data[plane] + (std::min(from_y, last_y) << skipped_rows) * frame.linesize[plane]);
    Out* row = out + (y + (layout.placement.top >> halved)) * (layout.pitch() / sizeof(Out)) +
               (layout.placement.left >> halved) * kStep;
    for (int x = 0; x < plain; ++x) row[x * kStep] = in[left + x] << up >> kDown;
    for (int x = plain; x < width; ++x) {
      row[x * kStep] =
          in[std::min(left + x * from_width / to.width, last_x) << skipped_columns] << up >> kDown;
    }
  }
}

template <typename In, typename Out>
void Convert(const AVFrame& frame, const OutputLayout& layout, Field field, uint8_t* surface) {
  Out* out = reinterpret_cast<Out*>(surface);
  const size_t plane_samples = layout.pitch() / sizeof(Out) * layout.target.height;
  for (int plane = 0; plane < 3; ++plane) {
    if (plane == 0 || layout.planar()) {
      ConvertPlane<In, Out, 1>(frame, plane, layout, field, out + plane * plane_samples);
    } else {
      ConvertPlane<In, Out, 2>(frame, plane, layout, field, out + plane_samples + plane - 1);
    }
  }
}

}  // namespace

bool OutputLayout::planar() const {
  return format == cudaVideoSurfaceFormat_YUV444 || format == cudaVideoSurfaceFormat_YUV444_16Bit;
}

int OutputLayout::sample_bytes() const {
  return format == cudaVideoSurfaceFormat_NV12 || format == cudaVideoSurfaceFormat_YUV444 ? 1 : 2;
}

size_t OutputLayout::pitch() const { return AlignUp(target.width * sample_bytes(), 512); }

size_t OutputLayout::bytes() const { return pitch() * target.height * 3 / (planar() ? 1 : 2); }

void PostProcess(const AVFrame& frame, const OutputLayout& layout, Field field, uint8_t* surface) {
  if (av_pix_fmt_desc_get(static_cast<AVPixelFormat>(frame.format))->comp[0].depth == 8) {
    Convert<uint8_t, uint8_t>(frame, layout, field, surface);
  } else if (layout.sample_bytes() == 1) {
    Convert<uint16_t, uint8_t>(frame, layout, field, surface);
  } else {
    Convert<uint16_t, uint16_t>(frame, layout, field, surface);
  }
}

}  // namespace transcoded::sim
