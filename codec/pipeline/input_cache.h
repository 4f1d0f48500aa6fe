#pragma once

#include <chrono>
#include <list>
#include <memory>
#include <optional>
#include <string>

#include "base/mutex.h"
#include "codec/pipeline/input.h"

namespace transcoded::pipeline {

// Opened inputs between two parts of a job. An MP4's index grows with its duration, and so does the
// number of parts; if each part read the index anew, the cost would grow with the square. An idle
// input holds memory, but no descriptor. Thread-safe.
class InputCache {
 public:
  // The process's own.
  static InputCache& Get();

  // Names the input's bytes, and how the job opens them. Empty when there is no telling.
  static std::string KeyOf(const media::ByteSource& source, const JobDescription& job);

  std::optional<ProbedInput> Take(const std::string& key, media::ByteSource& source);
  void Put(std::string key, ProbedInput input);
  // Frees those that no part has come for.
  void ReleaseStale();

 private:
  struct Entry {
    std::string key;
    ProbedInput input;
    std::chrono::steady_clock::time_point since;
  };

  Mutex mutex_;
  // The oldest first.
  std::list<Entry> entries_ GUARDED_BY(mutex_);
};

}  // namespace transcoded::pipeline
