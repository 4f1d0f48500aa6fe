#include "server/daemon/jobs/job.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/analysis_threads.h"
#include "base/errors.h"
#include "base/shot_limits.h"
#include "base/status_macros.h"
#include "server/daemon/fleet/translate.h"
#include "server/daemon/jobs/file_input.h"

namespace transcoded::jobs {

absl::StatusOr<Job> Job::Create(const Services& services, Call& call, v1::TranscodeStart start,
                                JobKind kind) {
  RETURN_IF_ERROR(CheckStart(start, kind));
  Job job(services, call, std::move(start));
  job.demand_.priority = job.start_.priority();
  job.demand_.client = call.client();
  job.demand_.remote_input = !job.start_.spec().live() &&
                             (!job.start_.input_url().empty() ||
                              std::ranges::any_of(job.start_.inputs(), &v1::FurtherInput::has_url));
  for (const JobOutput& output : job.outputs_) RETURN_IF_ERROR(CheckOutputName(output));
  RETURN_IF_ERROR(job.ChooseDevices());
  if (kind == JobKind::kTranscode) RETURN_IF_ERROR(services.fleet.CheckQueueNotFull());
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
  for (const int output : outputs) {
    schedule::Work work = fleet::ToWork(plan(output), demand_.live);
    if (outputs_[output].spec.clip_by_shot()) work.held_frames = kShotLookAhead;
    schedule::AddOutput(work, together.work);
  }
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
    if (picture_ && request.spec().crop_auto()) *request.mutable_spec()->mutable_crop() = *picture_;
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

bool Job::AwaitsPicture() const {
  return !picture_ && std::ranges::any_of(outputs_, [](const JobOutput& output) {
    return output.spec.crop_auto();
  });
}

void Job::SetPicture(const transcode::store::Picture& picture) {
  v1::Rectangle& kept = picture_.emplace();
  kept.set_x(picture.x());
  kept.set_y(picture.y());
  kept.set_width(picture.width());
  kept.set_height(picture.height());
}

void Job::ReportPicture(v1::TranscodeResult& result) const {
  if (!picture_) return;
  if (picture_->width() == 0) {
    result.add_notes("no black bars were found, so nothing was cropped");
    return;
  }
  *result.mutable_crop() = *picture_;
  result.add_notes(absl::StrCat("black bars were cropped, which left ", picture_->width(), "x",
                                picture_->height(), "+", picture_->x(), "+", picture_->y()));
}

Task Job::MakeAnalysis(Task::Prepare prepare) const {
  wire::Command command;
  *command.mutable_analyse()->mutable_outputs() = RequestsFor(AllOutputs());
  schedule::Demand reading = schedule::CpuOnlyDemand(demand());
  if (AwaitsPicture()) reading.threads = kBarSearchThreads;
  return NewTask(std::move(command), std::move(reading), std::move(prepare));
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
