#include "server/daemon/jobs/live_tasks.h"

#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "base/status_macros.h"
#include "base/system_error.h"
#include "server/common/control/failure.h"
#include "server/common/system/log.h"
#include "server/daemon/jobs/retry.h"

namespace transcoded {
namespace {

// A task that has run so long did not fail for the same reason as the one before it.
constexpr Seconds kHealthyRun = 60;
constexpr int kMostFailures = 4;
// As long as idle sessions take to be given up.
constexpr Seconds kRefusalPause = 0.4;
// A new stream does not queue, but one on air waits half a minute for a device to come back.
constexpr int kMostRefusals = 3;
constexpr int kMostRefusalsOnAir = 75;
constexpr size_t kMostNotes = 50;

bool IsRefusal(const absl::Status& status) {
  return Is(status, kNoCapacity) || Is(status, kNoEncoderSession) ||
         Is(status, kOutOfDeviceMemory) || Is(status, kDeviceUnavailable);
}

}  // namespace

absl::Status LiveTasks::Advance(bool on_air) {
  if (!divided_) RETURN_IF_ERROR(Divide());
  for (Share& share : shares_) {
    if (share.attempt) {
      const AttemptState state = share.attempt->Read();
      if (state.placed && !share.running_since) {
        share.running_since = SteadyNow();
        Record(*state.placed);
      }
      if (state.frames > 0) share.refusals = 0;
      // A task succeeds when the channel has ended.
      if (!state.outcome || state.outcome->status.ok()) continue;
      const Placement placement = state.placed ? state.placed->placement : Placement();
      RETURN_IF_ERROR(IsRefusal(state.outcome->status)
                          ? AfterRefusal(share, *state.outcome, placement.route.sessions(), on_air)
                          : AfterFailure(share, *state.outcome, placement));
      share.attempt.reset();
      share.running_since.reset();
    }
    if (SteadyNow() >= share.next_attempt) RETURN_IF_ERROR(Submit(share));
  }
  return absl::OkStatus();
}

absl::Status LiveTasks::Divide() {
  Fleet& fleet = job_.services().fleet;
  if (job_.demand().work.encodes.empty()) {
    devices_.push_back(fleet.DeviceId(kCpuDevice));
  } else {
    ASSIGN_OR_RETURN(std::vector<RenditionGroup> shares, fleet.SpreadLive(job_.demand()));
    if (shares.empty()) return absl::OkStatus();
    for (RenditionGroup& share : shares) {
      shares_.push_back({std::move(share.encodes), share.demand, share.demand});
    }
  }
  divided_ = true;
  wire::ChannelCommand command;
  command.set_start(static_cast<int>(shares_.size()));
  return channel_.Send(command);
}

absl::Status LiveTasks::Submit(Share& share) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return SystemError(kInternal, "cannot link a live channel to a worker");
  }
  const UniqueFd channels_end(ends[0]);
  Fleet& fleet = job_.services().fleet;
  AttemptRequest request{
      .task = fleet.NewTaskId(), .demand = share.demand, .waker = job_.call().waker()};
  request.descriptors[kChannelSocket] = UniqueFd(ends[1]);
  *request.command.mutable_run_task()->add_outputs() = job_.Output();
  share.attempt = fleet.Submit(std::move(request));

  wire::ChannelCommand command;
  command.mutable_attach()->set_task(static_cast<int>(&share - shares_.data()));
  command.mutable_attach()->mutable_encodes()->Add(share.encodes.begin(), share.encodes.end());
  return channel_.Send(command, {channels_end.get()});
}

// A worker's death takes many streams with it, so the first is held against none of them. After the
// second a task runs alone, and after the third in software.
absl::Status LiveTasks::AfterFailure(Share& share, const AttemptOutcome& outcome,
                                     const Placement& placement) {
  const absl::Status& status = outcome.status;
  Fleet& fleet = job_.services().fleet;
  const auto tell = [&] {
    const std::string what = absl::StrCat("started again after a failure on ",
                                          fleet.DeviceId(placement.device), ": ", status.message());
    Log(LogLevel::kWarning, "the video of channel ", channel_.pid(), " is ", what);
    Note("the video was " + what);
    return absl::OkStatus();
  };
  // Neither can happen twice for the same cause.
  if (Is(status, kSwitchedOff)) return tell();
  if (Is(status, kCannotReplay)) {
    DecodeInSoftware(status, share.wanted);
    DecodeInSoftware(status, share.demand);
    return tell();
  }
  if (!Is(status, kDeviceLost) && !Is(status, kDeviceError)) return status;
  if (SteadyNow() - share.running_since.value_or(SteadyNow()) > kHealthyRun) share.failures = 0;
  if (++share.failures == 1) share.accused = placement.device;
  if (share.failures == kMostFailures) {
    if (!outcome.suspected) return status;
    if (share.accused) fleet.ForgiveWorkerLoss(*share.accused);
    return Error(kInputKillsWorker,
                 absl::StrCat("the input crashed or hung a worker ", kMostFailures,
                              " times; the last time ", status.message()));
  }
  share.demand = share.wanted;
  share.demand.avoid = {placement.device};
  if (outcome.suspected && share.failures > 1) share.demand.own_worker = true;
  if (share.failures == kMostFailures - 1 && MayMoveToCpu(share.wanted)) {
    share.demand.device = kCpuDevice;
  }
  return tell();
}

absl::Status LiveTasks::AfterRefusal(Share& share, const AttemptOutcome& outcome, int sessions,
                                     bool on_air) {
  const absl::Status& status = outcome.status;
  const bool final_answer = Is(status, kNoCapacity) || Is(status, kDeviceUnavailable);
  if (!on_air && share.failures == 0 && final_answer) return status;
  share.next_attempt = SteadyNow() + kRefusalPause;
  if (outcome.batch_in_the_way || (outcome.self_test_in_the_way && !on_air))
    return absl::OkStatus();
  // The first refusal proves nothing, because idle sessions may have been in the way.
  if (outcome.too_many_sessions && share.refusals > 0 && sessions > 1 &&
      !NeedsNvenc(share.wanted.work)) {
    share.demand.max_sessions = share.wanted.max_sessions = sessions - 1;
    return absl::OkStatus();
  }
  if (++share.refusals >= (on_air ? kMostRefusalsOnAir : kMostRefusals)) return status;
  share.demand.avoid.clear();
  if (!on_air) return absl::OkStatus();
  // The GPUs and the CPU are asked in turn, since any device is better than none.
  if (MayMoveToCpu(share.wanted)) {
    share.demand.device = share.demand.device ? std::nullopt : std::optional(kCpuDevice);
  }
  share.demand.own_worker = share.wanted.own_worker;
  return absl::OkStatus();
}

void LiveTasks::Record(const ExplainedPlacement& placed) {
  for (const std::string& device : placed.devices) {
    if (std::count(devices_.begin(), devices_.end(), device) == 0) devices_.push_back(device);
  }
  for (const std::string& note : placed.notes) Note(note);
}

void LiveTasks::Note(std::string note) {
  if (notes_.size() < kMostNotes && std::count(notes_.begin(), notes_.end(), note) == 0) {
    notes_.push_back(std::move(note));
  }
}

bool LiveTasks::Busy() const {
  return std::any_of(shares_.begin(), shares_.end(), [](const Share& share) {
    return share.attempt && !share.attempt->Read().outcome;
  });
}

void LiveTasks::Describe(v1::TranscodeResult& result) const {
  for (const std::string& device : devices_) result.add_devices(device);
  for (const std::string& note : notes_) result.add_notes(ValidUtf8(note));
}

}  // namespace transcoded
