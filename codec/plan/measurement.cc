#include "codec/plan/measurement.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "base/errors.h"

namespace transcoded::plan {

absl::Status CheckOnlyMeasures(const Request& request, const char* output) {
  const RenditionRequest wanted =
      request.renditions.empty() ? RenditionRequest{} : request.renditions.front();
  const AudioRequest& audio = request.audio;
  const SubtitleRequest& subtitles = request.subtitles;
  const std::pair<bool, const char*> conflicts[] = {
      {request.live, "be live"},
      {request.renditions.size() > 1 || request.ladder, "have several renditions"},
      {wanted.size != Size{} || wanted.fit != Fit::kContain, "have a size"},
      {request.score, "be scored"},
      {request.frame_rate != 0, "have a frame rate"},
      {wanted.codec || wanted.quality || wanted.bitrate || wanted.max_bitrate != 0 ||
           wanted.preset != Preset::kBalanced || wanted.hdr != HdrMode::kAuto ||
           wanted.keyframe_interval || !wanted.profile.empty() || !wanted.level.empty() ||
           wanted.encoder != EncoderChoice::kAuto || !wanted.tune.empty(),
       "have a codec or an encoder's settings"},
      {(audio.codec != AudioCodec::kAuto && audio.codec != AudioCodec::kNone) ||
           audio.HasSettings() || audio.ChoosesTracks() || !audio.input.empty(),
       "have sound"},
      {!subtitles.languages.empty() || !subtitles.files.empty() || subtitles.Burns(),
       "have subtitles"},
      {!request.overlays.empty() || request.fade != Micros(0), "have an overlay or a fade"}};
  for (const auto& [conflict, what] : conflicts) {
    if (conflict) return Error(kInvalidSpec, absl::StrCat(output, " cannot ", what));
  }
  return absl::OkStatus();
}

}  // namespace transcoded::plan
