#include "codec/pipeline/length_check.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "base/errors.h"
#include "base/status_macros.h"

namespace transcoded::pipeline {
namespace {

// Headers round their durations, and count padding that is not played.
constexpr Micros kTolerance = std::chrono::milliseconds(500);
// A video may lag by so many frames where its container has no presentation times.
constexpr int kSpareFrames = 3;

// Times are on the output's clock.
struct ShortTrack {
  Micros written{0};
  Micros tolerance = kTolerance;
  // Where the input's last packet of it begins, and where it ends.
  Micros last_begin{0};
  Micros input_end{0};
};

// By the input's track number.
using ShortTracks = std::map<int, ShortTrack>;

ShortTracks FindShortTracks(const OutputContext& context, Micros expected, Micros from) {
  ShortTracks tracks;
  int output_track = 0;
  const auto consider = [&](int track, Micros tolerance) {
    const Micros written = std::max(context.output.reached(output_track), from);
    if (written + kTolerance < expected) tracks[track] = {written, tolerance, written, written};
  };
  if (const std::optional<plan::VideoPlan>& video = context.plan.video) {
    const AVRational slowest =
        std::min(video->frame_rate, video->source.frame_rate,
                 [](AVRational a, AVRational b) { return av_cmp_q(a, b) < 0; });
    // MPEG-4's frames that are not coded, as at the end of a still scene, show nothing.
    consider(video->source.track, video->source.codec == "mpeg4"
                                      ? expected
                                      : kTolerance + ToMicros(kSpareFrames, av_inv_q(slowest)));
    ++output_track;
  }
  for (const plan::TrackPlan& track : context.plan.tracks) {
    if (track.kind == plan::TrackKind::kAudio && track.input.empty())
      consider(track.track, kTolerance);
    ++output_track;
  }
  return tracks;
}

// Reads from where the shortest track ends. Returns how far any of the input's tracks reaches.
absl::StatusOr<Micros> ReadToEnd(const OutputContext& context, Micros expected,
                                 ShortTracks& tracks) {
  const plan::Plan& plan = context.plan;
  ASSIGN_OR_RETURN(const std::unique_ptr<media::Demuxer> demuxer, context.demuxer.OpenAgain());
  Micros from = expected;
  for (const auto& [number, track] : tracks) from = std::min(from, track.written);
  RETURN_IF_ERROR(demuxer->SeekBefore(plan.video ? plan.video->source.track : tracks.begin()->first,
                                      plan.origin + from));
  Micros furthest = context.output.reached();
  for (;;) {
    RETURN_IF_ERROR(context.tracker.Step());
    ASSIGN_OR_RETURN(const media::PacketPtr packet, demuxer->Read());
    if (!packet) return furthest;
    const int64_t stamp = packet->pts != AV_NOPTS_VALUE ? packet->pts : packet->dts;
    if (stamp == AV_NOPTS_VALUE || media::IsHidden(*packet)) continue;
    const AVRational time_base = demuxer->stream(packet->stream_index).time_base;
    const auto output_time = [&](int64_t ticks) {
      return ToBoundedMicros(ticks, time_base) - plan.origin;
    };
    const Micros begin = output_time(stamp);
    const Micros end = output_time(av_sat_add64(stamp, packet->duration));
    furthest = std::max(furthest, end);
    if (begin > expected + media::kLongestPause) return furthest;
    const auto found = tracks.find(packet->stream_index);
    if (found == tracks.end()) continue;
    found->second.input_end = std::max(found->second.input_end, end);
    if (begin < expected) found->second.last_begin = std::max(found->second.last_begin, begin);
  }
}

// A fade is planned before the input is decoded, and a track may then end at another time.
void CheckFades(const OutputContext& context) {
  constexpr Micros kAudioPacket = std::chrono::milliseconds(130);
  const plan::Plan& plan = context.plan;
  const auto check = [&](const std::optional<plan::Fade>& fade, int output_track, Micros step,
                         const char* what) {
    if (!fade) return;
    const Micros end = context.output.reached(output_track);
    const bool early =
        end > Micros(0) && end + step + std::min(kTolerance, fade->length / 2) < fade->end;
    if (!early && context.output.last_begin(output_track) <= fade->end + kTolerance) return;
    context.notes.Warn(plan::Warning::kFadeMissed,
                       absl::StrFormat("the %s ends after %.1f s, but its fade ends after %.1f s",
                                       what, ToSeconds(end), ToSeconds(fade->end)));
  };
  if (plan.video && !plan.IsImages())
    check(plan.video->effects.fade, 0, ToMicros(1, av_inv_q(plan.video->frame_rate)), "video");
  int output_track = plan.video ? 1 : 0;
  for (const plan::TrackPlan& track : plan.tracks) {
    // New sound that ends early has a note of its own.
    if (track.input.empty()) check(track.fade, output_track, kAudioPacket, "sound");
    ++output_track;
  }
}

}  // namespace

bool WereEndsMisjudged(const OutputContext& context) {
  const plan::Plan& plan = context.plan;
  const auto is_sidecar = [](const plan::TrackPlan& track) { return !track.input.empty(); };
  return context.notes.Has(plan::Warning::kFadeMissed) ||
         (plan.picture_end && std::ranges::any_of(plan.tracks, is_sidecar) &&
          context.output.last_begin(0) > *plan.picture_end + kTolerance);
}

absl::Status CheckLengths(const OutputContext& context, const plan::SourceInfo& source,
                          Micros from) {
  const plan::Plan& plan = context.plan;
  CheckFades(context);
  if (const int64_t frames = context.output.report().frames; plan.video && plan.video->spread &&
                                                             from == Micros(0) &&
                                                             frames != plan.video->spread->count) {
    return Error(kOutputMismatch, absl::StrFormat("%d frames were taken, and not %d", frames,
                                                  plan.video->spread->count));
  }
  // The input's times say nothing once its clock has leapt.
  if (plan.live || !plan.expected_duration || context.timeline.leaps > 0) return absl::OkStatus();
  // Each piece is made to its length as it is read.
  if (!plan.pieces.empty()) return absl::OkStatus();
  const Micros expected = *plan.expected_duration;
  ShortTracks tracks = FindShortTracks(context, expected, from);
  if (tracks.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Micros furthest, ReadToEnd(context, expected, tracks));

  const bool states_end =
      context.demuxer.MayStateEndAsDuration() && source.duration && source.start > kTolerance &&
      std::chrono::abs(*source.duration - (plan.origin + furthest)) < kTolerance;
  // An input of unknown length may well end before the duration that was asked for.
  // An index takes the length from the packets themselves, and only guesses how long the last
  // lasts.
  const bool cut_short = source.duration && context.demuxer.index() == nullptr &&
                         furthest + kTolerance < expected && !states_end;
  if (cut_short) {
    context.notes.Warn(plan::Warning::kInputCutShort,
                       absl::StrFormat("the input is cut short: %.1f s of its %.1f s are missing",
                                       ToSeconds(expected - furthest), ToSeconds(expected)));
  }
  for (const auto& [number, track] : tracks) {
    const std::optional<Micros>& stated = source.tracks[number].end;
    const Micros absent =
        stated ? std::min(*stated - plan.origin, expected) - track.input_end : Micros(0);
    if (absent > kTolerance && !cut_short && !states_end) {
      context.notes.Warn(plan::Warning::kInputCutShort,
                         absl::StrFormat("track %d is cut short: its last %.1f s are missing",
                                         number, ToSeconds(absent)));
    }
    if (track.last_begin <= track.written + track.tolerance) continue;
    const std::string loss =
        absl::StrFormat("track %d ends after %.1f s, but has %.1f s in the input", number,
                        ToSeconds(track.written), ToSeconds(std::min(track.input_end, expected)));
    if (!context.notes.Has(plan::Warning::kInputDamaged)) {
      return Error(kOutputMismatch, loss);
    }
    context.notes.Warn(plan::Warning::kInputDamaged, loss);
  }
  return absl::OkStatus();
}

}  // namespace transcoded::pipeline
