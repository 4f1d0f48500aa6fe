#include "client/cli/values.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/errors.h"

namespace transcoded::cli {
namespace {

// Far beyond any real value, and well within what the API's fields hold.
constexpr double kLargestNumber = 1e11;

absl::Status Expected(absl::string_view what) {
  return Error(kInvalidSpec, absl::StrCat("expected ", what));
}

std::string Tidy(absl::string_view text) {
  return absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
}

// Digits with at most one point: no sign, exponent, "inf" or "nan".
std::optional<double> Decimal(absl::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  double value = 0;
  if (text.find_first_not_of("0123456789.") != absl::string_view::npos ||
      !absl::SimpleAtod(text, &value) || value > kLargestNumber) {
    return std::nullopt;
  }
  return value;
}

// Whole numbers from zero up; none at all if one of them is anything else.
std::vector<int> Numbers(absl::string_view text, absl::string_view separators) {
  std::vector<int> numbers;
  for (const absl::string_view part : absl::StrSplit(text, absl::ByAnyChar(separators))) {
    if (!absl::SimpleAtoi(part, &numbers.emplace_back()) || numbers.back() < 0) return {};
  }
  return numbers;
}

// [[H:]M:]S.
std::optional<absl::Duration> ClockTime(absl::string_view text) {
  const std::vector<absl::string_view> parts = absl::StrSplit(text, ':');
  if (parts.size() > 3) return std::nullopt;
  double seconds = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    const std::optional<double> value = Decimal(parts[i]);
    if (!value || (i > 0 && *value >= 60)) return std::nullopt;
    if (i + 1 < parts.size() && *value != std::floor(*value)) return std::nullopt;
    seconds = seconds * 60 + *value;
  }
  return absl::Microseconds(std::round(seconds * 1e6));
}

// 1m30s. Abseil knows every unit but the day.
std::optional<absl::Duration> SpelledTime(absl::string_view text) {
  const std::string terse =
      absl::StrReplaceAll(text, {{"days", "d"}, {"day", "d"}, {"min", "m"}, {"sec", "s"}});
  const size_t day = terse.find('d');
  const bool has_days = day != std::string::npos;
  const std::optional<double> days = has_days ? Decimal(terse.substr(0, day)) : 0;
  const std::string rest = has_days ? terse.substr(day + 1) : terse;
  absl::Duration time;
  if (!days || (!(has_days && rest.empty()) && !absl::ParseDuration(rest, &time)) ||
      time < absl::ZeroDuration()) {
    return std::nullopt;
  }
  return absl::Hours(24) * *days + time;
}

}  // namespace

absl::StatusOr<int> ParseCount(absl::string_view text) {
  if (int count = 0; absl::SimpleAtoi(text, &count) && count > 0) return count;
  return Expected("a whole number above zero");
}

absl::StatusOr<int> ParseHeight(absl::string_view text) {
  return ParseCount(absl::StripSuffix(Tidy(text), "p"));
}

absl::StatusOr<PictureArea> ParseSize(absl::string_view text) {
  const std::vector<int> n = Numbers(absl::StrReplaceAll(text, {{"×", "x"}}), "xX:");
  if (n.size() != 2 || n[0] == 0 || n[1] == 0) return Expected("a size such as 1280x720");
  return PictureArea{.width = n[0], .height = n[1]};
}

absl::StatusOr<PictureArea> ParseCrop(absl::string_view text) {
  const std::vector<int> n = Numbers(absl::StrReplaceAll(text, {{"×", "x"}}), "xX:+");
  if (n.size() != 4 || n[0] == 0 || n[1] == 0) return Expected("WxH+X+Y, such as 1920x800+0+140");
  return PictureArea{.x = n[2], .y = n[3], .width = n[0], .height = n[1]};
}

absl::StatusOr<int64_t> ParseBitrate(absl::string_view text) {
  const std::string tidy = Tidy(text);
  absl::string_view number = tidy;
  for (const char* unit : {"bps", "bit/s", "bit"}) {
    if (absl::ConsumeSuffix(&number, unit)) break;
  }
  const double scale = absl::ConsumeSuffix(&number, "k")   ? 1e3
                       : absl::ConsumeSuffix(&number, "m") ? 1e6
                       : absl::ConsumeSuffix(&number, "g") ? 1e9
                                                           : 1;
  const double bits = Decimal(number).value_or(0) * scale;
  if (bits < 1 || bits > kLargestNumber) return Expected("bits a second, such as 3M or 800k");
  return std::llround(bits);
}

absl::StatusOr<int64_t> ParseFileSize(absl::string_view text) {
  constexpr double kLargestFile = 1e15;
  const std::string tidy = Tidy(text);
  absl::string_view number = tidy;
  const bool binary = absl::ConsumeSuffix(&number, "ib");
  if (!binary) absl::ConsumeSuffix(&number, "b");
  const size_t prefix = number.empty() ? 0 : absl::string_view("kmgt").find(number.back()) + 1;
  if (prefix > 0) number.remove_suffix(1);
  // In binary, 4.1 times a million is a hair less than it should be.
  const double bytes = std::floor(Decimal(number).value_or(0) *
                                      std::pow(binary ? 1024 : 1000, static_cast<double>(prefix)) +
                                  0.001);
  if (bytes < 1 || bytes > kLargestFile || (binary && prefix == 0))
    return Expected("a size such as 10MB, 8MiB or 500kB");
  return static_cast<int64_t>(bytes);
}

