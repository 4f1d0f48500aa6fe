#include "codec/plan/tuning.h"

#include <algorithm>
#include <functional>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/errors.h"
#include "base/ffmpeg_flags.h"
#include "base/quality_scale.h"
#include "base/suggest.h"
#include "codec/plan/plan.h"

namespace transcoded::plan {
namespace {

// Each entry lists the spellings of one value, from zero up.
using Words = std::vector<std::vector<std::string>>;

struct Setting {
  // Ours first.
  std::vector<std::string> names;
  std::string expected;
  // False when the text is no value of this setting.
  std::function<bool(const std::string&)> set;
};

Setting Number(std::vector<std::string> names, int least, int most, std::optional<int>& field) {
  return {std::move(names), absl::StrCat("a whole number from ", least, " to ", most),
          [=, &field](const std::string& text) {
            int& value = field.emplace();
            return absl::SimpleAtoi(text, &value) && value >= least && value <= most;
          }};
}

Setting FineQuality(VideoCodec codec, std::optional<double>& field) {
  const double worst = QualityScaleOf(NameOf(codec)).worst;
  return {{kFineQualityTuning},
          absl::StrCat("a number from 1 to ", worst),
          [=, &field](const std::string& text) {
            double& value = field.emplace();
            return absl::SimpleAtod(text, &value) && value >= 1 && value <= worst;
          }};
}

template <class Value>
Setting Choice(std::vector<std::string> names, const Words& words, std::optional<Value>& field,
               int first = 0) {
  std::vector<std::string> usual;
  for (const std::vector<std::string>& spellings : words) usual.push_back(spellings.front());
  return {std::move(names), "one of " + absl::StrJoin(usual, ", "),
          [=, &field](const std::string& text) {
            for (int i = 0; i < std::ssize(words); ++i) {
              if (std::ranges::count(words[i], text) > 0) field = static_cast<Value>(first + i);
            }
            return field.has_value();
          }};
}

std::vector<Setting> SettingsOf(VideoCodec codec, Tuning& tuning) {
  const bool av1 = codec == VideoCodec::kAv1;
  const Words on_off{{"off", "0", "false", "no"}, {"on", "1", "true", "yes"}};
  return {Choice({"preset"}, {{"p1"}, {"p2"}, {"p3"}, {"p4"}, {"p5"}, {"p6"}, {"p7"}},
                 tuning.nvenc_preset, 1),
          Number({"b-frames", "bframes", "bf"}, 0, av1 ? 31 : 16, tuning.b_frames),
          Choice({"b-ref-mode"}, {{"off", "disabled", "0"}, {"middle", "2"}}, tuning.b_references),
          Number({"lookahead", "rc-lookahead"}, 0, kMostHeldPictures, tuning.lookahead),
          Number({"refs"}, 1, av1 ? 7 : 16, tuning.references),
          Choice({"spatial-aq", "aq"}, on_off, tuning.spatial_aq),
          Choice({"temporal-aq"}, on_off, tuning.temporal_aq),
          Number({"aq-strength"}, 1, 15, tuning.aq_strength),
          Choice({"multipass"},
                 {{"off", "disabled", "0"}, {"quarter", "qres", "1"}, {"full", "fullres", "2"}},
                 tuning.multipass),
          Choice({"tier"}, {{"main", "0"}, {"high", "1"}}, tuning.high_tier),
          Number({"qp"}, 1, av1 ? 255 : 51, tuning.qp),
          FineQuality(codec, tuning.fine_quality)};
}

std::string Plain(absl::string_view text) {
  std::string plain = absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
  std::ranges::replace(plain, '_', '-');
  return plain;
}

absl::Status Unknown(const std::string& name, const std::vector<Setting>& known) {
  const std::string flag(InPlaceOfFfmpegFlag(name).value_or(""));
  std::vector<std::string> names;
  names.reserve(known.size());
  for (const Setting& setting : known) names.push_back(setting.names.front());
  const std::string hint = !flag.empty() ? absl::StrCat("; use ", flag)
                                         : absl::StrCat(" (there are ", absl::StrJoin(names, ", "),
                                                        ")", DidYouMean(name, names));
  return Error(kInvalidSpec, absl::StrCat("there is no tuning called \"", name, "\"", hint));
}

absl::Status CheckTogether(const Tuning& tuning, VideoCodec codec) {
  const std::pair<bool, const char*> conflicts[] = {
      {tuning.high_tier && codec == VideoCodec::kH264, "H.264 has no tiers"},
      {tuning.b_frames.value_or(0) + tuning.lookahead.value_or(0) > kMostHeldPictures,
       "b-frames and lookahead can add up to 31 at most"},
      {tuning.b_references == true &&
           tuning.b_frames.value_or(kMostHeldPictures - tuning.lookahead.value_or(0)) < 2,
       "b-ref-mode=middle needs at least 2 b-frames, and so a lookahead of 29 at most"},
      {tuning.aq_strength && tuning.spatial_aq == false, "aq-strength needs spatial-aq"}};
  for (const auto& [conflict, why] : conflicts) {
    if (conflict) return Error(kInvalidSpec, why);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Tuning> ParseTuning(const std::map<std::string, std::string>& settings,
                                   VideoCodec codec) {
  Tuning tuning;
  if (settings.empty()) return tuning;
  const std::vector<Setting> known = SettingsOf(codec, tuning);
  std::set<std::string> given;
  for (const auto& [typed, value] : settings) {
    const std::string name = Plain(typed);
    const auto setting = std::ranges::find_if(
        known, [&](const Setting& one) { return std::ranges::count(one.names, name) > 0; });
    if (setting == known.end()) return Unknown(name, known);
    if (!given.insert(setting->names.front()).second) {
      return Error(kInvalidSpec,
                   absl::StrCat("the tuning ", setting->names.front(), " is given twice"));
    }
    if (!setting->set(Plain(value))) {
      return Error(kInvalidSpec,
                   absl::StrCat("the tuning ", name, "=", value, " must be ", setting->expected));
    }
  }
  if (const absl::Status status = CheckTogether(tuning, codec); !status.ok()) return status;
  return tuning;
}

bool NamesConstantQp(const RenditionRequest& wanted) {
  return std::ranges::any_of(wanted.tune,
                             [](const auto& setting) { return Plain(setting.first) == "qp"; });
}

bool NamesFineQuality(const RenditionRequest& wanted) {
  return std::ranges::any_of(
      wanted.tune, [](const auto& setting) { return Plain(setting.first) == kFineQualityTuning; });
}

std::vector<std::string> TuningBeyondSoftware(const Tuning& tuning, VideoCodec codec,
                                              bool named_level) {
  const bool av1 = codec == VideoCodec::kAv1;
  const bool x265_refs = codec == VideoCodec::kHevc && tuning.references > kMostX265References;
  const bool aq_with_qp = tuning.spatial_aq == true && tuning.qp;
  const std::pair<bool, const char*> settings[] = {
      {tuning.nvenc_preset.has_value(), "preset"},
      {tuning.b_frames && av1, "b-frames"},
      {tuning.b_references && av1, "b-ref-mode"},
      {tuning.lookahead && av1, "lookahead"},
      {(tuning.references && av1) || x265_refs, "refs"},
      {(tuning.spatial_aq && av1) || aq_with_qp, "spatial-aq"},
      {tuning.temporal_aq.has_value(), "temporal-aq"},
      {tuning.aq_strength.has_value(), "aq-strength"},
      {tuning.multipass.has_value(), "multipass"},
      {tuning.high_tier == true && (av1 || !named_level), "tier"}};
  std::vector<std::string> names;
  for (const auto& [beyond, name] : settings) {
    if (beyond) names.emplace_back(name);
  }
  return names;
}

}  // namespace transcoded::plan
