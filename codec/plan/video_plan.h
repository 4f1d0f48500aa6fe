#pragma once

#include "codec/plan/plan.h"

namespace transcoded::plan {

// What happens to the video before it is shared among the renditions.
absl::StatusOr<VideoPlan> PlanVideo(const VideoInfo& source, const Request& request);

absl::StatusOr<RenditionPlan> PlanRendition(const VideoPlan& video, bool live,
                                            const RenditionRequest& wanted, Container container,
                                            const Limits& limits);

// Refuses a copy that the container cannot hold, or that comes with settings it cannot honour.
absl::Status CheckCopy(const VideoPlan& video, const TrackStructure& structure,
                       const Request& request, const RenditionRequest& wanted, Container container);

}  // namespace transcoded::plan
