#include <algorithm>

#include "base/status_macros.h"
#include "codec/software/host_frames.h"
#include "codec/software/host_kernels.h"
#include "codec/software/scaler.h"
#include "codec/software/software_stages.h"

namespace transcoded::software {
namespace {

class SoftwareConverter final : public stage::Converter {
 public:
  explicit SoftwareConverter(int threads) : scaler_(threads) {}

  absl::StatusOr<stage::Frame> Convert(const stage::Frame& frame,
                                       const stage::Conversion& conversion) override {
    if (!conversion.Changes(frame.picture())) return frame.Share();
    const stage::Picture source = frame.picture().Cropped(conversion.layout.source);
    ASSIGN_OR_RETURN(stage::Frame output, outputs_.Allocate(conversion.format, conversion.size));
    scaler_.set_interpolation(conversion.interpolation);
    const bool maps_color = conversion.color.IsNeeded();
    // swscale writes past the end of a row, which would spoil a bar.
    if (!maps_color && conversion.layout.orientation.IsUpright() && !conversion.HasBars()) {
      RETURN_IF_ERROR(scaler_.Scale(source, output.picture()));
      return output;
    }
    ASSIGN_OR_RETURN(const stage::Frame scaled,
                     scaled_.Allocate(maps_color ? conversion.WorkFormat() : conversion.format,
                                      conversion.ScaledSize()));
    RETURN_IF_ERROR(scaler_.Scale(source, scaled.picture()));
    if (conversion.HasBars()) {
      RETURN_IF_ERROR(
          Run(pixel::Fill{output.picture().Components(), conversion.color.to.full_range}));
    }
    const pixel::Planes target = conversion.TargetIn(output.picture());
    if (maps_color) {
      MapColor(conversion.color, scaled.picture().Components(), target);
    } else {
      CopyOnHost(scaled.picture().Components(), target);
    }
    return output;
  }

  absl::StatusOr<stage::Frame> Weave(const stage::Picture& top,
                                     const stage::Picture& bottom) override {
    ASSIGN_OR_RETURN(stage::Frame output,
                     outputs_.Allocate(top.format, {top.size.width, 2 * top.size.height}));
    CopyOnHost(top.Components(), output.picture().Field(false).Components());
    CopyOnHost(bottom.Components(), output.picture().Field(true).Components());
    return output;
  }

  absl::StatusOr<stage::Frame> NewFrame(AVPixelFormat format, plan::Size size) override {
    return outputs_.Allocate(format, size);
  }

 private:
  absl::Status Launch(const char* kernel, void* parameters, const pixel::Planes& target,
                      int layers) override {
    for (int layer = 0; layer < layers; ++layer) {
      RunOnHost(kernel, parameters, target.plane[layer], layer);
    }
    return absl::OkStatus();
  }

  void MapColor(const pixel::ColorChange& change, const pixel::Planes& source,
                const pixel::Planes& target) {
    if (color_change_ != change) {
      color_change_ = change;
      color_tables_ = pixel::MakeColorTables(change);
    }
    pixel::ColorMap map = color_tables_.map;
    map.source = source;
    map.target = target;
    map.curves = reinterpret_cast<uint64_t>(color_tables_.curves.get());
    RunOnHost(pixel::ColorMap::kKernel, &map, target.plane[1], 0);
  }

  Scaler scaler_;
  HostFramePool scaled_;
  HostFramePool outputs_;
  std::optional<pixel::ColorChange> color_change_;
  pixel::ColorTables color_tables_;
};

}  // namespace

std::unique_ptr<stage::Converter> MakeSoftwareConverter(int cores) {
  // Scaling is about a quarter of a task's work, and all of it would otherwise be on one thread.
  constexpr int kMostScalingThreads = 4;
  return std::make_unique<SoftwareConverter>(std::clamp(cores / 4, 1, kMostScalingThreads));
}

}  // namespace transcoded::software
