#pragma once

#include <set>
#include <string>
#include <vector>

#include "server/daemon/queue/options.h"
#include "server/daemon/schedule/round_robin.h"
#include "server/daemon/store/job_record.h"

namespace transcoded::fleet {
class Fleet;
}  // namespace transcoded::fleet

namespace transcoded::queue {

struct Needs;

// A durable job that this node has claimed.
struct ClaimedJob {
  enum class Stage { kOpening, kWaiting, kPlaced };

  std::string id;
  store::LaneHead lane;
  Stage stage = Stage::kOpening;
  Seconds age = 0;
};

// Decides which jobs this node takes, so that the others stay in the queue for nodes that could
// start them sooner. A view of one moment. Not thread-safe.
class Admission {
 public:
  // `fleet` and `options` must outlive it. `alone`: no other node shares the queue.
  Admission(fleet::Fleet& fleet, const QueueOptions& options, bool alone,
            std::vector<ClaimedJob> claimed);

  // Whether the node would take no job at all.
  bool IsFull() const;

  // Takes lanes by priority and age, and lets the owners of each priority take turns. An
  // owner's lanes with a slow input come after its others.
  void Sort(std::vector<store::LaneHead>& lanes, const schedule::RoundRobin& turns) const;

  bool Admits(const store::LaneHead& lane) const;

  // Whether the node takes jobs of this codec, and has a way to encode it.
  bool Encodes(const std::string& codec) const;

 private:
  bool IsOpening(const ClaimedJob& job) const;
  bool IsSlow(const ClaimedJob& job) const;
  int CountSlow(const store::LaneHead& lane) const;
  bool HasTooManySlow(const store::LaneHead& lane, const Needs& needs) const;
  bool MayWaitHere(const store::LaneHead& lane) const;

  fleet::Fleet& fleet_;
  const QueueOptions& options_;
  bool alone_;
  std::vector<ClaimedJob> claimed_;
  std::set<std::string> stalled_;  // By id.
  int devices_ = 0;
  std::vector<std::string> encoders_;
};

}  // namespace transcoded::queue
