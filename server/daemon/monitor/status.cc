#include "server/daemon/monitor/status.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/errors.h"
#include "base/status_macros.h"
#include "server/daemon/fleet/fleet.h"
#include "server/daemon/fleet/statistics.h"
#include "server/daemon/jobs/request.h"
#include "server/daemon/monitor/call_history.h"
#include "server/daemon/monitor/load_history.h"
#include "server/daemon/queue/database_watch.h"
#include "server/daemon/queue/job_queue.h"

namespace transcoded::monitor {
namespace {

using Json = nlohmann::json;

constexpr int kMostActiveJobs = 100;
constexpr int kMostOtherJobs = 20;

Seconds ToSeconds(const google::protobuf::Duration& time) {
  return static_cast<double>(time.seconds()) + time.nanos() / 1e9;
}

Json Percent(const std::optional<double>& ratio) {
  return ratio ? Json(std::lround(*ratio * 100)) : Json();
}

Json DescribeDevice(const v1::Device& device, const std::deque<LoadHistory::Sample>& samples) {
  Json card;
  card["id"] = device.id();
  card["name"] = device.name();
  card["state"] = v1::Device::State_Name(device.state());
  card["detail"] = device.detail();
  card["tasks"] = device.running_tasks();
  card["restarts"] = device.restarts();
  card["sessions"] = device.encoder_sessions();
  card["decoders"] = device.capabilities().decoder_engines();
  card["encoders"] = device.capabilities().encoder_engines();
  card["memory_bytes"] = device.capabilities().memory_bytes();
  card["free_memory_bytes"] = device.free_memory_bytes();
  card["decoder_load"] = card["encoder_load"] = card["fps"] = Json::array();
  for (const LoadHistory::Sample& sample : samples) {
    card["decoder_load"].push_back(Percent(sample.decoder_busy));
    card["encoder_load"].push_back(Percent(sample.encoder_busy));
    card["fps"].push_back(std::lround(sample.frames_per_second));
  }
  return card;
}

Json DescribeProgress(const v1::Progress& progress) {
  Json row;
  row["frames"] = progress.frames();
  row["position"] = ToSeconds(progress.position());
  row["duration"] = ToSeconds(progress.duration());
  row["elapsed"] = ToSeconds(progress.elapsed());
  return row;
}

const char* StateOf(const CallRecord& call) {
  if (call.end)
    return call.end->ok() ? "SUCCEEDED" : Is(*call.end, kCancelled) ? "CANCELLED" : "FAILED";
  if (call.progress.phase() == v1::Progress::PHASE_UNSPECIFIED) return "STARTING";
  return call.progress.phase() == v1::Progress::PHASE_QUEUED ? "QUEUED" : "RUNNING";
}

Json DescribeCall(const CallRecord& call) {
  Json row = DescribeProgress(call.progress);
  row["id"] = call.id;
  row["kind"] = call.live ? "live" : "run";
  row["owner"] = call.owner;
  row["input"] = call.input;
  row["output"] = call.output;
  row["state"] = StateOf(call);
  row["error"] = call.end ? std::string(call.end->message()) : "";
  return row;
}

Json DescribeJob(const v1::Job& job) {
  v1::Progress progress = job.progress();
  if (job.has_result()) {
    progress.set_frames(job.result().frames());
    *progress.mutable_elapsed() = job.result().elapsed();
  }
  Json row = DescribeProgress(progress);
  row["id"] = job.id();
  row["kind"] = "durable";
  row["owner"] = job.owner();
  row["input"] = job.transcode().input_path() + job.transcode().input_url();
  row["output"] = jobs::DescribeOutputs(job.transcode());
  row["state"] = v1::Job::State_Name(job.state());
  row["error"] = job.error().message();
  for (const auto& [name, value] : job.labels()) row["labels"][name] = value;
  return row;
}

absl::Status AddDurableJobs(queue::JobQueue& queue, const jobs::Identity& viewer, Json& status) {
  const std::vector<v1::Job::State> groups[] = {
      {v1::Job::RUNNING},
      {v1::Job::QUEUED},
      {v1::Job::SUCCEEDED, v1::Job::FAILED, v1::Job::CANCELLED}};
  for (const std::vector<v1::Job::State>& states : groups) {
    v1::ListJobsRequest request;
    request.set_page_size(states[0] == v1::Job::RUNNING ? kMostActiveJobs : kMostOtherJobs);
    for (const v1::Job::State state : states) request.add_states(state);
    ASSIGN_OR_RETURN(const v1::ListJobsResponse page, queue.List(viewer, request));
    for (const v1::Job& job : page.jobs()) status["jobs"].push_back(DescribeJob(job));
  }
  ASSIGN_OR_RETURN(const store::JobCounts counts, queue.Count());
  status["queued_jobs"] = counts.queued;
  status["queue_paused"] = counts.paused;
  return absl::OkStatus();
}

}  // namespace

std::string RenderStatus(const MonitorSources& sources, const LoadHistory& history,
                         const jobs::Identity& viewer) {
  Json status;
  status["viewer"] = viewer.name;
  status["admin"] = viewer.admin;
  status["interval"] = LoadHistory::kIntervalSeconds;
  status["samples"] = LoadHistory::kSamples;
  const fleet::FleetStatistics fleet = sources.fleet.Statistics();
  const auto samples = history.Read();
  for (size_t i = 0; i < fleet.devices.size(); ++i) {
    status["devices"].push_back(DescribeDevice(fleet.devices[i].device, samples[i]));
  }
  status["queued_tasks"] = fleet.queued;
  status["jobs"] = Json::array();
  int ended = 0;
  for (const CallRecord& call : sources.history.List(viewer, kMostActiveJobs)) {
    if (!call.end || ++ended <= kMostOtherJobs) status["jobs"].push_back(DescribeCall(call));
  }
  // Why it fails may name hosts and users, and is in the log.
  status["database_up"] =
      AddDurableJobs(sources.queue, viewer, status).ok() && sources.database.writable();
  return status.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace transcoded::monitor
