#include "server/channel/hls/http_download.h"

#include "base/status_macros.h"
#include "base/thread.h"
#include "server/channel/hls/http_get.h"

namespace transcoded::channel {
namespace {

constexpr size_t kMostUnreadHttpBytes = 256 << 10;
constexpr Micros kDownloadWaitStep = std::chrono::milliseconds(50);

}  // namespace

absl::StatusOr<std::unique_ptr<HttpDownload>> HttpDownload::Start(const UrlParts& url,
                                                                  remote::NetworkOptions network,
                                                                  const Abandoned& abandoned) {
  // A stream comes at its own rate, however low.
  network.min_rate = 0;
  std::unique_ptr<HttpDownload> download(new HttpDownload(std::move(network), abandoned));
  const auto receive = [self = download.get(), url] { self->Receive(url); };
  ASSIGN_OR_RETURN(download->thread_, StartThread(receive));
  return download;
}

void HttpDownload::Receive(const UrlParts& url) {
  const auto interruption = [this] {
    return stopping_ ? Error(kCancelled, "the source was closed") : absl::OkStatus();
  };
  const auto keep = [&](const remote::HttpReply& reply, absl::string_view bytes) {
    states_length_ = !reply.Header("content-length").empty();
    MutexLock lock(mutex_);
    while (!stopping_ && unread_.size() > kMostUnreadHttpBytes) {
      changed_.wait_for(lock, kDownloadWaitStep);
    }
    unread_.append(bytes.data(), bytes.size());
    changed_.notify_all();
    return interruption();
  };
  absl::StatusOr<UrlParts> outcome = LiveHttpClient(network_, interruption).Get(url, {}, keep);
  const MutexLock lock(mutex_);
  outcome_ = std::move(outcome);
  changed_.notify_all();
}

absl::Status HttpDownload::Await(size_t count, MutexLock& lock) {
  while (unread_.size() < count) {
    if (outcome_) return outcome_->status();
    if (abandoned_()) return Error(kCancelled, "the source was closed");
    changed_.wait_for(lock, kDownloadWaitStep);
  }
  return absl::OkStatus();
}

absl::StatusOr<size_t> HttpDownload::Read(int64_t /*offset*/, std::span<uint8_t> buffer) {
  MutexLock lock(mutex_);
  RETURN_IF_ERROR(Await(1, lock));
  const size_t count = unread_.copy(reinterpret_cast<char*>(buffer.data()), buffer.size());
  unread_.erase(0, count);
  changed_.notify_all();
  return count;
}

absl::StatusOr<std::string> HttpDownload::Peek(size_t count) {
  MutexLock lock(mutex_);
  RETURN_IF_ERROR(Await(count, lock));
  return unread_.substr(0, count);
}

UrlParts HttpDownload::url() const {
  const MutexLock lock(mutex_);
  return outcome_ ? outcome_->value_or(UrlParts()) : UrlParts();
}

}  // namespace transcoded::channel
