#include "codec/media/cue_flattener.h"

#include <algorithm>

#include "base/status_macros.h"

namespace transcoded::media {
namespace {

// More lines than a screen holds. Karaoke effects have hundreds.
constexpr size_t kMostShown = 32;

}  // namespace

absl::Status CueFlattener::Add(Cue cue) {
  if (cue.lines.empty() || cue.end == cue.begin) return absl::OkStatus();
  RETURN_IF_ERROR(AdvanceTo(cue.begin));
  if (cue.begin > position_) RETURN_IF_ERROR(EmitUntil(cue.begin));
  if (cue.end <= position_ || shown_.size() == kMostShown) {
    ++lost_cues_;
  } else {
    shown_.push_back(std::move(cue));
  }
  return absl::OkStatus();
}

absl::Status CueFlattener::AdvanceTo(int64_t time) {
  while (!shown_.empty()) {
    const int64_t end = std::ranges::min_element(shown_, {}, &Cue::end)->end;
    if (end > time) break;
    RETURN_IF_ERROR(EmitUntil(end));
    std::erase_if(shown_, [&](const Cue& cue) { return cue.end == end; });
  }
  return absl::OkStatus();
}

absl::Status CueFlattener::EmitUntil(int64_t end) {
  Cue range{.begin = std::exchange(position_, end), .end = end};
  for (const Cue& cue : shown_) {
    range.lines.insert(range.lines.end(), cue.lines.begin(), cue.lines.end());
  }
  return shown_.empty() ? absl::OkStatus() : sink_(std::move(range));
}

}  // namespace transcoded::media
