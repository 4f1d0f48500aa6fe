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
constexpr std::string_view kOutdatedWords[] = {"encoder", "duration", "bps"};
// Of the outdated tags, those that tell of the camera as much as of the file.
constexpr std::string_view kOfTheRecording[] = {"software", "modification_date",
                                                "application_platform", "material_package_umid"};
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
constexpr std::string_view kAtomsOfNumbers[] = {"track",        "disc",          "compilation",
                                                "episode_sort", "season_number", "media_type"};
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

std::optional<TagFate> FateInAnyContainer(const std::string& name, bool keep_metadata) {
  // To keep all that can be kept, "encoder_notes" is not taken for a kind of "encoder".
  const auto begins = [&](std::string_view prefix) {
    if (!name.starts_with(prefix)) return false;
    return !keep_metadata || !Lists(kOutdatedWords, prefix) || name == prefix ||
           name[prefix.size()] == '-';
  };
  const auto holds = [&](std::string_view word) { return name.find(word) != std::string::npos; };
  if (!keep_metadata && std::ranges::any_of(kWordsForPlaces, holds)) return TagFate::kPrivate;
  if (keep_metadata && (Lists(kOfTheRecording, name) || name.starts_with("id3v2_priv")))
    return std::nullopt;
  if (Lists(kOutdated, name) || std::ranges::any_of(kOutdatedPrefixes, begins)) {
    return TagFate::kOutdated;
  }
  return std::nullopt;
}

TagFate KeptIf(bool held) { return held ? TagFate::kKept : TagFate::kNotHeld; }

}  // namespace

TagFate FateOfFileTag(std::string_view name, const Plan& plan) {
  const std::string lowered = Lowered(name);
  const Container container = plan.container;
  if (const auto fate = FateInAnyContainer(lowered, plan.keep_metadata)) return *fate;
  if (IsQuickTimeFamily(container)) {
    return KeptIf(plan.named_tags || plan.keep_metadata || lowered == kCreationTime ||
                  HasAtom(lowered, container));
  }
  // That becomes the name of a transport stream's service.
  if (container == Container::kTs) return KeptIf(lowered == "title");
  if (container == Container::kFlv) return KeptIf(HasAtom(lowered, Container::kMp4));
  if (container == Container::kWav) return KeptIf(Lists(kWavChunks, lowered));
  return KeptIf(IsMatroskaFamily(container) || IsSoundFile(container));
}

TagFate FateOfTrackTag(std::string_view name, Container container, bool keep_metadata) {
  const std::string lowered = Lowered(name);
  if (const auto fate = FateInAnyContainer(lowered, keep_metadata)) return *fate;
  if (lowered == kCreationTime) return TagFate::kOutdated;
  if (IsMatroskaFamily(container) || container == Container::kOpus) return TagFate::kKept;
  if (container == Container::kFlv || IsSoundFile(container)) return TagFate::kNotHeld;
  if (lowered == "handler_name") return KeptIf(IsQuickTimeFamily(container));
  return KeptIf(lowered == "language" || (lowered == "title" && container != Container::kTs));
}

bool FitsAtom(std::string_view name, std::string_view value, Container container) {
  const std::string lowered = Lowered(name);
  if (lowered == kCreationTime) return true;
  if (!HasAtom(lowered, container)) return false;
  if (!Lists(kAtomsOfNumbers, lowered))
    return container != Container::kMov || value.size() <= UINT16_MAX;
  // Such as "3" or "3/12". Some of these atoms hold one byte.
  const auto is_small = [](std::string_view number) {
    return !number.empty() && number.size() <= 2 && number[0] != '0' &&
           std::ranges::all_of(number, absl::ascii_isdigit);
  };
  const size_t slash = lowered == "track" || lowered == "disc" ? value.find('/') : value.npos;
  return is_small(value.substr(0, slash)) &&
         (slash == value.npos || is_small(value.substr(slash + 1)));
}

bool PrefersNamedTags(const std::vector<std::string>& names, Container container) {
  const auto lacks_atom = [&](const std::string& name) {
    return FateOfFileTag(name, {.container = container}) == TagFate::kNotHeld;
  };
  const auto has_atom = [&](const std::string& name) { return HasAtom(Lowered(name), container); };
  return IsQuickTimeFamily(container) && std::ranges::any_of(names, lacks_atom) &&
         std::ranges::none_of(names, has_atom);
}

}  // namespace transcoded::plan
