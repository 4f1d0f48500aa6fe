#include "codec/plan/cuda_plan.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "codec/plan/level.h"

namespace transcoded::plan {
namespace {

// `auto` uses it at this preset and the faster ones.
constexpr Preset kSlowestAutoCudaPreset = Preset::kFast;

std::vector<std::string> TuningBeyondCuda(const Tuning& tuning) {
  const std::pair<bool, std::string> settings[] = {
      {tuning.nvenc_preset.has_value(), "preset"},
      {tuning.b_frames > kMostCudaBFrames, absl::StrCat("b-frames above ", kMostCudaBFrames)},
      {tuning.references > 1, "refs above 1"},
      {tuning.temporal_aq.has_value(), "temporal-aq"},
      {tuning.aq_strength.has_value(), "aq-strength"},
      {tuning.multipass.has_value(), "multipass"}};
  std::vector<std::string> names;
  for (const auto& [beyond, name] : settings) {
    if (beyond) names.push_back(name);
  }
  return names;
}

}  // namespace

std::string WhyNotCudaEncoder(const EncoderSettings& settings, EncoderChoice choice) {
  if (choice != EncoderChoice::kAuto && choice != EncoderChoice::kCuda)
    return "another encoder was asked for";
  if (settings.codec == VideoCodec::kJpeg) return "";
  if (settings.codec != VideoCodec::kH264)
    return "the CUDA encoder makes only H.264 and JPEG stills";
  if (settings.profile == Profile::kBaseline) return "the CUDA encoder has no baseline profile";
  if (const std::vector<std::string> lacking = TuningBeyondCuda(settings.tuning);
      !lacking.empty()) {
    return "the CUDA encoder cannot be given this tuning: " + absl::StrJoin(lacking, ", ");
  }
  if (PossibleLevels(settings).empty())
    return "the CUDA encoder keeps to a level, and none holds these pictures";
  if (choice == EncoderChoice::kAuto && settings.preset > kSlowestAutoCudaPreset)
    return "the CUDA encoder compresses less than x264 at this preset";
  return "";
}

}  // namespace transcoded::plan
