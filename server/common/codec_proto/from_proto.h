#pragma once

#include "absl/status/statusor.h"
#include "codec/nvidia/features.h"
#include "codec/on_demand/excerpt.h"
#include "codec/pipeline/transcode.h"
#include "transcode/worker/worker.pb.h"

namespace transcoded::codec_proto {

using OutputRequests = google::protobuf::RepeatedPtrField<transcode::worker::OutputRequest>;

absl::StatusOr<pipeline::JobDescription> JobOf(const OutputRequests& outputs,
                                               const plan::Limits& limits,
                                               const transcode::store::Analysis& analysis = {});

// `parts` is needed only for a join, and must outlive the result.
pipeline::TaskScope ScopeOf(const transcode::worker::RunTask& task, media::Folder* parts);

on_demand::Excerpt ExcerptOf(const transcode::worker::Excerpt& excerpt);

nvidia::Verdicts VerdictsOf(const transcode::worker::Verdicts& given);

plan::Limits LimitsOf(const transcode::worker::Limits& limits);

}  // namespace transcoded::codec_proto
