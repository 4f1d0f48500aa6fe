#pragma once

#include "codec/pipeline/pass.h"

namespace transcoded::pipeline {

// Sets the gain of each of the plan's tracks that is to have a loudness, and reports on them.
//
// It measures the track, and then encodes it on trial until the result is right, since a limiter
// and a lossy codec both change the loudness and the peak. `pass` must read and encode as the task
// will, so that the last trial is the output.
absl::Status FindGains(const ExtraPass& pass, plan::Plan& plan, Report& report);

}  // namespace transcoded::pipeline
