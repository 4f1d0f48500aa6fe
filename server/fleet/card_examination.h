#pragma once

#include <memory>
#include <string>

#include "server/fleet/worker.h"

namespace transcoded {

// Tests a card in a worker of its own, so that no job is at risk. When a feature hangs or kills
// that worker, the feature has failed, and another worker goes on from there. No call blocks. Not
// thread-safe.
class CardExamination {
 public:
  struct Result {
    std::vector<transcode::v1::Finding> findings;
    wire::Verdicts verdicts;
    std::vector<transcode::v1::EncoderSpeed> speeds;
    // Not all could be tested now, for want of a session or of memory.
    bool postponed = false;
    // Why it did not come to an end.
    absl::Status loss;

    // The failure of that check, or null.
    const transcode::v1::Finding* FailureOf(const std::string& check) const;
  };

  // `options` and `reaper` must outlive this.
  CardExamination(const FleetOptions& options, Reaper& reaper, wire::CheckGpu request, Seconds now);

  // Returns whether it has ended.
  bool Poll(Seconds now);
  pollfd interest() const { return worker_->interest(); }
  const Result& result() const { return result_; }

 private:
  void StartWorker(Seconds now);

  const FleetOptions& options_;
  Reaper& reaper_;
  wire::CheckGpu request_;
  std::unique_ptr<Worker> worker_;
  int lost_workers_ = 0;
  // The feature whose verdict is awaited; may be empty.
  std::string testing_;
  Result result_;
};

}  // namespace transcoded
