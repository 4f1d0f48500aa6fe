#include "server/daemon/jobs/job.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <filesystem>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "server/common/control/failure.h"
#include "server/common/remote/remote_object.h"
#include "server/daemon/fleet/translate.h"
#include "server/daemon/jobs/file_input.h"
#include "server/daemon/storage/files.h"

namespace transcoded {
namespace {

constexpr size_t kMaxStartBytes = 32 << 10;

// A job that is placed this quickly never shows as queued.
constexpr Seconds kQueuedAfter = 0.1;

constexpr int kMaxPriority = 100;

// For a job that is cut on a full machine, so that it can still use some room that frees up.
constexpr int kLeastWindow = 3;

}  // namespace

void SetDuration(google::protobuf::Duration* duration, Seconds seconds) {
  double whole = 0;
  const double fraction = std::modf(seconds, &whole);
  duration->set_seconds(static_cast<int64_t>(whole));
  duration->set_nanos(static_cast<int32_t>(fraction * 1e9));
}

absl::Status CheckStart(const v1::TranscodeStart& start) {
  if (start.ByteSizeLong() > kMaxStartBytes) {
    return Error(kInvalidSpec, "the request is larger than 32 KiB");
  }
  if (start.priority() < -kMaxPriority || start.priority() > kMaxPriority) {
    return Error(kInvalidSpec, "the priority must be from -100 to 100");
  }
  return absl::OkStatus();
}

absl::StatusOr<Job> Job::Create(const Services& services, Call& call, v1::TranscodeStart start) {
  RETURN_IF_ERROR(CheckStart(start));
  Job job(services, call, std::move(start));
  job.demand_.priority = job.start_.priority();
  job.demand_.client = call.client();
  job.demand_.remote_input = !job.start_.input_url().empty() && !job.start_.spec().live();
  RETURN_IF_ERROR(job.ChooseOutputName());
  RETURN_IF_ERROR(job.ChooseDevices());
  RETURN_IF_ERROR(services.fleet.CheckQueueNotFull());
  // Once its source is open, a live stream cannot wait.
  if (job.demand_.live) RETURN_IF_ERROR(job.AwaitGpus());
  return job;
}

absl::Status Job::ChooseOutputName() {
  if (start_.has_output_path()) {
    output_name_ = std::filesystem::path(start_.output_path()).filename();
  } else if (start_.has_output_url() && start_.spec().live()) {
    // The name picks the format that the protocol carries.
    output_name_ = SchemeOf(start_.output_url()) == "rtmp" ? "stream.flv" : "stream.ts";
  } else if (start_.has_output_url()) {
    ASSIGN_OR_RETURN(const UrlParts url, UrlParts::Parse(start_.output_url()));
    output_name_ = FileNameOf(url);
    if (ValidUtf8(output_name_) != output_name_) {
      return Error(kInvalidSpec, "the file name in the output's URL is not UTF-8");
    }
  } else if (start_.output_name().empty()) {
    return absl::OkStatus();
  } else {
    output_name_ = start_.output_name();
  }
  if (IsPlainName(output_name_) && output_name_.size() <= NAME_MAX) return absl::OkStatus();
  return Error(kInvalidSpec,
               "the output needs a file name, without a folder, of at most 255 bytes");
}

absl::Status Job::ChooseDevices() {
  demand_.live = start_.spec().live();
  ASSIGN_OR_RETURN(demand_.device, services_.fleet.FindDevice(start_.device()));
  ASSIGN_OR_RETURN(demand_.decode_device, services_.fleet.FindDevice(start_.decode_device()));
  if (demand_.decode_device == demand_.device) demand_.decode_device.reset();
  if (!demand_.decode_device) return absl::OkStatus();
  if (demand_.decode_device == kCpuDevice || demand_.device == kCpuDevice) {
    return Error(kInvalidSpec, "with a decode device, both devices must be GPUs");
  }
  demand_.own_worker = true;
  return absl::OkStatus();
}

wire::OutputRequest Job::Output() const {
  wire::OutputRequest output;
  *output.mutable_spec() = start_.spec();
  output.set_name(output_name_);
  return output;
}

Task Job::MakeInspection(Task::Prepare prepare) {
  began_ = SteadyNow();
  wire::Command command;
  *command.mutable_inspect()->add_outputs() = Output();
  return {services_.fleet,
          call_.waker(),
          std::move(command),
          {.client = demand_.client, .remote_input = demand_.remote_input},
          std::move(prepare),
          UrlRenewer(services_, call_, start_.input_url()),
          services_.limits.capacity_timeout};
}

absl::Status Job::AcceptInspection(const Task& inspection) {
  return Accept(inspection.done().inspection().plans(0));
}

absl::Status Job::AcceptLivePlan(const wire::PlanSummary& plan_summary) {
  began_ = SteadyNow();
  return Accept(plan_summary);
}

absl::Status Job::Accept(const wire::PlanSummary& plan_summary) {
  plan_summary_ = plan_summary;
  if (plan_summary_.file_names().empty() || plan_summary_.encodes_size() > kMaxEncodes) {
    return Error(kInternal, "a worker made an unusable plan");
  }
  demand_.work = ToWork(plan_summary_, demand_.live);
  return AwaitGpus();
}

absl::Status Job::AwaitGpus() const {
  return AwaitDevices([this] { return services_.fleet.StartGpusFor(demand_); });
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

absl::StatusOr<std::optional<Split>> Job::PlanSplit(int least_parts) const {
  const bool stills = plan_summary_.numbered_stills();
  const int max_parts = plan_summary_.duration_us() > 0 ? plan_summary_.max_parts()
                                                        : std::min(plan_summary_.max_parts(), 1);
  if (start_.no_split() || demand_.live || demand_.decode_device ||
      plan_summary_.encodes().empty() || max_parts < (stills ? 1 : 2)) {
    return std::nullopt;
  }
  Demand video = demand_;
  video.work.audio_encodes = 0;
  std::optional<Split> split;
  RETURN_IF_ERROR(AwaitDevices([&]() -> absl::StatusOr<bool> {
    ASSIGN_OR_RETURN(split, services_.fleet.PlanSplit(video, max_parts));
    return split.has_value();
  }));
  if (split->parts < least_parts) {
    split->parts = std::min({least_parts, max_parts, kMaxParts});
    split->window = std::max(split->window, kLeastWindow);
  }
  return stills || split->parts > 1 ? split : std::nullopt;
}

Task Job::MakeTask(wire::RunTask run, Demand demand, Task::Prepare prepare) const {
  *run.add_outputs() = Output();
  wire::Command command;
  *command.mutable_run_task() = std::move(run);
  return {services_.fleet,
          call_.waker(),
          std::move(command),
          std::move(demand),
          std::move(prepare),
          UrlRenewer(services_, call_, start_.input_url()),
          services_.limits.capacity_timeout};
}

void Job::ReportProgress(const Task& task) {
  const AttemptState& state = task.state();
  ReportProgress(state.placed.has_value(), state.frames, state.position_us / 1e6);
}

void Job::ReportProgress(bool running, int64_t frames, Seconds position, int64_t dropped_frames) {
  const Seconds now = SteadyNow();
  v1::Progress progress;
  progress.set_phase(running ? v1::Progress::PHASE_RUNNING : v1::Progress::PHASE_QUEUED);
  progress.set_frames(frames);
  progress.set_dropped_frames(dropped_frames);
  if (!running) {
    running_since_.reset();
    if (now < began_ + kQueuedAfter) return;
  } else if (!running_since_) {
    running_since_ = now;
  }
  SetDuration(progress.mutable_position(), position);
  SetDuration(progress.mutable_elapsed(), now - running_since_.value_or(now));
  if (plan_summary_.duration_us() > 0) {
    SetDuration(progress.mutable_duration(), plan_summary_.duration_us() / 1e6);
  }
  call_.OfferProgress(progress);
}

v1::TranscodeResult Job::ResultOf(const Task& task) const {
  v1::TranscodeResult result = task.done().result().results(0);
  for (const std::string& device : task.state().placed->devices) result.add_devices(device);
  for (const std::string& note : task.Notes()) result.add_notes(ValidUtf8(note));
  result.set_parts(1);
  SetDuration(result.mutable_elapsed(), Elapsed());
  return result;
}

absl::StatusOr<v1::TranscodeResult> Job::DryRun() const {
  std::optional<ExplainedPlacement> placed;
  RETURN_IF_ERROR(AwaitDevices([&]() -> absl::StatusOr<bool> {
    ASSIGN_OR_RETURN(placed, services_.fleet.Preview(demand_));
    return placed.has_value();
  }));
  v1::TranscodeResult result;
  const Route& route = placed->placement.route;
  if (plan_summary_.has_decode()) {
    result.set_decoder(route.nvdec ? "nvdec" : plan_summary_.decode().software_name());
  }
  if (!plan_summary_.encodes().empty()) {
    result.set_encoder(route.nvenc[0] ? "nvenc" : plan_summary_.encodes(0).software_name());
  }
  for (const std::string& device : placed->devices) result.add_devices(device);
  *result.mutable_notes() = plan_summary_.notes();
  *result.mutable_warnings() = plan_summary_.warnings();
  for (const std::string& note : placed->notes) result.add_notes(ValidUtf8(note));
  v1::Plan& plan = *result.mutable_plan();
  *plan.mutable_steps() = plan_summary_.steps();
  plan.set_placement_reason(placed->reason);
  if (!demand_.live) SetDuration(plan.mutable_estimated_time(), placed->placement.estimated_time);
  result.set_parts(1);
  ASSIGN_OR_RETURN(const std::optional<Split> split, PlanSplit());
  if (split && split->parts > 1) DescribeSplit(*split, result);
  return result;
}

void Job::DescribeSplit(const Split& split, v1::TranscodeResult& result) const {
  result.set_parts(split.parts);
  result.set_encoder(split.nvenc[0] ? "nvenc" : plan_summary_.encodes(0).software_name());
  result.clear_devices();
  for (const DeviceIndex device : split.devices)
    result.add_devices(services_.fleet.DeviceId(device));
  v1::Plan& plan = *result.mutable_plan();
  plan.add_steps(absl::StrCat("split: ", split.parts, " parts of about ",
                              std::lround(demand_.work.duration / split.parts), " s, ",
                              split.at_once, " at a time"));
  if (split.devices.size() > 1) plan.set_placement_reason("each of these GPUs has room for a part");
  SetDuration(plan.mutable_estimated_time(), split.estimated_time);
}

}  // namespace transcoded
