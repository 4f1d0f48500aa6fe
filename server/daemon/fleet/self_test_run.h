#pragma once

#include <memory>
#include <string>
#include <utility>

#include "server/daemon/fleet/worker.h"

namespace transcoded::fleet {

// Tests a card in a worker of its own, so that no job is at risk. When that worker is lost, another
// goes on from there, and a feature whose test loses two has failed. No call blocks. Not
// thread-safe.
class SelfTestRun {
 public:
  struct Result {
    std::vector<transcode::v1::Finding> findings;
    std::vector<transcode::v1::EncoderSpeed> speeds;
    // Not all could be tested now, for want of a session or of memory.
    bool postponed = false;
    // Why it did not come to an end.
    absl::Status loss;

    // The failure of that check, or null.
    const transcode::v1::Finding* FailureOf(const std::string& check) const;
  };

  // `options` and `reaper` must outlive this. `suspect` is that of one which was cut short.
  SelfTestRun(const FleetOptions& options, Reaper& reaper, wire::CheckGpu request, Seconds now,
              std::string suspect = "");

  // Returns whether it has ended.
  bool Poll(Seconds now);
  // Those since the last call.
  wire::Verdicts TakeVerdicts() { return std::exchange(untaken_, {}); }
  pollfd interest() const { return worker_->interest(); }
  // The feature whose test lost the last worker, and has no verdict yet; may be empty.
  const std::string& suspect() const { return suspect_; }
  const Result& result() const { return result_; }

 private:
  void StartWorker(Seconds now);
  void AddVerdict(const wire::Verdict& verdict);

  const FleetOptions& options_;
  Reaper& reaper_;
  wire::CheckGpu request_;
  std::unique_ptr<Worker> worker_;
  int lost_workers_ = 0;
  // The feature whose verdict is awaited; may be empty.
  std::string testing_;
  std::string suspect_;
  wire::Verdicts untaken_;
  Result result_;
};

}  // namespace transcoded::fleet
