#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "codec/nvidia/features.h"
#include "codec/pipeline/transcode.h"
#include "transcode/worker/worker.pb.h"

namespace transcoded {

// Refuses only what a Request cannot express; planning validates the rest.
absl::StatusOr<Request> RequestOf(const transcode::v1::TranscodeSpec& spec,
                                  const std::string& output_name);

// `parts` is needed only for a join, and must outlive the result.
Share ShareOf(const transcode::worker::RunTask& task, Folder* parts);

Verdicts VerdictsOf(const transcode::worker::Verdicts& given);

Limits LimitsOf(const transcode::worker::Limits& limits);

}  // namespace transcoded
