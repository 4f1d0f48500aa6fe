#include "server/daemon/monitor/metrics.h"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <limits>
#include <sstream>

#include "absl/strings/ascii.h"
#include "codec/nvidia/driver_fault.h"
#include "server/daemon/channels/stored_channels.h"
#include "server/daemon/fleet/fleet.h"
#include "server/daemon/fleet/statistics.h"
#include "server/daemon/monitor/call_history.h"
#include "server/daemon/queue/database_watch.h"
#include "server/daemon/queue/job_queue.h"

namespace transcoded::monitor {
namespace {

using prometheus::ClientMetric;
using prometheus::MetricType;
using Labels = std::vector<ClientMetric::Label>;

// One scrape's values. The counts live where they are made, so there is no registry.
class Scrape {
 public:
  void Gauge(const char* name, const char* help, double value, Labels labels = {}) {
    Add(name, help, MetricType::Gauge, std::move(labels)).gauge.value = value;
  }

  void Counter(const char* name, const char* help, double value, Labels labels) {
    Add(name, help, MetricType::Counter, std::move(labels)).counter.value = value;
  }

  void Histogram(const char* name, const char* help, const fleet::WaitHistogram& waits) {
    ClientMetric::Histogram& histogram = Add(name, help, MetricType::Histogram, {}).histogram;
    histogram.sample_sum = waits.sum;
    for (size_t i = 0; i < waits.counts.size(); ++i) {
      histogram.sample_count += waits.counts[i];
      histogram.bucket.push_back(
          {histogram.sample_count, i < fleet::WaitHistogram::kBounds.size()
                                       ? fleet::WaitHistogram::kBounds[i]
                                       : std::numeric_limits<double>::infinity()});
    }
  }

  std::string Text() const {
    std::ostringstream text;
    prometheus::TextSerializer().Serialize(text, families_);
    return text.str();
  }

 private:
  ClientMetric& Add(const char* name, const char* help, MetricType type, Labels labels) {
    auto family = std::find_if(families_.begin(), families_.end(),
                               [&](const auto& known) { return known.name == name; });
    if (family == families_.end()) family = families_.insert(family, {name, help, type});
    return family->metric.emplace_back(ClientMetric{.label = std::move(labels)});
  }

