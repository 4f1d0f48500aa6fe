#pragma once

#include <atomic>
#include <memory>

#include "codec/channel/ingest_queue.h"
#include "codec/media/byte_io.h"
#include "codec/plan/notes.h"

namespace transcoded::channel {

// What a source loses before its bytes are read, which they therefore cannot show. Thread-safe.
class SourceNotes {
 public:
  void Warn(plan::Warning warning, std::string note) {
    const MutexLock lock(mutex_);
    notes_.Warn(warning, std::move(note));
  }
  plan::Notes Copy() const {
    const MutexLock lock(mutex_);
    return notes_;
  }

 private:
  mutable Mutex mutex_;
  plan::Notes notes_ GUARDED_BY(mutex_);
};

// Where a channel's input comes from, one connection after another. One thread uses it, but any may
// call Finish.
class LiveSource {
 public:
  virtual ~LiveSource() = default;

  // Waits for the next connection, which must be destroyed before this is called again. Null when
  // no more will come.
  virtual absl::StatusOr<std::unique_ptr<media::ByteSource>> Connect() = 0;

  virtual Delivery delivery() const = 0;
  // Whether there can be more than one connection.
  virtual bool reconnects() const = 0;
  // The last connection was of no use, so it does not count as hearing from the source.
  virtual void Forget() {}

  // Ends the input here.
  void Finish() { finished_ = true; }
  bool finished() const { return finished_; }

  // Why the source is not arriving, for people to read; never with a secret. Thread-safe.
  void SetTrouble(const absl::Status& trouble) {
    const MutexLock lock(mutex_);
    trouble_ = std::string(trouble.message());
  }
  std::string trouble() const {
    const MutexLock lock(mutex_);
    return trouble_;
  }

  SourceNotes& notes() { return notes_; }

 private:
  std::atomic<bool> finished_ = false;
  SourceNotes notes_;
  mutable Mutex mutex_;
  std::string trouble_ GUARDED_BY(mutex_);
};

// A regular file or a pipe, which stays the caller's.
absl::StatusOr<std::unique_ptr<LiveSource>> MakeDescriptorSource(int fd,
                                                                 media::ProgressTracker& tracker);

}  // namespace transcoded::channel
