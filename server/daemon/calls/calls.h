#pragma once

#include <memory>

#include "server/daemon/calls/unary.h"
#include "server/daemon/channels/stored_channels.h"
#include "server/daemon/jobs/call_threads.h"
#include "server/daemon/jobs/caller.h"
#include "server/daemon/jobs/services.h"
#include "server/daemon/monitor/call_history.h"
#include "server/daemon/play/play_service.h"
#include "server/daemon/queue/job_queue.h"

namespace transcoded::calls {

namespace v1 = transcode::v1;

// A call whose messages go through a Caller. Any client may make one.
struct Stream {
  const jobs::Identity& client;
  jobs::Caller& caller;
  std::shared_ptr<system::Waker> waker;  // The one that the caller's transport wakes.
  // The call sets it, and counts against its client's limit until the transport lets it go.
  std::shared_ptr<void> job_slot;
};

// The calls of TranscodeService, JobService, ChannelService and PlayService. Thread-safe.
class Calls {
 public:
  // All must outlive it. `player` is null when the daemon has no HTTP address.
  Calls(const jobs::Services& services, queue::JobQueue& queue, channels::StoredChannels& channels,
        monitor::CallHistory& history, access::Access& access, jobs::CallThreads& threads,
        play::PlayService* player);
  Calls(const Calls&) = delete;

  // These block until the call is over.
  absl::Status Transcode(Stream& stream) const;
  absl::StatusOr<v1::ProbeResponse> Probe(Stream& stream) const;

  const jobs::JobLimits& limits() const { return services_.limits; }
  // For WatchJob.
  queue::JobQueue& queue() const { return queue_; }
  access::Access& access() const { return access_; }
  jobs::CallThreads& threads() const { return threads_; }

  Unary<v1::ListDevicesRequest, v1::ListDevicesResponse> list_devices;
  Unary<v1::DrainDeviceRequest, v1::DrainDeviceResponse> drain_device;
  Unary<v1::CheckDevicesRequest, v1::CheckDevicesResponse> check_devices;
  Unary<v1::StatPathsRequest, v1::StatPathsResponse> stat_paths;
  Unary<v1::ListFilesRequest, v1::ListFilesResponse> list_files;

  Unary<v1::CreateJobRequest, v1::CreateJobResponse> create_job;
  Unary<v1::GetJobRequest, v1::GetJobResponse> get_job;
  Unary<v1::ListJobsRequest, v1::ListJobsResponse> list_jobs;
  Unary<v1::CancelJobRequest, v1::CancelJobResponse> cancel_job;
  Unary<v1::CancelJobsRequest, v1::CancelJobsResponse> cancel_jobs;
  Unary<v1::RetryJobRequest, v1::RetryJobResponse> retry_job;
  Unary<v1::DeleteJobRequest, v1::DeleteJobResponse> delete_job;

  Unary<v1::GetQueueRequest, v1::GetQueueResponse> get_queue;
  Unary<v1::PauseQueueRequest, v1::PauseQueueResponse> pause_queue;
  Unary<v1::ResumeQueueRequest, v1::ResumeQueueResponse> resume_queue;

  Unary<v1::CreateChannelRequest, v1::CreateChannelResponse> create_channel;
  Unary<v1::GetChannelRequest, v1::GetChannelResponse> get_channel;
  Unary<v1::ListChannelsRequest, v1::ListChannelsResponse> list_channels;
  Unary<v1::StopChannelRequest, v1::StopChannelResponse> stop_channel;
  Unary<v1::StartChannelRequest, v1::StartChannelResponse> start_channel;
  Unary<v1::DeleteChannelRequest, v1::DeleteChannelResponse> delete_channel;

  Unary<v1::PlayRequest, v1::PlayResponse> play_url;

 private:
  void DefineDeviceCalls();
  void DefineFileCalls();
  void DefineJobCalls();
  void DefineQueueCalls();
  void DefineChannelCalls(channels::StoredChannels& channels, play::PlayService* player);
  void DefinePlayCall(play::PlayService* player);

  const jobs::Services& services_;
  queue::JobQueue& queue_;
  monitor::CallHistory& history_;
  access::Access& access_;
  jobs::CallThreads& threads_;
};

}  // namespace transcoded::calls
