#include "codec/pipeline/track.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "codec/pipeline/audio_track.h"

namespace transcoded::pipeline {
namespace {

// Tracks are interleaved more closely than this, so one that is silent for so long has ended.
constexpr Micros kLongestInterleave = std::chrono::seconds(10);

// Whether the tracks have all that they want, so that the rest of the input need not be read.
bool IsPastEnd(const OutputContext& context, const Tracks& tracks, bool ends_by_clock,
               const AVPacket& packet) {
  const auto kind = [&](int track) { return context.demuxer.stream(track).codecpar->codec_type; };
  bool any_complete = false;
  bool all_complete = true;
  for (const auto& [number, track] : tracks) {
    if (number == kSidecar || kind(number) == AVMEDIA_TYPE_SUBTITLE ||
        kind(number) == AVMEDIA_TYPE_DATA)
      continue;
    if (kind(number) == AVMEDIA_TYPE_VIDEO && !track->IsComplete()) return false;
    any_complete = any_complete || track->IsComplete();
    all_complete = all_complete && track->IsComplete();
  }
  if (any_complete && all_complete) return true;
  // A reordered picture is stored long before it is shown, and a seek may have read ahead in a
  // track that is otherwise ignored.
  const int64_t stored = packet.dts != AV_NOPTS_VALUE ? packet.dts : packet.pts;
  return context.timeline.end && ends_by_clock && tracks.contains(packet.stream_index) &&
         stored != AV_NOPTS_VALUE &&
         ToMicros(stored, context.demuxer.stream(packet.stream_index).time_base) >
             *context.timeline.end + kLongestInterleave - context.timeline.offset;
}

class PauseWitness final : public Track {
 public:
  PauseWitness(media::Timeline& timeline, AVRational time_base)
      : timeline_(timeline), time_base_(time_base) {}

  absl::Status Process(AVPacket& packet) override {
    timeline_.Witness(packet.pts, time_base_);
    return absl::OkStatus();
  }
  bool IsComplete() const override { return true; }
  absl::Status Finish() override { return absl::OkStatus(); }

