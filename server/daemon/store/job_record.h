#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace transcoded::store {

// A span of time, or an instant since 1970 on the database's clock.
using Millis = std::chrono::milliseconds;

// These two have the numbers of the API's enums, and are stored.
enum class JobState { kQueued = 1, kRunning, kSucceeded, kFailed, kCancelledByClient };
enum class WebhookState { kNone, kPending, kDelivered, kAbandoned };

inline bool HasEnded(JobState state) { return state > JobState::kRunning; }

struct NewJob {
  std::string id;
  std::string owner;
  std::string request_id;  // May be empty.
  std::string request;
  int priority = 0;
  std::string needs;  // What a node must have to run it, without a '/'.
  std::vector<std::string> labels;
  Millis retention{};
  bool has_webhook = false;
};

struct JobRecord {
  int64_t seq = 0;  // Rises with each job.
  std::string id;
  std::string owner;
  std::string request;
  JobState state = JobState::kQueued;
  int attempt = 0;
  std::string node;
  // Both count from when the job last got further than ever before.
  int lost_leases = 0;
  int failures = 0;
  std::string progress;
  std::string outcome;  // Before the job's end, that of the last attempt that failed.
  Millis retention{};
  Millis created_at{};
  Millis started_at{};  // Zero until then, and so is `ended_at`.
  Millis ended_at{};
  WebhookState webhook = WebhookState::kNone;
  int webhook_tries = 0;
  std::string webhook_error;
  int retries = 0;         // How often a client has queued it again.
  std::string checkpoint;  // Read only by a claim.
};

// The right to run a job. Each claim has a higher attempt, which voids the leases before it.
struct JobLease {
  std::string id;
  int attempt = 0;
};

// The jobs that are ready to run wait in lanes, each of one owner and one set of needs, so that a
// node never reads past jobs that it cannot take. This is the job at the front of one.
struct LaneHead {
  std::string lane;
  std::string owner;
  std::string needs;
  int priority = 0;
  Millis age{};
  bool suspect = false;  // It has lost two nodes in a row, and may be why.
};

struct JobFilter {
  std::optional<std::string> owner;
  std::vector<JobState> states;  // Empty for any.
  std::vector<std::string> labels;
  int64_t before_seq = INT64_MAX;
  int limit = 100;
};

struct JobCounts {
  int64_t queued = 0;
  int64_t running = 0;
  bool paused = false;  // No queued job may be claimed.
};

}  // namespace transcoded::store
