#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "codec/plan/request.h"
#include "transcode/worker/worker.pb.h"

namespace transcoded {

// Refuses only what a Request cannot express; planning validates the rest.
absl::StatusOr<Request> RequestOf(const transcode::v1::TranscodeSpec& spec,
                                  const std::string& output_name);

Limits LimitsOf(const transcode::worker::Limits& limits);

}  // namespace transcoded
