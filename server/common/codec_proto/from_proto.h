#pragma once

#include "absl/status/statusor.h"
#include "codec/nvidia/features.h"
#include "codec/pipeline/transcode.h"
#include "transcode/worker/worker.pb.h"

namespace transcoded {

using OutputRequests = google::protobuf::RepeatedPtrField<transcode::worker::OutputRequest>;

absl::StatusOr<JobDescription> JobOf(const OutputRequests& outputs, const Limits& limits,
                                     const transcode::store::Analysis& analysis = {});

// `parts` is needed only for a join, and must outlive the result.
TaskScope ScopeOf(const transcode::worker::RunTask& task, Folder* parts);

Verdicts VerdictsOf(const transcode::worker::Verdicts& given);

Limits LimitsOf(const transcode::worker::Limits& limits);

}  // namespace transcoded
