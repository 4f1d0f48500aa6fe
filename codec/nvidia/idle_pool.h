#pragma once

#include <chrono>
#include <list>
#include <memory>

#include "base/mutex.h"

namespace transcoded::nvidia {

// Keeps costly objects between uses. Thread-safe; objects are destroyed outside the lock, since
// that can take hundreds of milliseconds.
template <class T>
class IdlePool {
 public:
  using Clock = std::chrono::steady_clock;

  // The most that the idle objects' costs may add up to.
  explicit IdlePool(size_t capacity) : capacity_(capacity) {}

  // The most recently used object that suits, so that any surplus grows old; or null.
  template <class Predicate>
  std::unique_ptr<T> Take(Predicate suits) {
    const MutexLock lock(mutex_);
    for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
      if (!suits(*entry->object)) continue;
      std::unique_ptr<T> object = std::move(entry->object);
      total_cost_ -= entry->cost;
      entries_.erase(entry);
      return object;
    }
    return nullptr;
  }

  // Makes room by destroying the oldest objects.
  void Put(std::unique_ptr<T> object, size_t cost = 1) {
    {
      const MutexLock lock(mutex_);
      entries_.push_front({std::move(object), cost, Clock::now()});
      total_cost_ += cost;
    }
    ReleaseOlderThan(Clock::time_point::min());
  }

  // Returns whether anything was released.
  bool ReleaseOlderThan(Clock::time_point time) {
    std::list<Entry> released;
    const MutexLock lock(mutex_);
    while (!entries_.empty() && (total_cost_ > capacity_ || entries_.back().since < time)) {
      total_cost_ -= entries_.back().cost;
      released.splice(released.end(), entries_, std::prev(entries_.end()));
    }
    return !released.empty();
  }

  size_t size() const {
    const MutexLock lock(mutex_);
    return entries_.size();
  }

 private:
  struct Entry {
    std::unique_ptr<T> object;
    size_t cost;
    Clock::time_point since;
  };

  const size_t capacity_;
  mutable Mutex mutex_;
  std::list<Entry> entries_ GUARDED_BY(mutex_);
  size_t total_cost_ GUARDED_BY(mutex_) = 0;
};

}  // namespace transcoded::nvidia