absl::StatusOr<double> ParseVmaf(absl::string_view text) {
  if (const double score = Decimal(text).value_or(0); score >= 1 && score <= 100) return score;
  return Expected("a score from 1 to 100, such as 93");
}

absl::StatusOr<absl::Duration> ParseTime(absl::string_view text) {
  const std::string tidy = Tidy(text);
  std::optional<absl::Duration> time = ClockTime(tidy);
  if (!time) time = SpelledTime(tidy);
  if (time && *time >= absl::ZeroDuration() && *time <= absl::Seconds(kLargestNumber)) return *time;
  return Expected("a time such as 90, 90s or 1:30");
}

void SetTime(absl::Duration time, google::protobuf::Duration* field) {
  field->set_seconds(absl::IDivDuration(time, absl::Seconds(1), &time));
  field->set_nanos(static_cast<int32_t>(absl::ToInt64Nanoseconds(time)));
}

absl::StatusOr<double> ParseFrameRate(absl::string_view text) {
  const std::string tidy = Tidy(text);
  const std::vector<absl::string_view> parts = absl::StrSplit(absl::StripSuffix(tidy, "fps"), '/');
  const double frames = Decimal(parts[0]).value_or(0);
  const double seconds = parts.size() == 1 ? 1 : Decimal(parts[1]).value_or(0);
  if (parts.size() <= 2 && frames > 0 && seconds > 0) return frames / seconds;
  return Expected("frames a second, such as 25, 29.97 or 30000/1001");
}

absl::StatusOr<int> ParseChannels(absl::string_view text) {
  const std::string tidy = Tidy(text);
  if (tidy == "mono") return 1;
  if (tidy == "stereo") return 2;
  if (tidy == "5.1") return 6;
  if (tidy == "7.1") return 8;
  if (auto count = ParseCount(tidy); count.ok()) return count;
  return Expected("a number of channels, or mono, stereo, 5.1 or 7.1");
}

absl::StatusOr<std::vector<std::vector<int>>> ParseTrackList(absl::string_view text) {
  std::vector<std::vector<int>> groups;
  for (const absl::string_view group : absl::StrSplit(text, ',')) {
    if (groups.emplace_back(Numbers(group, "+")).empty()) {
      return Expected("track numbers counted from 0, such as 0,2, or 0+1 to join two");
    }
  }
  return groups;
}

absl::StatusOr<int> ParseSampleRate(absl::string_view text) {
  const std::string tidy = Tidy(text);
  absl::string_view number = absl::StripSuffix(tidy, "hz");
  const double unit = absl::ConsumeSuffix(&number, "k") ? 1000 : 1;
  const double rate = Decimal(number).value_or(0) * unit;
  if (rate < 1 || rate > 1e7) return Expected("a rate such as 16000 or 44.1k");
  return static_cast<int>(std::lround(rate));
}

absl::StatusOr<double> ParseLoudness(absl::string_view text) {
  const std::string tidy = Tidy(text);
  absl::string_view number = absl::StripSuffix(tidy, "lufs");
  const double below = absl::ConsumePrefix(&number, "-") ? Decimal(number).value_or(0) : 0;
  if (below == 0) return Expected("a loudness below zero, such as -16 or -23");
  return -below;
}

absl::StatusOr<std::vector<std::string>> ParseLanguages(absl::string_view text) {
  std::vector<std::string> languages;
  for (const absl::string_view typed : absl::StrSplit(text, ',')) {
    const std::string& tag = languages.emplace_back(Tidy(typed));
    const auto plain = [](char c) { return absl::ascii_isalnum(c) || c == '-'; };
    if (tag.size() < 2 || !std::ranges::all_of(tag, plain))
      return Expected("language codes, such as eng,deu");
  }
  return languages;
}

absl::StatusOr<std::string> ParseDevice(absl::string_view text) {
  const std::string tidy = Tidy(text);
  if (tidy == "auto" || tidy == "cpu") return tidy;
  absl::string_view rest = tidy;
  if (int index = 0;
      absl::ConsumePrefix(&rest, "gpu:") && absl::SimpleAtoi(rest, &index) && index >= 0) {
    return absl::StrCat("gpu:", index);
  }
  const absl::string_view uuid = absl::StripPrefix(tidy, "gpu-");
  const auto uuid_letter = [](char c) { return absl::ascii_isxdigit(c) || c == '-'; };
  if (uuid.size() == 36 && std::all_of(uuid.begin(), uuid.end(), uuid_letter)) {
    return absl::StrCat("GPU-", uuid);
  }
  return Expected("auto, cpu, gpu:N or a GPU's UUID");
}

}  // namespace transcoded::cli
