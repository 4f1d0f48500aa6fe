#pragma once

#include <optional>

#include "codec/media/progress_tracker.h"
#include "codec/on_demand/listings.h"
#include "codec/pipeline/inspect.h"
#include "codec/pipeline/report.h"
#include "transcode/worker/worker.pb.h"

namespace transcoded::codec_proto {

transcode::v1::MediaInfo MediaInfoOf(const plan::SourceInfo& source);

// `input_bytes` gives a guess at the amount of work where the input states no duration.
transcode::worker::PlanSummary SummaryOf(const plan::SourceInfo& source, const plan::Plan& plan,
                                         std::optional<int64_t> input_bytes);

transcode::worker::Inspection InspectionOf(const pipeline::Inspection& found,
                                           std::optional<int64_t> input_bytes);

transcode::worker::Outline OutlineOf(const on_demand::Outline& outline);

transcode::worker::TaskProgress ProgressOf(uint64_t id, const media::ProgressTracker& tracker);

transcode::v1::TranscodeResult ResultOf(const pipeline::Report& report);

}  // namespace transcoded::codec_proto
