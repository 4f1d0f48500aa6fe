#pragma once

#include <memory>
#include <string>

#include "server/daemon/jobs/further_inputs.h"
#include "server/daemon/play/file_cache.h"
#include "server/daemon/play/grant.h"
#include "server/daemon/play/outline.h"
#include "server/daemon/schedule/options.h"

namespace transcoded::play {

inline constexpr char kPlaylistName[] = "index.m3u8";

// A presentation on demand, with its inputs open, for as long as one request lasts. It keeps
// nothing that is not in the cache. Not thread-safe.
class Presentation final : private jobs::Caller {
 public:
  // Whether a viewer is waiting now, or is expected to be.
  enum class Urgency { kAwaited, kAhead };

  // The services and the cache must outlive it. A grant with no version takes that of the inputs,
  // and one with another fails with INPUT_CHANGED.
  static absl::StatusOr<std::unique_ptr<Presentation>> Open(const jobs::Services& services,
                                                            FileCache& cache, Grant grant,
                                                            play::Interruption interruption);

  const Grant& grant() const { return grant_; }
  const wire::Outline& outline() const { return listed_.outline(); }
  // The duration, renditions and notes.
  const jobs::v1::TranscodeResult& summary() const { return listed_.results(0); }

  absl::StatusOr<UniqueFd> OpenListing(const std::string& name);
  absl::StatusOr<UniqueFd> OpenExcerpt(const wire::Excerpt& excerpt);
  absl::Status Prepare(const wire::Excerpt& excerpt);
  FileCache::State StateOf(const wire::Excerpt& excerpt) const {
    return cache_.StateOf(KeyOf(excerpt));
  }

 private:
  Presentation(const jobs::Services& services, FileCache& cache, Grant grant,
               play::Interruption interruption, std::shared_ptr<system::Waker> waker);

  absl::Status OpenInputs();
  absl::Status ReadOutline();
  std::string KeyOf(const wire::Excerpt& excerpt) const { return key_ + excerpt.file_name(); }
  absl::Status MakeListings(const FileCache::NewFolder& new_folder);
  absl::Status MakeExcerpt(const wire::Excerpt& excerpt, Urgency urgency,
                           const FileCache::NewFolder& new_folder);
  absl::StatusOr<schedule::Demand> DemandOf(const wire::Excerpt& excerpt, Urgency urgency) const;
  absl::StatusOr<wire::TaskResult> Run(wire::RunTask run, schedule::Demand demand,
                                       const std::string& key,
                                       const FileCache::NewFolder& new_folder);

  // A task has a caller that sends and reads nothing.
  absl::Status Interruption() const override;
  std::optional<jobs::v1::TranscodeRequest> TryRead() override { return std::nullopt; }
  bool InputEnded() const override { return true; }
  bool CanWrite() const override { return false; }
  void Write(jobs::v1::TranscodeResponse /*response*/) override {}

  const jobs::Services& services_;
  FileCache& cache_;
  Grant grant_;
  play::Interruption interruption_;
  jobs::Call call_;
  jobs::FileInput input_;
  jobs::FurtherInputs further_inputs_;
  // The same for every grant of the same inputs and spec.
  std::string key_;
  // Of the entry that is being made, if any.
  std::string making_;
  wire::TaskResult listed_;
};

}  // namespace transcoded::play
