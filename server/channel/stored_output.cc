#include "server/channel/stored_output.h"

#include <algorithm>
#include <condition_variable>

#include "base/thread.h"
#include "codec/channel/isolated_output.h"
#include "codec/channel/push_destination.h"
#include "codec/channel/stream_writer.h"
#include "codec/package/live_packager.h"
#include "codec/plan/container.h"

namespace transcoded::channel {

using std::chrono::seconds;

absl::StatusOr<std::unique_ptr<StoredOutput>> StoredOutput::Create(plan::Request& request,
                                                                   std::optional<Endpoint> push) {
  std::unique_ptr<StoredOutput> output(new StoredOutput(request.output_name, std::move(push)));
  ASSIGN_OR_RETURN(const plan::Container container, plan::ChooseContainer(request));
  if (output->push_ || plan::IsPackage(container)) {
    if (!request.clip_duration && !request.retention) return output;
    return Error(kInvalidSpec, "only a recording is cut by the clock or has a retention");
  }
  ASSIGN_OR_RETURN(RecordingRules taken, TakeRecordingRules(request));
  const RecordingRules& rules = output->recording_.emplace(std::move(taken));
  if (!rules.retention) return output;
  ASSIGN_OR_RETURN(output->expirer_,
                   StartThread([self = output.get(), &rules](const std::stop_token& stop) {
                     self->ExpireUntil(rules, stop);
                   }));
  return output;
}

void StoredOutput::ExpireUntil(const RecordingRules& rules, const std::stop_token& stop) const {
  const Micros period = std::min<Micros>(rules.length.value_or(Micros::max()), seconds(60));
  std::mutex idle;
  std::unique_lock lock(idle);
  std::condition_variable_any stopped;
  while (!stopped.wait_for(lock, stop, period, [&] { return stop.stop_requested(); })) {
    if (const std::shared_ptr<const UniqueFd> place = folder())
      ExpireRecordings(rules, place->get(), health().file_name);
  }
}

void StoredOutput::AttachFolder(UniqueFd folder) {
  const MutexLock lock(mutex_);
  folder_ = std::make_shared<const UniqueFd>(std::move(folder));
}

std::shared_ptr<const UniqueFd> StoredOutput::folder() const {
  const MutexLock lock(mutex_);
  return folder_;
}

std::unique_ptr<media::OutputWriter> StoredOutput::MakeWriter(const ChannelPlan& channel_plan,
                                                              size_t output,
                                                              const WallClock& clock) {
  const plan::Plan& plan = channel_plan.layout().outputs[output].plan;
  return MakeIsolatedOutput({.make_writer = [this, &channel_plan, &plan,
                                             &clock] { return Attempt(channel_plan, plan, clock); },
                             .takes_new_headers = !push_,
                             .lists_dates = plan.package.has_value(),
                             // Viewers have no use for a late stream, but a file is as good.
                             .patience = push_ ? seconds(10) : seconds(60),
                             .longest_pause = push_ ? seconds(4) : seconds(1),
                             .clock = clock,
                             .monitor = monitor_,
                             .tracker = tracker_});
}

absl::StatusOr<std::unique_ptr<media::OutputWriter>> StoredOutput::Attempt(
    const ChannelPlan& channel_plan, const plan::Plan& plan, const WallClock& clock) {
  if (push_) {
    destination_ = MakePushDestination(*push_, /*patience=*/Micros(0), tracker_);
    ASSIGN_OR_RETURN(std::unique_ptr<media::ByteSink> sink, destination_->Create(name_));
    return std::make_unique<StreamWriter>(std::move(sink), plan, channel_plan.source());
  }
  folder_in_use_ = folder();
  if (!folder_in_use_) return Error(kOutputFailed, "its folder is not open");
  const int fd = folder_in_use_->get();
  if (recording_)
    return MakeRecording({*recording_, fd, plan, channel_plan.source(), clock, monitor_, tracker_});
  if (!plan.package) return Error(kInternal, "an output of a channel has nowhere to go");
  ASSIGN_OR_RETURN(destination_, media::DestinationOfDescriptor(fd, tracker_));
  earlier_files_ = media::FolderOfDescriptor(fd, tracker_);
  return package::MakeLivePackager(plan, *plan.package, *destination_, *earlier_files_);
}

absl::Status StoredOutput::Conclude() {
  const std::shared_ptr<const UniqueFd> place = folder();
  if (!place) return absl::OkStatus();
  absl::Status status = recording_ ? absl::OkStatus() : ClosePlaylistsIn(place->get(), name_);
  const OutputMonitor::Health last = health();
  if (last.failures > earlier_failures_) status = Error(kOutputFailed, last.error);
  if (last.cut_short) status = Error(kOutputFailed, "it was too far behind, and lacks its end");
  return WhileDoing("finishing " + name_, status);
}

absl::Status ClosePlaylistsIn(int folder, const std::string& name) {
  media::ProgressTracker tracker;
  ASSIGN_OR_RETURN(const std::unique_ptr<media::Destination> destination,
                   media::DestinationOfDescriptor(folder, tracker));
  return package::CloseLivePackage(name, *destination, *media::FolderOfDescriptor(folder, tracker));
}

}  // namespace transcoded::channel
