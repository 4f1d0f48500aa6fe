#include "codec/package/live_playlists.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "codec/package/dash.h"
#include "codec/package/hls.h"
#include "codec/package/live_listing.h"

namespace transcoded::package {
namespace {

// Players keep this many segments, or parts, behind the edge.
constexpr int kHoldBack = 3;

class LivePlaylistWriter {
 public:
  LivePlaylistWriter(const LiveState& state, int index)
      : state_(state), streams_(StreamsOf(state)), index_(index), stream_(streams_[index]) {}

  std::string Write() && {
    const LiveState::Segment& first = state_.listed(0);
    text_ = PlaylistHeading(stream_.ts_segments, state_.independent_segments());
    absl::StrAppend(&text_, "#EXT-X-TARGETDURATION:", state_.target_seconds(), "\n");
    if (state_.low_latency()) AppendServerControl();
    absl::StrAppend(&text_, "#EXT-X-MEDIA-SEQUENCE:", first.sequence(),
                    "\n#EXT-X-DISCONTINUITY-SEQUENCE:", PeriodOf(state_, first).discontinuity(),
                    "\n");
    for (const LiveState::Segment& segment : state_.listed()) AppendSegment(segment, true);
    if (state_.has_growing()) AppendSegment(state_.growing(), false);
    if (state_.finished()) {
      text_ += "#EXT-X-ENDLIST\n";
    } else if (state_.low_latency()) {
      AppendHintAndReports();
    }
    return std::move(text_);
  }

 private:
  std::string Date(Micros date) const {
    return TimeOfDay(absl::FromUnixMillis(state_.zero_unix_millis()) + absl::FromChrono(date));
  }

  void AppendServerControl() {
    const auto longest =
        std::ranges::max_element(state_.streams(), {}, &LiveState::Stream::part_target);
    // A millisecond more, so that it is three parts however a player rounds.
    absl::StrAppendFormat(&text_,
                          "#EXT-X-SERVER-CONTROL:CAN-BLOCK-RELOAD=YES,PART-HOLD-BACK=%.3f\n"
                          "#EXT-X-PART-INF:PART-TARGET=%.3f\n",
                          kHoldBack * ToSeconds(Micros(longest->part_target())) + 0.001,
                          ToSeconds(Micros(state_.streams(index_).part_target())));
  }

  void AppendSegment(const LiveState::Segment& segment, bool whole) {
    const LiveState::Track& track = segment.tracks(index_);
    if (track.duration() == 0) return;
    if (period_ != segment.period()) {
      if (period_) text_ += "#EXT-X-DISCONTINUITY\n";
      period_ = segment.period();
      if (!stream_.ts_segments) {
        absl::StrAppend(&text_, "#EXT-X-MAP:URI=\"", stream_.InitName(segment.period()), "\"\n");
      }
    }
    absl::StrAppend(&text_, "#EXT-X-PROGRAM-DATE-TIME:", Date(DateOf(state_, segment, index_)),
                    "\n");
    // A break that is still on keeps its date range after its first segment has gone.
    for (; cue_ < state_.cues_size() && state_.cues(cue_).sequence() <= segment.sequence(); ++cue_)
      AppendCue(state_.cues(cue_), state_.cues(cue_).sequence() == segment.sequence());

    const Micros age(state_.played() - segment.played());
    if (!whole || age < kTargetsWithParts * std::chrono::seconds(state_.target_seconds())) {
      for (int i = 0; i < track.parts_size(); ++i) {
        absl::StrAppendFormat(&text_, "#EXT-X-PART:DURATION=%.6f,URI=\"%s\"%s\n",
                              ToSeconds(ToMicros(track.parts(i).duration(), stream_.time_base)),
                              stream_.PartName(segment.number(), i),
                              track.parts(i).independent() ? ",INDEPENDENT=YES" : "");
      }
    }
    if (!whole) return;
    absl::StrAppendFormat(&text_, "#EXTINF:%.6f,\n%s\n",
                          ToSeconds(DurationOf(state_, segment, index_)),
                          stream_.SegmentName(segment.number()));
  }

  // The two ends of a break are one date range, with one ID.
  void AppendCue(const LiveState::Cue& cue, bool at_its_segment) {
    const bool out = cue.kind() == LiveState::Cue::OUT;
    const bool in = cue.kind() == LiveState::Cue::IN;
    const bool ends_break = in && cue.partner_id() != 0;
    const double planned = ToSeconds(Micros(cue.planned_duration()));
    absl::StrAppendFormat(&text_, R"(#EXT-X-DATERANGE:ID="splice-%d",START-DATE="%s")",
                          ends_break ? cue.partner_id() : cue.id(),
                          Date(Micros(ends_break ? cue.partner_date() : cue.date())));
    if (ends_break) {
      absl::StrAppendFormat(&text_, ",DURATION=%.3f",
                            ToSeconds(Micros(cue.date() - cue.partner_date())));
    } else if (!in && planned > 0) {
      absl::StrAppendFormat(&text_, ",PLANNED-DURATION=%.3f", planned);
    }
    if (!cue.section().empty()) {
      absl::StrAppend(&text_, ",SCTE35-", out ? "OUT" : (in ? "IN" : "CMD"), "=0x",
                      absl::AsciiStrToUpper(absl::BytesToHexString(cue.section())));
    }
    text_ += "\n";
    if (!at_its_segment) return;
    if (in) text_ += "#EXT-X-CUE-IN\n";
    if (out) {
      absl::StrAppend(&text_, "#EXT-X-CUE-OUT",
                      planned > 0 ? absl::StrFormat(":DURATION=%.3f", planned) : "", "\n");
    }
  }