  std::vector<prometheus::MetricFamily> families_;
};

void AddGpu(Scrape& scrape, const fleet::DeviceStatistics& gpu) {
  const v1::Device& device = gpu.device;
  const ClientMetric::Label id{"device", device.id()};
  for (const auto& [engine, busy] :
       {std::pair("decoder", gpu.decoder_busy), std::pair("encoder", gpu.encoder_busy)}) {
    if (!busy) continue;
    scrape.Gauge("transcoded_gpu_load_ratio", "How busy the engines are, with other programs.",
                 *busy, {id, {"engine", engine}});
  }
  scrape.Gauge("transcoded_gpu_encoder_sessions", "NVENC sessions held, idle ones included.",
               device.encoder_sessions(), {id});
  scrape.Gauge("transcoded_gpu_self_tested", "Whether the GPU's self-test has run.",
               device.self_tested() ? 1 : 0, {id});
  for (const std::string& feature : device.switched_off()) {
    scrape.Gauge("transcoded_gpu_switched_off", "1 for each feature that has failed on a GPU.", 1,
                 {id, {"feature", feature}});
  }
  // From zero, or an alert on its increase would miss the first fault.
  for (const char* kind : nvidia::DriverFault::kKinds) {
    const auto counted = gpu.driver_faults.find(kind);
    scrape.Counter("transcoded_driver_faults_total", "Faults of the driver that jobs worked round.",
                   counted != gpu.driver_faults.end() ? counted->second : 0, {id, {"kind", kind}});
  }
  // Zero means that no worker has reported yet, not that the card is full.
  if (device.free_memory_bytes() == 0) return;
  scrape.Gauge("transcoded_gpu_memory_bytes", "GPU memory.", device.capabilities().memory_bytes(),
               {id});
  scrape.Gauge("transcoded_gpu_memory_free_bytes", "GPU memory that is free.",
               device.free_memory_bytes(), {id});
}

void AddDevice(Scrape& scrape, const fleet::DeviceStatistics& statistics) {
  const v1::Device& device = statistics.device;
  const ClientMetric::Label id{"device", device.id()};
  scrape.Gauge("transcoded_device_info", "A device's model and UUID.", 1,
               {id, {"name", device.name()}, {"uuid", device.uuid()}});
  for (int state = v1::Device::STARTING; state <= v1::Device::State_MAX; ++state) {
    scrape.Gauge("transcoded_device_state", "1 for the state that a device is in.",
                 device.state() == state ? 1 : 0,
                 {id, {"state", absl::AsciiStrToLower(v1::Device::State_Name(state))}});
  }
  scrape.Gauge("transcoded_device_tasks_running", "Tasks running.", device.running_tasks(), {id});
  scrape.Counter("transcoded_device_tasks_finished_total", "Tasks that succeeded.",
                 device.finished_tasks(), {id});
  for (const auto& [reason, count] : statistics.failed_tasks) {
    scrape.Counter("transcoded_device_tasks_failed_total",
                   "Attempts at tasks that failed, retried or not.", count,
                   {id, {"reason", reason}});
  }
  scrape.Counter("transcoded_device_frames_total", "Frames transcoded.", statistics.frames, {id});
  scrape.Counter("transcoded_device_restarts_total", "Workers replaced.", device.restarts(), {id});
  if (!device.uuid().empty()) AddGpu(scrape, statistics);
}

void AddQueues(Scrape& scrape, const fleet::FleetStatistics& fleet, const MonitorSources& sources) {
  scrape.Gauge("transcoded_tasks_queued", "Tasks waiting for a device.", fleet.queued);
  scrape.Gauge("transcoded_task_longest_wait_seconds", "The longest wait of a task still queued.",
               fleet.longest_wait);
  scrape.Histogram("transcoded_task_wait_seconds", "How long tasks waited for a device.",
                   fleet.waits);
  const absl::StatusOr<store::JobCounts> jobs = sources.queue.Count();
  scrape.Gauge("transcoded_database_up", "Whether the job database can be read and written.",
               jobs.ok() && sources.database.writable() ? 1 : 0);
  if (!jobs.ok()) return;
  scrape.Gauge("transcoded_jobs_queued", "Durable jobs waiting, in the whole cluster.",
               jobs->queued);
  scrape.Gauge("transcoded_jobs_running", "Durable jobs running, in the whole cluster.",
               jobs->running);
  scrape.Gauge("transcoded_queue_paused", "Whether an admin has paused the durable jobs' queue.",
               jobs->paused ? 1 : 0);
}

void AddChannelEnds(Scrape& scrape, const ClientMetric::Label& name,
                    const v1::ChannelStatus& status) {
  for (int i = 0; i < status.sources_size(); ++i) {
    const v1::ChannelSource& source = status.sources(i);
    const Labels labels{name, {"source", i == 0 ? "main" : "backup"}};
    const bool up =
        source.state() == v1::ChannelSource::ON_AIR || source.state() == v1::ChannelSource::STANDBY;
    scrape.Gauge("transcoded_channel_source_up", "Whether a channel's source is arriving.",
                 up ? 1 : 0, labels);
    scrape.Gauge("transcoded_channel_source_bytes_per_second", "The bitrate of a channel's source.",
                 source.bitrate() / 8.0, labels);
  }
  for (int i = 0; i < status.outputs_size(); ++i) {
    const v1::ChannelOutput& output = status.outputs(i);
    const Labels labels{
        name,
        {"output", std::to_string(i)},
        {"kind", absl::AsciiStrToLower(v1::ChannelOutput::Kind_Name(output.kind()))}};
    scrape.Gauge("transcoded_channel_output_up", "0 while a channel's output is failing.",
                 output.state() == v1::ChannelOutput::RETRYING ? 0 : 1, labels);
    scrape.Gauge("transcoded_channel_output_bytes_per_second", "The bitrate of a channel's output.",
                 output.bitrate() / 8.0, labels);
    scrape.Counter("transcoded_channel_output_failures_total",
                   "How often a channel's output has begun to fail.", output.failures(), labels);
  }
}

void AddChannel(Scrape& scrape, const v1::Channel& channel) {
  const ClientMetric::Label name{"channel", channel.name()};
  for (int state = v1::Channel::STARTING; state <= v1::Channel::STOPPING; ++state) {
    scrape.Gauge("transcoded_channel_state", "1 for the state that a stored channel is in.",
                 channel.state() == state ? 1 : 0,
                 {name, {"state", absl::AsciiStrToLower(v1::Channel::State_Name(state))}});
  }
  scrape.Counter("transcoded_channel_restarts_total",
                 "Starts after a failure of a channel or of its daemon.", channel.restarts(),
                 {name});
  scrape.Counter("transcoded_channel_frames_total", "Frames that a channel has made.",
                 channel.status().frames(), {name});
  scrape.Counter("transcoded_channel_dropped_frames_total",
                 "Frames that a channel has dropped to keep up.", channel.status().dropped_frames(),
                 {name});
  AddChannelEnds(scrape, name, channel.status());
}

}  // namespace

std::string RenderMetrics(const MonitorSources& sources, const jobs::Identity& viewer) {
  Scrape scrape;
  const fleet::FleetStatistics fleet = sources.fleet.Statistics();
  for (const fleet::DeviceStatistics& device : fleet.devices) AddDevice(scrape, device);
  AddQueues(scrape, fleet, sources);
  for (const auto& [cause, count] : fleet.fallbacks) {
    scrape.Counter("transcoded_fallbacks_total", "Stages of tasks that ran in software unasked.",
                   count, {{"stage", cause.first}, {"reason", cause.second}});
  }
  scrape.Gauge("transcoded_calls_open", "Transcode calls in progress.",
               sources.history.open_calls());
  for (const auto& [outcome, count] : sources.history.outcomes()) {
    scrape.Counter("transcoded_jobs_ended_total", "Jobs that ended here, by OK or error reason.",
                   count, {{"kind", outcome.first}, {"reason", outcome.second}});
  }
  scrape.Gauge("transcoded_channels_unplaced",
               "Stored channels that should run and have no node, in the whole cluster.",
               sources.channels.CountUnplaced());
  for (const v1::Channel& channel : sources.channels.RunningHere(viewer))
    AddChannel(scrape, channel);
  return scrape.Text();
}

}  // namespace transcoded::monitor
