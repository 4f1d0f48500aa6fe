#include "codec/nvidia/features.h"

#include <optional>

namespace transcoded::nvidia {
namespace {

std::optional<bool> Works(const Verdicts& verdicts, const std::string& name) {
  const auto found = verdicts.find(name);
  return found != verdicts.end() ? std::optional(found->second) : std::nullopt;
}

// A codec that fails at 8 bits is not trusted at 10.
void RemoveFailedFormats(Feature feature, const Verdicts& verdicts, EngineCapabilities& engine) {
  std::erase_if(engine.formats, [&](const CodecSupport& format) {
    return Works(verdicts, FeatureName(feature, format.codec)) == false ||
           Works(verdicts, FeatureName(feature, format.codec, format.bit_depth)) == false;
  });
}

}  // namespace

EngineCapabilities UsableDecoder(EngineCapabilities claimed, const Verdicts& verdicts) {
  RemoveFailedFormats(Feature::kDecoding, verdicts, claimed);
  return claimed;
}

EngineCapabilities UsableEncoder(EngineCapabilities claimed, const Verdicts& verdicts) {
  RemoveFailedFormats(Feature::kEncoding, verdicts, claimed);
  for (CodecSupport& format : claimed.formats) {
    const auto works = [&](Feature feature) {
      return Works(verdicts, FeatureName(feature, format.codec));
    };
    // Adaptive quantisation and multipass go with the feature whose test first uses them.
    if (works(Feature::kBFrames) == false) {
      format.max_b_frames = 0;
      format.spatial_aq = false;
    }
    if (works(Feature::kLookahead) == false)
      format.lookahead = format.temporal_aq = format.multipass = false;
    if (works(Feature::kLowLatency) == false) format.low_latency = false;
    format.session_reuse = works(Feature::kSessionReuse) == true;
  }
  return claimed;
}

}  // namespace transcoded::nvidia
