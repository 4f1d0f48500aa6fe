#include "codec/channel/channel.h"

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/thread.h"

namespace transcoded::channel {
namespace {

// A fast source must not keep the caller from its other duties.
constexpr int kMostItemsInAStep = 256;
constexpr Micros kSwitcherTick = std::chrono::milliseconds(40);

}  // namespace

LiveChannel::LiveChannel(Options options, std::function<void()> wake)
    : options_(std::move(options)),
      wake_(std::move(wake)),
      queue_(options_.feeds.front().source.delivery(), wake_),
      switcher_(options_.switching, queue_),
      feed_steps_(options_.feeds.size()) {
  const bool stored = options_.switching.follows_wall_clock;
  for (const auto& [source, tracker] : options_.feeds) {
    ingests_.emplace_back(IngestState{.number = static_cast<int>(ingests_.size()),
                                      .source = source,
                                      .limits = options_.limits,
                                      .switcher = switcher_,
                                      .tracker = tracker,
                                      .paced = options_.wants_real_time && !source.reconnects(),
                                      .needs_headers = stored},
                          options_.requests, stored);
  }
  reader_ = Launch([this](const std::stop_token& /*stop*/) { return Read(); });
}

LiveChannel::~LiveChannel() {
  for (const Feed& feed : options_.feeds) feed.tracker.Cancel();
  queue_.Close();
  if (reader_.joinable()) reader_.join();
}

std::jthread LiveChannel::Launch(std::function<absl::Status(std::stop_token)> body) {
  const auto record = [this](const absl::Status& status) {
    const MutexLock lock(mutex_);
    input_failure_.Update(status);
    wake_();
  };
  absl::StatusOr<std::jthread> thread = StartThread(
      [record, body = std::move(body)](const std::stop_token& stop) { record(body(stop)); });
  if (thread.ok()) return *std::move(thread);
  record(thread.status());
  return {};
}

absl::Status LiveChannel::Read() {
  std::vector<std::jthread> others;
  for (auto backup = std::next(ingests_.begin()); backup != ingests_.end(); ++backup)
    others.push_back(Launch([backup](const std::stop_token& /*stop*/) { return backup->Run(); }));
  if (options_.switching.follows_wall_clock) {
    others.push_back(Launch([this](const std::stop_token& stop) -> absl::Status {
      for (; !stop.stop_requested(); std::this_thread::sleep_for(kSwitcherTick))
        RETURN_IF_ERROR(switcher_.Tick());
      return absl::OkStatus();
    }));
  }
  const absl::Status status = ingests_.front().Run();
  FinishInput();
  others.clear();
  RETURN_IF_ERROR(status);
  if (channel_plan() == nullptr) return Error(kCancelled, "no source had connected yet");
  return queue_.Put({IngestItem::Kind::kEnd});
}

void LiveChannel::FinishInput() {
  for (const Feed& feed : options_.feeds) feed.source.Finish();
}

void LiveChannel::Start(int video_tasks) {
  playout_ = std::make_unique<Playout>(*channel_plan(), options_.make_writer, switcher_.clock(),
                                       options_.feeds.front().source.reconnects());
  if (video_tasks > 0)
    video_tasks_ = std::make_unique<VideoTaskGroup>(*channel_plan(), *playout_, video_tasks);
}

absl::Status LiveChannel::Attach(int task, const std::vector<int>& encodes, UniqueFd socket) {
  if (!video_tasks_) return Error(kInternal, "a channel was given a task before it had started");
  return video_tasks_->Attach(task, encodes, std::move(socket));
}

absl::StatusOr<bool> LiveChannel::Step() {
  if (const MutexLock lock(mutex_); !input_failure_.ok()) return input_failure_;
  if (playout_ ? next_.has_value() : channel_plan() != nullptr) ++steps_;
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
  if (item.packet || item.cue) {
    if (video_tasks_ && !video_tasks_->HasRoom()) return false;
    if (video_tasks_ && item.kind == IngestItem::Kind::kPicture)
      video_tasks_->Give(item, queue_.real_time());
    if (video_tasks_ && item.cue) video_tasks_->PutKeyframeAt(item.cue->time);
    RETURN_IF_ERROR(item.cue ? playout.AddCue(*item.cue)
                             : playout.AddUnencoded(item.track, *item.packet));
    return true;
  }
  if (video_tasks_ && !video_tasks_->idle()) {
    video_tasks_->EndSequence();
    return false;
  }
  ended_ = item.kind == IngestItem::Kind::kEnd;
  if (ended_) return true;
  RETURN_IF_ERROR(
      playout.StartSource(item.video ? item.video->parameters.get() : nullptr, item.is_slate));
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
  const plan::Plan& plan = channel_plan()->layout().ingest;
  if (plan.video && playout_->frames() == 0) {
    return plan.start_offset > Micros(0)
               ? Error(kInvalidSpec, "the video has no frame within the chosen start and duration")
               : Error(kBadInput, "no picture of the video can be decoded");
  }
  RETURN_IF_ERROR(playout_->Finish());
  pipeline::Report report = playout_->first_output().report();
  if (report.duration <= Micros(0)) return Error(kBadInput, "nothing in the input can be played");
  const Statistics last = statistics();
  report.frames = last.frames;
  report.notes = last.notes;
  if (video_tasks_) video_tasks_->Describe(report);
  if (last.dropped_frames > 0) {
    report.notes.Warn(
        plan::Warning::kFramesDropped,
        absl::StrCat(last.dropped_frames, " frames were dropped to keep up with the source"));
  }
  if (const int connections = last.sources.front().connections; connections > 1) {
    report.notes.Warn(plan::Warning::kSourceInterrupted,
                      absl::StrCat("the source reconnected ", connections - 1, " time(s)"));
  }
  return report;
}

absl::Status LiveChannel::Suspend() { return playout_ ? playout_->Suspend() : absl::OkStatus(); }

LiveChannel::Statistics LiveChannel::statistics() const {
  Statistics statistics{.on_air = switcher_.on_air(),
                        .lacks_video = switcher_.LacksVideo(),
                        .frames = playout_ ? playout_->frames() : 0,
                        .dropped_frames = video_tasks_ ? video_tasks_->dropped_frames() : 0,
                        .position = playout_ ? playout_->position() : Micros(0)};
  if (const ChannelPlan* planned = channel_plan()) {
    for (const plan::ChannelLayout::Output& output : planned->layout().outputs)
      statistics.notes.AddAll(output.plan.notes);
  }
  if (video_tasks_) statistics.notes.AddAll(video_tasks_->notes());
  for (const Ingest& ingest : ingests_)
    statistics.notes.AddAll(statistics.sources.emplace_back(ingest.statistics()).notes);
  return statistics;
}

uint64_t LiveChannel::CountSteps() {
  std::vector<uint64_t> now;
  now.reserve(options_.feeds.size());
  for (const Feed& feed : options_.feeds) now.push_back(feed.tracker.steps());
  if (std::ranges::equal(now, feed_steps_, std::greater())) {
    feed_steps_ = now;
    ++steps_;
  }
  return steps_;
}

}  // namespace transcoded::channel
