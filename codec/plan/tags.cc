#include "codec/plan/tags.h"

#include <algorithm>
#include <optional>
#include <span>

#include "absl/strings/ascii.h"

namespace transcoded::plan {
namespace {

using TagList = std::span<const std::string_view>;

constexpr std::string_view kOutdated[] = {"major_brand",
                                          "minor_version",
                                          "compatible_brands",
                                          "vendor_id",
                                          "software",
                                          "rotate",
                                          "timecode",
                                          "alpha_mode",
                                          "stereo_mode",
                                          "variant_bitrate",
                                          "itunsmpb",
                                          "itunnorm",
                                          "filesize",
                                          "isvbr",
                                          "deviceconformancetemplate",
                                          "uid",
                                          "generation_uid",
                                          "operational_pattern_ul",
                                          "material_package_umid",
                                          "file_package_umid",
                                          "application_platform",
                                          "modification_date"};
// Matroska adds a language to some, as in "BPS-eng".
constexpr std::string_view kOutdatedPrefixes[] = {
    "encoder", "duration", "bps", "number_of_", "_statistics_", "id3v2_priv", "wmfsdk", "toolkit_"};
constexpr std::string_view kWordsForPlaces[] = {"location",  "gps",     "latitude",
                                                "longitude", "iso6709", "xyz"};

constexpr std::string_view kMp4Atoms[] = {
    "title",       "artist",     "album",        "album_artist",  "composer",    "comment",
    "description", "synopsis",   "date",         "genre",         "copyright",   "grouping",
    "lyrics",      "keywords",   "track",        "disc",          "compilation", "show",
    "network",     "episode_id", "episode_sort", "season_number", "media_type"};
constexpr std::string_view kMovAtoms[] = {"title",    "artist", "author", "album",
                                          "comment",  "date",   "genre",  "copyright",
                                          "keywords", "make",   "model"};
constexpr std::string_view kWavChunks[] = {"title", "artist", "album",     "comment",
                                           "date",  "genre",  "copyright", "track"};
// It is in every header of MP4 and MOV.
constexpr std::string_view kCreationTime = "creation_time";

bool Lists(TagList names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

std::string Lowered(std::string_view name) { return absl::AsciiStrToLower(std::string(name)); }

bool HasAtom(const std::string& name, Container container) {
  return Lists(container == Container::kMov ? TagList(kMovAtoms) : TagList(kMp4Atoms), name);
}

std::optional<TagFate> FateInAnyContainer(const std::string& name) {
  const auto begins = [&](std::string_view prefix) { return name.starts_with(prefix); };
  const auto holds = [&](std::string_view word) { return name.find(word) != std::string::npos; };
  if (std::ranges::any_of(kWordsForPlaces, holds)) return TagFate::kPrivate;
  if (Lists(kOutdated, name) || std::ranges::any_of(kOutdatedPrefixes, begins)) {
    return TagFate::kOutdated;
  }
  return std::nullopt;
}

TagFate KeptIf(bool held) { return held ? TagFate::kKept : TagFate::kNotHeld; }

}  // namespace

TagFate FateOfFileTag(std::string_view name, Container container, bool named_tags) {
  const std::string lowered = Lowered(name);
  if (const std::optional<TagFate> fate = FateInAnyContainer(lowered)) return *fate;
  if (IsQuickTimeFamily(container)) {
    return KeptIf(named_tags || lowered == kCreationTime || HasAtom(lowered, container));
  }
  // That becomes the name of a transport stream's service.
  if (container == Container::kTs) return KeptIf(lowered == "title");
  if (container == Container::kFlv) return KeptIf(HasAtom(lowered, Container::kMp4));
  if (container == Container::kWav) return KeptIf(Lists(kWavChunks, lowered));
  return KeptIf(IsMatroskaFamily(container) || IsSoundFile(container));
}

TagFate FateOfTrackTag(std::string_view name, Container container) {
  const std::string lowered = Lowered(name);
  if (const std::optional<TagFate> fate = FateInAnyContainer(lowered)) return *fate;
  if (lowered == kCreationTime) return TagFate::kOutdated;
  if (IsMatroskaFamily(container) || container == Container::kOpus) return TagFate::kKept;
  if (container == Container::kFlv || IsSoundFile(container)) return TagFate::kNotHeld;
  if (lowered == "handler_name") return KeptIf(IsQuickTimeFamily(container));
  return KeptIf(lowered == "language" || (lowered == "title" && container != Container::kTs));
}

bool PrefersNamedTags(const std::vector<std::string>& names, Container container) {
  const auto lacks_atom = [&](const std::string& name) {
    return FateOfFileTag(name, container, false) == TagFate::kNotHeld;
  };
  const auto has_atom = [&](const std::string& name) { return HasAtom(Lowered(name), container); };
  return IsQuickTimeFamily(container) && std::ranges::any_of(names, lacks_atom) &&
         std::ranges::none_of(names, has_atom);
}

}  // namespace transcoded::plan
