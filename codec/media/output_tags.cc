#include "codec/media/output_tags.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/status_macros.h"
#include "codec/plan/tags.h"

namespace transcoded::media {
namespace {

bool IsTitledByName(const AVStream& stream) { return TagOf(stream.metadata, "title").empty(); }

// MP4's name for a track's handler is a title to many players, but most writers put their own name
// there, as in "SoundHandler".
bool HasOwnHandlerName(const AVStream& stream) {
  const std::string name = TagOf(stream.metadata, "handler_name");
  const std::string lowered = absl::AsciiStrToLower(name);
  constexpr const char* kStock[] = {"handle", "core media", "produced by", "gopro",      "gpac",
                                    "dji.",   "ambarella",  "avc coding",  "hevc coding"};
  return !name.empty() && name != TitleOf(stream) &&
         std::ranges::none_of(kStock,
                              [&](const char* word) { return absl::StrContains(lowered, word); });
}

template <class Predicate>
absl::Status CopyTagsIf(const AVDictionary* from, AVDictionary*& to, Predicate is_kept) {
  for (const AVDictionaryEntry* tag = nullptr;
       (tag = av_dict_get(from, "", tag, AV_DICT_IGNORE_SUFFIX)) != nullptr;) {
    if (is_kept(tag->key)) RETURN_IF_ERROR(SetTag(to, tag->key, tag->value));
  }
  return absl::OkStatus();
}

// Some languages have two codes in ISO 639-2. libavformat's table for MOV knows one, and drops the
// other.
absl::Status RespellLanguageForMov(AVDictionary** tags) {
  constexpr std::pair<absl::string_view, const char*> kSpellings[] = {
      {"deu", "ger"}, {"fre", "fra"}, {"nld", "dut"}, {"swe", "sve"},
      {"ell", "gre"}, {"isl", "ice"}, {"zho", "chi"}};
  const AVDictionaryEntry* language = av_dict_get(*tags, "language", nullptr, 0);
  for (const auto& [dropped, known] : kSpellings) {
    if (language != nullptr && dropped == language->value) {
      return CheckAv(av_dict_set(tags, "language", known, 0), "tagging");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status SetTag(AVDictionary*& tags, const std::string& name, const std::string& value) {
  return CheckAv(av_dict_set(&tags, name.c_str(), value.empty() ? nullptr : value.c_str(), 0),
                 "tagging");
}

std::string TitleOf(const AVStream& stream) {
  return TagOf(stream.metadata, IsTitledByName(stream) ? "name" : "title");
}

std::vector<std::string> TrackTagNames(const AVStream& stream) {
  std::vector<std::string> names = TagNames(stream.metadata);
  for (std::string& name : names) {
    if (absl::EqualsIgnoreCase(name, "name") && IsTitledByName(stream)) name = "title";
  }
  std::erase_if(names, [&](const std::string& name) {
    return absl::EqualsIgnoreCase(name, "handler_name") && !HasOwnHandlerName(stream);
  });
  // Every MP4 track has one.
  if (TagOf(stream.metadata, "language") == "und") std::erase(names, "language");
  return names;
}

absl::Status CopyFileTags(const AVFormatContext& source, const plan::Plan& plan,
                          AVFormatContext& to) {
  return CopyTagsIf(source.metadata, to.metadata, [&](const char* name) {
    return plan::FateOfFileTag(name, plan) == plan::TagFate::kKept;
  });
}

absl::Status CopyTrackTags(const AVStream& source, plan::Container container, bool keep_metadata,
                           AVStream& to) {
  RETURN_IF_ERROR(CopyTagsIf(source.metadata, to.metadata, [&](const char* name) {
    return plan::FateOfTrackTag(name, container, keep_metadata) == plan::TagFate::kKept;
  }));
  if (IsTitledByName(source)) RETURN_IF_ERROR(SetTag(to.metadata, "name", ""));
  RETURN_IF_ERROR(SetTag(to.metadata, "title", TitleOf(source)));
  if (!HasOwnHandlerName(source)) {
    RETURN_IF_ERROR(SetTag(to.metadata, "handler_name",
                           plan::IsQuickTimeFamily(container) ? TitleOf(source) : ""));
  }
  // MOV has one byte for its length.
  if (plan::IsQuickTimeFamily(container) && TagOf(to.metadata, "handler_name").size() > UINT8_MAX) {
    RETURN_IF_ERROR(SetTag(to.metadata, "handler_name", ""));
  }
  return container == plan::Container::kMov ? RespellLanguageForMov(&to.metadata)
                                            : absl::OkStatus();
}

absl::Status AddChapters(const plan::Plan& plan, AVFormatContext& to) {
  constexpr AVRational kMilliseconds{1, 1000};
  for (const auto& [time, title] : plan.chapters) {
    auto* chapter = static_cast<AVChapter*>(Allocated(av_mallocz(sizeof(AVChapter))));
    // From here on the format owns it.
    Allocated(av_dynarray2_add(reinterpret_cast<void**>(&to.chapters),
                               reinterpret_cast<int*>(&to.nb_chapters), sizeof(void*),
                               reinterpret_cast<const uint8_t*>(&chapter)));
    chapter->id = to.nb_chapters;
    chapter->time_base = kMilliseconds;
    chapter->start = ToTicks(time.start, kMilliseconds);
    chapter->end = ToTicks(time.end, kMilliseconds);
    RETURN_IF_ERROR(SetTag(chapter->metadata, "title", title));
  }
  return absl::OkStatus();
}

}  // namespace transcoded::media