  void AppendHintAndReports() {
    const bool growing = state_.has_growing();
    const LiveState::Segment& last = growing ? state_.growing() : *state_.listed().rbegin();
    const int parts = last.tracks(index_).parts_size();
    absl::StrAppend(&text_, "#EXT-X-PRELOAD-HINT:TYPE=PART,URI=\"",
                    growing ? stream_.PartName(last.number(), parts)
                            : stream_.PartName(state_.next_number(), 0),
                    "\"\n");
    for (const MediaStream& other : streams_) {
      if (&other == &stream_) continue;
      absl::StrAppendFormat(&text_, "#EXT-X-RENDITION-REPORT:URI=\"%s\",LAST-MSN=%d,LAST-PART=%d\n",
                            other.PlaylistName(), last.sequence(), parts - 1);
    }
  }

  const LiveState& state_;
  std::vector<MediaStream> streams_;
  int index_;
  const MediaStream& stream_;
  std::string text_;
  // The period being written, and the next cue.
  std::optional<int64_t> period_;
  int cue_ = 0;
};

// With no segments.
DashPeriod DescribePeriod(const LiveState& state, const LiveState::Period& stored) {
  DashPeriod period{.number = stored.number(),
                    .start = Micros(stored.date()),
                    .duration = DurationOf(stored),
                    .media_start = Micros(stored.media_start()),
                    .streams = StreamsOf(state),
                    .captions = {stored.captions().begin(), stored.captions().end()}};
  for (int i = 0; i < state.streams_size(); ++i) {
    period.streams[i].codec = stored.codecs(i);
    period.streams[i].bitrate.Promise(0, stored.peak_bitrates(i));
  }
  for (const LiveState::Cue& cue : state.cues()) {
    if (cue.period() != stored.number() || cue.section().empty()) continue;
    period.events.push_back({cue.id(), Micros(cue.date() - stored.date()),
                             Micros(cue.planned_duration()), cue.section()});
  }
  return period;
}

// What is left of a live output that has ended plays from zero, and without its outages.
void MakeStatic(std::vector<DashPeriod>& periods) {
  DashPeriod& first = periods.front();
  const MediaStream& lead = first.streams.front();
  const Micros gone = lead.StartOf(lead.segments.front()) - first.media_start;
  first.media_start += gone;
  first.duration = std::max<Micros>(std::chrono::floor<std::chrono::milliseconds>(
                                        lead.EndOf(lead.segments.back()) - first.media_start),
                                    std::chrono::milliseconds(1));
  std::erase_if(first.events, [&](const DashEvent& event) { return event.time < gone; });
  for (DashEvent& event : first.events) event.time -= gone;
  Micros start{0};
  for (DashPeriod& period : periods) period.start = std::exchange(start, start + period.duration);
}

}  // namespace

std::string LiveMultivariantPlaylist(const LiveState& state) {
  std::vector<MediaStream> streams = StreamsOf(state);
  Presentation presentation{.independent_segments = state.independent_segments(),
                            .captions = {state.captions().begin(), state.captions().end()},
                            .live = true};
  for (int i = 0; i < state.streams_size(); ++i) {
    streams[i].codec = state.periods().rbegin()->codecs(i);
    streams[i].bitrate.Promise(0, state.streams(i).peak_bitrate());
    presentation.streams.push_back(&streams[i]);
  }
  return MultivariantPlaylist(presentation);
}

std::string LiveMediaPlaylist(const LiveState& state, int stream) {
  return LivePlaylistWriter(state, stream).Write();
}

std::string LiveManifest(const LiveState& state) {
  std::vector<DashPeriod> periods;
  for (const LiveState::Segment& segment : state.listed()) {
    // Audio that outlasts the video lies beyond the last period.
    if (segment.tracks(0).duration() == 0) break;
    if (periods.empty() || periods.back().number != segment.period()) {
      periods.push_back(DescribePeriod(state, PeriodOf(state, segment)));
    }
    for (int i = 0; i < state.streams_size(); ++i) {
      periods.back().streams[i].segments.push_back({.number = segment.number(),
                                                    .start = segment.tracks(i).start(),
                                                    .duration = segment.tracks(i).duration()});
    }
  }
  if (state.finished()) MakeStatic(periods);
  const Micros usual(state.segment_duration());
  const Micros target = std::chrono::seconds(state.target_seconds());
  return LiveDashManifest({.zero = absl::FromUnixMillis(state.zero_unix_millis()),
                           .published = absl::FromUnixMillis(state.published_unix_millis()),
                           .segment_duration = usual,
                           .window = WindowOf(state),
                           .delay = kHoldBack * (state.independent_segments() ? usual : target),
                           .finished = state.finished()},
                          periods);
}

}  // namespace transcoded::package
