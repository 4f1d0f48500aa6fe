#include "codec/media/subtitle_file.h"

#include <iconv.h>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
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
  // libavformat knows UTF-16 by its byte order mark.
  const bool marked = text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF");
  if (!encoding.empty()) {
    ASSIGN_OR_RETURN(text, ToUtf8(std::move(text), encoding));
  } else if (!marked && (!utf8::is_valid(text.begin(), text.end()) ||
                         text.substr(0, 2).find('\0') != std::string::npos)) {
    return Error(kBadInput,
                 "it is not text in UTF-8; name its encoding, as in FILE,encoding=windows-1252");
  }
  return std::make_unique<MemorySource>(std::vector<uint8_t>(text.begin(), text.end()));
}

}  // namespace transcoded::media
