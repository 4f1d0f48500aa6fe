#include "codec/live/channel.h"

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/thread.h"
#include "codec/live/ingest.h"

namespace transcoded {
namespace {

// A fast source must not keep the caller from its other duties.
constexpr int kMostArrivalsInAStep = 256;

}  // namespace

LiveChannel::LiveChannel(const Ends& ends, Request request, const Limits& limits,
                         std::function<void()> wake)
    : ends_(ends),
      request_(std::move(request)),
      limits_(limits),
      wake_(std::move(wake)),
      inbox_(ends.source.delivery(), wake_) {
  absl::StatusOr<std::jthread> reader = StartThread([this] { Read(); });
  if (reader.ok()) {
    reader_ = *std::move(reader);
  } else {
    input_failure_ = reader.status();
  }
}

LiveChannel::~LiveChannel() {
  ends_.tracker.Cancel();
  inbox_.Close();
  if (reader_.joinable()) reader_.join();
}

void LiveChannel::Read() {
  const auto announce = [this](std::unique_ptr<const Programme> programme) -> const Programme& {
    const std::scoped_lock lock(mutex_);
    programme_ = std::move(programme);
    return *programme_;
  };
  const bool paced = ends_.wants_real_time && !ends_.source.reconnects();
  Continuity continuity{ends_.source, limits_, inbox_, ends_.tracker, paced, announce};
  const absl::Status status = Ingest(ends_.source, request_, continuity, connections_);
  {
    const std::scoped_lock lock(mutex_);
    input_failure_ = status;
    input_notes_ = continuity.notes;
  }
  if (status.ok()) inbox_.Put({Arrival::Kind::kEnd}).IgnoreError();
  wake_();
}

const Programme* LiveChannel::programme() const {
  const std::scoped_lock lock(mutex_);
  return programme_.get();
}

void LiveChannel::Start(int video_tasks) {
  playout_ = std::make_unique<Playout>(*programme(), ends_.destination);
  if (video_tasks > 0) crew_ = std::make_unique<VideoCrew>(*programme(), *playout_, video_tasks);
}

absl::Status LiveChannel::Attach(int task, const std::vector<int>& encodes, UniqueFd socket) {
  if (!crew_) return Error(kInternal, "a channel was given a task before it had started");
  return crew_->Attach(task, encodes, std::move(socket));
}

absl::StatusOr<bool> LiveChannel::Step() {
  if (const std::scoped_lock lock(mutex_); !input_failure_.ok()) return input_failure_;
  if (playout_ ? next_.has_value() : programme() != nullptr) ++steps_held_back_;
  if (!playout_) return false;
  if (crew_) RETURN_IF_ERROR(crew_->Pump());
  for (int count = 0; count < kMostArrivalsInAStep && !ended_; ++count) {
    if (!next_) next_ = inbox_.Take();
    if (!next_) return false;
    ASSIGN_OR_RETURN(const bool admitted, Admit(*next_, *playout_));
    if (!admitted) return false;
    next_.reset();
  }
  wake_();
  return ended_;
}

absl::StatusOr<bool> LiveChannel::Admit(Arrival& arrival, Playout& playout) {
  if (arrival.packet) {
    if (crew_ && !crew_->HasRoom()) return false;
    if (crew_ && arrival.kind == Arrival::Kind::kPicture) crew_->Give(arrival, inbox_.real_time());
    RETURN_IF_ERROR(playout.AddUnencoded(arrival.track, std::move(arrival.packet)));
    return true;
  }
  if (crew_ && !crew_->idle()) {
    crew_->EndTake();
    return false;
  }
  ended_ = arrival.kind == Arrival::Kind::kEnd;
  if (ended_) return true;
  RETURN_IF_ERROR(playout.StartSource(arrival.video ? arrival.video->parameters.get() : nullptr));
  if (crew_) RETURN_IF_ERROR(crew_->StartTake(arrival.video));
  return true;
}

std::vector<pollfd> LiveChannel::Interests() const {
  std::vector<pollfd> interests;
  if (crew_) crew_->AddInterests(interests);
  return interests;
}

absl::StatusOr<Report> LiveChannel::Close() {
  if (!playout_) return Error(kCancelled, "the channel had not started");
  const Plan& plan = programme()->plan();
  if (plan.video && playout_->frames() == 0) {
    return plan.skip > Micros(0)
               ? Error(kInvalidSpec, "the video has no frame within the chosen start and duration")
               : Error(kBadInput, "no picture of the video can be decoded");
  }
  Report report;
  RETURN_IF_ERROR(playout_->Finish(report));
  if (report.duration <= Micros(0)) return Error(kBadInput, "nothing in the input can be played");
  Notes& notes = report.notes = plan.notes;
  if (const int64_t dropped = tally().dropped_frames; dropped > 0) {
    notes.Warn(Warning::kFramesDropped,
               absl::StrCat(dropped, " frames were dropped to keep up with the source"));
  }
  if (crew_) crew_->Describe(report, notes);
  const std::scoped_lock lock(mutex_);
  notes.AddAll(input_notes_);
  return report;
}

LiveChannel::Tally LiveChannel::tally() const {
  return {.connections = connections_,
          .frames = playout_ ? playout_->frames() : 0,
          .dropped_frames = crew_ ? crew_->dropped_frames() : 0,
          .position = playout_ ? playout_->position() : Micros(0),
          .steps = ends_.tracker.steps() + steps_held_back_};
}

}  // namespace transcoded
