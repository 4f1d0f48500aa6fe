#include "codec/package/live_cutter.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"

namespace transcoded::package {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

// RFC 8216 rounds a segment's length before it compares it with the target duration. The rest of
// that half second is for audio, which is cut up to a frame later.
constexpr Micros kOverTarget = milliseconds(300);
// Segments at 29.97 fps are this much longer than asked, at most.
constexpr Micros kRateAllowance = milliseconds(70);
// Copied video's first segment sets the target duration, up to this.
constexpr seconds kLongestCopiedTarget(10);

// A source that can wait has no player to keep waiting, and may be badly interleaved.
constexpr Micros kRealTimePatience = seconds(2);
constexpr Micros kOtherPatience = seconds(8);
constexpr Micros kLongestPatience = seconds(20);
// Audio that goes on after all tracks have lacked this much begins a period.
constexpr Micros kLongestHole = seconds(1);
// About a minute of it.
constexpr size_t kMostAudioBeforeVideo = 4000;
constexpr size_t kMostWaitingCues = 64;
// SCTE 35's own limit.
constexpr size_t kLongestCueSection = 4096;

constexpr Micros kShortestChunk = milliseconds(100);
// By how much the last segment must outlast an edit. hls.js asks for 4 ms.
constexpr Micros kMarginOverLiveEdit = milliseconds(5);
// So that audio has a frame or two after its priming.
constexpr Micros kLeastAudioRemainder = milliseconds(50);

seconds TargetFor(Micros longest) {
  return std::max(std::chrono::ceil<seconds>(longest), seconds(1));
}

}  // namespace

LiveCutter::LiveCutter(const plan::PackagePlan& plan, std::span<const MediaStream> streams,
                       std::optional<seconds> target, Sink sink)
    : segment_duration_(plan.segment_duration),
      part_duration_(plan.part_duration),
      target_(target),
      sink_(std::move(sink)) {
  for (const MediaStream& stream : streams) {
    if (stream.kind == plan::TrackKind::kVideo) {
      tracks_.push_back(&videos_.emplace_back(stream));
    } else {
      tracks_.push_back(&audio_.emplace_back(stream));
    }
  }
  if (const MediaStream& first = streams.front(); part_duration_) {
    part_slack_ = *part_duration_ / 20;
    if (!videos_.empty() && IsPositive(first.frame_rate)) {
      part_slack_ = std::min(part_slack_, ToMicros(1, av_inv_q(first.frame_rate)) / 2);
    }
  }
}

absl::Status LiveCutter::Open(std::span<const media::TrackHeader> headers,
                              std::optional<absl::Time> clock_zero) {
  for (size_t i = 0; i < tracks_.size(); ++i) {
    ASSIGN_OR_RETURN(HeaderCopy header, HeaderCopy::Of(headers[i]));
    tracks_[i]->SetHeader(std::move(header));
  }
  if (!target_ && !IsCopy()) target_ = TargetFor(segment_duration_ - kRateAllowance);
  return AwaitSequence(headers, clock_zero);
}

absl::Status LiveCutter::Resume(std::span<const media::TrackHeader> headers,
                                std::optional<absl::Time> clock_zero) {
  RETURN_IF_ERROR(BeginPeriodIfDue(/*wait_for_audio=*/false));
  return AwaitSequence(headers, clock_zero);
}

absl::Status LiveCutter::AwaitSequence(std::span<const media::TrackHeader> headers,
                                       std::optional<absl::Time> clock_zero) {
  if (clock_zero) clock_zero_ = clock_zero;
  real_time_ = real_time_ || clock_zero;
  if (!open_) patience_ = real_time_ ? kRealTimePatience : kOtherPatience;
  resumed_ = true;
  next_.clear();
  next_bytes_ = 0;
  for (const media::TrackHeader& header : headers.first(videos_.size())) {
    ASSIGN_OR_RETURN(next_.emplace_back().header, HeaderCopy::Of(header));
  }
  return absl::OkStatus();
}

