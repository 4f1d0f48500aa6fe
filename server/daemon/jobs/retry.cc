#include "server/daemon/jobs/retry.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/errors.h"

namespace transcoded::jobs {
namespace {

constexpr int kMaxTries = 3;
constexpr int kMaxEvictions = 10;
constexpr Seconds kAtOnce = 0;
// It keeps its place in the queue, and would otherwise take back what it was stopped for.
constexpr Seconds kAfterPreemption = 2;

// A live task that has run so long did not fail for the same reason as the one before it.
constexpr Seconds kHealthyLiveRun = 60;
constexpr int kMaxLiveTries = 4;
// As long as idle sessions take to be given up.
constexpr Seconds kAfterLiveRefusal = 0.4;
// A new stream does not queue, but one on air waits half a minute for a device to come back.
constexpr int kMaxLiveRefusals = 3;
constexpr int kMaxRefusalsOnAir = 75;

// The client named neither a device nor a GPU's encoder.
bool MayMoveToCpu(const schedule::Demand& demand) {
  return !demand.device && !demand.decode_device && !schedule::NeedsGpuEncoder(demand.work);
}

// More renditions than the driver allows sessions would wait for ever. The first refusal proves
// nothing, because idle sessions may have been in the way.
bool NeedsFewerSessions(const AttemptFailure& failure, const schedule::Demand& demand,
                        int earlier_refusals) {
  return failure.too_many_sessions && earlier_refusals > 0 && !schedule::NeedsNvenc(demand.work);
}

}  // namespace

bool IsRefusal(const absl::Status& status) {
  return Is(status, kNoCapacity) || Is(status, kNoEncoderSession) ||
         Is(status, kOutOfDeviceMemory) || Is(status, kDeviceUnavailable);
}

absl::StatusOr<Seconds> RetryPolicy::Next(const AttemptFailure& failure, schedule::Demand& demand,
                                          Seconds now) {
  const absl::Status& status = failure.status;
  if (demand.live && !wanted_) wanted_ = demand;
  if (demand.live && failure.made_frames) refusals_ = 0;
  if (Is(status, kCannotReplay)) {
    demand.work.decode.software_reason = std::string(status.message());
    demand.stays_on_gpu = true;
    return kAtOnce;
  }
  if (GiveUpOnCuda(failure, demand, now)) return demand.live ? kAfterLiveRefusal : kAtOnce;
  if (demand.live) {
    return IsRefusal(status) ? AfterLiveRefusal(failure, demand)
                             : AfterLiveFailure(failure, demand);
  }
  if (failure.memory_kill) return AfterMemoryKill(*failure.memory_kill, demand);
  if (failure.suspected) return AfterDeath(failure, demand);
  if (Is(status, kPreempted)) {
    ++demand.preemptions;
    return kAfterPreemption;
  }
  // Its worker was lost to another task, which is no mark against this one.
  if (Is(status, kDeviceLost) && ++evictions_ < kMaxEvictions) return kAtOnce;
  if (Is(status, kSwitchedOff) || Is(status, kDeviceError)) {
    fault_note_ = absl::StrCat("ran again after a fault on the GPU: ", status.message());
  }
  if (Is(status, kSwitchedOff)) {
    if (++evictions_ < kMaxEvictions) return kAtOnce;
    return Error(kDeviceError, status.message());
  }
  if (Is(status, kDeviceError) && ++errors_ < kMaxTries) {
    demand.avoid.push_back(failure.device);
    if (errors_ == kMaxTries - 1) FallBackToCpu(failure, demand);
    return kAtOnce;
  }
  if (failure.device != schedule::kCpuDevice &&
      (Is(status, kOutOfDeviceMemory) || (Is(status, kNoEncoderSession) && failure.sessions > 0))) {
    return AfterRefusal(failure, demand, now);
  }
  if (Is(status, kNoCapacity)) return AfterShortage(status, now);
  return status;
}

// The first death may have been anyone's doing. After it the task runs alone, so the next ones
// are its own and harm no other.
absl::StatusOr<Seconds> RetryPolicy::AfterDeath(const AttemptFailure& failure,
                                                schedule::Demand& demand) {
  if (++deaths_ == 1 && !demand.decode_device) blamed_device_ = failure.device;
  if (deaths_ == kMaxTries) return BlameInput(failure);
  input_at_fault_ = deaths_ > 1 && failure.device != blamed_device_;
  demand.own_worker = true;
  demand.avoid.push_back(failure.device);
  if (deaths_ == kMaxTries - 1) FallBackToCpu(failure, demand);
  return kAtOnce;
}

absl::StatusOr<Seconds> RetryPolicy::AfterRefusal(const AttemptFailure& failure,
                                                  schedule::Demand& demand, Seconds now) {
  if (refusals_ == 0) first_refusal_ = now;
  if (NeedsFewerSessions(failure, demand, refusals_++)) {
    demand.max_sessions = std::max(1, failure.sessions - 1);
  }
  if (now - first_refusal_ < capacity_timeout_ || FallBackToCpu(failure, demand)) return kAtOnce;
  return StillRefused(
      Is(failure.status, kNoEncoderSession) ? kNoEncoderSession : kOutOfDeviceMemory,
      failure.status);
}

// Each of the tasks that were killed together claims so much more that half as many run. One that
// was alone has a last try with one thread, in a worker that holds nothing else.
absl::StatusOr<Seconds> RetryPolicy::AfterMemoryKill(const fleet::MemoryKill& kill,
                                                     schedule::Demand& demand) {
  if (++memory_kills_ == kMaxEvictions || (kill.alone && ++memory_kills_alone_ == 2)) {
    return Error(
        kNoCapacity,
        absl::StrCat(
            "the host, or its cgroup, has too little memory for the job: its worker was killed ",
            memory_kills_, " times"));
  }
  demand.footprint_scale *= 2 * std::max(kill.underestimate, 1.0);
  if (kill.alone) demand.threads = 1;
  // Without video, as in an inspection, there is no estimate to raise.
  if (kill.alone || demand.work.decode.codec.empty()) demand.own_worker = true;
  return kAtOnce;
}

// The worker had no thread or descriptor to spare, and the scheduler cannot tell when it will.
absl::StatusOr<Seconds> RetryPolicy::AfterShortage(const absl::Status& status, Seconds now) {
  constexpr Seconds kPause = 0.5;
  if (++refusals_ == 1) first_refusal_ = now;
  if (now - first_refusal_ < capacity_timeout_) return kPause;
  return StillRefused(kNoCapacity, status);
}

// A worker's death takes many streams with it, so the first is held against none of them. After the
// second a task runs alone, and after the third in software.
absl::StatusOr<Seconds> RetryPolicy::AfterLiveFailure(const AttemptFailure& failure,
                                                      schedule::Demand& demand) {
  const absl::Status& status = failure.status;
  // It cannot happen twice for the same cause.
  if (Is(status, kSwitchedOff)) return kAtOnce;
  if (!Is(status, kDeviceLost) && !Is(status, kDeviceError)) return status;
  if (failure.run_time > kHealthyLiveRun) deaths_ = 0;
  if (++deaths_ == 1) blamed_device_ = failure.device;
  if (deaths_ == kMaxLiveTries) return failure.suspected ? BlameInput(failure) : status;
  demand.avoid = {failure.device};
  demand.own_worker = wanted_->own_worker || (failure.suspected && deaths_ > 1);
  const bool last_try = deaths_ == kMaxLiveTries - 1;
  demand.device = last_try && MayMoveToCpu(*wanted_) ? schedule::kCpuDevice : wanted_->device;
  return kAtOnce;
}

absl::StatusOr<Seconds> RetryPolicy::AfterLiveRefusal(const AttemptFailure& failure,
                                                      schedule::Demand& demand) {
  const absl::Status& status = failure.status;
  const bool on_air = failure.on_air;
  const bool final_answer = Is(status, kNoCapacity) || Is(status, kDeviceUnavailable);
  if (!on_air && deaths_ == 0 && final_answer) return status;
  if (failure.batch_in_the_way || (failure.self_test_in_the_way && !on_air))
    return kAfterLiveRefusal;
  if (NeedsFewerSessions(failure, demand, refusals_) && failure.sessions > 1) {
    demand.max_sessions = failure.sessions - 1;
    return kAfterLiveRefusal;
  }
  // The scheduler forgets another program's sessions before the next try.
  if (NeedsFewerSessions(failure, demand, refusals_)) demand.prefers_cuda = true;
  if (++refusals_ >= (on_air ? kMaxRefusalsOnAir : kMaxLiveRefusals)) return status;
  demand.avoid.clear();
  if (!on_air) return kAfterLiveRefusal;
  // The GPUs and the CPU are asked in turn, since any device is better than none.
  if (MayMoveToCpu(*wanted_))
    demand.device = demand.device ? std::nullopt : std::optional(schedule::kCpuDevice);
  demand.own_worker = wanted_->own_worker;
  return kAfterLiveRefusal;
}

absl::Status RetryPolicy::BlameInput(const AttemptFailure& failure) {
  input_at_fault_ = true;
  return Error(kInputKillsWorker, absl::StrCat("the input crashed or hung a worker ", deaths_,
                                               " times; the last time ", failure.status.message()));
}

absl::Status RetryPolicy::StillRefused(Reason reason, const absl::Status& status) const {
  return Error(reason, absl::StrCat(status.message(), "; still so after ", capacity_timeout_,
                                    " s (--capacity-timeout)"));
}

// The card may still do the rest, which needs less memory and fewer kernels. The first failure
// proves nothing, because idle buffers may have been in the way.
bool RetryPolicy::GiveUpOnCuda(const AttemptFailure& failure, schedule::Demand& demand,
                               Seconds now) {
  const bool memory = Is(failure.status, kOutOfDeviceMemory) && !failure.batch_in_the_way;
  if (failure.encoders.cuda.none() || !(memory || Is(failure.status, kDeviceError))) return false;
  if (demand.live && failure.run_time > kHealthyLiveRun) cuda_failures_ = 0;
  if (++cuda_failures_ == 1) return false;
  // A part that leaves its encoder takes all the other parts with it, so it first waits for room.
  const bool bound =
      demand.encoders && !std::ranges::all_of(demand.work.encodes, &schedule::VideoStage::IsJpeg);
  if (memory && bound && (refusals_ == 0 || now - first_refusal_ < capacity_timeout_ / 10))
    return false;
  const char* reason = memory
                           ? "the GPU had too little memory free for the job with the CUDA encoder"
                           : "the GPU failed with the CUDA encoder";
  return schedule::RuleOutCuda(failure.encoders, reason, demand.work);
}

bool RetryPolicy::FallBackToCpu(const AttemptFailure& failure, schedule::Demand& demand) {
  if (!MayMoveToCpu(demand) || failure.device == schedule::kCpuDevice) return false;
  demand.device = schedule::kCpuDevice;
  fallback_note_ =
      absl::StrCat("ran in software after failing on the GPU: ", failure.status.message());
  return true;
}

std::optional<schedule::DeviceIndex> RetryPolicy::TakeDeviceToForgive() {
  return input_at_fault_ ? std::exchange(blamed_device_, std::nullopt) : std::nullopt;
}

}  // namespace transcoded::jobs
