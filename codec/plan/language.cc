#include "codec/plan/language.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"

namespace transcoded::plan {
namespace {

// In lower case, with the shortest code before any region.
std::string Comparable(const std::string& tag) {
  const size_t dash = std::min(tag.find('-'), tag.size());
  return absl::AsciiStrToLower(ShortestLanguageCode(tag.substr(0, dash)) + tag.substr(dash));
}

}  // namespace

std::string ShortestLanguageCode(const std::string& tag) {
  static const std::map<std::string, std::string> shortest{
      {"ara", "ar"}, {"ben", "bn"}, {"bul", "bg"}, {"cat", "ca"}, {"ces", "cs"}, {"chi", "zh"},
      {"cze", "cs"}, {"dan", "da"}, {"deu", "de"}, {"dut", "nl"}, {"ell", "el"}, {"eng", "en"},
      {"fas", "fa"}, {"fin", "fi"}, {"fra", "fr"}, {"fre", "fr"}, {"ger", "de"}, {"gre", "el"},
      {"heb", "he"}, {"hin", "hi"}, {"hrv", "hr"}, {"hun", "hu"}, {"ind", "id"}, {"ita", "it"},
      {"jpn", "ja"}, {"kor", "ko"}, {"nld", "nl"}, {"nor", "no"}, {"per", "fa"}, {"pol", "pl"},
      {"por", "pt"}, {"ron", "ro"}, {"rum", "ro"}, {"rus", "ru"}, {"slk", "sk"}, {"slo", "sk"},
      {"spa", "es"}, {"srp", "sr"}, {"swe", "sv"}, {"tam", "ta"}, {"tha", "th"}, {"tur", "tr"},
      {"ukr", "uk"}, {"und", ""},   {"urd", "ur"}, {"vie", "vi"}, {"zho", "zh"}};
  const auto known = shortest.find(absl::AsciiStrToLower(tag));
  return known != shortest.end() ? known->second : tag;
}

std::vector<int> TracksInLanguages(const SourceInfo& source, const std::vector<int>& tracks,
                                   const std::vector<std::string>& languages) {
  std::vector<int> chosen;
  for (const std::string& language : languages) {
    const std::string wanted = Comparable(language);
    for (const int track : tracks) {
      const std::string own = Comparable(source.tracks[track].language);
      const bool matches = own == wanted || own.starts_with(wanted + "-");
      if (matches && std::ranges::count(chosen, track) == 0) chosen.push_back(track);
    }
  }
  return chosen;
}

std::string LanguagesOf(const SourceInfo& source, const std::vector<int>& tracks) {
  if (tracks.empty()) return "none";
  return absl::StrJoin(tracks, ", ", [&](std::string* text, int track) {
    constexpr size_t kLongestTag = 35;
    const std::string& tag = source.tracks[track].language;
    *text += tag.empty() ? "und" : tag.substr(0, kLongestTag);
  });
}

}  // namespace transcoded::plan
