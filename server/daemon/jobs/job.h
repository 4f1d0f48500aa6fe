#pragma once

#include <functional>
#include <string>
#include <vector>

#include "server/daemon/jobs/call.h"
#include "server/daemon/jobs/services.h"
#include "server/daemon/jobs/task.h"

namespace transcoded {

namespace wire = transcode::worker;

void SetDuration(google::protobuf::Duration* duration, Seconds seconds);

// Refuses what no daemon would accept, whatever the input.
absl::Status CheckStart(const v1::TranscodeStart& start);

// One transcode, and the steps that files and live streams have in common. Not thread-safe.
class Job {
 public:
  // Checks all that can be checked before the input is seen. A live job also waits for any
  // deferred GPUs.
  static absl::StatusOr<Job> Create(const Services& services, Call& call, v1::TranscodeStart start);

  const Services& services() const { return services_; }
  Call& call() const { return call_; }
  const v1::TranscodeStart& start() const { return start_; }
  const std::string& output_name() const { return output_name_; }
  const wire::PlanSummary& plan_summary() const { return plan_summary_; }
  wire::OutputRequest Output() const;

  // The job's clock starts here.
  Task MakeInspection(Task::Prepare prepare);
  absl::Status AcceptInspection(const Task& inspection);
  // In place of both, since a live channel inspects its own source.
  absl::Status AcceptLivePlan(const wire::PlanSummary& plan_summary);

  // The rest needs an accepted inspection.
  const Demand& demand() const { return demand_; }
  Seconds Elapsed() const { return SteadyNow() - began_; }

  // Unset when the job should run as one whole task. It has `least_parts` if the input allows, even
  // where there is no room to run them at once.
  absl::StatusOr<std::optional<Split>> PlanSplit(int least_parts = 1) const;

  Task MakeTask(Task::Prepare prepare) const { return MakeTask({}, demand_, std::move(prepare)); }
  // For a share of the job, which `run` names.
  Task MakeTask(wire::RunTask run, Demand demand, Task::Prepare prepare) const;

  void ReportProgress(const Task& task);
  void ReportProgress(bool running, int64_t frames, Seconds position, int64_t dropped_frames = 0);
  v1::TranscodeResult ResultOf(const Task& task) const;
  absl::StatusOr<v1::TranscodeResult> DryRun() const;

 private:
  Job(const Services& services, Call& call, v1::TranscodeStart start)
      : services_(services), call_(call), start_(std::move(start)) {}

  absl::Status Accept(const wire::PlanSummary& plan_summary);
  absl::Status AwaitGpus() const;
  // Asks `settled` until it says yes, sleeping while no device changes.
  absl::Status AwaitDevices(const std::function<absl::StatusOr<bool>()>& settled) const;
  absl::Status ChooseDevices();
  absl::Status ChooseOutputName();
  void DescribeSplit(const Split& split, v1::TranscodeResult& result) const;

  const Services& services_;
  Call& call_;
  v1::TranscodeStart start_;
  std::string output_name_;
  Demand demand_;
  wire::PlanSummary plan_summary_;
  Seconds began_ = 0;
  std::optional<Seconds> running_since_;
};

}  // namespace transcoded
