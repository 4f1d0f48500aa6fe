#include "server/daemon/api/job_service.h"

#include <atomic>
#include <utility>

#include "base/errors.h"
#include "base/status_macros.h"
#include "server/daemon/api/rpc_guard.h"
#include "server/daemon/calls/calls.h"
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

class JobApi final : public v1::JobService::CallbackService {
 public:
  JobApi(const calls::Calls& calls, const RpcGuard& guard) : calls_(calls), guard_(guard) {}

  grpc::ServerUnaryReactor* CreateJob(Context* context, const v1::CreateJobRequest* request,
                                      v1::CreateJobResponse* response) override {
    return guard_.Answer(context, calls_.create_job, request, response);
  }

  grpc::ServerUnaryReactor* GetJob(Context* context, const v1::GetJobRequest* request,
                                   v1::GetJobResponse* response) override {
    return guard_.Answer(context, calls_.get_job, request, response);
  }

  grpc::ServerUnaryReactor* ListJobs(Context* context, const v1::ListJobsRequest* request,
                                     v1::ListJobsResponse* response) override {
    return guard_.Answer(context, calls_.list_jobs, request, response);
  }

  grpc::ServerWriteReactor<v1::WatchJobResponse>* WatchJob(
      Context* context, const v1::WatchJobRequest* request) override {
    return WatchReactor::Launch(*context, request->id(), calls_.queue(), guard_);
  }

  grpc::ServerUnaryReactor* CancelJob(Context* context, const v1::CancelJobRequest* request,
                                      v1::CancelJobResponse* response) override {
    return guard_.Answer(context, calls_.cancel_job, request, response);
  }

  grpc::ServerUnaryReactor* CancelJobs(Context* context, const v1::CancelJobsRequest* request,
                                       v1::CancelJobsResponse* response) override {
    return guard_.Answer(context, calls_.cancel_jobs, request, response);
  }

  grpc::ServerUnaryReactor* RetryJob(Context* context, const v1::RetryJobRequest* request,
                                     v1::RetryJobResponse* response) override {
    return guard_.Answer(context, calls_.retry_job, request, response);
  }

  grpc::ServerUnaryReactor* DeleteJob(Context* context, const v1::DeleteJobRequest* request,
                                      v1::DeleteJobResponse* response) override {
    return guard_.Answer(context, calls_.delete_job, request, response);
  }

  grpc::ServerUnaryReactor* GetQueue(Context* context, const v1::GetQueueRequest* request,
                                     v1::GetQueueResponse* response) override {
    return guard_.Answer(context, calls_.get_queue, request, response);
  }

  grpc::ServerUnaryReactor* PauseQueue(Context* context, const v1::PauseQueueRequest* request,
                                       v1::PauseQueueResponse* response) override {
    return guard_.Answer(context, calls_.pause_queue, request, response);
  }

  grpc::ServerUnaryReactor* ResumeQueue(Context* context, const v1::ResumeQueueRequest* request,
                                        v1::ResumeQueueResponse* response) override {
    return guard_.Answer(context, calls_.resume_queue, request, response);
  }

 private:
  const calls::Calls& calls_;
  const RpcGuard& guard_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeJobService(const calls::Calls& calls, const RpcGuard& guard) {
  return std::make_unique<JobApi>(calls, guard);
}

}  // namespace transcoded::api
