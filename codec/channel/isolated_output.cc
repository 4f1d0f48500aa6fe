#include "codec/channel/isolated_output.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <variant>

#include "base/status_macros.h"
#include "base/thread.h"
#include "codec/channel/drift_watch.h"
#include "codec/channel/owned_headers.h"

namespace transcoded::channel {
namespace {

constexpr size_t kMostQueuedBytes = 128 << 20;
constexpr size_t kQueuedItemOverhead = 1024;
constexpr Micros kFirstPause = std::chrono::milliseconds(500);
// A server may accept a stream and then close it, and a full disk may have room for a header.
constexpr Micros kTimeToProve = std::chrono::seconds(1);
constexpr Micros kTimeToEnd = std::chrono::seconds(3);

using SharedHeaders = std::shared_ptr<const OwnedHeaders>;

struct QueuedPacket {
  size_t variant = 0;
  int track = 0;
  media::PacketPtr packet;
};

enum class Ending { kFinish, kSuspend };

// Keeps one real writer going, and makes another after a failure. Used by the output's thread.
class RetryingWriter {
 public:
  explicit RetryingWriter(const IsolatedOutputOptions& options) : options_(options) {}

  void operator()(const SharedHeaders& headers) {
    // The writer may look at the earlier ones until it has these.
    const SharedHeaders earlier = std::exchange(headers_, headers);
    if (writer_) Resume();
  }

  void operator()(const media::SpliceCue& cue) {
    if (writer_) Check(writer_->AddCue(cue));
  }

  void operator()(Ending ending) {
    if (writer_) Check(ending == Ending::kFinish ? writer_->Finish() : writer_->Suspend());
    writer_.reset();
  }

  void operator()(QueuedPacket& queued) {
    const AVPacket& packet = *queued.packet;
    const media::TrackHeader& header = headers_->variants[queued.variant][queued.track];
    const bool video = header.parameters->codec_type == AVMEDIA_TYPE_VIDEO;
    const bool opens = queued.track == 0 && (!video || media::IsKeyframe(packet));
    const Micros time = ToMicros(packet.pts, header.time_base);
    if (queued.track == 0) reached_ = time;
    if (!writer_ && opens && queued.variant == 0 && SteadyMicros() >= next_attempt_) Check(Begin());
    if (writer_ && opens && queued.variant == 0) FollowDrift();
    if (!writer_ || skipping_) return;
    if (opens) begun_[queued.variant] = true;
    if (queued.track == 0 ? !begun_[queued.variant] : time < began_at_) return;

    const int size = queued.track == 0 || queued.variant == 0 ? packet.size : 0;
    Check(writer_->Write(queued.variant, queued.track, std::move(queued.packet)));
    if (!writer_) return;
    const bool works = writer_->size(0) > 0 && SteadyMicros() >= proved_at_;
    if (works) pause_ = kFirstPause;
    options_.monitor.Wrote(size, works);
  }

  void Check(const absl::Status& status) {
    if (status.ok()) return;
    options_.monitor.Failed(status);
    writer_.reset();
    has_failed_ = true;
    next_attempt_ = SteadyMicros() + pause_;
    pause_ = std::min(2 * pause_, options_.longest_pause);
  }

 private:
  absl::Status Begin() {
    ASSIGN_OR_RETURN(writer_, options_.make_writer());
    begun_.assign(headers_->variants.size(), false);
    began_at_ = reached_;
    if (options_.lists_dates) drift_.emplace(options_.clock.TimeOfDay(Micros(0)), reached_);
    TellTime();
    RETURN_IF_ERROR(writer_->Open(headers_->variants));
    proved_at_ = SteadyMicros() + (has_failed_ ? kTimeToProve : Micros(0));
    return absl::OkStatus();
  }

  void Resume() {
    TellTime();
    Check(writer_->Resume(headers_->variants));
  }

  void TellTime() {
    const absl::Time zero = options_.clock.TimeOfDay(Micros(0));
    writer_->SetTimeOfDay(Micros(0), zero);
    if (drift_) drift_->Told(zero);
  }

  void FollowDrift() {
    if (!drift_) return;
    const auto verdict = drift_->AtKeyframe(reached_, options_.clock.TimeOfDay(Micros(0)));
    if (std::exchange(skipping_, verdict == DriftWatch::Verdict::kSkip)) began_at_ = reached_;
    if (verdict == DriftWatch::Verdict::kResume) Resume();
  }

  const IsolatedOutputOptions& options_;
  SharedHeaders headers_;
  // Null between a failure and the next attempt.
  std::unique_ptr<media::OutputWriter> writer_;
  // By variant: the writer has had its first keyframe.
  std::vector<bool> begun_;
  std::optional<DriftWatch> drift_;
  bool skipping_ = false;
  // On the channel's clock.
  Micros reached_{0};
  Micros began_at_{0};
  // On the steady clock.
  Micros next_attempt_{0};
  Micros proved_at_{0};
  Micros pause_ = kFirstPause;
  bool has_failed_ = false;
};

class IsolatedOutput final : public media::OutputWriter {
 public:
  explicit IsolatedOutput(IsolatedOutputOptions options) : options_(std::move(options)) {}

