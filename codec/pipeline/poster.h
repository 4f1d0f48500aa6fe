#pragma once

#include "codec/pipeline/pass.h"

namespace transcoded::pipeline {

// Makes the still of a request that has a PosterChoice.
absl::StatusOr<Report> MakeChosenStill(const ExtraPass& pass, plan::Request request,
                                       media::Destination& destination);

}  // namespace transcoded::pipeline
