#include "codec/pipeline/input_cache.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace transcoded::pipeline {
namespace {

constexpr size_t kMostIdleInputs = 8;
// The next part is placed as soon as one has ended.
constexpr std::chrono::seconds kLongestIdle(3);

}  // namespace

InputCache& InputCache::Get() {
  // Never destroyed, as a task's thread may outlive main.
  static auto* const inputs = new InputCache;
  return *inputs;
}

std::string InputCache::KeyOf(const media::ByteSource& source, const JobDescription& job) {
  const std::string identity = source.Identity();
  return identity.empty() ? "" : absl::StrCat(static_cast<int>(ProbingFor(job)), " ", identity);
}

std::optional<ProbedInput> InputCache::Take(const std::string& key, media::ByteSource& source) {
  const MutexLock lock(mutex_);
  const auto found = std::ranges::find(entries_, key, &Entry::key);
  if (found == entries_.end()) return std::nullopt;
  ProbedInput input = std::move(found->input);
  entries_.erase(found);
  input.demuxer->Attach(source);
  return input;
}

void InputCache::Put(std::string key, ProbedInput input) {
  const MutexLock lock(mutex_);
  entries_.push_back({std::move(key), std::move(input), std::chrono::steady_clock::now()});
  if (entries_.size() > kMostIdleInputs) entries_.pop_front();
}

void InputCache::ReleaseStale() {
  const auto oldest = std::chrono::steady_clock::now() - kLongestIdle;
  const MutexLock lock(mutex_);
  entries_.remove_if([&](const Entry& entry) { return entry.since < oldest; });
}

}  // namespace transcoded::pipeline
