#include "server/daemon/api/job_service.h"

#include <atomic>
#include <utility>

#include "base/errors.h"
#include "base/status_macros.h"
#include "server/daemon/api/rpc_guard.h"
#include "server/daemon/queue/job_queue.h"
#include "transcode/v1/job.grpc.pb.h"

namespace transcoded::api {
namespace {

namespace v1 = transcode::v1;

using Context = grpc::CallbackServerContext;

// Joins a WatchJob call to the thread that serves it. gRPC's threads only set a flag and wake it.
class WatchReactor final : public grpc::ServerWriteReactor<v1::WatchJobResponse>,
                           public queue::JobWatcher {
 public:
  static WatchReactor* Launch(Context& context, const std::string& id, queue::JobQueue& queue,
                              const RpcGuard& guard) {
    const auto reactor = std::make_shared<WatchReactor>();
    reactor->self_ = reactor;
    const absl::Status status = reactor->Begin(context, id, queue, guard);
    if (!status.ok()) reactor->Finish(ToGrpc(context, status));
    return reactor.get();
  }

  bool IsCancelled() const override { return cancelled_; }
  bool CanWrite() const override { return !writing_; }

  void Write(v1::Job job) override {
    *response_.mutable_job() = std::move(job);
    writing_ = true;
    StartWrite(&response_);
  }

  void OnWriteDone(bool ok) override {
    if (!ok) cancelled_ = true;
    Set(writing_, false);
  }
  void OnCancel() override { Set(cancelled_, true); }
  void OnDone() override { const auto self = std::move(self_); }

 private:
  absl::Status Begin(Context& context, const std::string& id, queue::JobQueue& queue,
                     const RpcGuard& guard) {
    ASSIGN_OR_RETURN(const jobs::Identity client, guard.Admit(context));
    ASSIGN_OR_RETURN(waker_, system::Waker::Create());
    return guard.threads().Launch(waker_, [this, self = self_, &context, &queue, client, id] {
      End(context, queue.Watch(client, id, *this, *waker_));
    });
  }

  // A status cannot overtake a message, so a client that does not read is cut off instead.
  void End(Context& context, const absl::Status& status) {
    constexpr Seconds kPatience = 5;
    const Seconds deadline = SteadyNow() + kPatience;
    while (writing_ && SteadyNow() < deadline) waker_->Wait(deadline - SteadyNow());
    if (writing_) context.TryCancel();
    Finish(ToGrpc(context, status));
  }

  void Set(std::atomic<bool>& flag, bool value) {
    flag = value;
    if (waker_) waker_->Wake();
  }

  std::shared_ptr<WatchReactor> self_;  // gRPC's share in the reactor.
  std::shared_ptr<system::Waker> waker_;
  v1::WatchJobResponse response_;
  std::atomic<bool> writing_ = false;
  std::atomic<bool> cancelled_ = false;
};

// Every call waits for the database, so each has a thread.
class JobApi final : public v1::JobService::CallbackService {
 public:
  JobApi(queue::JobQueue& queue, const RpcGuard& guard) : queue_(queue), guard_(guard) {}

  grpc::ServerUnaryReactor* CreateJob(Context* context, const v1::CreateJobRequest* request,
                                      v1::CreateJobResponse* response) override {
    return Answer(context, [=, this](const jobs::Identity& client) {
      ASSIGN_OR_RETURN(*response, queue_.Create(client, *request));
      return absl::OkStatus();
    });
  }

  grpc::ServerUnaryReactor* GetJob(Context* context, const v1::GetJobRequest* request,
                                   v1::GetJobResponse* response) override {
    return Answer(context, [=, this](const jobs::Identity& client) {
      ASSIGN_OR_RETURN(*response->mutable_job(), queue_.Get(client, request->id()));
      return absl::OkStatus();
    });
  }

  grpc::ServerUnaryReactor* ListJobs(Context* context, const v1::ListJobsRequest* request,
                                     v1::ListJobsResponse* response) override {
    return Answer(context, [=, this](const jobs::Identity& client) {
      ASSIGN_OR_RETURN(*response, queue_.List(client, *request));
      return absl::OkStatus();
    });
  }

  grpc::ServerWriteReactor<v1::WatchJobResponse>* WatchJob(
      Context* context, const v1::WatchJobRequest* request) override {
    return WatchReactor::Launch(*context, request->id(), queue_, guard_);
  }

  grpc::ServerUnaryReactor* CancelJob(Context* context, const v1::CancelJobRequest* request,
                                      v1::CancelJobResponse* response) override {
    return guard_.AnswerUrgently(
        context, access::AccessLevel::kClient, [=, this](const jobs::Identity& client) {
          ASSIGN_OR_RETURN(*response->mutable_job(), queue_.Cancel(client, request->id()));
          return absl::OkStatus();
        });
  }

  grpc::ServerUnaryReactor* DeleteJob(Context* context, const v1::DeleteJobRequest* request,
                                      v1::DeleteJobResponse* /*response*/) override {
    return Answer(context, [=, this](const jobs::Identity& client) {
      return queue_.Delete(client, request->id());
    });
  }

 private:
  grpc::ServerUnaryReactor* Answer(Context* context, RpcGuard::Handler handler) const {
    return guard_.AnswerOnThread(context, access::AccessLevel::kClient, std::move(handler));
  }

  queue::JobQueue& queue_;
  const RpcGuard& guard_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeJobService(queue::JobQueue& queue, const RpcGuard& guard) {
  return std::make_unique<JobApi>(queue, guard);
}

}  // namespace transcoded::api
