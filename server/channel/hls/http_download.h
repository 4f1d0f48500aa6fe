#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <optional>
#include <string>
#include <thread>

#include "base/mutex.h"
#include "codec/channel/dial.h"
#include "codec/media/byte_io.h"
#include "server/common/remote/options.h"

namespace transcoded::channel {

// The body of one GET, which may never end. A thread of its own receives it for one other.
class HttpDownload final : public media::ByteSource {
 public:
  // `abandoned` must outlive it.
  static absl::StatusOr<std::unique_ptr<HttpDownload>> Start(const UrlParts& url,
                                                             remote::NetworkOptions network,
                                                             const Abandoned& abandoned);
  ~HttpDownload() override { stopping_ = true; }

  std::optional<int64_t> size() const override { return std::nullopt; }
  absl::StatusOr<size_t> Read(int64_t offset, std::span<uint8_t> buffer) override;

  // The next bytes, without taking them; fewer at the end.
  absl::StatusOr<std::string> Peek(size_t count);

  // Known once a byte has come.
  bool states_length() const { return states_length_; }
  // Known at the end: where it came from, after any redirects.
  UrlParts url() const;

 private:
  HttpDownload(remote::NetworkOptions network, const Abandoned& abandoned)
      : network_(std::move(network)), abandoned_(abandoned) {}

  void Receive(const UrlParts& url);
  absl::Status Await(size_t count, MutexLock& lock) REQUIRES(mutex_);

  const remote::NetworkOptions network_;
  const Abandoned& abandoned_;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> states_length_ = false;
  mutable Mutex mutex_;
  std::condition_variable changed_;
  std::string unread_ GUARDED_BY(mutex_);
  std::optional<absl::StatusOr<UrlParts>> outcome_ GUARDED_BY(mutex_);
  std::jthread thread_;
};

}  // namespace transcoded::channel
