#include "server/daemon/jobs/job.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "server/daemon/fleet/translate.h"
#include "server/daemon/jobs/file_input.h"

namespace transcoded::jobs {

absl::StatusOr<Job> Job::Create(const Services& services, Call& call, v1::TranscodeStart start) {
  RETURN_IF_ERROR(CheckStart(start));
  Job job(services, call, std::move(start));
  job.demand_.priority = job.start_.priority();
  job.demand_.client = call.client();
  job.demand_.remote_input = !job.start_.spec().live() &&
                             (!job.start_.input_url().empty() ||
                              std::ranges::any_of(job.start_.inputs(), &v1::FurtherInput::has_url));
  for (const JobOutput& output : job.outputs_) RETURN_IF_ERROR(CheckOutputName(output));
  RETURN_IF_ERROR(job.ChooseDevices());
  RETURN_IF_ERROR(services.fleet.CheckQueueNotFull());
  // Once its source is open, a live stream cannot wait.
  if (job.demand_.live) RETURN_IF_ERROR(job.AwaitGpus(job.demand_));
  return job;
}

absl::Status Job::ChooseDevices() {
  demand_.live = start_.spec().live();
  ASSIGN_OR_RETURN(demand_.device, services_.fleet.FindDevice(start_.device()));
  ASSIGN_OR_RETURN(demand_.decode_device, services_.fleet.FindDevice(start_.decode_device()));
  if (demand_.decode_device == demand_.device) demand_.decode_device.reset();
  if (!demand_.decode_device) return absl::OkStatus();
  if (demand_.decode_device == schedule::kCpuDevice || demand_.device == schedule::kCpuDevice) {
    return Error(kInvalidSpec, "with a decode device, both devices must be GPUs");
  }
  demand_.own_worker = true;
  return absl::OkStatus();
}

std::vector<int> Job::AllOutputs() const {
  std::vector<int> indexes(outputs_.size());
  std::iota(indexes.begin(), indexes.end(), 0);
  return indexes;
}

absl::Status Job::AcceptPlans(PlanSummaries plans) {
  bool usable = plans.size() == std::ssize(outputs_);
  int encodes = 0;
  for (const wire::PlanSummary& one : plans) {
    usable = usable && !one.file_names().empty();
    encodes += one.encodes_size();
  }
  if (!usable) return Error(kInternal, "a worker made an unusable plan");
  if (encodes > schedule::kMaxEncodes) {
    return Error(kInvalidSpec, absl::StrCat("the outputs have ", encodes,
                                            " renditions to encode, and a job has at most ",
                                            schedule::kMaxEncodes));
  }
  plans_ = std::move(plans);
  return AwaitGpus(demand());
}

schedule::Demand Job::DemandOf(const std::vector<int>& outputs) const {
  schedule::Demand together = demand_;
  for (const int output : outputs)
    schedule::AddOutput(fleet::ToWork(plan(output), demand_.live), together.work);
  return together;
}

absl::Status Job::AwaitGpus(const schedule::Demand& demand) const {
  return AwaitDevices([&] { return services_.fleet.StartGpusFor(demand); });
}

absl::Status Job::AwaitDevices(const std::function<absl::StatusOr<bool>()>& settled) const {
  for (bool will_be_woken = false;; will_be_woken = !will_be_woken) {
    ASSIGN_OR_RETURN(const bool done, settled());
    if (done) return absl::OkStatus();
    if (will_be_woken) {
      RETURN_IF_ERROR(call_.Wait());
    } else {
      services_.fleet.WakeOnDeviceChange(call_.waker());
    }
  }
}

Job::OutputRequests Job::RequestsFor(const std::vector<int>& outputs) const {
  OutputRequests requests;
  for (const int output : outputs) {
    wire::OutputRequest& request = *requests.Add();
    *request.mutable_spec() = outputs_[output].spec;
    request.set_name(outputs_[output].name);
  }
  return requests;
}

Task Job::MakeInspection(Task::Prepare prepare) const {
  wire::Command command;
  *command.mutable_inspect()->mutable_outputs() = RequestsFor(AllOutputs());
  return NewTask(std::move(command),
                 {.client = demand_.client, .remote_input = demand_.remote_input},
                 std::move(prepare));
}

Task Job::MakeAnalysis(Task::Prepare prepare) const {
  wire::Command command;
  *command.mutable_analyse()->mutable_outputs() = RequestsFor(AllOutputs());
  return NewTask(std::move(command), schedule::CpuOnlyDemand(demand()), std::move(prepare));
}

Task Job::MakeTask(wire::RunTask run, const std::vector<int>& outputs, schedule::Demand demand,
                   Task::Prepare prepare) const {
  *run.mutable_outputs() = RequestsFor(outputs);
  wire::Command command;
  *command.mutable_run_task() = std::move(run);
  return NewTask(std::move(command), std::move(demand), std::move(prepare));
}

Task Job::NewTask(wire::Command command, schedule::Demand demand, Task::Prepare prepare) const {
  return {services_.fleet,
          call_.waker(),
          std::move(command),
          std::move(demand),
          std::move(prepare),
          UrlRenewer(services_, call_, start_.input_url()),
          services_.limits.capacity_timeout};
}

}  // namespace transcoded::jobs
