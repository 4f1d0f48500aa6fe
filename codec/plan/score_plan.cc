#include "codec/plan/score_plan.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "base/errors.h"
#include "base/status_macros.h"

namespace transcoded::plan {
namespace {

// VMAF halves a picture four times.
constexpr int kLeastScoredSide = 33;

int64_t AreaOf(Size size) { return int64_t{size.width} * size.height; }

absl::Status CheckScoredSize(Size size, Reason reason) {
  if (std::min(size.width, size.height) >= kLeastScoredSide) return absl::OkStatus();
  return Error(reason, absl::StrFormat("%dx%d is too small for VMAF, which needs %d pixels a side",
                                       size.width, size.height, kLeastScoredSide));
}

}  // namespace

Size ScoredSize(const VideoInfo& source, const RenditionPlan& rendition) {
  const Layout layout = rendition.geometry.LayoutFor(source.shape);
  const Size kept = layout.orientation.Turn(layout.source.size());
  const Size frame = rendition.encoder.size;
  const auto enlarged = [](int side, int from, int to) {
    return static_cast<int>(int64_t{side} * to / from / 2 * 2);
  };
  const Size whole{enlarged(frame.width, layout.target.width, kept.width),
                   enlarged(frame.height, layout.target.height, kept.height)};
  return AreaOf(whole) > AreaOf(frame) ? whole : frame;
}

absl::Status PlanScores(const Request& request, Plan& plan) {
  if (request.score && (plan.live || !plan.video || plan.IsImages() || request.CopiesVideo())) {
    return Error(kInvalidSpec, plan.live ? "a live stream cannot be scored"
                                         : "only video that is encoded can be scored");
  }
  for (VariantPlan& variant : plan.variants) {
    std::optional<RenditionPlan>& rendition = variant.rendition;
    if (!rendition || !plan.video || IsImageCodec(rendition->encoder.codec)) continue;
    rendition->scored = rendition->scored || request.score;
    if (rendition->scored)
      RETURN_IF_ERROR(CheckScoredSize(ScoredSize(plan.video->source, *rendition), kInvalidSpec));
  }
  return absl::OkStatus();
}

}  // namespace transcoded::plan
