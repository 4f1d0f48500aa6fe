#include "codec/plan/shot_plan.h"

#include <utility>

#include "base/errors.h"
#include "base/shot_limits.h"
#include "base/status_macros.h"
#include "codec/plan/measurement.h"
#include "codec/plan/video_plan.h"

namespace transcoded::plan {

absl::StatusOr<RenditionPlan> PlanShotThumbnails(const VideoPlan& video, const Limits& limits) {
  const RenditionRequest picture{.size = {kShotThumbnailWidth, kShotThumbnailHeight},
                                 .fit = Fit::kStretch};
  ASSIGN_OR_RETURN(RenditionPlan rendition,
                   PlanRendition(video, /*live=*/false, picture, Container::kShots, limits));
  rendition.encoder.codec = VideoCodec::kThumbnail;
  rendition.software_encoder = NameOf(VideoCodec::kThumbnail);
  return rendition;
}

absl::Status PlanShotList(const SourceInfo& source, const Request& request,
                          const std::string& file_name, const Limits& limits, Plan& plan) {
  RETURN_IF_ERROR(CheckOnlyMeasures(request, "a list of shots"));
  if (!source.video) return Error(kBadInput, "the input has no video to find shots in");
  ASSIGN_OR_RETURN(VideoPlan video, PlanVideo(*source.video, request));
  video.decoded = true;
  ASSIGN_OR_RETURN(RenditionPlan thumbnails, PlanShotThumbnails(video, limits));
  plan.variants.push_back({file_name, std::move(thumbnails)});
  plan.video = std::move(video);
  return absl::OkStatus();
}

absl::Status PlanShotMarks(const Limits& limits, Plan& plan) {
  if (!plan.video) return Error(kInvalidSpec, "clips without video cannot be cut by shot");
  if (!plan.video->decoded) {
    return Error(kInvalidSpec,
                 "copied video can be cut only at its keyframes, and not by shot: choose a codec");
  }
  ASSIGN_OR_RETURN(plan.video->shot_thumbnails, PlanShotThumbnails(*plan.video, limits));
  return absl::OkStatus();
}

}  // namespace transcoded::plan
