#include "server/daemon/jobs/live_tasks.h"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/status_macros.h"
#include "base/system_error.h"
#include "server/common/control/failure.h"
#include "server/common/system/log.h"

namespace transcoded::jobs {
namespace {

constexpr size_t kMostNotes = 50;

}  // namespace

absl::Status LiveTasks::Advance(bool on_air) {
  if (!divided_) RETURN_IF_ERROR(Divide());
  for (Task& task : tasks_) {
    // A task succeeds when the channel has ended.
    RETURN_IF_ERROR(task.Advance(on_air).status());
    RecordPlacement(task.state());
  }
  return absl::OkStatus();
}

absl::Status LiveTasks::Divide() {
  fleet::Fleet& fleet = job_.services().fleet;
  if (job_.demand().work.encodes.empty()) {
    devices_.push_back(fleet.DeviceId(schedule::kCpuDevice));
  } else {
    ASSIGN_OR_RETURN(const std::vector<schedule::RenditionGroup> groups,
                     fleet.SpreadLive(job_.demand()));
    if (groups.empty()) return absl::OkStatus();
    for (const schedule::RenditionGroup& group : groups) {
      const auto link = [this, task = static_cast<int>(tasks_.size()), encodes = group.encodes] {
        return Link(task, encodes);
      };
      tasks_.push_back(job_.MakeTask({}, job_.AllOutputs(), group.demand, link));
      tasks_.back().OnRetry([this](const fleet::AttemptState& state) { RecordRetry(state); });
    }
  }
  divided_ = true;
  wire::ChannelCommand command;
  command.set_start(static_cast<int>(tasks_.size()));
  return channel_.Send(command);
}

absl::StatusOr<control::TaskFiles> LiveTasks::Link(int task, const std::vector<int>& encodes) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return SystemError(kInternal, "cannot link a live channel to a worker");
  }
  const UniqueFd channels_end(ends[0]);
  control::TaskFiles files;
  files[control::kChannelSocket] = UniqueFd(ends[1]);
  RETURN_IF_ERROR(inputs_.AddTo(files));
  wire::ChannelCommand command;
  command.mutable_attach()->set_task(task);
  command.mutable_attach()->mutable_encodes()->Add(encodes.begin(), encodes.end());
  RETURN_IF_ERROR(channel_.Send(command, {channels_end.get()}));
  return files;
}

void LiveTasks::RecordPlacement(const fleet::AttemptState& state) {
  if (!state.placed) return;
  for (const std::string& device : state.placed->devices) {
    if (std::count(devices_.begin(), devices_.end(), device) == 0) devices_.push_back(device);
  }
  for (const std::string& note : state.placed->notes) Note(note);
}

void LiveTasks::RecordRetry(const fleet::AttemptState& state) {
  RecordPlacement(state);
  const absl::Status& status = state.outcome->status;
  if (IsRefusal(status)) return;
  const schedule::DeviceIndex device =
      state.placed ? state.placed->placement.device : schedule::kCpuDevice;
  const std::string what =
      absl::StrCat("started again after a failure on ", job_.services().fleet.DeviceId(device),
                   ": ", status.message());
  Log(LogLevel::kWarning, "the video of channel ", name_, " is ", what);
  Note("the video was " + what);
}

void LiveTasks::Note(std::string note) {
  if (notes_.size() < kMostNotes && std::count(notes_.begin(), notes_.end(), note) == 0) {
    notes_.push_back(std::move(note));
  }
}

bool LiveTasks::Busy() const { return std::ranges::any_of(tasks_, &Task::Busy); }

void LiveTasks::Describe(v1::TranscodeResult& result) const {
  for (const std::string& device : devices_) result.add_devices(device);
  for (const std::string& note : notes_) result.add_notes(control::ValidUtf8(note));
}

void LiveTasks::Describe(v1::ChannelStatus& status) const {
  std::set<std::string> devices;
  if (tasks_.empty()) devices.insert(devices_.begin(), devices_.end());
  for (const Task& task : tasks_) {
    if (const auto& placed = task.state().placed; placed && task.Busy())
      devices.insert(placed->devices.begin(), placed->devices.end());
  }
  status.mutable_devices()->Add(devices.begin(), devices.end());
  for (const std::string& note : notes_) status.add_notes(control::ValidUtf8(note));
}

}  // namespace transcoded::jobs
