#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "server/daemon/jobs/call.h"
#include "server/daemon/jobs/request.h"
#include "server/daemon/jobs/services.h"
#include "server/daemon/jobs/task.h"

namespace transcoded::jobs {

namespace wire = transcode::worker;

// By output.
using PlanSummaries = google::protobuf::RepeatedPtrField<wire::PlanSummary>;

// One transcode, of a file or live: its request and its plans, from which it makes its tasks. Not
// thread-safe.
class Job {
 public:
  // Checks all that can be checked before the input is seen. A live job also waits for any
  // deferred GPUs.
  static absl::StatusOr<Job> Create(const Services& services, Call& call, v1::TranscodeStart start,
                                    JobKind kind = JobKind::kTranscode);

  const Services& services() const { return services_; }
  Call& call() const { return call_; }
  const v1::TranscodeStart& start() const { return start_; }
  const std::vector<JobOutput>& outputs() const { return outputs_; }
  // For the tasks that are made from now on. The plans must still hold.
  v1::TranscodeSpec& mutable_spec(int output) { return outputs_[output].spec; }
  // The indexes of all of them.
  std::vector<int> AllOutputs() const;

  void StartClock() { began_ = SteadyNow(); }
  Seconds Elapsed() const { return SteadyNow() - began_; }

  Task MakeInspection(Task::Prepare prepare) const;
  // Takes those of an inspection or a live channel, and then any better ones of an analysis.
  absl::Status AcceptPlans(PlanSummaries plans);

  // The rest needs the plans.
  const PlanSummaries& plans() const { return plans_; }
  const wire::PlanSummary& plan(int output) const { return plans_[output]; }
  // Of one task that makes these outputs, or all of them.
  schedule::Demand DemandOf(const std::vector<int>& outputs) const;
  schedule::Demand demand() const { return DemandOf(AllOutputs()); }

  // An output has `crop_auto`, and the analysis has yet to say what lies within the black bars.
  bool AwaitsPicture() const;
  // Every later task is told. The plans are then out of date.
  void SetPicture(const transcode::store::Picture& picture);
  // Adds the crop, or a note that there was nothing to take off.
  void ReportPicture(v1::TranscodeResult& result) const;

  Task MakeAnalysis(Task::Prepare prepare) const;
  Task MakeTask(wire::RunTask run, const std::vector<int>& outputs, schedule::Demand demand,
                Task::Prepare prepare) const;

  // Asks `settled` until it says yes, sleeping while no device changes.
  absl::Status AwaitDevices(const std::function<absl::StatusOr<bool>()>& settled) const;

 private:
  using OutputRequests = google::protobuf::RepeatedPtrField<wire::OutputRequest>;

  Job(const Services& services, Call& call, v1::TranscodeStart start)
      : services_(services), call_(call), start_(std::move(start)), outputs_(OutputsOf(start_)) {}

  absl::Status ChooseDevices();
  absl::Status AwaitGpus(const schedule::Demand& demand) const;
  OutputRequests RequestsFor(const std::vector<int>& outputs) const;
  Task NewTask(wire::Command command, schedule::Demand demand, Task::Prepare prepare) const;

  const Services& services_;
  Call& call_;
  v1::TranscodeStart start_;
  std::vector<JobOutput> outputs_;
  schedule::Demand demand_;  // Without any work.
  PlanSummaries plans_;
  std::optional<v1::Rectangle> picture_;
  Seconds began_ = 0;
};

}  // namespace transcoded::jobs
