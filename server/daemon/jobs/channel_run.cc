#include "server/daemon/jobs/channel_run.h"

#include <algorithm>
#include <deque>
#include <list>
#include <utility>

#include "base/package_name.h"
#include "base/status_macros.h"
#include "server/common/control/failure.h"
#include "server/daemon/jobs/channel_folder.h"
#include "server/daemon/jobs/channel_spec.h"
#include "server/daemon/jobs/live_tasks.h"

namespace transcoded::jobs {
namespace {

using Order = ChannelOwner::Order;

// For what has been read to be encoded, and then for the outputs to be ended.
constexpr Seconds kDrainingTime = 2;
constexpr Seconds kEndingTime = 5;
constexpr Seconds kFolderRetryPeriod = 1;
constexpr Seconds kBitrateWindow = 4;

// A stored channel has no client to talk to. Any order but to run ends a wait.
class OwnerAsCaller final : public Caller {
 public:
  explicit OwnerAsCaller(const ChannelOwner& owner) : owner_(owner) {}

  absl::Status Interruption() const override {
    return owner_.order() == Order::kRun ? absl::OkStatus()
                                         : Error(kCancelled, "the channel was stopped");
  }
  std::optional<v1::TranscodeRequest> TryRead() override { return std::nullopt; }
  bool InputEnded() const override { return true; }
  bool CanWrite() const override { return true; }
  void Write(v1::TranscodeResponse /*response*/) override {}

 private:
  const ChannelOwner& owner_;
};

std::list<ChannelFolder> FoldersOf(const Services& services, const v1::ChannelSpec& spec) {
  std::list<ChannelFolder> folders;
  for (const JobOutput& output : OutputsOf(StartOf(spec))) {
    if (output.destination == JobOutput::kFolder)
      folders.emplace_back(services.roots, output, spec.create_folders()).Refresh();
  }
  return folders;
}

void AddFolders(const std::list<ChannelFolder>& folders, ChannelCommand& command) {
  for (const ChannelFolder& folder : folders) {
    if (folder.fd() >= 0)
      command.open()
          .mutable_outputs(folder.output())
          ->set_folder(command.AddDescriptor(folder.fd()));
  }
}

absl::Status CloseChannelPlaylists(const Services& services, const v1::ChannelSpec& spec) {
  const std::list<ChannelFolder> folders = FoldersOf(services, spec);
  ASSIGN_OR_RETURN(ChannelCommand command, CommandOf(services, spec));
  AddFolders(folders, command);
  RETURN_IF_ERROR(command.RunOnce());
  for (const ChannelFolder& folder : folders) {
    const std::string& name = command.open().outputs(folder.output()).request().name();
    if (NamesPackage(name)) RETURN_IF_ERROR(WhileDoing("closing " + name, folder.trouble()));
  }
  return absl::OkStatus();
}

class StoredChannelRun {
 public:
  StoredChannelRun(Job& job, const v1::ChannelSpec& spec, std::string name, ChannelOwner& owner)
      : job_(job),
        spec_(spec),
        name_(std::move(name)),
        owner_(owner),
        folders_(FoldersOf(job.services(), spec)) {}

  // Returns whether the channel's process has closed the playlists.
  absl::StatusOr<bool> Run() {
    RETURN_IF_ERROR(Open());
    LiveTasks tasks(job_, images_, *channel_, name_);
    const absl::Status failure = Supervise(tasks);
    const Order order = owner_.order();
    if (order == Order::kAbandon) return false;
    End(tasks, /*drains=*/failure.ok(), /*for_good=*/order == Order::kStop);
    RETURN_IF_ERROR(failure);
    if (order != Order::kStop) return false;
    if (!done_) return Error(kOutputFailed, "the outputs could not be finished in time");
    if (done_->has_failure()) return control::FromFailure(done_->failure());
    return std::ranges::all_of(folders_, &absl::Status::ok, &ChannelFolder::trouble);
  }

