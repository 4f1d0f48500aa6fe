#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "base/errors.h"
#include "server/daemon/fleet/memory_kill.h"
#include "server/daemon/schedule/options.h"

namespace transcoded::jobs {

// How an attempt failed.
struct AttemptFailure {
  absl::Status status;
  schedule::DeviceIndex device = schedule::kCpuDevice;
  int sessions = 0;                // The NVENC sessions that it asked for.
  bool suspected = false;          // See AttemptOutcome.
  bool too_many_sessions = false;  // See AttemptOutcome.
  std::optional<fleet::MemoryKill> memory_kill;
  schedule::Encoders encoders;

  // The rest matters only to a live task.
  bool batch_in_the_way = false;      // See AttemptOutcome.
  bool self_test_in_the_way = false;  // See AttemptOutcome.
  bool on_air = false;                // Its channel has made output, and is not given up lightly.
  bool made_frames = false;
  Seconds run_time = 0;
};

// Whether a device had no room for the attempt, which is nobody's fault.
bool IsRefusal(const absl::Status& status);

// Decides whether one task is tried again, and how. A file's task waits for room, and a live one
// takes whatever device has some. Pure; not thread-safe.
class RetryPolicy {
 public:
  explicit RetryPolicy(Seconds capacity_timeout) : capacity_timeout_(capacity_timeout) {}

  // Adjusts `demand` for the next attempt and returns the pause before it, or else returns the
  // task's final status.
  absl::StatusOr<Seconds> Next(const AttemptFailure& failure, schedule::Demand& demand,
                               Seconds now);

  // The device that lost a standing worker to this task's input, once that is plain; given once.
  std::optional<schedule::DeviceIndex> TakeDeviceToForgive();

  // Why the task has been moved to the CPU; empty if it has not.
  const std::string& fallback_note() const { return fallback_note_; }
  // The GPU's last fault; empty if there has been none.
  const std::string& fault_note() const { return fault_note_; }

 private:
  absl::StatusOr<Seconds> AfterDeath(const AttemptFailure& failure, schedule::Demand& demand);
  absl::StatusOr<Seconds> AfterRefusal(const AttemptFailure& failure, schedule::Demand& demand,
                                       Seconds now);
  absl::StatusOr<Seconds> AfterMemoryKill(const fleet::MemoryKill& kill, schedule::Demand& demand);
  absl::StatusOr<Seconds> AfterShortage(const absl::Status& status, Seconds now);
  absl::StatusOr<Seconds> AfterLiveFailure(const AttemptFailure& failure, schedule::Demand& demand);
  absl::StatusOr<Seconds> AfterLiveRefusal(const AttemptFailure& failure, schedule::Demand& demand);
  absl::Status BlameInput(const AttemptFailure& failure);
  absl::Status StillRefused(Reason reason, const absl::Status& status) const;
  bool GiveUpOnCuda(const AttemptFailure& failure, schedule::Demand& demand, Seconds now);
  bool FallBackToCpu(const AttemptFailure& failure, schedule::Demand& demand);

  Seconds capacity_timeout_;
  std::optional<schedule::Demand> wanted_;  // A live task's, before any failure changed it.
  int deaths_ = 0;
  int memory_kills_ = 0;
  int memory_kills_alone_ = 0;
  int errors_ = 0;
  int cuda_failures_ = 0;
  int evictions_ = 0;
  int refusals_ = 0;
  Seconds first_refusal_ = 0;
  std::optional<schedule::DeviceIndex> blamed_device_;
  bool input_at_fault_ = false;
  std::string fallback_note_;
  std::string fault_note_;
};

}  // namespace transcoded::jobs