 private:
  media::Timeline& timeline_;
  AVRational time_base_;
};

}  // namespace

void AddPauseWitness(const OutputContext& context, Tracks& tracks) {
  const media::Demuxer& demuxer = context.demuxer;
  bool reads_video = false;
  std::optional<int> sound;
  for (int number = 0; number < demuxer.track_count(); ++number) {
    const AVMediaType kind = demuxer.stream(number).codecpar->codec_type;
    reads_video = reads_video || (kind == AVMEDIA_TYPE_VIDEO && tracks.contains(number));
    if (kind != AVMEDIA_TYPE_AUDIO || demuxer.RoleOf(number) != plan::TrackRole::kOwn) continue;
    if (tracks.contains(number)) return;
    sound = sound.value_or(number);
  }
  if (reads_video && sound)
    tracks.emplace(
        *sound, std::make_unique<PauseWitness>(context.timeline, demuxer.stream(*sound).time_base));
}

void WarnOfFlaws(const OutputContext& context) {
  const plan::TsIndex* index = context.demuxer.index();
  if (const int leaps = context.timeline.leaps + (index != nullptr ? index->leaps : 0); leaps > 0) {
    context.notes.Warn(
        plan::Warning::kTimestampsRepaired,
        absl::StrFormat("the input's clock leaps %d time(s); the output's runs steadily", leaps));
  }
  if (context.demuxer.saw_damage()) {
    context.notes.Warn(plan::Warning::kInputDamaged,
                       "the input is damaged in places; what could be read was kept");
  }
}

media::Timeline TimelineOf(const plan::SourceInfo& source, const plan::Plan& plan) {
  media::Timeline timeline(plan.origin, plan.start_offset);
  if (source.duration) timeline.stated_end = *source.duration - plan.start_offset;
  return timeline;
}

absl::Status Dispatch(AVPacket& packet, const Tracks& tracks) {
  const auto [begin, end] = tracks.equal_range(packet.stream_index);
  for (auto reader = begin; reader != end; ++reader) {
    const media::PacketPtr copy = std::next(reader) != end ? media::ClonePacket(packet) : nullptr;
    RETURN_IF_ERROR(reader->second->Process(copy ? *copy : packet));
  }
  return absl::OkStatus();
}

absl::Status OpenTrack(const OutputContext& context, const plan::TrackPlan& track, Tracks& tracks) {
  if (track.input.empty() && track.kind == plan::TrackKind::kAudio) {
    return (track.encoder.empty() ? OpenCopiedAudio : OpenEncodedAudio)(context, track, tracks);
  }
  ASSIGN_OR_RETURN(std::unique_ptr<Track> reader,
                   (track.input.empty() ? OpenSubtitleTrack : OpenSidecar)(context, track));
  tracks.emplace(track.input.empty() ? track.track : kSidecar, std::move(reader));
  return absl::OkStatus();
}

absl::Status OpenAudioAndSubtitles(const OutputContext& context, Tracks& tracks) {
  for (const plan::TrackPlan& track : context.plan.tracks)
    RETURN_IF_ERROR(OpenTrack(context, track, tracks));
  return absl::OkStatus();
}

absl::Status AdvanceSidecars(const Tracks& tracks, Micros time) {
  for (auto [track, end] = tracks.equal_range(kSidecar); track != end; ++track)
    RETURN_IF_ERROR(track->second->AdvanceTo(time));
  return absl::OkStatus();
}

absl::Status FinishTracks(const Tracks& tracks, Micros time) {
  const auto has_more = [](const auto& track) {
    return track.first == kSidecar && !track.second->IsComplete();
  };
  while (std::ranges::any_of(tracks, has_more))
    RETURN_IF_ERROR(AdvanceSidecars(tracks, time += std::chrono::seconds(1)));
  for (const bool sidecars : {false, true}) {
    for (const auto& [number, track] : tracks) {
      if ((number == kSidecar) == sidecars) RETURN_IF_ERROR(track->Finish());
    }
  }
  return absl::OkStatus();
}

absl::Status RunTracks(std::span<const OutputContext> outputs, media::Demuxer& demuxer,
                       const Tracks& tracks) {
  for (int number = 0; number < demuxer.track_count(); ++number) {
    // Any other stream may come to carry one of the tracks.
    if (!tracks.contains(number) && demuxer.RoleOf(number) == plan::TrackRole::kOwn)
      demuxer.Ignore(number);
  }
  const auto warn_all = [&](plan::Warning warning, const char* note) {
    for (const OutputContext& each : outputs) each.notes.Warn(warning, note);
  };
  const OutputContext& context = outputs.front();
  bool ends_by_clock = false;
  Micros end{0};
  for (const OutputContext& each : outputs) {
    RETURN_IF_ERROR(each.output.Open());
    ends_by_clock = ends_by_clock || each.plan.video || each.timeline.trusts_pauses;
    end = std::max(end, each.plan.end.value_or(Micros::max()));
  }
  if (end != Micros::max()) context.timeline.end = end;

  Micros reached{0};
  for (Micros settled{0}; tracks.size() > tracks.count(kSidecar);) {
    RETURN_IF_ERROR(context.tracker.Step());
    ASSIGN_OR_RETURN(const media::PacketPtr packet, demuxer.Read());
    // A live source may stop anywhere.
    if (!packet && demuxer.saw_truncation() && !context.plan.live) {
      warn_all(plan::Warning::kInputCutShort,
               "the input is cut short: it ends in the middle of a packet");
    }
    if (!packet || IsPastEnd(context, tracks, ends_by_clock, *packet)) break;
    RETURN_IF_ERROR(Dispatch(*packet, tracks));
    // Cues do not move the timeline.
    reached = context.timeline.frontier.value_or(context.output.reached());
    RETURN_IF_ERROR(AdvanceSidecars(tracks, reached));
    if (const Micros behind = context.timeline.frontier.value_or(settled) - kLongestInterleave;
        behind > settled + std::chrono::seconds(1)) {
      settled = behind;
      for (const auto& [number, each] : tracks) RETURN_IF_ERROR(each->AdvanceTo(settled));
    }
  }
  RETURN_IF_ERROR(FinishTracks(tracks, reached));
  if (demuxer.left_out_late_tracks()) {
    warn_all(plan::Warning::kTrackDropped,
             "tracks that first appear well into the input were dropped");
  }
  return absl::OkStatus();
}

}  // namespace transcoded::pipeline
