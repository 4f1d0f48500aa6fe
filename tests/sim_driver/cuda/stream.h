#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "tests/sim_driver/cuda/driver.h"

// Work on a stream runs only once the host waits for it, which is the latest that a real GPU may
// run it. Everything here needs the driver mutex.

namespace transcoded::sim {

// A moment in the process's history. Each call to NextTick gives a later one.
using Tick = uint64_t;
Tick NextTick();

// For each stream, by its handle, the last work that is known to come first.
using Predecessors = std::map<const void*, Tick>;

// A place in a stream.
struct Marker {
  std::shared_ptr<Stream> stream;
  Tick tick = 0;
  Predecessors predecessors;

  bool Reached() const;
  void Reach() const;
};

// One copy, launch or other piece of work.
struct Work {
  const char* call;
  Context* context;
  const void* stream;
  Tick issued;
  Predecessors predecessors;
  std::vector<Marker> waits;
  std::function<void(const Work&)> run;
};

class Stream : public Resource, public std::enable_shared_from_this<Stream> {
 public:
  static constexpr const char* kKind = "stream";

  // A blocking stream is ordered against the context's default stream.
  explicit Stream(bool blocking) : blocking_(blocking) {}

  // Returns the place after the new work.
  Marker Enqueue(std::function<void(const Work&)> run);
  // Later work waits for `marker`.
  void Wait(const Marker& marker);

  void RunUntil(Tick tick);
  void Synchronize();
  bool HasRun(Tick tick) const { return queue_.empty() || queue_.front().issued > tick; }
  // Reports unfinished work once and finishes it the next time, so that polling loops end.
  bool Poll(Tick tick);

 private:
  Marker End();
  void WaitForDefaultStreamOrder();

  const bool blocking_;
  std::deque<Work> queue_;
  Predecessors predecessors_;
  std::vector<Marker> waits_;
  std::set<Tick> polled_;
};

// A stream of the current context; handles 0 to 2 name its default stream. Null after a violation.
std::shared_ptr<Stream> FindStream(const std::shared_ptr<Context>& context, CUstream handle);

void SynchronizeContext(Context& context);

}  // namespace transcoded::sim
