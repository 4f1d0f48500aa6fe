#pragma once

#include <list>
#include <string>
#include <vector>

#include "server/daemon/jobs/channel_process.h"
#include "server/daemon/jobs/further_inputs.h"
#include "server/daemon/jobs/job.h"

namespace transcoded::jobs {

// Keeps a channel supplied with video tasks: one, or several for a ladder that no one card can
// take. A task that is lost is replaced, on another device if need be. Not thread-safe.
class LiveTasks {
 public:
  // The first three must outlive this. The log calls the channel by `name`.
  LiveTasks(const Job& job, const FurtherInputs& inputs, ChannelProcess& channel, std::string name)
      : job_(job), inputs_(inputs), channel_(channel), name_(std::move(name)) {}

  // Once the job has its plans, call it whenever the waker has woken. `on_air` says whether the
  // channel has made any output, after which it is not given up lightly.
  absl::Status Advance(bool on_air);

  // Whether any task holds a device or waits for one.
  bool Busy() const;
  bool placed() const { return !devices_.empty(); }
  // Adds the devices, and the reasons for each fallback and move.
  void Describe(v1::TranscodeResult& result) const;
  // The same, with only the devices that are in use.
  void Describe(v1::ChannelStatus& status) const;

 private:
  absl::Status Divide();
  // Gives the channel one end of a new socket, and returns the other for the attempt.
  absl::StatusOr<control::TaskFiles> Link(int task, const std::vector<int>& encodes);
  void RecordPlacement(const fleet::AttemptState& state);
  void RecordRetry(const fleet::AttemptState& state);
  void Note(std::string note);

  const Job& job_;
  const FurtherInputs& inputs_;
  ChannelProcess& channel_;
  const std::string name_;
  bool divided_ = false;
  std::list<Task> tasks_;
  std::vector<std::string> devices_;
  std::vector<std::string> notes_;
};

}  // namespace transcoded::jobs
