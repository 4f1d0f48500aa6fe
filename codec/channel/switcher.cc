#include "codec/channel/switcher.h"

#include <algorithm>

#include "base/status_macros.h"

namespace transcoded::channel {
namespace {

// A source that gives nothing for so long goes off air.
constexpr Micros kLongestStall = std::chrono::seconds(2);
// The slate stays this far behind the wall clock. A source takes about as long to be recognised,
// and can then begin with its first packet.
constexpr Micros kSlateLag = std::chrono::milliseconds(1500);
// A shorter pause is closed up, to spare the outputs a discontinuity.
constexpr Micros kShortestSlate = std::chrono::milliseconds(500);
// How long the first source must have been back before it takes over from a backup that works. At
// the start it has as long to appear, since whichever comes first settles the outputs' format.
constexpr Micros kProbation = std::chrono::seconds(3);
// When a source's clock has lost so much, the playlists are told the time again.
constexpr Micros kLongestDrift = std::chrono::seconds(5);

absl::Status OffAir() { return Error(kPreempted, "the source is off air"); }

}  // namespace

bool Switcher::IsTurnOf(int source, Micros connected) const {
  const Micros now = SteadyMicros();
  if (on_air_ >= 0) return source < on_air_ && now - connected >= kProbation;
  return source == 0 || channel_plan_ || now - created_ >= kProbation;
}

absl::StatusOr<std::optional<Switcher::Turn>> Switcher::Request(int source, Micros connected,
                                                                Micros arrived) {
  const MutexLock lock(mutex_);
  if (!IsTurnOf(source, connected)) return std::nullopt;
  Turn turn;
  if (reached() != Micros::min()) {
    const Micros due = arrived - clock_.zero();
    turn.resume = Seam();
    if (options_.follows_wall_clock && (on_air_ == kSlate || due - Seam() >= kShortestSlate)) {
      RETURN_IF_ERROR(PlaySlate(due));
      turn.resume = options_.slate ? Seam() : due;
    }
  }
  on_air_ = source;
  earlier_ends_ = ends_;
  last_heard_ = SteadyMicros();
  clock_.Restart(turn.resume.value_or(Micros(0)), arrived);
  return turn;
}

void Switcher::Release(int source) {
  const MutexLock lock(mutex_);
  if (on_air_ == source) on_air_ = kNobody;
}

absl::Status Switcher::Announce(int source, std::unique_ptr<const ChannelPlan> channel_plan) {
  const MutexLock lock(mutex_);
  if (on_air_ != source || channel_plan_) return OffAir();
  channel_plan_ = std::move(channel_plan);
  ends_.assign(channel_plan_->tracks().size(), Micros::min());
  earlier_ends_ = ends_;
  announced_ = channel_plan_.get();
  return absl::OkStatus();
}

absl::Status Switcher::Put(int source, IngestItem item) {
  const MutexLock lock(mutex_);
  if (on_air_ != source) return OffAir();
  const bool picture = item.kind == IngestItem::Kind::kPicture;
  if (item.packet && item.track == 0) clock_.Note(item.time, SteadyMicros());
  if (picture) RETURN_IF_ERROR(FollowDrift(item));
  // Audio that would overlap what came before is left out.
  if (picture || !item.packet || item.time >= earlier_ends_[item.track])
    RETURN_IF_ERROR(Forward(std::move(item)));
  last_heard_ = SteadyMicros();
  return absl::OkStatus();
}

absl::Status Switcher::FollowDrift(const IngestItem& picture) {
  if (!options_.follows_wall_clock || !media::IsKeyframe(*picture.packet) ||
      clock_.zero() - started_zero_ < kLongestDrift) {
    return absl::OkStatus();
  }
  return Forward({.kind = IngestItem::Kind::kStart, .video = video_});
}

absl::Status Switcher::Forward(IngestItem item) {
  if (item.kind == IngestItem::Kind::kStart) {
    video_ = item.video;
    started_zero_ = clock_.zero();
  } else if (item.packet) {
    const AVRational time_base = Planned().tracks()[item.track].time_base;
    Micros& end = ends_[item.track];
    end = std::max(end, ToMicros(item.packet->pts + item.packet->duration, time_base));
    reached_ = ends_.front();
  }
  return queue_.Put(std::move(item));
}

Micros Switcher::Seam() const {
  // The video may have paused while the audio went on.
  Micros seam = ends_.front();
  for (size_t track = 0; options_.follows_wall_clock && track < ends_.size(); ++track) {
    if (Planned().tracks()[track].parameters->codec_type == AVMEDIA_TYPE_AUDIO &&
        ends_[track] > seam + kLongestStall) {
      seam = ends_[track];
    }
  }
  return seam;
}

absl::Status Switcher::Tick() {
  const MutexLock lock(mutex_);
  const Micros now = SteadyMicros();
  if (on_air_ >= 0 && now - last_heard_ > kLongestStall) on_air_ = kNobody;
  if (on_air_ >= 0 || reached() == Micros::min()) return absl::OkStatus();
  const Micros due = now - clock_.zero() - kSlateLag;
  return on_air_ == kSlate || due > Seam() ? PlaySlate(due) : absl::OkStatus();
}

absl::Status Switcher::PlaySlate(Micros until) {
  if (!options_.slate) return absl::OkStatus();
  if (!slate_) {
    ASSIGN_OR_RETURN(slate_, Slate::Create(Planned(), options_.slate_image));
  }
  if (!slate_) return absl::OkStatus();
  Slate& slate = *slate_;
  if (on_air_.exchange(kSlate) != kSlate) {
    const Micros seam = Seam();
    // A track that had paused does not make up for that.
    std::vector<Micros> starts = ends_;
    std::ranges::replace_if(starts, [&](Micros end) { return end < seam - kLongestStall; }, seam);
    slate.Begin(starts);
    RETURN_IF_ERROR(
        Forward({.kind = IngestItem::Kind::kStart, .video = slate.video(), .is_slate = true}));
  }
  while (std::optional<IngestItem> item = slate.Next(until))
    RETURN_IF_ERROR(Forward(*std::move(item)));
  return absl::OkStatus();
}

}  // namespace transcoded::channel
