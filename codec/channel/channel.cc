#include "codec/channel/channel.h"

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/thread.h"
#include "codec/channel/ingest.h"

namespace transcoded::channel {
namespace {

// A fast source must not keep the caller from its other duties.
constexpr int kMostItemsInAStep = 256;

}  // namespace

LiveChannel::LiveChannel(const Ends& ends, plan::Request request, const plan::Limits& limits,
                         std::function<void()> wake)
    : ends_(ends),
      request_(std::move(request)),
      limits_(limits),
      wake_(std::move(wake)),
      queue_(ends.source.delivery(), wake_) {
  absl::StatusOr<std::jthread> reader = StartThread([this] { Read(); });
  if (reader.ok()) {
    reader_ = *std::move(reader);
  } else {
    input_failure_ = reader.status();
  }
}

LiveChannel::~LiveChannel() {
  ends_.tracker.Cancel();
  queue_.Close();
  if (reader_.joinable()) reader_.join();
}

void LiveChannel::Read() {
  const auto announce =
      [this](std::unique_ptr<const ChannelPlan> channel_plan) -> const ChannelPlan& {
    const MutexLock lock(mutex_);
    channel_plan_ = std::move(channel_plan);
    return *channel_plan_;
  };
  const bool paced = ends_.wants_real_time && !ends_.source.reconnects();
  IngestState state{ends_.source, limits_, queue_, ends_.tracker, paced, announce};
  const absl::Status status = Ingest(ends_.source, request_, state, connections_);
  {
    const MutexLock lock(mutex_);
    input_failure_ = status;
    input_notes_ = state.notes;
  }
  if (status.ok()) queue_.Put({IngestItem::Kind::kEnd}).IgnoreError();
  wake_();
}

const ChannelPlan* LiveChannel::channel_plan() const {
  const MutexLock lock(mutex_);
  return channel_plan_.get();
}

void LiveChannel::Start(int video_tasks) {
  playout_ = std::make_unique<Playout>(*channel_plan(), ends_.destination);
  if (video_tasks > 0)
    video_tasks_ = std::make_unique<VideoTaskGroup>(*channel_plan(), *playout_, video_tasks);
}

absl::Status LiveChannel::Attach(int task, const std::vector<int>& encodes, UniqueFd socket) {
  if (!video_tasks_) return Error(kInternal, "a channel was given a task before it had started");
  return video_tasks_->Attach(task, encodes, std::move(socket));
}

absl::StatusOr<bool> LiveChannel::Step() {
  if (const MutexLock lock(mutex_); !input_failure_.ok()) return input_failure_;
  if (playout_ ? next_.has_value() : channel_plan() != nullptr) ++steps_held_back_;
  if (!playout_) return false;
  if (video_tasks_) RETURN_IF_ERROR(video_tasks_->Pump());
  for (int count = 0; count < kMostItemsInAStep && !ended_; ++count) {
    if (!next_) next_ = queue_.Take();
    if (!next_) return false;
    ASSIGN_OR_RETURN(const bool admitted, Admit(*next_, *playout_));
    if (!admitted) return false;
    next_.reset();
  }
  wake_();
  return ended_;
}

absl::StatusOr<bool> LiveChannel::Admit(IngestItem& item, Playout& playout) {
  if (item.packet) {
    if (video_tasks_ && !video_tasks_->HasRoom()) return false;
    if (video_tasks_ && item.kind == IngestItem::Kind::kPicture)
      video_tasks_->Give(item, queue_.real_time());
    RETURN_IF_ERROR(playout.AddUnencoded(item.track, std::move(item.packet)));
    return true;
  }
  if (video_tasks_ && !video_tasks_->idle()) {
    video_tasks_->EndSequence();
    return false;
  }
  ended_ = item.kind == IngestItem::Kind::kEnd;
  if (ended_) return true;
  RETURN_IF_ERROR(playout.StartSource(item.video ? item.video->parameters.get() : nullptr));
  if (video_tasks_) RETURN_IF_ERROR(video_tasks_->StartSequence(item.video));
  return true;
}

std::vector<pollfd> LiveChannel::Interests() const {
  std::vector<pollfd> interests;
  if (video_tasks_) video_tasks_->AddInterests(interests);
  return interests;
}

absl::StatusOr<pipeline::Report> LiveChannel::Close() {
  if (!playout_) return Error(kCancelled, "the channel had not started");
  const plan::Plan& plan = channel_plan()->plan();
  if (plan.video && playout_->frames() == 0) {
    return plan.start_offset > Micros(0)
               ? Error(kInvalidSpec, "the video has no frame within the chosen start and duration")
               : Error(kBadInput, "no picture of the video can be decoded");
  }
  pipeline::Report report;
  RETURN_IF_ERROR(playout_->Finish(report));
  if (report.duration <= Micros(0)) return Error(kBadInput, "nothing in the input can be played");
  plan::Notes& notes = report.notes = plan.notes;
  if (const int64_t dropped = statistics().dropped_frames; dropped > 0) {
    notes.Warn(plan::Warning::kFramesDropped,
               absl::StrCat(dropped, " frames were dropped to keep up with the source"));
  }
  if (video_tasks_) video_tasks_->Describe(report, notes);
  const MutexLock lock(mutex_);
  notes.AddAll(input_notes_);
  return report;
}

LiveChannel::Statistics LiveChannel::statistics() const {
  return {.connections = connections_,
          .frames = playout_ ? playout_->frames() : 0,
          .dropped_frames = video_tasks_ ? video_tasks_->dropped_frames() : 0,
          .position = playout_ ? playout_->position() : Micros(0),
          .steps = ends_.tracker.steps() + steps_held_back_};
}

}  // namespace transcoded::channel
