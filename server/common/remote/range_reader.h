#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <list>
#include <span>
#include <string>

#include "server/common/remote/download.h"

namespace transcoded::remote {

// All that it takes to read one remote object, and nothing that opens any other.
struct RemoteInput {
  std::string label;  // For messages.
  UrlParts url;
  ObjectVersion version;
  NetworkOptions network;
  bool renewable = false;  // Whether another URL can be had when this one is refused.
};

// Gives that other URL. It may wait, on the thread that reads.
using RenewUrl = std::function<absl::StatusOr<std::string>()>;

// Reads anywhere in a remote object. A seek costs one small request. While reading goes on in
// order, the requests grow, and a thread of its own fetches the next range meanwhile. The last
// few ranges are kept, for files whose tracks lie far apart. Not thread-safe.
class RangeReader {
 public:
  RangeReader(RemoteInput input, Interrupt interrupt, RenewUrl renew);
  ~RangeReader() { closing_ = true; }

  const RemoteInput& input() const { return input_; }
  int64_t size() const { return input_.version.size; }

  // Reads at least one byte, or none at the end. After a failure, every read fails.
  absl::StatusOr<size_t> Read(int64_t offset, std::span<uint8_t> buffer);

 private:
  struct Range {
    int64_t offset = 0;
    int64_t length = 0;
    std::string bytes;

    int64_t end() const { return offset + length; }
    bool Holds(int64_t position) const { return position >= offset && position < end(); }
  };

  absl::Status FetchRenewing(int64_t offset);
  absl::Status BringToFront(int64_t offset);
  absl::Status CollectAhead(int64_t wanted);
  void FetchAhead(int64_t offset);
  Range PlanRange(int64_t offset) const;
  std::list<Range>::const_iterator Find(int64_t offset) const;
  void Keep(Range range);

  const RemoteInput input_;
  const RenewUrl renew_;
  UrlParts url_;  // The latest.
  HttpClient client_;
  std::list<Range> kept_;  // The most recently used first.
  absl::Status broken_;

  std::atomic<bool> closing_ = false;
  HttpClient ahead_client_;
  Range ahead_;
  // Last, because destroying it waits for the thread.
  std::future<absl::StatusOr<std::string>> ahead_bytes_;
};

}  // namespace transcoded::remote
