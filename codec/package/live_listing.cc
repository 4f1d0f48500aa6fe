#include "codec/package/live_listing.h"

#include <algorithm>

namespace transcoded::package {
namespace {

// A shorter one is closed up, which spares players a jump. The error does not add up.
constexpr Micros kShortestGap = std::chrono::milliseconds(500);
// A listed cue may not be taken away, so beyond this new ones are left out.
constexpr int kMostListedCues = 1024;
// For how long a break that gives no duration is taken to last.
constexpr Micros kLongestBreak = std::chrono::hours(1);

void ListCue(const media::SpliceCue& given, LiveState& state) {
  using Kind = media::SpliceCue::Kind;
  if (state.cues_size() >= kMostListedCues) return;
  LiveState::Cue cue;
  cue.set_kind(given.kind == Kind::kOut  ? LiveState::Cue::OUT
               : given.kind == Kind::kIn ? LiveState::Cue::IN
                                         : LiveState::Cue::OTHER);
  cue.set_event_id(given.event_id);
  cue.set_section(std::string(given.section.begin(), given.section.end()));
  // The same bytes are the same message, sent again.
  if (!cue.section().empty() && cue.kind() != LiveState::Cue::OTHER && !state.cues().empty()) {
    const LiveState::Cue& last = *state.cues().rbegin();
    if (last.section() == cue.section() && last.sequence() + 1 >= state.growing().sequence())
      return;
  }
  state.set_last_cue_id(state.last_cue_id() + 1);
  cue.set_id(state.last_cue_id());
  cue.set_sequence(state.growing().sequence());
  cue.set_period(state.growing().period());
  cue.set_date(DateOf(state, state.growing(), 0).count());
  cue.set_planned_duration(std::max(given.duration.value_or(Micros(0)), Micros(0)).count());

  auto& cues = *state.mutable_cues();
  const auto out = std::find_if(cues.rbegin(), cues.rend(), [&](const LiveState::Cue& other) {
    return other.kind() == LiveState::Cue::OUT && other.event_id() == cue.event_id();
  });
  if (cue.kind() == LiveState::Cue::IN && out != cues.rend() && out->partner_id() == 0) {
    out->set_partner_id(cue.id());
    out->set_partner_date(cue.date());
    cue.set_partner_id(out->id());
    cue.set_partner_date(out->date());
  }
  *state.add_cues() = std::move(cue);
}

// RFC 8216 keeps a date range while any of it is listed.
void ExpireCues(LiveState& state) {
  const LiveState::Segment& first = state.listed(0);
  const Micros listed_from = DateOf(state, first, 0);
  const auto has_expired = [&](const LiveState::Cue& cue) {
    Micros end(cue.date() + cue.planned_duration());
    if (cue.partner_id() != 0) {
      end = Micros(std::max(cue.date(), cue.partner_date()));
    } else if (cue.kind() == LiveState::Cue::OUT && cue.planned_duration() == 0) {
      end += kLongestBreak;
    }
    return cue.sequence() < first.sequence() && end < listed_from;
  };
  auto& cues = *state.mutable_cues();
  cues.erase(std::remove_if(cues.begin(), cues.end(), has_expired), cues.end());
}

// Every stream keeps a whole window.
void Retire(LiveState& state) {
  std::vector<Micros> listed(state.streams_size());
  for (const LiveState::Segment& segment : state.listed()) {
    for (int i = 0; i < state.streams_size(); ++i) listed[i] += DurationOf(state, segment, i);
  }
  const Micros target = std::chrono::seconds(state.target_seconds());
  for (;;) {
    std::vector<Micros> rest = listed;
    for (int i = 0; i < state.streams_size(); ++i) rest[i] -= DurationOf(state, state.listed(0), i);
    if (state.listed_size() == 1 || std::ranges::min(rest) < WindowOf(state)) break;
    // RFC 8216 keeps it for its own length and that of the longest playlist that had it. Playing
    // time stands for the time of day here, and may run a segment ahead of it.
    LiveState::Segment& segment = *state.add_retired() = state.listed(0);
    segment.set_expires(state.played() + state.longest_listing() +
                        (DurationOf(state, segment, 0) + target).count());
    state.mutable_listed()->DeleteSubrange(0, 1);
    listed = std::move(rest);
  }
  state.set_longest_listing(std::max(state.longest_listing(), std::ranges::max(listed).count()));
}

}  // namespace

void ListPeriod(const Chunk& first, absl::Time time_of_day, LiveState& state) {
  LiveState::Period period;
  period.set_number(state.next_period());
  state.set_next_period(period.number() + 1);
  if (state.periods().empty()) {
    state.set_zero_unix_millis(absl::ToUnixMillis(time_of_day));
    period.set_discontinuity(period.number());
  } else {
    const LiveState::Period& last = *state.periods().rbegin();
    const Micros end = Micros(last.date()) + DurationOf(last);
    const Micros date =
        std::chrono::milliseconds(absl::ToUnixMillis(time_of_day) - state.zero_unix_millis());
    period.set_date((date < end + kShortestGap ? end : date).count());
    period.set_discontinuity(last.discontinuity() + 1);
  }
  period.set_media_start(
      ToMicros(first.tracks.front().start, {1, state.streams(0).timescale()}).count());
  period.set_media_end(period.media_start());
  for (int i = 0; i < state.streams_size(); ++i) {
    period.add_codecs(first.tracks[i].codec);
    period.add_peak_bitrates(state.streams(i).peak_bitrate());
  }
  *period.mutable_captions() = state.captions();
  *state.add_periods() = std::move(period);
}

void ListChunk(const Chunk& chunk, LiveState& state) {
  if (!state.has_growing()) {
    LiveState::Segment& segment = *state.mutable_growing();
    segment.set_number(state.next_number());
    state.set_next_number(segment.number() + 1);
    segment.set_sequence(state.listed().empty() ? segment.number()
                                                : state.listed().rbegin()->sequence() + 1);
    segment.set_period(state.periods().rbegin()->number());
    for (const TrackChunk& track : chunk.tracks) segment.add_tracks()->set_start(track.start);
  }
  for (int i = 0; i < state.streams_size(); ++i) {
    const TrackChunk& more = chunk.tracks[i];
    if (more.bytes.empty()) continue;
    LiveState::Track& track = *state.mutable_growing()->mutable_tracks(i);
    track.set_duration(more.end - track.start());
    if (!state.low_latency()) continue;
    LiveState::Part& part = *track.add_parts();
    part.set_duration(more.end - more.start);
    part.set_independent(more.independent);
  }
  for (const media::SpliceCue& cue : chunk.cues) ListCue(cue, state);
}

void ListSegment(LiveState& state) {
  LiveState::Segment& segment = *state.add_listed() = std::move(*state.mutable_growing());
  state.clear_growing();
  const int64_t duration = DurationOf(state, segment, 0).count();
  LiveState::Period& period = *state.mutable_periods()->rbegin();
  period.set_media_end(period.media_end() + duration);
  state.set_played(state.played() + duration);
  segment.set_played(state.played());
}

std::vector<std::string> Expire(LiveState& state) {
  Retire(state);
  ExpireCues(state);
  const std::vector<MediaStream> streams = StreamsOf(state);
  std::vector<std::string> names;
  // They stay for as long again as they were listed, and a segment more at each end.
  const Micros parts_life =
      (2 * kTargetsWithParts + 2) * std::chrono::seconds(state.target_seconds());
  for (auto* segments : {state.mutable_retired(), state.mutable_listed()}) {
    for (LiveState::Segment& segment : *segments) {
      if (Micros(state.played() - segment.played()) < parts_life) break;
      AddPartNames(streams, segment, names);
      for (LiveState::Track& track : *segment.mutable_tracks()) track.clear_parts();
    }
  }
  while (!state.retired().empty() && state.retired(0).expires() <= state.played()) {
    AddPartNames(streams, state.retired(0), names);
    AddSegmentNames(streams, state.retired(0), names);
    state.mutable_retired()->DeleteSubrange(0, 1);
  }
  const LiveState::Segment& oldest = state.retired().empty() ? state.listed(0) : state.retired(0);
  while (state.periods(0).number() < oldest.period()) {
    AddInitNames(streams, state.periods(0), names);
    state.mutable_periods()->DeleteSubrange(0, 1);
  }
  return names;
}

}  // namespace transcoded::package