 private:
  absl::Status Open() {
    const Services& services = job_.services();
    RETURN_IF_ERROR(images_.Open(services, job_.start(), job_.call()));
    ASSIGN_OR_RETURN(ChannelCommand command, CommandOf(services, spec_));
    RETURN_IF_ERROR(command.AddSource(job_.start().input_url()));
    // The channel is better without these than off air.
    const absl::StatusOr<UniqueFd> slate = AddSlate(services, spec_, command);
    if (!slate.ok())
      slate_trouble_ = absl::StrCat(slate.status().message(), "; it is black instead");
    if (const absl::Status backup =
            spec_.backup_url().empty() ? absl::OkStatus() : command.AddSource(spec_.backup_url());
        !backup.ok()) {
      backup_trouble_ =
          absl::StrCat(backup.message(), "; it is tried again when the channel is next started");
    }
    for (const wire::LiveEndpoint& source : command.open().sources())
      origins_.push_back(control::ValidUtf8(source.origin()));
    AddFolders(folders_, command);
    ASSIGN_OR_RETURN(channel_, command.Start());
    return absl::OkStatus();
  }

  absl::Status Supervise(LiveTasks& tasks) {
    while (owner_.order() == Order::kRun) {
      RETURN_IF_ERROR(Advance(tasks));
      if (done_) {
        return done_->has_failure() ? control::FromFailure(done_->failure())
                                    : Error(kRemoteUnavailable, "the source has ended");
      }
      RETURN_IF_ERROR(RefreshFolders());
    }
    return absl::OkStatus();
  }

  absl::Status Advance(LiveTasks& tasks) {
    RETURN_IF_ERROR(PassOnLease());
    job_.call().waker()->Wait(0.25, {{channel_->fd(), POLLIN}});
    RETURN_IF_ERROR(ReceiveEvents(tasks));
    if (done_) return absl::OkStatus();
    if (!job_.plans().empty()) RETURN_IF_ERROR(tasks.Advance(/*on_air=*/status_.frames() > 0));
    return channel_->CheckAlive(0);
  }

  absl::Status PassOnLease() {
    wire::ChannelCommand command;
    command.set_lease_end(owner_.lease_end());
    const bool changed = std::exchange(lease_end_, command.lease_end()) != command.lease_end();
    return changed ? channel_->Send(command) : absl::OkStatus();
  }

  absl::Status ReceiveEvents(const LiveTasks& tasks) {
    while (!done_) {
      ASSIGN_OR_RETURN(std::optional<wire::ChannelEvent> event, channel_->Receive());
      if (!event) break;
      if (event->has_plans()) RETURN_IF_ERROR(job_.AcceptPlans(event->plans().plans()));
      if (event->has_done()) done_ = event->done();
      if (!event->has_statistics()) continue;
      status_ = event->statistics().status();
      RETURN_IF_ERROR(CompleteStatus(tasks));
      owner_.Report(status_);
    }
    return absl::OkStatus();
  }

  void End(LiveTasks& tasks, bool drains, bool for_good) {
    wire::ChannelCommand command;
    command.set_for_good(for_good);
    command.set_finish(true);
    if (drains && !done_ && channel_->Send(command).ok()) {
      const Seconds end = SteadyNow() + kDrainingTime;
      while (!done_ && SteadyNow() < end && Advance(tasks).ok()) {
      }
    }
    command.set_close(true);
    if (!done_) done_ = channel_->SendAndAwaitDone(command, kEndingTime);
  }

  absl::Status RefreshFolders() {
    if (SteadyNow() < next_refresh_ || status_.outputs().empty()) return absl::OkStatus();
    next_refresh_ = SteadyNow() + kFolderRetryPeriod;
    for (ChannelFolder& folder : folders_) {
      if (status_.outputs(folder.output()).state() != v1::ChannelOutput::RETRYING ||
          !folder.Refresh()) {
        continue;
      }
      wire::ChannelCommand command;
      command.set_attach_folder(folder.output());
      RETURN_IF_ERROR(channel_->Send(command, {folder.fd()}));
    }
    return absl::OkStatus();
  }