  ~IsolatedOutput() override {
    MutexLock lock(mutex_);
    changed_.wait_for(lock, ends_by_ - SteadyMicros(),
                      [this]() REQUIRES(mutex_) { return ended_; });
    if (!std::exchange(ended_, true) && ends_by_ != Micros(0)) options_.monitor.CutShort();
    changed_.notify_all();
    options_.tracker.Cancel();
  }

  absl::Status Open(const media::VariantHeaders& headers) override {
    ASSIGN_OR_RETURN(thread_, StartThread([this] { Run(); }));
    return Resume(headers);
  }

  absl::Status Resume(const media::VariantHeaders& headers) override {
    ASSIGN_OR_RETURN(SharedHeaders copy, OwnedHeaders::Copy(headers));
    return Put({std::move(copy)});
  }

  absl::Status Write(size_t variant, int track, media::PacketPtr packet) override {
    // The variants share one copy of their audio.
    const size_t bytes = track == 0 || variant == 0 ? packet->size : 0;
    return Put({QueuedPacket{variant, track, std::move(packet)}, bytes});
  }

  absl::Status AddCue(const media::SpliceCue& cue) override {
    return Put({cue, cue.section.size()});
  }

  absl::Status Finish() override { return End(Ending::kFinish); }
  absl::Status Suspend() override { return End(Ending::kSuspend); }
  bool TakesNewHeaders() const override { return options_.takes_new_headers; }
  int64_t size(size_t /*variant*/) const override { return options_.monitor.health().bytes; }

 private:
  struct Item {
    std::variant<SharedHeaders, QueuedPacket, media::SpliceCue, Ending> what;
    size_t bytes = 0;
    Micros queued = SteadyMicros();
  };

  static absl::Status TooSlow() {
    return Error(kOutputFailed, "it is not taking the stream as fast as that comes");
  }

  absl::Status End(Ending ending) {
    ends_by_ = SteadyMicros() + kTimeToEnd;
    return Put({ending});
  }

  absl::Status Put(Item item) {
    const MutexLock lock(mutex_);
    if (!items_.empty() &&
        (bytes_ > kMostQueuedBytes || item.queued - items_.front().queued > options_.patience)) {
      Overflow();
    }
    bytes_ += item.bytes + kQueuedItemOverhead;
    items_.push_back(std::move(item));
    changed_.notify_all();
    return absl::OkStatus();
  }

  // The thread may be stuck, so the failure is told from here.
  void Overflow() REQUIRES(mutex_) {
    SharedHeaders latest;
    for (const Item& item : items_) {
      if (const auto* headers = std::get_if<SharedHeaders>(&item.what)) latest = *headers;
    }
    items_.clear();
    if (latest) items_.push_back({latest});
    bytes_ = items_.size() * kQueuedItemOverhead;
    overflowed_ = true;
    options_.monitor.Failed(TooSlow());
  }

  // Unset once the output is to end at once.
  std::optional<Item> Take(bool& overflowed) {
    MutexLock lock(mutex_);
    changed_.wait(lock, [this]() REQUIRES(mutex_) { return ended_ || !items_.empty(); });
    if (ended_) return std::nullopt;
    Item item = std::move(items_.front());
    items_.pop_front();
    bytes_ -= item.bytes + kQueuedItemOverhead;
    overflowed = std::exchange(overflowed_, false);
    return item;
  }

  void Run() {
    RetryingWriter writer(options_);
    for (bool overflowed = false; std::optional<Item> item = Take(overflowed);) {
      if (overflowed) writer.Check(TooSlow());
      std::visit(writer, item->what);
      if (std::holds_alternative<Ending>(item->what)) break;
    }
    const MutexLock lock(mutex_);
    ended_ = true;
    changed_.notify_all();
  }

  const IsolatedOutputOptions options_;
  Micros ends_by_{0};
  Mutex mutex_;
  std::condition_variable changed_;
  std::deque<Item> items_ GUARDED_BY(mutex_);
  size_t bytes_ GUARDED_BY(mutex_) = 0;
  bool overflowed_ GUARDED_BY(mutex_) = false;
  bool ended_ GUARDED_BY(mutex_) = false;
  std::jthread thread_;
};

}  // namespace

std::unique_ptr<media::OutputWriter> MakeIsolatedOutput(IsolatedOutputOptions options) {
  return std::make_unique<IsolatedOutput>(std::move(options));
}

}  // namespace transcoded::channel
