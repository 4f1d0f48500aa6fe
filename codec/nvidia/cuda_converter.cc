#include <cstring>

#include "codec/nvidia/nvidia_stages.h"
#include "codec/pixel/fill.h"
#include "codec/pixel/resample.h"
#include "codec/pixel/resample_filter.h"

namespace transcoded::nvidia {
namespace {

// Appends a filter to a block of tables. The view's addresses are offsets into the block.
pixel::FilterView Append(const pixel::Filter& filter, std::vector<uint8_t>& block) {
  const auto append = [&](const auto& values) {
    const size_t offset = block.size();
    block.resize(offset + values.size() * sizeof values[0]);
    std::memcpy(block.data() + offset, values.data(), block.size() - offset);
    return offset;
  };
  return {append(filter.first), append(filter.weights), filter.taps,
          static_cast<int>(filter.first.size())};
}

// Scales down the columns first: that pass reads the large picture in whole rows, and leaves less
// for the other. The last kernel also turns the picture and places it between its bars.
class CudaConverter final : public stage::Converter {
 public:
  explicit CudaConverter(GpuQueue& gpu_queue) : gpu_queue_(gpu_queue) {}

  absl::StatusOr<stage::Frame> Convert(const stage::Frame& frame,
                                       const stage::Conversion& conversion) override {
    if (!conversion.Changes(frame.picture())) return frame.Share();
    const stage::Picture source = frame.picture().Cropped(conversion.layout.source);
    if (conversion_ != conversion || subsampling_ != source.Subsampling()) {
      RETURN_IF_ERROR(Prepare(conversion, source));
    }
    ASSIGN_OR_RETURN(stage::Frame output, NewFrame(conversion.format, conversion.size));
    if (conversion.HasBars()) {
      const pixel::Fill fill{output.picture().Components(), conversion.color.to.full_range};
      RETURN_IF_ERROR(gpu_queue_.Launch(fill, fill.target.plane[0]));
    }
    const pixel::Planes target = conversion.TargetIn(output.picture());
    if (!conversion.color.IsNeeded()) {
      RETURN_IF_ERROR(Scale(source, target));
      return output;
    }
    ASSIGN_OR_RETURN(const stage::Frame scaled,
                     NewFrame(conversion.WorkFormat(), conversion.ScaledSize()));
    color_map_.source = scaled.picture().Components();
    color_map_.target = target;
    RETURN_IF_ERROR(Scale(source, color_map_.source));
    RETURN_IF_ERROR(gpu_queue_.Launch(color_map_, target.plane[1]));
    return output;
  }

  absl::StatusOr<stage::Frame> Weave(const stage::Picture& top,
                                     const stage::Picture& bottom) override {
    ASSIGN_OR_RETURN(stage::Frame output,
                     NewFrame(top.format, {top.size.width, 2 * top.size.height}));
    RETURN_IF_ERROR(gpu_queue_.Copy(top, output.picture().Field(false)));
    RETURN_IF_ERROR(gpu_queue_.Copy(bottom, output.picture().Field(true)));
    return output;
  }

  absl::StatusOr<stage::Frame> NewFrame(AVPixelFormat format, plan::Size size) override {
    return gpu_queue_.AllocateFrame(stage::Frame::Place::kDevice, format, size);
  }

 private:
  absl::Status Launch(const char* kernel, void* parameters, const pixel::Planes& target,
                      int layers) override {
    return gpu_queue_.Launch(kernel, parameters, target.plane[0], layers);
  }

  absl::Status Prepare(const stage::Conversion& conversion, const stage::Picture& source) {
    conversion_.reset();
    const plan::Size from = source.size;
    const plan::Size to = conversion.ScaledSize();
    const plan::Size unit = subsampling_ = source.Subsampling();
    target_unit_ = conversion.HasFullChroma() ? 1 : 2;
    std::vector<uint8_t> block;
    const auto add = [&](pixel::Axis before, pixel::Axis after) {
      return Append(pixel::MakeFilter(before, after, conversion.interpolation), block);
    };
    // Chroma lies on the left luma sample, and midway between two rows.
    down_ = {.luma = add({from.height}, {to.height}),
             .chroma = add({from.height, unit.height}, {to.height, target_unit_}),
             .vertical = 1};
    across_ = {.luma = add({from.width}, {to.width}),
               .chroma = add({from.width, unit.width, true}, {to.width, target_unit_, true})};
    ASSIGN_OR_RETURN(filters_, gpu_queue_.UploadTable(block.data(), block.size()));
    for (pixel::FilterView* view : {&down_.luma, &down_.chroma, &across_.luma, &across_.chroma}) {
      view->first += filters_->address();
      view->weights += filters_->address();
    }

    const pixel::ColorTables color = pixel::MakeColorTables(conversion.color);
    color_map_ = color.map;
    if (color.curves) {
      ASSIGN_OR_RETURN(curves_, gpu_queue_.UploadTable(color.curves.get(), sizeof *color.curves));
      color_map_.curves = curves_->address();
    }
    conversion_ = conversion;
    return absl::OkStatus();
  }

  absl::Status Scale(const stage::Picture& source, const pixel::Planes& target) {
    across_.source = down_.source = source.Components();
    across_.target = target;
    if (source.size.height == target.plane[0].height && subsampling_.height == target_unit_) {
      return gpu_queue_.Launch(across_, target.plane[0]);
    }
    // Between the passes, chroma has the source's width and the target's height.
    const AVPixelFormat wide = subsampling_.width == 1 ? AV_PIX_FMT_YUV444P16
                               : target_unit_ == 1     ? AV_PIX_FMT_YUV422P16
                                                       : AV_PIX_FMT_YUV420P16;
    ASSIGN_OR_RETURN(const stage::Frame between,
                     NewFrame(wide, {source.size.width, target.plane[0].height}));
    down_.target = between.picture().Components();
    for (int i = 0; i < pixel::kPlaneCount; ++i)
      down_.target.plane[i].height = target.plane[i].height;
    across_.source = down_.target;
    RETURN_IF_ERROR(gpu_queue_.Launch(down_, down_.target.plane[0]));
    return gpu_queue_.Launch(across_, target.plane[0]);
  }

  GpuQueue& gpu_queue_;
  // What the tables below were made for.
  std::optional<stage::Conversion> conversion_;
  plan::Size subsampling_;
  // The target's luma samples for each chroma sample, either way.
  int target_unit_ = 2;
  GpuQueue::Buffer filters_;
  GpuQueue::Buffer curves_;
  pixel::Resample down_{};
  pixel::Resample across_{};
  pixel::ColorMap color_map_{};
};

}  // namespace

std::unique_ptr<stage::Converter> MakeCudaConverter(GpuQueue& gpu_queue) {
  return std::make_unique<CudaConverter>(gpu_queue);
}

}  // namespace transcoded::nvidia
