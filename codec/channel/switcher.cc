#include "codec/channel/switcher.h"

#include <algorithm>

#include "base/status_macros.h"

namespace transcoded::channel {
namespace {

// A source that gives nothing for so long goes off air.
constexpr Micros kLongestStall = std::chrono::seconds(2);
// Video may pause while the audio goes on, as in a slide show. After this a backup is better.
constexpr Micros kLongestVideoPause = std::chrono::seconds(5);
// The slate stays this far behind the wall clock. A source takes about as long to be recognised,
// and can then begin with its first packet.
constexpr Micros kSlateLag = std::chrono::milliseconds(1500);
// A shorter pause is closed up, to spare the outputs a discontinuity.
constexpr Micros kShortestSlate = std::chrono::milliseconds(500);
// How long the first source must have been back before it takes over from a backup that works.
constexpr Micros kProbation = std::chrono::seconds(3);
// How long it has to appear at the start, since whichever comes first settles the outputs' format.
constexpr Micros kHeadStart = std::chrono::seconds(10);
// An encoder needs to know of a cue's keyframe before its frame, however that is reordered.
constexpr Micros kCueLead = std::chrono::milliseconds(500);
// Silence stays this far behind the video, so that audio which comes back can go on from there.
constexpr Micros kSilenceLag = std::chrono::milliseconds(300);

absl::Status OffAir() { return Error(kPreempted, "the source is off air"); }

}  // namespace

bool Switcher::LacksVideo() const {
  return on_air_ >= 0 && video_pause_.load() > kLongestVideoPause;
}

bool Switcher::IsTurnOf(int source, Micros connected) const {
  const Micros now = SteadyMicros();
  if (on_air_ >= 0) return LacksVideo() || (source < on_air_ && now - connected >= kProbation);
  return source == 0 || channel_plan_ || now - created_ >= kHeadStart;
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
      turn.resume = HasSlate() ? Seam() : due;
    }
  }
  on_air_ = source;
  video_pause_ = Micros(0);
  earlier_ends_ = ends_;
  resumed_at_ = turn.resume.value_or(Micros(0));
  std::ranges::fill(heard_at_, resumed_at_);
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
  heard_at_.assign(ends_.size(), Micros(0));
  announced_ = channel_plan_.get();
  return absl::OkStatus();
}

absl::Status Switcher::Put(int source, IngestItem item) {
  const MutexLock lock(mutex_);
  if (on_air_ != source) return OffAir();
  const bool picture = item.kind == IngestItem::Kind::kPicture;
  if (item.packet && item.track == 0) clock_.Note(item.time, SteadyMicros());
  if (item.packet)
    heard_at_[item.track] = std::max({heard_at_[item.track], ends_.front(), item.time});
  if (item.packet && Planned().layout().ingest.video && reached() != Micros::min())
    video_pause_ = picture ? Micros(0) : item.time - std::max(reached(), resumed_at_);
  if (picture && options_.follows_wall_clock) RETURN_IF_ERROR(FillSilentTracks(item.time));
  // Audio that would overlap what came before is left out.
  if (picture || !item.packet || item.time >= earlier_ends_[item.track])
    RETURN_IF_ERROR(Forward(std::move(item)));
  last_heard_ = SteadyMicros();
  return absl::OkStatus();
}

void Switcher::AddCue(int source, media::SpliceMessage message, Micros now, Micros offset) {
  const MutexLock lock(mutex_);
  if (on_air_ == source) cues_.Add(std::move(message), now, offset);
}

// Players, servers and the MP4 muxer all wait for a track that has stopped.
absl::Status Switcher::FillSilentTracks(Micros now) {
  for (int track = 1; track < std::ssize(ends_); ++track) {
    const plan::TrackPlan& plan = Planned().layout().ingest.tracks[track - 1];
    if (!Slate::HasSilenceFor(plan) || now - heard_at_[track] < kLongestStall) continue;
    ASSIGN_OR_RETURN(Slate* const slate, MadeSlate());
    slate->Begin(track, std::max({ends_[track], resumed_at_, now - 2 * kLongestStall}));
    while (std::optional<IngestItem> item = slate->Next(now - kSilenceLag, track))
      RETURN_IF_ERROR(Forward(*std::move(item)));
    earlier_ends_[track] = ends_[track];
  }
  return absl::OkStatus();
}

absl::Status Switcher::Forward(IngestItem item) {
  if (item.packet) {
    for (media::SpliceCue& cue : cues_.TakeUntil(item.time + kCueLead)) {
      RETURN_IF_ERROR(
          queue_.Put({.kind = IngestItem::Kind::kCue, .cue = std::move(cue), .time = item.time}));
    }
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

bool Switcher::HasSlate() const {
  return options_.slate && std::ranges::any_of(Planned().layout().outputs,
                                               [](const plan::ChannelLayout::Output& one) {
                                                 return !one.plan.video || !one.encodes.empty();
                                               });
}

absl::Status Switcher::Tick() {
  const MutexLock lock(mutex_);
  if (reached() == Micros::min()) return absl::OkStatus();
  const Micros now = SteadyMicros();
  const std::optional<plan::VideoInfo>& video = Planned().source_info().video;
  const Micros patience =
      std::max(kLongestStall, video ? ToMicros(3, av_inv_q(video->frame_rate)) : Micros(0));
  // With nothing to take its place, a source that only hiccups loses nothing.
  if (on_air_ >= 0 && now - last_heard_ > patience && (HasSlate() || options_.has_backup))
    on_air_ = kNobody;
  if (on_air_ >= 0) return absl::OkStatus();
  const Micros due = now - clock_.zero() - kSlateLag;
  return on_air_ == kSlate || due > Seam() ? PlaySlate(due) : absl::OkStatus();
}

absl::StatusOr<Slate*> Switcher::MadeSlate() {
  if (!slate_) {
    ASSIGN_OR_RETURN(Slate made, Slate::Create(Planned(), options_.slate_image));
    slate_ = std::make_unique<Slate>(std::move(made));
  }
  return slate_.get();
}

absl::Status Switcher::PlaySlate(Micros until) {
  if (!HasSlate()) return absl::OkStatus();
  ASSIGN_OR_RETURN(Slate* const slate, MadeSlate());
  if (on_air_.exchange(kSlate) != kSlate) {
    const Micros seam = Seam();
    // A track that had paused does not make up for that.
    for (int track = 0; track < std::ssize(ends_); ++track)
      slate->Begin(track, ends_[track] < seam - kLongestStall ? seam : ends_[track]);
    RETURN_IF_ERROR(
        Forward({.kind = IngestItem::Kind::kStart, .video = slate->video(), .is_slate = true}));
  }
  while (std::optional<IngestItem> item = slate->Next(until))
    RETURN_IF_ERROR(Forward(*std::move(item)));
  return absl::OkStatus();
}

}  // namespace transcoded::channel
