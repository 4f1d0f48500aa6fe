#include "codec/media/quicktime_tags.h"

#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/status_macros.h"
#include "codec/media/output_tags.h"
#include "codec/plan/tags.h"

namespace transcoded::media {
namespace {

constexpr size_t kBoxHeaderBytes = 8;
constexpr const char* kLocationAtom = "\251xyz";
constexpr const char* kToolAtom = "\251too";

std::string BigEndianText(uint64_t value, int bytes = 4) {
  std::string text;
  while (bytes-- > 0) text.push_back(static_cast<char>(value >> (8 * bytes)));
  return text;
}

std::string MakeBox(const std::string& type, const std::string& contents) {
  return absl::StrCat(BigEndianText(kBoxHeaderBytes + contents.size()), type, contents);
}

// As in "+48.8577+002.2950/".
bool IsIso6709(const std::string& value) {
  return value.size() > 1 && value.size() < 100 && (value[0] == '+' || value[0] == '-') &&
         absl::ascii_isdigit(value[1]);
}

// Matroska has its names in capitals, and a reader of a phone's keys looks for an exact match.
std::string KeyOf(const std::string& name) {
  if (!name.starts_with("COM.")) return name;
  return absl::StrReplaceAll(absl::AsciiStrToLower(name), {{"iso6709", "ISO6709"}});
}

// Takes `size` bytes off the box at `offset`.
void ShrinkBox(std::string& bytes, size_t offset, size_t size) {
  uint64_t length = 0;
  for (const char byte : bytes.substr(offset, 4)) length = length << 8 | static_cast<uint8_t>(byte);
  bytes.replace(offset, 4, BigEndianText(length - size));
}

}  // namespace

absl::Status QuickTimeTags::Reserve(plan::Container container, AVFormatContext& format) {
  constexpr int kUndeterminedLanguage = 0x55C4;
  constexpr int kUtf8 = 1;
  std::string keys;
  std::string items;
  int count = 0;
  for (const std::string& name : TagNames(format.metadata)) {
    const std::string value = TagOf(format.metadata, name.c_str());
    if (plan::FitsAtom(name, value, container)) continue;
    RETURN_IF_ERROR(SetTag(format.metadata, name, ""));
    if (absl::EqualsIgnoreCase(name, "location") && IsIso6709(value)) {
      location_box_ = MakeBox(kLocationAtom, BigEndianText(value.size(), 2) +
                                                 BigEndianText(kUndeterminedLanguage, 2) + value);
      continue;
    }
    keys += MakeBox("mdta", KeyOf(name));
    items += MakeBox(BigEndianText(++count),
                     MakeBox("data", BigEndianText(kUtf8) + BigEndianText(0) + value));
  }
  if (count > 0) {
    const std::string handler = std::string(8, '\0') + "mdta" + std::string(14, '\0');
    meta_box_ =
        MakeBox("meta", MakeBox("hdlr", handler) +
                            MakeBox("keys", BigEndianText(0) + BigEndianText(count) + keys) +
                            MakeBox("ilst", items));
  }
  is_mov_ = container == plan::Container::kMov;
  filler_.assign(location_box_.size() + meta_box_.size(), '#');
  return SetTag(format.metadata, is_mov_ ? "xmp" : "encoding_tool", filler_);
}

absl::Status QuickTimeTags::Write(const HeaderReader& read, ByteSink& file) const {
  if (filler_.empty()) return absl::OkStatus();
  const absl::Status no_room = Error(kInternal, "the output has no room for its tags");
  const std::optional<Mp4UserData> found = FindMp4UserData(read);
  if (!found) return no_room;
  const std::vector<uint8_t> old = read(found->begin, found->end - found->begin);
  std::string contents(old.begin(), old.end());
  const std::string filler_box =
      is_mov_ ? MakeBox("XMP_", filler_)
              : MakeBox(kToolAtom, MakeBox("data", BigEndianText(1) + BigEndianText(0) + filler_));
  const size_t at = contents.find(filler_box);
  if (at == std::string::npos || (!is_mov_ && found->around_items.empty())) return no_room;
  contents.erase(at, filler_box.size());
  if (!is_mov_) {
    for (const int64_t box : found->around_items)
      ShrinkBox(contents, box - found->begin, filler_box.size());
  }
  const std::string spare(filler_box.size() - filler_.size() - kBoxHeaderBytes, '\0');
  const std::string boxes =
      MakeBox("udta", contents + location_box_) + meta_box_ + MakeBox("free", spare);
  if (boxes.size() != kBoxHeaderBytes + (found->end - found->begin)) return no_room;
  return file.Write(found->begin - static_cast<int64_t>(kBoxHeaderBytes), BytesOf(boxes));
}

}  // namespace transcoded::media
