#include "codec/pipeline/track.h"

#include <algorithm>

#include "base/status_macros.h"
#include "codec/pipeline/audio_track.h"

namespace transcoded::pipeline {
namespace {

// Tracks are interleaved more closely than this, so one that is silent for so long has ended.
constexpr Micros kLongestInterleave = std::chrono::seconds(10);

// Whether the tracks have all that they want, so that the rest of the input need not be read.
bool IsPastEnd(const OutputContext& context, const Tracks& tracks, bool has_video,
               const AVPacket& packet) {
  const auto kind = [&](int track) { return context.demuxer.stream(track).codecpar->codec_type; };
  bool any_complete = false;
  bool all_complete = true;
  for (const auto& [number, track] : tracks) {
    if (kind(number) == AVMEDIA_TYPE_SUBTITLE) continue;
    if (kind(number) == AVMEDIA_TYPE_VIDEO && !track->IsComplete()) return false;
    any_complete = any_complete || track->IsComplete();
    all_complete = all_complete && track->IsComplete();
  }
  if (any_complete && all_complete) return true;
  return context.timeline.end && has_video && packet.pts != AV_NOPTS_VALUE &&
         ToMicros(packet.pts, context.demuxer.stream(packet.stream_index).time_base) >
             *context.timeline.end + kLongestInterleave - context.timeline.offset;
}

// Gives a packet to each reader of its track. A reader may change it.
absl::Status Dispatch(AVPacket& packet, const Tracks& tracks) {
  const auto [begin, end] = tracks.equal_range(packet.stream_index);
  for (auto reader = begin; reader != end; ++reader) {
    const media::PacketPtr copy = std::next(reader) != end ? media::ClonePacket(packet) : nullptr;
    RETURN_IF_ERROR(reader->second->Process(copy ? *copy : packet));
  }
  return absl::OkStatus();
}

}  // namespace

media::Timeline TimelineOf(const plan::SourceInfo& source, const plan::Plan& plan) {
  media::Timeline timeline(plan.origin, plan.start_offset);
  if (source.duration) timeline.stated_end = *source.duration - plan.start_offset;
  return timeline;
}

absl::Status OpenAudioAndSubtitles(const OutputContext& context, Tracks& tracks) {
  for (const plan::TrackPlan& track : context.plan.tracks) {
    if (track.kind == plan::TrackKind::kAudio) {
      const auto open = track.encoder.empty() ? OpenCopiedAudio : OpenEncodedAudio;
      RETURN_IF_ERROR(open(context, track, tracks));
    } else {
      ASSIGN_OR_RETURN(tracks.emplace(track.track, nullptr)->second,
                       OpenSubtitleTrack(context, track));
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
  bool has_video = false;
  Micros end{0};
  for (const OutputContext& each : outputs) {
    RETURN_IF_ERROR(each.output.Open());
    has_video = has_video || each.plan.video;
    end = std::max(end, each.plan.end.value_or(Micros::max()));
  }
  if (end != Micros::max()) context.timeline.end = end;

  for (Micros settled{0};;) {
    RETURN_IF_ERROR(context.tracker.Step());
    ASSIGN_OR_RETURN(const media::PacketPtr packet, demuxer.Read());
    // A live source may stop anywhere.
    if (!packet && demuxer.saw_truncation() && !context.plan.live) {
      warn_all(plan::Warning::kInputCutShort,
               "the input is cut short: it ends in the middle of a packet");
    }
    if (!packet || IsPastEnd(context, tracks, has_video, *packet)) break;
    RETURN_IF_ERROR(Dispatch(*packet, tracks));
    if (const Micros behind = context.timeline.frontier.value_or(settled) - kLongestInterleave;
        behind > settled + std::chrono::seconds(1)) {
      settled = behind;
      for (const auto& [number, each] : tracks) RETURN_IF_ERROR(each->AdvanceTo(settled));
    }
  }
  for (const auto& [number, track] : tracks) RETURN_IF_ERROR(track->Finish());
  if (demuxer.left_out_late_tracks()) {
    warn_all(plan::Warning::kTrackDropped,
             "tracks that first appear well into the input were dropped");
  }
  return absl::OkStatus();
}

}  // namespace transcoded::pipeline
