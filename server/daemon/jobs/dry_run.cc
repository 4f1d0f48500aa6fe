#include "server/daemon/jobs/dry_run.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "server/common/control/failure.h"
#include "server/daemon/jobs/job_split.h"
#include "server/daemon/jobs/results.h"

namespace transcoded::jobs {
namespace {

// The first output's encodes are the first of any task that makes it.
void SetEncoder(const Job& job, schedule::EncoderKind kind, v1::TranscodeResult& result) {
  if (job.plan(0).encodes().empty()) return;
  result.set_encoder(kind == schedule::EncoderKind::kNvenc ? "nvenc"
                     : kind == schedule::EncoderKind::kCuda
                         ? "cuda"
                         : job.plan(0).encodes(0).software_name());
}

v1::TranscodeResult DescribeOutput(const wire::PlanSummary& summary, const schedule::Route& route) {
  v1::TranscodeResult result;
  if (summary.has_decode())
    result.set_decoder(route.nvdec ? "nvdec" : summary.decode().software_name());
  *result.mutable_notes() = summary.notes();
  *result.mutable_warnings() = summary.warnings();
  *result.mutable_plan()->mutable_steps() = summary.steps();
  return result;
}

void DescribeSplit(const Job& job, const JobSplit& split_plan, v1::TranscodeResult& result) {
  const schedule::PartLayout& split = split_plan.split;
  result.set_parts(split.parts);
  if (split_plan.split_outputs.front() == 0) SetEncoder(job, split.encoders[0], result);
  result.clear_devices();
  for (const schedule::DeviceIndex device : split.devices)
    result.add_devices(job.services().fleet.DeviceId(device));
  v1::Plan& plan = *result.mutable_plan();
  plan.add_steps(absl::StrCat("split: ", split.parts, " parts of about ",
                              std::lround(split_plan.duration_us / 1e6 / split.parts), " s, ",
                              split.at_once, " at a time"));
  if (split.devices.size() > 1) plan.set_placement_reason("each of these GPUs has room for a part");
  SetDuration(plan.mutable_estimated_time(), split.estimated_time);
}

}  // namespace

absl::StatusOr<v1::TranscodeResult> DryRun(const Job& job) {
  const schedule::Demand demand = job.demand();
  std::optional<fleet::ExplainedPlacement> placed;
  RETURN_IF_ERROR(job.AwaitDevices([&]() -> absl::StatusOr<bool> {
    ASSIGN_OR_RETURN(placed, job.services().fleet.Preview(demand));
    return placed.has_value();
  }));
  const schedule::Route& route = placed->placement.route;
  std::vector<v1::TranscodeResult> by_output;
  for (const wire::PlanSummary& summary : job.plans())
    by_output.push_back(DescribeOutput(summary, route));
  v1::TranscodeResult result = UniteResults(job, by_output);
  SetEncoder(job, route.encoders[0], result);
  for (const std::string& device : placed->devices) result.add_devices(device);
  for (const std::string& note : placed->notes) result.add_notes(control::ValidUtf8(note));
  v1::Plan& plan = *result.mutable_plan();
  plan.set_placement_reason(placed->reason);
  if (!demand.live) SetDuration(plan.mutable_estimated_time(), placed->placement.estimated_time);
  result.set_parts(1);
  ASSIGN_OR_RETURN(const std::optional<JobSplit> split_plan, SplitJob(job));
  if (split_plan && split_plan->split.parts > 1) DescribeSplit(job, *split_plan, result);
  return result;
}

}  // namespace transcoded::jobs
