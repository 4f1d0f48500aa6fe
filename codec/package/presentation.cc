#include "codec/package/presentation.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace transcoded::package {

int64_t BitrateMeter::Run::BitsPerSecond() const {
  return av_rescale(bytes, 8'000'000, std::max<int64_t>(duration.count(), 1));
}

void BitrateMeter::Add(Micros duration, int64_t bytes) {
  all_ = {all_.duration + duration, all_.bytes + bytes};
  runs_.emplace_back();
  for (Run& run : runs_) run = {run.duration + duration, run.bytes + bytes};
  // A segment that is too long by itself still counts.
  while (runs_.size() > 1 && runs_.front().duration > target_ * 3 / 2) runs_.pop_front();
  for (const Run& run : runs_) {
    if (run.duration >= target_ / 2) peak_ = std::max(peak_, run.BitsPerSecond());
  }
}

void BitrateMeter::Promise(int64_t average, int64_t peak) {
  all_ = {std::chrono::seconds(8), average};
  peak_ = peak;
}

int64_t BitrateMeter::average() const { return all_.BitsPerSecond(); }

std::string MediaStream::InitName(int64_t period) const {
  return absl::StrCat(stem, "-init", period > 0 ? absl::StrCat(period + 1) : "", ".mp4");
}

std::string MediaStream::SegmentName(int64_t number) const {
  const bool text = kind == plan::TrackKind::kSubtitle;
  if (text && !segmented_text) return stem + ".vtt";
  return absl::StrCat(stem, "-", absl::Dec(number, absl::kZeroPad5),
                      text          ? ".vtt"
                      : ts_segments ? ".ts"
                                    : ".m4s");
}

std::string MediaStream::PartName(int64_t segment, int part) const {
  return absl::StrCat(stem, "-", absl::Dec(segment, absl::kZeroPad5), ".", part, ".m4s");
}

std::string MediaStream::SegmentTemplate() const { return stem + "-$Number%05d$.m4s"; }

std::vector<const MediaStream*> Presentation::OfKind(plan::TrackKind kind) const {
  std::vector<const MediaStream*> found = streams;
  std::erase_if(found, [kind](const MediaStream* stream) { return stream->kind != kind; });
  return found;
}

std::string TimeOfDay(absl::Time time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", time, absl::UTCTimeZone());
}

}  // namespace transcoded::package