absl::Status LiveCutter::Write(size_t stream, media::PacketPtr packet) {
  if (stream < videos_.size()) {
    WriteVideo(stream, std::move(packet));
  } else {
    WriteAudio(*tracks_[stream], std::move(packet));
  }
  if (tracks_[stream]->waiting_bytes() > kLargestSegment || next_bytes_ > kLargestSegment) {
    return Error(kInputOverLimit, "a segment would be over 512 MiB");
  }
  RETURN_IF_ERROR(BeginPeriodIfDue(/*wait_for_audio=*/true));
  while (open_) {
    const std::optional<Cut> cut = NextCut(std::nullopt);
    if (!cut || !IsReady(*cut)) break;
    RETURN_IF_ERROR(Make(*cut));
  }
  return absl::OkStatus();
}

void LiveCutter::AddCue(const media::SpliceCue& cue) {
  // A source sends each message several times.
  const auto known = std::ranges::find_if(cues_, [&](const media::SpliceCue& other) {
    return other.kind == cue.kind && other.event_id == cue.event_id &&
           std::chrono::abs(other.time - cue.time) < kShortestChunk &&
           (cue.kind != media::SpliceCue::Kind::kOther || other.section == cue.section);
  });
  if (cue.section.size() > kLongestCueSection) return;
  if (known != cues_.end()) {
    // A break's planned end has no message of its own.
    if (known->section.empty()) known->section = cue.section;
  } else if (cues_.size() < kMostWaitingCues) {
    cues_.insert(std::ranges::upper_bound(cues_, cue.time, {}, &media::SpliceCue::time), cue);
  }
}

void LiveCutter::WriteVideo(size_t stream, media::PacketPtr packet) {
  if (!next_.empty()) {
    std::vector<media::PacketPtr>& packets = next_[stream].packets;
    if (packets.empty() && !media::IsKeyframe(*packet)) return;
    next_bytes_ += packet->size + LiveTrack::kBytesToHoldPacket;
    packets.push_back(std::move(packet));
    return;
  }
  LiveVideo& video = videos_[stream];
  video.Add(std::move(packet));
  AllowForLateness(video);
  if (audio_resumed_at_ && video.reached() + kLongestHole >= *audio_resumed_at_) {
    audio_resumed_at_.reset();
  }
}

void LiveCutter::WriteAudio(LiveTrack& track, media::PacketPtr packet) {
  const Micros time = ToMicros(packet->pts, track.time_base());
  Micros end = Micros::min();
  for (const LiveTrack* other : tracks_) end = std::max(end, other->end());
  if (std::exchange(resumed_, false) || time > end + kLongestHole) audio_resumed_at_ = time;
  track.Add(std::move(packet));
  AllowForLateness(track);
  if (!open_ && track.waiting().size() > kMostAudioBeforeVideo) track.DropOldest();
}

// A track that was taken to have paused may only be slow.
void LiveCutter::AllowForLateness(const LiveTrack& track) {
  if (!open_ || audio_resumed_at_ || track.reached() + kShortestChunk >= position_) return;
  patience_ = std::clamp(Newest() - track.reached() + kLongestHole, patience_, kLongestPatience);
}

Micros LiveCutter::Newest() const {
  Micros newest = Micros::min();
  for (const LiveTrack* track : tracks_) newest = std::max(newest, track->reached());
  return newest;
}

// Up to here, a track that has nothing is not waited for. A gap before a discontinuity is no pause.
Micros LiveCutter::PausedUntil() const {
  const bool resuming = audio_resumed_at_ || (!next_.empty() && !next_.front().packets.empty());
  return resuming ? Micros::min() : Newest() - patience_;
}

absl::Status LiveCutter::BeginPeriodIfDue(bool wait_for_audio) {
  const auto has_begun = [](const NextSequence& next) { return !next.packets.empty(); };
  if (!next_.empty() && std::ranges::all_of(next_, has_begun)) {
    const std::vector<media::PacketPtr>& packets = next_.front().packets;
    const Micros start = ToMicros(packets.front()->pts, lead().time_base());
    const bool lags = std::ranges::any_of(
        audio_, [&](const LiveAudio& audio) { return audio.reached() < start; });
    if (wait_for_audio && lags &&
        ToMicros(packets.back()->pts, lead().time_base()) < start + patience_) {
      return absl::OkStatus();
    }
    return BeginPeriod(start, /*new_sequence=*/true);
  }
  if (!audio_resumed_at_) return absl::OkStatus();
  if (!videos_.empty() && (!open_ || Newest() < *audio_resumed_at_ + patience_)) {
    return absl::OkStatus();
  }
  return BeginPeriod(*audio_resumed_at_, /*new_sequence=*/false);
}

