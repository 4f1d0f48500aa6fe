#include "client/job_client.h"

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/connection.h"
#include "client/daemon_paths.h"
#include "client/utf8.h"
#include "client/waiter.h"
#include "transcode/v1/job.grpc.pb.h"

namespace transcoded {
namespace {

namespace fs = std::filesystem;
namespace v1 = transcode::v1;
using JobStub = v1::JobService::Stub;

// Longer than the daemon waits for its database.
constexpr absl::Duration kJobCallLimit = absl::Seconds(60);
constexpr absl::Duration kReconnectPatience = absl::Minutes(2);

template <typename Request, typename Response>
absl::StatusOr<Response> Ask(const Connection& connection,
                             grpc::Status (JobStub::*method)(grpc::ClientContext*, const Request&,
                                                             Response*),
                             const Request& request, const CallOptions& options) {
  ClientCall call(connection, options, kJobCallLimit);
  Response response;
  RETURN_IF_ERROR(
      call.Explain((JobStub(connection.channel).*method)(call.context(), request, &response)));
  return response;
}

template <typename Request>
absl::StatusOr<Request> About(const std::string& id) {
  if (!IsUtf8(id)) return Error(kJobNotFound, "a job's id is letters and digits");
  Request request;
  request.set_id(id);
  return request;
}

// A proxy that loses its server can end a call in any of these ways.
bool IsInterruption(const absl::Status& status) {
  return absl::IsUnavailable(status) || Is(status, kCancelled) || Is(status, kInternal);
}

}  // namespace

absl::StatusOr<v1::CreateJobResponse> JobClient::Create(const v1::CreateJobRequest& request,
                                                        const CallOptions& options) const {
  return Ask(*connection_, &JobStub::CreateJob, request, options);
}

absl::StatusOr<v1::CreateJobResponse> JobClient::Submit(v1::CreateJobRequest request,
                                                        const Location& input,
                                                        const Location& output,
                                                        const CallOptions& options) const {
  return SubmitMany(std::move(request), input, {output}, options);
}

absl::StatusOr<v1::CreateJobResponse> JobClient::SubmitMany(v1::CreateJobRequest request,
                                                            const Location& input,
                                                            const std::vector<Location>& outputs,
                                                            const CallOptions& options) const {
  RETURN_IF_ERROR(CheckFurtherOutputs(*connection_, request.transcode(), outputs.size(), options));
  ASSIGN_OR_RETURN(const std::string from, NameForDaemon(input, /*is_output=*/false));
  v1::TranscodeStart& start = *request.mutable_transcode();
  const bool from_url = std::holds_alternative<Url>(input);
  start.set_input_url(from_url ? from : "");
  start.set_input_path(from_url ? "" : from);
  // The input of a job that is being repeated may be gone by now.
  std::error_code error;
  if (!from_url && (request.request_id().empty() || fs::exists(from, error))) {
    RETURN_IF_ERROR(CheckSeen(*connection_, from, /*is_input=*/true, options));
  }
  for (v1::FurtherInput& further : *start.mutable_inputs()) {
    if (!further.has_path()) continue;
    ASSIGN_OR_RETURN(*further.mutable_path(),
                     NameForDaemon(fs::path(further.path()), /*is_output=*/false));
    if (request.request_id().empty() || fs::exists(further.path(), error))
      RETURN_IF_ERROR(CheckSeen(*connection_, further.path(), /*is_input=*/true, options));
  }
  RETURN_IF_ERROR(NameOutputsForDaemon(*connection_, outputs, start, options));
  return Create(request, options);
}

absl::StatusOr<v1::Job> JobClient::Get(const std::string& id, const CallOptions& options) const {
  ASSIGN_OR_RETURN(const auto request, About<v1::GetJobRequest>(id));
  ASSIGN_OR_RETURN(auto response, Ask(*connection_, &JobStub::GetJob, request, options));
  return std::move(*response.mutable_job());
}

absl::StatusOr<v1::ListJobsResponse> JobClient::List(const v1::ListJobsRequest& request,
                                                     const CallOptions& options) const {
  return Ask(*connection_, &JobStub::ListJobs, request, options);
}

absl::StatusOr<v1::Job> JobClient::Watch(const std::string& id,
                                         const std::function<void(const v1::Job&)>& on_change,
                                         const CallOptions& options) const {
  ASSIGN_OR_RETURN(const auto request, About<v1::WatchJobRequest>(id));
  ASSIGN_OR_RETURN(const Waiter waiter, Waiter::Create(options.deadline));
  const std::stop_callback on_stop(options.stop, [&] { waiter.Interrupt(); });
  JobStub stub(connection_->channel);
  absl::Time give_up = absl::InfinitePast();
  while (true) {
    // Each call is short, so that a node that hangs is left for another.
    ClientCall call(*connection_, options, kJobCallLimit);
    const auto stream = stub.WatchJob(call.context(), request);
    v1::WatchJobResponse response;
    bool heard = false;
    while (stream->Read(&response)) {
      heard = true;
      if (on_change) on_change(response.job());
      if (options.on_progress && response.job().has_progress()) {
        options.on_progress(response.job().progress());
      }
    }
    const absl::Status status = call.Explain(stream->Finish());
    if (response.job().has_end_time()) return std::move(*response.mutable_job());
    if (status.ok()) return Error(kInternal, "the server did not send the job's end");
    if (heard) give_up = absl::Now() + kReconnectPatience;
    if (!IsInterruption(status) || absl::Now() > give_up) return status;
    RETURN_IF_ERROR(waiter.Sleep(absl::Milliseconds(500)));
  }
}

absl::StatusOr<v1::Job> JobClient::Cancel(const std::string& id, const CallOptions& options) const {
  ASSIGN_OR_RETURN(const auto request, About<v1::CancelJobRequest>(id));
  ASSIGN_OR_RETURN(auto response, Ask(*connection_, &JobStub::CancelJob, request, options));
  return std::move(*response.mutable_job());
}

absl::StatusOr<v1::CancelJobsResponse> JobClient::CancelByLabel(
    const v1::CancelJobsRequest& request, const CallOptions& options) const {
  return Ask(*connection_, &JobStub::CancelJobs, request, options);
}

absl::StatusOr<v1::Job> JobClient::Retry(const std::string& id, const CallOptions& options) const {
  ASSIGN_OR_RETURN(const auto request, About<v1::RetryJobRequest>(id));
  ASSIGN_OR_RETURN(auto response, Ask(*connection_, &JobStub::RetryJob, request, options));
  return std::move(*response.mutable_job());
}

absl::Status JobClient::Delete(const std::string& id, const CallOptions& options) const {
  ASSIGN_OR_RETURN(const auto request, About<v1::DeleteJobRequest>(id));
  return Ask(*connection_, &JobStub::DeleteJob, request, options).status();
}

absl::StatusOr<bool> JobClient::IsPaused(const CallOptions& options) const {
  ASSIGN_OR_RETURN(const auto response,
                   Ask(*connection_, &JobStub::GetQueue, v1::GetQueueRequest(), options));
  return response.paused();
}

absl::Status JobClient::Pause(const CallOptions& options) const {
  return Ask(*connection_, &JobStub::PauseQueue, v1::PauseQueueRequest(), options).status();
}

absl::Status JobClient::Resume(const CallOptions& options) const {
  return Ask(*connection_, &JobStub::ResumeQueue, v1::ResumeQueueRequest(), options).status();
}

absl::StatusOr<v1::TranscodeResult> OutcomeOf(const v1::Job& job) {
  if (job.state() == v1::Job::SUCCEEDED) return job.result();
  const v1::JobError& error = job.error();
  if (!job.has_end_time() || error.code() == 0) {
    return Error(kJobUnfinished, absl::StrCat("job ", job.id(), " has not ended"));
  }
  return Error({static_cast<absl::StatusCode>(error.code()), error.reason().c_str()},
               error.message());
}

}  // namespace transcoded
