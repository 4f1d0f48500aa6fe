#include "codec/media/subtitle_file.h"

#include <iconv.h>

#include <algorithm>
#include <cstdio>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "base/utf8.h"
#include "codec/media/ffmpeg.h"
#include "codec/media/memory_source.h"

namespace transcoded::media {
namespace {

constexpr int64_t kLargestSmallFile = 32 << 20;

absl::StatusOr<std::string> ToUtf8(std::string text, const std::string& encoding) {
  // A slash would bring options, such as one to pass over bad bytes.
  iconv_t opened = iconv_open("UTF-8", encoding.substr(0, encoding.find('/')).c_str());
  if (reinterpret_cast<intptr_t>(opened) == -1)
    return Error(kInvalidSpec, "there is no encoding named " + encoding);
  const std::unique_ptr<void, FreeByValue<iconv_close>> converter(opened);
  std::string converted(4 * text.size(), '\0');
  char* from = text.data();
  char* to = converted.data();
  size_t left = text.size();
  size_t room = converted.size();
  // Some character sets hold back a letter, in case an accent follows.
  if (iconv(converter.get(), &from, &left, &to, &room) == SIZE_MAX ||
      iconv(converter.get(), nullptr, nullptr, &to, &room) == SIZE_MAX) {
    return Error(kBadInput,
                 absl::StrCat("it is not in ", encoding, ", from byte ", text.size() - left));
  }
  converted.resize(converted.size() - room);
  return converted;
}

// By libavformat's own pattern.
bool IsSrtTimes(const std::string& line) {
  int read = 0;
  // NOLINTNEXTLINE(cert-err34-c): no number is kept.
  return std::sscanf(line.c_str(), "%*d:%*d:%*d%*1[,.]%*d --> %*d:%*d:%*d%*1[,.]%*d%n", &read) ==
             0 &&
         read > 0;
}

// libavformat takes an SRT cue whose times it cannot read for more text of the cue before. Such
// times are known by following the next cue's number, or by their arrow.
absl::Status CheckSrtTimes(absl::string_view text) {
  constexpr size_t kLongestQuote = 60;
  constexpr int kFewestDigits = 4;
  text = absl::StripPrefix(text, "\xEF\xBB\xBF");
  if (absl::StartsWith(text, "WEBVTT") || absl::StrContains(text, "[Events]"))
    return absl::OkStatus();
  int64_t next_cue = 1;
  absl::string_view previous;
  const char line_end = absl::StrContains(text, '\n') ? '\n' : '\r';
  for (const absl::string_view whole : absl::StrSplit(text, line_end)) {
    const absl::string_view line = absl::StripAsciiWhitespace(whole);
    const absl::string_view before = std::exchange(previous, line);
    if (std::ranges::count_if(line, absl::ascii_isdigit) < kFewestDigits) continue;
    const std::string times(line.substr(0, kLongestQuote));
    int number = 0;
    const bool numbered = absl::SimpleAtoi(absl::StripSuffix(before, "."), &number);
    if (IsSrtTimes(times)) {
      next_cue = (numbered ? number : next_cue) + 1;
      continue;
    }
    const bool has_arrow = absl::ascii_isdigit(line[0]) && absl::StrContains(line, "->") &&
                           absl::StrContains(line, ':');
    if ((numbered && number == next_cue) || (has_arrow && (numbered || before.empty()))) {
      return Error(kBadInput, absl::StrCat("the times \"", utf8::replace_invalid(times),
                                           "\" are not written as 00:00:01,000 --> 00:00:02,000"));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> ReadSmallFile(ByteSource& file) {
  const int64_t size = file.size().value_or(0);
  if (size > kLargestSmallFile) return Error(kInputOverLimit, "it is larger than 32 MiB");
  std::string bytes(size, '\0');
  for (int64_t at = 0; at < size;) {
    ASSIGN_OR_RETURN(
        const size_t count,
        file.Read(at, {reinterpret_cast<uint8_t*>(bytes.data()) + at, bytes.size() - at}));
    if (count == 0) return Error(kInputChanged, "it became shorter while it was being read");
    at += static_cast<int64_t>(count);
  }
  return bytes;
}

absl::StatusOr<std::unique_ptr<ByteSource>> ReadSubtitleFile(ByteSource& file,
                                                             const std::string& encoding) {
  ASSIGN_OR_RETURN(std::string text, ReadSmallFile(file));
  const bool is_utf16 = text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF");
  if (!encoding.empty() || is_utf16) {
    ASSIGN_OR_RETURN(text, ToUtf8(std::move(text), encoding.empty() ? "UTF-16" : encoding));
  } else if (!utf8::is_valid(text.begin(), text.end()) ||
             text.substr(0, 2).find('\0') != std::string::npos) {
    return Error(kBadInput,
                 "it is not text in UTF-8; name its encoding, as in FILE,encoding=windows-1252");
  }
  RETURN_IF_ERROR(CheckSrtTimes(text));
  return std::make_unique<MemorySource>(std::vector<uint8_t>(text.begin(), text.end()));
}

}  // namespace transcoded::media
