#include "codec/media/subtitle_file.h"

#include <iconv.h>

#include <algorithm>
#include <cstdio>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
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

// Within a cue's text, where dates may stand, only an arrow marks a line as times.
bool LooksLikeTimes(absl::string_view line, bool between_cues) {
  if (line.empty() || !absl::ascii_isdigit(line[0])) return false;
  if (absl::StrContains(line, "->") && absl::StrContains(line, ':')) return true;
  const auto is_separator = [](char c) { return c == ':' || c == '.' || c == ','; };
  return between_cues && std::ranges::count_if(line, is_separator) >= 4 &&
         std::ranges::none_of(line, absl::ascii_isalpha);
}

// libavformat takes an SRT cue whose times it cannot read for more text of the cue before.
absl::Status CheckSrtTimes(absl::string_view text) {
  constexpr size_t kLongestQuote = 60;
  if (absl::StartsWith(absl::StripPrefix(text, "\xEF\xBB\xBF"), "WEBVTT") ||
      absl::StrContains(text, "[Events]"))
    return absl::OkStatus();
  bool may_begin_cue = true;
  bool between_cues = true;
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    line = absl::StripAsciiWhitespace(line);
    const bool is_times = may_begin_cue && LooksLikeTimes(line, between_cues);
    may_begin_cue = std::ranges::all_of(line, absl::ascii_isdigit);
    between_cues = line.empty() || (between_cues && may_begin_cue);
    if (!is_times) continue;
    const std::string times(line.substr(0, kLongestQuote));
    int read = 0;
    // NOLINTNEXTLINE(cert-err34-c): no number is kept.
    if (std::sscanf(times.c_str(), "%*d:%*d:%*d%*1[,.]%*d --> %*d:%*d:%*d%*1[,.]%*d%n", &read) ==
            0 &&
        read > 0)
      continue;
    return Error(kBadInput, absl::StrCat("the times \"", utf8::replace_invalid(times),
                                         "\" are not written as 00:00:01,000 --> 00:00:02,000"));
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
