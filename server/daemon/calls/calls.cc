#include "server/daemon/calls/calls.h"

#include "base/spec_revision.h"
#include "base/status_macros.h"
#include "server/daemon/fleet/fleet.h"
#include "server/daemon/jobs/serve.h"
#include "server/daemon/monitor/doctor.h"

namespace transcoded::calls {
namespace {

constexpr access::AccessLevel kClient = access::AccessLevel::kClient;
constexpr access::AccessLevel kAdmin = access::AccessLevel::kAdmin;

template <typename Response>
absl::StatusOr<Response> WithJob(absl::StatusOr<v1::Job> job) {
  Response response;
  ASSIGN_OR_RETURN(*response.mutable_job(), std::move(job));
  return response;
}

template <typename Response>
absl::StatusOr<Response> WithPaused(const absl::StatusOr<bool>& paused) {
  RETURN_IF_ERROR(paused.status());
  Response response;
  response.set_paused(*paused);
  return response;
}

}  // namespace

Calls::Calls(const jobs::Services& services, queue::JobQueue& queue,
             channels::StoredChannels& channels, monitor::CallHistory& history,
             access::Access& access, jobs::CallThreads& threads, play::PlayService* player)
    : services_(services), queue_(queue), history_(history), access_(access), threads_(threads) {
  DefineDeviceCalls();
  DefineFileCalls();
  DefineJobCalls();
  DefineQueueCalls();
  DefineChannelCalls(channels, player);
  DefinePlayCall(player);
}

absl::Status Calls::Transcode(Stream& stream) const {
  monitor::RecordingCaller watched(history_, stream.caller, stream.client);
  const auto serve = [&] {
    ASSIGN_OR_RETURN(stream.job_slot, access_.TakeJobSlot(stream.client));
    return jobs::ServeTranscode(services_, watched, stream.waker, stream.client.name);
  };
  return watched.End(serve());
}

absl::StatusOr<v1::ProbeResponse> Calls::Probe(Stream& stream) const {
  ASSIGN_OR_RETURN(stream.job_slot, access_.TakeJobSlot(stream.client));
  return jobs::ServeProbe(services_, stream.caller, stream.waker, stream.client.name);
}

void Calls::DefineDeviceCalls() {
  list_devices = {kClient, Kind::kInstant, [this](const Context&, const auto&) {
                    v1::ListDevicesResponse response;
                    for (v1::Device& device : services_.fleet.ListDevices()) {
                      *response.add_devices() = std::move(device);
                    }
                    response.set_spec_revision(kSpecRevision);
                    return response;
                  }};
  const auto drain =
      [this](const Context&,
             const v1::DrainDeviceRequest& request) -> absl::StatusOr<v1::DrainDeviceResponse> {
    v1::DrainDeviceResponse response;
    ASSIGN_OR_RETURN(*response.mutable_device(),
                     services_.fleet.Drain(request.device(), request.undo()));
    return response;
  };
  drain_device = {kAdmin, Kind::kUrgent, drain};
  check_devices = {kAdmin, Kind::kOrdinary, [this](const Context& call, const auto& request) {
                     return monitor::RunChecks(services_.fleet, request, call.interruption);
                   }};
}

// A network file system can take any time to answer.
void Calls::DefineFileCalls() {
  stat_paths = {kClient, Kind::kOrdinary, [this](const Context&, const auto& request) {
                  return jobs::ServeStatPaths(services_, request);
                }};
  list_files = {kClient, Kind::kOrdinary, [this](const Context&, const auto& request) {
                  return jobs::ServeListFiles(services_, request);
                }};
}

// Each of these waits for the database.
void Calls::DefineJobCalls() {
  create_job = {kClient, Kind::kOrdinary, [this](const Context& call, const auto& request) {
                  return queue_.Create(call.client, request);
                }};
  get_job = {kClient, Kind::kOrdinary, [this](const Context& call, const auto& request) {
               return WithJob<v1::GetJobResponse>(queue_.Get(call.client, request.id()));
             }};
  list_jobs = {kClient, Kind::kOrdinary, [this](const Context& call, const auto& request) {
                 return queue_.List(call.client, request);
               }};
  cancel_job = {kClient, Kind::kUrgent, [this](const Context& call, const auto& request) {
                  return WithJob<v1::CancelJobResponse>(queue_.Cancel(call.client, request.id()));
                }};
  cancel_jobs = {kClient, Kind::kUrgent, [this](const Context& call, const auto& request) {
                   return queue_.CancelByLabel(call.client, request, call.interruption);
                 }};
  retry_job = {kClient, Kind::kOrdinary, [this](const Context& call, const auto& request) {
                 return WithJob<v1::RetryJobResponse>(queue_.Retry(call.client, request.id()));
               }};
  const auto forget =
      [this](const Context& call,
             const v1::DeleteJobRequest& request) -> absl::StatusOr<v1::DeleteJobResponse> {
    RETURN_IF_ERROR(queue_.Delete(call.client, request.id()));
    return v1::DeleteJobResponse();
  };
  delete_job = {kClient, Kind::kOrdinary, forget};
}

void Calls::DefineQueueCalls() {
  get_queue = {kClient, Kind::kOrdinary, [this](const Context&, const auto&) {
                 return WithPaused<v1::GetQueueResponse>(queue_.IsPaused());
               }};
  pause_queue = {kAdmin, Kind::kUrgent, [this](const Context& call, const auto&) {
                   return WithPaused<v1::PauseQueueResponse>(queue_.SetPaused(call.client, true));
                 }};
  resume_queue = {
      kAdmin, Kind::kUrgent, [this](const Context& call, const auto&) {
        return WithPaused<v1::ResumeQueueResponse>(queue_.SetPaused(call.client, false));
      }};
}

void Calls::DefinePlayCall(play::PlayService* player) {
  const auto give_url = [this, player](
                            const Context& call,
                            const v1::PlayRequest& request) -> absl::StatusOr<v1::PlayResponse> {
    if (player == nullptr) return Error(kHttpDisabled, "to play, start the daemon with --http");
    ASSIGN_OR_RETURN(const std::shared_ptr<void> slot, access_.TakeJobSlot(call.client));
    return player->Play(call.client, request, call.http_origin, call.interruption);
  };
  play_url = {kClient, Kind::kOrdinary, give_url};
}

}  // namespace transcoded::calls