absl::Status LiveCutter::BeginPeriod(Micros start, bool new_sequence) {
  const bool first = !std::exchange(open_, true);
  const Micros first_frame = start;
  if (first) {
    for (const LiveAudio& audio : audio_) {
      if (!audio.waiting().empty()) start = std::min(start, audio.waiting().front().at);
    }
  } else {
    RETURN_IF_ERROR(EndPeriod(EndOfPeriod(start), /*for_good=*/false));
  }
  start = std::max(start, position_);
  for (size_t i = 0; new_sequence && i < videos_.size(); ++i) {
    videos_[i].BeginSequence(std::move(next_[i].header));
    for (media::PacketPtr& packet : next_[i].packets) videos_[i].Add(std::move(packet));
  }
  if (new_sequence) {
    next_.clear();
    next_bytes_ = 0;
    resumed_ = false;
  }
  for (LiveTrack* track : tracks_) track->BeginPeriod(start, first);
  position_ = segment_start_ = start;
  lead_start_ =
      first_frame > start + LiveVideo::kLongestBlank ? start : std::max(start, first_frame);
  began_on_keyframe_ = true;
  audio_resumed_at_.reset();
  patience_ = real_time_ ? kRealTimePatience : kOtherPatience;
  chunk_ = {.begins_period = true, .clock_zero = std::exchange(clock_zero_, std::nullopt)};
  return absl::OkStatus();
}

// Where its last frame ends, or the audio that runs on from there.
Micros LiveCutter::EndOfPeriod(Micros next_start) const {
  Micros end = videos_.empty() ? position_ : std::max(position_, lead().end());
  for (const LiveAudio& audio : audio_) {
    for (const auto& [packet, at] : audio.waiting()) {
      if (at >= next_start || at > end + kLongestHole) break;
      end = std::max(end, ToMicros(packet->pts + packet->duration, audio.time_base()));
    }
  }
  return std::min(end, next_start);
}

absl::Status LiveCutter::EndPeriod(Micros end, bool for_good) {
  if (end <= std::max(position_, lead_start_)) {
    const bool has_frames = !videos_.empty() && !lead().waiting().empty();
    if (position_ == segment_start_ && !has_frames) return absl::OkStatus();
    end = std::max(position_, lead_start_) + kShortestChunk;
  }
  while (std::optional<Cut> cut = NextCut(end)) {
    cut->finishing = for_good && !part_duration_ && end <= lead().end() + kLongestHole;
    // hls.js ends only once all tracks reach the middle of each one's last part.
    if (for_good && part_duration_ && cut->ends_period) {
      cut->time = std::max(cut->time, std::min(position_ + kShortestChunk, Limit()));
    }
    RETURN_IF_ERROR(Make(*cut));
    if (cut->ends_period) break;
  }
  return absl::OkStatus();
}

absl::Status LiveCutter::End(bool for_good) {
  RETURN_IF_ERROR(BeginPeriodIfDue(/*wait_for_audio=*/false));
  if (!open_) return absl::OkStatus();
  RETURN_IF_ERROR(EndPeriod(EndOfPeriod(Micros::max()), for_good));
  open_ = false;
  return absl::OkStatus();
}

Micros LiveCutter::PartTarget(size_t stream) const {
  constexpr Micros kTickRounding = milliseconds(1);
  if (!part_duration_) return Micros(0);
  Micros longest = *part_duration_ + part_slack_ + kTickRounding;
  // It ends after the frame that crosses the cut, and after any hole that is too small to fill.
  if (stream >= videos_.size()) longest += 2 * tracks_[stream]->LongestPacket();
  return std::chrono::ceil<milliseconds>(longest);
}

// The segment must end by then.
Micros LiveCutter::Limit() const {
  return segment_start_ + kOverTarget +
         target_.value_or(std::max(kLongestCopiedTarget, TargetFor(segment_duration_)));
}

// hls.js ignores the edit list that the browser applies, so it looks for each segment that much too
// late. It takes a last segment that is no longer than that for a gap, and never ends.
Micros LiveCutter::LeastRemainder() const {
  Micros least = audio_.empty() ? kMarginOverLiveEdit : kLeastAudioRemainder;
  for (const LiveTrack* track : tracks_)
    least = std::max(least, track->edit() + kMarginOverLiveEdit);
  return least;
}

