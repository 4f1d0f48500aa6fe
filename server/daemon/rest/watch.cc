#include "server/daemon/rest/watch.h"

#include "server/daemon/http/error_response.h"

namespace transcoded::rest {
namespace {

namespace v1 = transcode::v1;

// It runs on the connection's own thread, so a write may wait for the client.
class LineWatcher final : public queue::JobWatcher {
 public:
  LineWatcher(const http::Request& request, const http::BodySink& write)
      : request_(request), write_(write) {}

  absl::Status status() const { return failure_.ok() ? request_.interruption() : failure_; }

  bool IsCancelled() const override { return !status().ok(); }
  bool CanWrite() const override { return true; }
  void Write(v1::Job job) override {
    v1::WatchJobResponse response;
    *response.mutable_job() = std::move(job);
    const absl::StatusOr<std::string> json = ToJson(response);
    failure_ = json.ok() ? write_(*json + "\n") : json.status();
    wrote_end_ = failure_.ok() && response.job().has_end_time();
  }

  bool wrote_end() const { return wrote_end_; }

 private:
  const http::Request& request_;
  const http::BodySink& write_;
  absl::Status failure_;
  bool wrote_end_ = false;
};

absl::StatusOr<http::Response> Watch(const calls::Calls& calls, const http::Request& request) {
  v1::WatchJobRequest asked;
  RETURN_IF_ERROR(ReadRequest(request, "id", asked));
  ASSIGN_OR_RETURN(const std::shared_ptr<system::Waker> waker, system::Waker::Create());
  ASSIGN_OR_RETURN(std::shared_ptr<void> open, calls.threads().Enter(waker));
  // Now, while a failure can still have its status.
  RETURN_IF_ERROR(calls.queue().Get(request.client, asked.id()).status());
  // The header keeps nginx from holding lines back.
  http::Response response{.type = "application/x-ndjson", .headers = {{"X-Accel-Buffering", "no"}}};
  response.held.push_back(std::move(open));
  response.stream = [&calls, &request, waker, id = asked.id()](const http::BodySink& write) {
    LineWatcher watcher(request, write);
    const absl::Status watched = calls.queue().Watch(request.client, id, watcher, *waker);
    if (watcher.wrote_end()) return absl::OkStatus();
    absl::Status failure = watcher.status();
    failure.Update(watched);
    failure.Update(write(http::ErrorJson(failure)));
    return failure;
  };
  return response;
}

}  // namespace

Endpoint WatchEndpoint(const calls::Calls& calls, const std::string& method,
                       const std::string& path) {
  return {{method, path, http::Audience::kClient, std::bind_front(Watch, std::cref(calls))},
          v1::WatchJobRequest::descriptor(),
          Endpoint::Form::kLines};
}

}  // namespace transcoded::rest
