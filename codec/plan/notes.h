#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace transcoded::plan {

// A kind of note that scripts can match by its code.
enum class Warning {
  kInputDamaged,
  kInputCutShort,
  kEditsIgnored,
  kTrackDropped,
  kDataTrackDropped,
  kCoverArtDropped,
  kChaptersDropped,
  kPictureInfoDropped,
  kSubtitleTextReplaced,
  kFramesDropped,
  kSourceInterrupted,
  kLoudnessMissed,
  kFadeMissed,
  kTargetMissed,
  // These two lose no content, so a strict job allows them.
  kMetadataDropped,
  kTimestampsRepaired,
};

// What a job has to tell its client. Repeats are left out, and a damaged file cannot flood it.
class Notes {
 public:
  void Add(std::string note);
  void Warn(Warning warning, std::string note);
  // Each line gets the prefix.
  void AddAll(const Notes& others, const std::string& prefix = "");

  const std::vector<std::string>& lines() const { return lines_; }
  std::vector<std::string> WarningCodes() const;
  bool Has(Warning warning) const { return warnings_.contains(warning); }

  // For a strict job: fails with kContentLost, naming each kind of loss.
  absl::Status CheckNothingIsLost() const;

 private:
  std::vector<std::string> lines_;
  // Each with its first note.
  std::map<Warning, std::string> warnings_;
};

}  // namespace transcoded::plan
