#include "codec/plan/effects_plan.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "codec/plan/language.h"
#include "codec/plan/track_plan.h"

namespace transcoded::plan {
namespace {

constexpr int kMostOverlays = 8;

absl::Status CheckOverlay(const Overlay& overlay) {
  const std::pair<bool, const char*> faults[] = {
      {!(overlay.width_percent >= 0 && overlay.width_percent <= 100),
       "its width must be at most 100%"},
      {!(overlay.margin_percent >= 0 && overlay.margin_percent <= 50),
       "its margin must be from 0 to 50%"},
      {!(overlay.opacity >= 0 && overlay.opacity <= 1), "its opacity must be from 0 to 1"},
      {overlay.shown.end <= overlay.shown.start, "it must go after it appears"}};
  for (const auto& [fault, why] : faults) {
    if (fault) return Error(kInvalidSpec, absl::StrCat("the overlay ", overlay.input, ": ", why));
  }
  return absl::OkStatus();
}

absl::StatusOr<BurnPlan> ChooseBurnt(const SourceInfo& source, const SubtitleRequest& wanted) {
  if (wanted.burn_file) return BurnPlan{wanted.burn_file->input};
  const std::vector<int> all = TracksOfKind(source, TrackKind::kSubtitle);
  std::vector<int> tracks;
  if (wanted.burn_language) tracks = TracksInLanguages(source, all, {*wanted.burn_language});
  if (const int number = wanted.burn_track.value_or(-1); number >= 0 && number < std::ssize(all))
    tracks = {all[number]};
  if (tracks.empty()) {
    return Error(
        kInvalidSpec,
        absl::StrCat("there is no subtitle track ",
                     wanted.burn_language.value_or(absl::StrCat(wanted.burn_track.value_or(0))),
                     " to burn in: counted from 0, the input has ", LanguagesOf(source, all)));
  }
  const int chosen = FullestSubtitles(source, tracks);
  const TrackInfo& track = source.tracks[chosen];
  if (!track.decodable || track.codec == "dvb_teletext") {
    return Error(kBadInput, absl::StrCat("subtitles in ", track.codec, " cannot be burnt in"));
  }
  return BurnPlan{.track = chosen};
}

// That of the last to end, where tracks are joined.
std::optional<Micros> EndOf(const SourceInfo& source, const TrackPlan& track) {
  std::optional<Micros> end = source.tracks[track.track].end;
  for (const int member : track.joined) {
    if (!source.tracks[member].end) return std::nullopt;
    end = std::max(end, source.tracks[member].end);
  }
  return end;
}

absl::StatusOr<Fade> PlanFade(const Request& request, const Plan& plan) {
  const std::optional<Micros> end =
      plan.video || !request.audio.input.empty() ? plan.picture_end : plan.expected_duration;
  if (plan.IsSingleStill()) return Error(kInvalidSpec, "a single still cannot fade");
  if (!end)
    return Error(kInvalidSpec,
                 "the input does not say how long it is, so a fade needs a duration or an end");
  if (2 * request.fade > *end) {
    return Error(
        kInvalidSpec,
        absl::StrFormat("the fade is longer than half of the output's %.3f s", ToSeconds(*end)));
  }
  return Fade{request.fade, *end};
}

// Editing programs often start their subtitles' clock at one hour.
void WarnOfLateCues(const SourceInfo& source, const SubtitleRequest& wanted, Notes& notes) {
  for (const SubtitleFile& file : wanted.AllFiles()) {
    const Micros first = source.Input(file.input).first_cue;
    if (first < source.duration.value_or(Micros::max())) continue;
    notes.Warn(Warning::kTrackDropped,
               absl::StrFormat("%s: its first cue is at %.1f s, after the input's end", file.input,
                               ToSeconds(first)));
  }
}

}  // namespace

absl::Status CheckEffects(const Request& request) {
  const SubtitleRequest& subtitles = request.subtitles;
  const std::pair<bool, const char*> needs_file[] = {
      {!request.pieces.empty(), "be joined from pieces"},
      {request.fade != Micros(0), "fade"},
      {subtitles.Burns(), "have subtitles burnt in"},
      {!subtitles.files.empty() || !request.audio.input.empty(),
       "take subtitles or sound from a file"}};
  for (const auto& [wanted, what] : needs_file) {
    if (wanted && request.live)
      return Error(kInvalidSpec, absl::StrCat("a live stream cannot ", what));
  }
  if (request.fade < Micros(0)) return Error(kInvalidSpec, "a fade cannot be negative");
  if (std::ssize(request.overlays) > kMostOverlays) {
    return Error(kInvalidSpec, absl::StrCat("an output has at most ", kMostOverlays, " overlays"));
  }
  for (const Overlay& overlay : request.overlays) RETURN_IF_ERROR(CheckOverlay(overlay));
  return absl::OkStatus();
}

absl::Status PlanEffects(const SourceInfo& source, const Request& request, Plan& plan) {
  EffectsPlan effects{.overlays = request.overlays, .source_start = plan.start_offset};
  if (!plan.video && (effects.Any() || request.subtitles.Burns())) {
    return Error(kInvalidSpec, "the output has no pictures to draw an overlay or subtitles on");
  }
  for (const Overlay& overlay : effects.overlays) {
    if (overlay.shown.start < plan.expected_duration.value_or(Micros::max())) continue;
    plan.notes.Add(absl::StrFormat("%s is never shown: it begins at %.1f s, after the output's end",
                                   overlay.input, ToSeconds(overlay.shown.start)));
  }
  if (plan.pieces.empty()) WarnOfLateCues(source, request.subtitles, plan.notes);
  if (request.subtitles.Burns()) {
    ASSIGN_OR_RETURN(const BurnPlan burn, ChooseBurnt(source, request.subtitles));
    effects.burn = burn;
  }
  if (request.fade > Micros(0)) {
    ASSIGN_OR_RETURN(effects.fade, PlanFade(request, plan));
    for (TrackPlan& track : plan.tracks) {
      if (track.kind != TrackKind::kAudio) continue;
      Fade& fade = track.fade.emplace(effects.fade.value());
      if (!track.input.empty()) continue;
      // The input's own sound may end before or after its video.
      fade.end = plan.expected_duration.value_or(fade.end);
      if (const std::optional<Micros> end = EndOf(source, track))
        fade.end = std::clamp(*end - plan.origin, fade.length, fade.end);
    }
  }
  for (const VariantPlan& variant : plan.variants) {
    if (variant.rendition)
      effects.full_width = std::max(effects.full_width, variant.rendition->encoder.size.width);
  }
  if (plan.video) plan.video->effects = std::move(effects);
  return absl::OkStatus();
}

}  // namespace transcoded::plan
