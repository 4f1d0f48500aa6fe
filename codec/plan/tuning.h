#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "codec/plan/request.h"

namespace transcoded::plan {

// NVENC holds at most this many pictures for its B-frames and its lookahead together.
inline constexpr int kMostHeldPictures = 31;
// With more, x265 finds that its B-pyramid fits no profile.
inline constexpr int kMostX265References = 6;

// In the order of NVENC's own values.
enum class Multipass { kOff, kQuarter, kFull };

// The settings of `--tune`. What is unset follows the preset.
struct Tuning {
  // NVENC's P1 to P7.
  std::optional<int> nvenc_preset;
  std::optional<int> b_frames;
  std::optional<bool> b_references;
  std::optional<int> lookahead;
  std::optional<int> references;
  std::optional<bool> spatial_aq;
  std::optional<bool> temporal_aq;
  std::optional<int> aq_strength;
  std::optional<Multipass> multipass;
  std::optional<bool> high_tier;
  std::optional<int> qp;
  // Takes the place of the rate's quality. The parameter sets should not depend on it.
  std::optional<double> fine_quality;
  bool operator==(const Tuning&) const = default;
};

// Takes FFmpeg's spellings too.
absl::StatusOr<Tuning> ParseTuning(const std::map<std::string, std::string>& settings,
                                   VideoCodec codec);

bool NamesConstantQp(const RenditionRequest& wanted);
bool NamesFineQuality(const RenditionRequest& wanted);

// The names of those that the codec's software encoder does not have.
std::vector<std::string> TuningBeyondSoftware(const Tuning& tuning, VideoCodec codec,
                                              bool named_level);

}  // namespace transcoded::plan
