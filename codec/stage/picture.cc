#include "codec/stage/picture.h"

extern "C" {
#include <libavutil/imgutils.h>
#include <libavutil/pixdesc.h>
}

namespace transcoded::stage {
namespace {

// For the host's vector instructions, and for the surfaces that NVENC reads.
constexpr int kPlanarAlignment = 64;
constexpr int kSemiPlanarAlignment = 256;

const AVPixFmtDescriptor& Describe(AVPixelFormat format) { return *av_pix_fmt_desc_get(format); }

int DivideUp(int value, int divisor) { return (value + divisor - 1) / divisor; }

}  // namespace

Picture Picture::Packed(AVPixelFormat format, plan::Size size, uint64_t base) {
  Picture picture{format, size};
  const int alignment = picture.PlaneCount() == 2 ? kSemiPlanarAlignment : kPlanarAlignment;
  for (int plane = 0; plane < picture.PlaneCount(); ++plane) {
    picture.address[plane] = base;
    picture.pitch[plane] = DivideUp(picture.RowBytes(plane), alignment) * alignment;
    base += static_cast<uint64_t>(picture.pitch[plane]) * picture.Rows(plane);
  }
  return picture;
}

size_t Picture::PackedBytes(AVPixelFormat format, plan::Size size) {
  const Picture picture = Packed(format, size, 0);
  const int last = picture.PlaneCount() - 1;
  return picture.address[last] + static_cast<size_t>(picture.pitch[last]) * picture.Rows(last);
}

bool Picture::IsAddressable(AVPixelFormat format) {
  const AVPixFmtDescriptor& layout = Describe(format);
  return layout.flags == AV_PIX_FMT_FLAG_PLANAR && layout.nb_components == 3 &&
         layout.log2_chroma_w <= 1 && layout.log2_chroma_h <= 1;
}

int Picture::PlaneCount() const { return av_pix_fmt_count_planes(format); }

int Picture::RowBytes(int plane) const { return av_image_get_linesize(format, size.width, plane); }

int Picture::Rows(int plane) const {
  return plane == 0 ? size.height : DivideUp(size.height, Subsampling().height);
}

int Picture::BitDepth() const { return Describe(format).comp[0].depth; }

plan::Size Picture::Subsampling() const {
  return {1 << Describe(format).log2_chroma_w, 1 << Describe(format).log2_chroma_h};
}

Picture Picture::Cropped(plan::Rect rect) const {
  Picture part = *this;
  part.size = rect.size();
  for (int component = 0; component < pixel::kPlaneCount; ++component) {
    const AVComponentDescriptor& layout = Describe(format).comp[component];
    const plan::Size unit = component == 0 ? plan::Size{1, 1} : Subsampling();
    part.address[layout.plane] = address[layout.plane] +
                                 int64_t{rect.y / unit.height} * pitch[layout.plane] +
                                 int64_t{rect.x / unit.width} * layout.step;
  }
  return part;
}

Picture Picture::Field(bool bottom) const {
  Picture field = *this;
  field.size.height /= 2;
  for (int plane = 0; plane < PlaneCount(); ++plane) {
    if (bottom) field.address[plane] += pitch[plane];
    field.pitch[plane] *= 2;
  }
  return field;
}

pixel::Planes Picture::Components() const {
  pixel::Planes planes{};
  for (int component = 0; component < pixel::kPlaneCount; ++component) {
    const AVComponentDescriptor& layout = Describe(format).comp[component];
    const plan::Size unit = component == 0 ? plan::Size{1, 1} : Subsampling();
    planes.plane[component] = {.address = address[layout.plane] + layout.offset,
                               .x_step = layout.step,
                               .y_step = pitch[layout.plane],
                               .width = DivideUp(size.width, unit.width),
                               .height = DivideUp(size.height, unit.height),
                               .depth = layout.depth,
                               .shift = layout.shift};
  }
  return planes;
}

std::array<uint8_t*, 4> Picture::Pointers() const {
  return {reinterpret_cast<uint8_t*>(address[0]), reinterpret_cast<uint8_t*>(address[1]),
          reinterpret_cast<uint8_t*>(address[2]), nullptr};
}

}  // namespace transcoded::stage
