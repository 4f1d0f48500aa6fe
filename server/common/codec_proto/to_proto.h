#pragma once

#include <optional>

#include "codec/media/progress_tracker.h"
#include "codec/pipeline/inspect.h"
#include "codec/pipeline/report.h"
#include "transcode/worker/worker.pb.h"

namespace transcoded {

transcode::v1::MediaInfo MediaInfoOf(const SourceInfo& source);

// `input_bytes` gives a guess at the amount of work where the input states no duration.
transcode::worker::PlanSummary SummaryOf(const SourceInfo& source, const Plan& plan,
                                         std::optional<int64_t> input_bytes);

transcode::worker::Inspection InspectionOf(const Inspection& found,
                                           std::optional<int64_t> input_bytes);

transcode::worker::TaskProgress ProgressOf(uint64_t id, const ProgressTracker& tracker);

transcode::v1::TranscodeResult ResultOf(const Report& report);

}  // namespace transcoded