  // Adds what only the daemon knows.
  absl::Status CompleteStatus(const LiveTasks& tasks) {
    if (status_.sources_size() != std::ssize(origins_) ||
        status_.outputs_size() != std::ssize(job_.outputs())) {
      return Error(kInternal, "a channel sent a malformed status");
    }
    const Seconds now = SteadyNow();
    history_.emplace_back(now, status_);
    while (now - history_.front().first > kBitrateWindow) history_.pop_front();
    const auto& [then, earlier] = history_.front();
    const auto bitrate = [span = std::max(now - then, 1.0)](int64_t bytes) {
      return static_cast<int64_t>(8 * static_cast<double>(bytes) / span);
    };
    for (int number = 0; number < status_.sources_size(); ++number) {
      v1::ChannelSource& source = *status_.mutable_sources(number);
      source.set_origin(origins_[number]);
      source.set_bitrate(bitrate(source.bytes() - earlier.sources(number).bytes()));
    }
    for (const JobOutput& wanted : job_.outputs()) {
      v1::ChannelOutput& output = *status_.mutable_outputs(wanted.index);
      output.set_location(wanted.label());
      output.set_kind(wanted.destination == JobOutput::kUrl ? v1::ChannelOutput::PUSH
                      : NamesPackage(wanted.name)           ? v1::ChannelOutput::PLAYLIST
                                                            : v1::ChannelOutput::RECORDING);
      output.set_bitrate(bitrate(output.bytes() - earlier.outputs(wanted.index).bytes()));
    }
    for (const ChannelFolder& folder : folders_) {
      v1::ChannelOutput& output = *status_.mutable_outputs(folder.output());
      if (folder.trouble().ok() || output.state() == v1::ChannelOutput::WRITING) continue;
      output.set_state(v1::ChannelOutput::RETRYING);
      output.set_error(control::ValidUtf8(folder.trouble().message()));
    }
    if (!backup_trouble_.empty()) {
      v1::ChannelSource& backup = *status_.add_sources();
      backup.set_state(v1::ChannelSource::DISCONNECTED);
      backup.set_error(control::ValidUtf8(backup_trouble_));
    }
    if (!slate_trouble_.empty()) status_.add_notes(control::ValidUtf8(slate_trouble_));
    tasks.Describe(status_);
    return absl::OkStatus();
  }

  Job& job_;
  const v1::ChannelSpec& spec_;
  const std::string name_;
  ChannelOwner& owner_;
  FurtherInputs images_;
  // Their locks outlast the channel, which does the writing.
  std::list<ChannelFolder> folders_;
  std::unique_ptr<ChannelProcess> channel_;
  std::vector<std::string> origins_;
  std::string backup_trouble_;
  std::string slate_trouble_;
  v1::ChannelStatus status_;
  std::deque<std::pair<Seconds, v1::ChannelStatus>> history_;
  std::optional<wire::Done> done_;
  Seconds next_refresh_ = 0;
  Seconds lease_end_ = 0;
};

// Returns whether the playlists have been closed.
absl::StatusOr<bool> RunUntilOrdered(const Services& services, const v1::ChannelSpec& spec,
                                     const std::string& name, Call& call, ChannelOwner& owner) {
  if (owner.order() != Order::kRun) return false;
  ASSIGN_OR_RETURN(Job job, Job::Create(services, call, StartOf(spec), JobKind::kStoredChannel));
  // The rest is the recordings' business, and no worker's.
  for (const int output : job.AllOutputs()) {
    job.mutable_spec(output).clear_clip_duration();
    job.mutable_spec(output).clear_retention();
  }
  return StoredChannelRun(job, spec, name, owner).Run();
}

}  // namespace

absl::Status RunChannel(const Services& services, const v1::ChannelSpec& spec,
                        const std::string& name, const std::string& client, ChannelOwner& owner,
                        const std::shared_ptr<system::Waker>& waker) {
  OwnerAsCaller caller(owner);
  Call call(caller, waker, services.limits.client_timeout, client);
  const absl::StatusOr<bool> closed = RunUntilOrdered(services, spec, name, call, owner);
  const Order order = owner.order();
  if (order == Order::kRun) return closed.status();
  if (order != Order::kStop || closed.value_or(false)) return absl::OkStatus();
  RETURN_IF_ERROR(CloseChannelPlaylists(services, spec));
  return Is(closed.status(), kOutputFailed) ? closed.status() : absl::OkStatus();
}

}  // namespace transcoded::jobs