bool LiveCutter::IsDue(Micros keyframe) const {
  return !began_on_keyframe_ ||
         IntervalAt(keyframe, segment_duration_) > IntervalAt(lead_start_, segment_duration_) ||
         std::ranges::any_of(cues_, [&](const media::SpliceCue& cue) {
           // Unless this segment is yet to take it.
           return cue.time <= keyframe + kRoundingSlack &&
                  (position_ > segment_start_ || cue.time > lead_start_ + kRoundingSlack);
         });
}

// Unset while that depends on packets that are yet to come. None do once the period's end is known.
std::optional<Cut> LiveCutter::NextCut(std::optional<Micros> end) const {
  const Micros limit = Limit();
  const Micros furthest =
      part_duration_ ? std::min(limit, position_ + *part_duration_ + part_slack_) : limit;
  std::optional<Micros> last_keyframe;
  for (const auto& [packet, at] : lead().waiting()) {
    if (at > furthest) break;
    if (at <= std::max(position_, lead_start_) + kRoundingSlack) continue;
    if (!videos_.empty() && !media::IsKeyframe(*packet)) continue;
    if (end && *end <= limit && *end < at + LeastRemainder()) break;
    last_keyframe = at;
    if (!IsDue(at)) continue;
    if (!end && lead().end() < at + LeastRemainder() && PausedUntil() < at) return std::nullopt;
    return Cut{.time = at, .hold = kShortestChunk, .ends_segment = true};
  }
  if (end && *end <= furthest) return Cut{.time = *end, .ends_segment = true, .ends_period = true};
  if (part_duration_) {
    const Micros time = std::min(position_ + *part_duration_, limit);
    const bool last = time + kShortestChunk / 2 > limit;
    return Cut{.time = time,
               .slack = part_slack_,
               .hold = last ? kShortestChunk : *part_duration_ - 2 * part_slack_,
               .ends_segment = last};
  }
  if (!end && std::max(lead().reached(), PausedUntil()) <= limit) return std::nullopt;
  return ForcedCut(last_keyframe);
}

// For a segment that would be too long if it waited for its keyframe.
Cut LiveCutter::ForcedCut(std::optional<Micros> last_keyframe) const {
  Cut cut{.time = segment_start_ + segment_duration_, .hold = kShortestChunk, .ends_segment = true};
  if (!IsCopy()) return cut;
  const Micros longest = Limit() - kOverTarget;
  const std::deque<LiveTrack::Waiting>& frames = lead().waiting();
  const auto next =
      std::ranges::lower_bound(frames, longest - kRoundingSlack, {}, &LiveTrack::Waiting::at);
  const bool has_next = next != frames.end() && next->at <= longest + kShortestChunk;
  cut.time = last_keyframe.value_or(has_next ? next->at : longest);
  return cut;
}

bool LiveCutter::IsReady(const Cut& cut) const {
  const auto have_reached = [](const auto& tracks, Micros time) {
    return std::ranges::all_of(tracks, [&](const LiveTrack& one) { return one.reached() >= time; });
  };
  return PausedUntil() >= cut.time ||
         (have_reached(videos_, cut.time - cut.slack) && have_reached(audio_, cut.time));
}

absl::Status LiveCutter::Make(const Cut& cut) {
  Chunk chunk = std::exchange(chunk_, {});
  chunk.ends_segment = cut.ends_segment;
  for (LiveTrack* track : tracks_) {
    ASSIGN_OR_RETURN(chunk.tracks.emplace_back(), track->Take(cut));
  }
  if (position_ == segment_start_ && chunk.tracks.front().independent) {
    while (!cues_.empty() && cues_.front().time <= lead_start_ + kRoundingSlack) {
      chunk.cues.push_back(std::move(cues_.front()));
      cues_.pop_front();
    }
  }
  position_ = cut.time;
  if (cut.ends_segment) {
    if (!target_) {
      target_ = TargetFor(
          std::max(segment_duration_ - kRateAllowance, cut.time - segment_start_ - kOverTarget));
    }
    segment_start_ = lead_start_ = cut.time;
    began_on_keyframe_ = !IsCopy() || lead().waiting().empty() ||
                         media::IsKeyframe(*lead().waiting().front().packet);
  }
  return sink_(std::move(chunk));
}

}  // namespace transcoded::package
