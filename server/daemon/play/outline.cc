#include "server/daemon/play/outline.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace transcoded::play {
namespace {

wire::Excerpt SegmentOf(const wire::Outline& outline, int index, int64_t number) {
  const wire::Outline::Stream& stream = outline.streams(index);
  const auto cut = [&](int64_t count) {
    if (stream.interval_us() > 0) return count * stream.interval_us();
    const auto& steps = outline.cut_steps_us();
    return std::accumulate(steps.begin(), steps.begin() + std::min<int64_t>(count, steps.size()),
                           int64_t{0});
  };
  wire::Excerpt excerpt;
  excerpt.set_stream(index);
  excerpt.set_copied(stream.copied());
  excerpt.set_number(number);
  excerpt.set_file_name(stream.init_name());
  if (number == 0) return excerpt;
  excerpt.set_last(number == stream.segments());
  excerpt.set_begin_us(cut(number - 1));
  excerpt.set_end_us(excerpt.last() ? stream.end_us() : cut(number));
  excerpt.set_file_name(
      absl::StrCat(stream.prefix(), absl::Dec(number, absl::kZeroPad5), stream.suffix()));
  return excerpt;
}

}  // namespace

std::optional<wire::Excerpt> FindExcerpt(const wire::Outline& outline, const std::string& name) {
  for (int index = 0; index < outline.streams_size(); ++index) {
    const wire::Outline::Stream& stream = outline.streams(index);
    if (name == stream.init_name()) return SegmentOf(outline, index, 0);
    absl::string_view digits = name;
    int64_t number = 0;
    if (absl::ConsumePrefix(&digits, stream.prefix()) &&
        absl::ConsumeSuffix(&digits, stream.suffix()) && absl::SimpleAtoi(digits, &number) &&
        number >= 1 && number <= stream.segments()) {
      wire::Excerpt excerpt = SegmentOf(outline, index, number);
      if (excerpt.file_name() == name) return excerpt;
    }
  }
  return std::nullopt;
}

std::optional<wire::Excerpt> NextExcerpt(const wire::Outline& outline,
                                         const wire::Excerpt& excerpt) {
  // A player that asks for the initialisation segment may go on anywhere.
  if (excerpt.number() == 0 || excerpt.last() || !outline.streams(excerpt.stream()).continuous())
    return std::nullopt;
  return SegmentOf(outline, excerpt.stream(), excerpt.number() + 1);
}

}  // namespace transcoded::play
