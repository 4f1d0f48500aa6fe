#include "codec/plan/notes.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/errors.h"

namespace transcoded::plan {
namespace {

constexpr size_t kMostNotes = 200;

// Scripts rely on these.
const char* CodeOf(Warning warning) {
  constexpr const char* kCodes[] = {
      "INPUT_DAMAGED",      "INPUT_CUT_SHORT",      "EDITS_IGNORED",
      "TRACK_DROPPED",      "DATA_TRACK_DROPPED",   "COVER_ART_DROPPED",
      "CHAPTERS_DROPPED",   "PICTURE_INFO_DROPPED", "SUBTITLE_TEXT_REPLACED",
      "FRAMES_DROPPED",     "SOURCE_INTERRUPTED",   "LOUDNESS_MISSED",
      "FADE_MISSED",        "TARGET_MISSED",        "METADATA_DROPPED",
      "TIMESTAMPS_REPAIRED"};
  static_assert(std::size(kCodes) == static_cast<size_t>(Warning::kTimestampsRepaired) + 1);
  return kCodes[static_cast<size_t>(warning)];
}

bool LosesContent(Warning warning) {
  return warning != Warning::kMetadataDropped && warning != Warning::kTimestampsRepaired;
}

}  // namespace

void Notes::Add(std::string note) {
  if (lines_.size() < kMostNotes && std::ranges::find(lines_, note) == lines_.end()) {
    lines_.push_back(std::move(note));
  }
}

void Notes::Warn(Warning warning, std::string note) {
  warnings_.try_emplace(warning, note);
  Add(std::move(note));
}

void Notes::AddAll(const Notes& others, const std::string& prefix) {
  for (const std::string& note : others.lines_) Add(prefix + note);
  for (const auto& [warning, note] : others.warnings_)
    warnings_.try_emplace(warning, prefix + note);
}

std::vector<std::string> Notes::WarningCodes() const {
  std::vector<std::string> codes;
  codes.reserve(warnings_.size());
  for (const auto& [warning, note] : warnings_) codes.emplace_back(CodeOf(warning));
  return codes;
}

absl::Status Notes::CheckNothingIsLost() const {
  std::vector<std::string> losses;
  for (const auto& [warning, note] : warnings_) {
    if (LosesContent(warning)) losses.push_back(absl::StrCat(CodeOf(warning), " (", note, ")"));
  }
  if (losses.empty()) return absl::OkStatus();
  return Error(kContentLost, "a strict job may lose nothing: " + absl::StrJoin(losses, ", "));
}

}  // namespace transcoded::plan
