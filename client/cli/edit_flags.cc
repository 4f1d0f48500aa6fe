#include "client/cli/edit_flags.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "base/url.h"
#include "client/cli/values.h"
#include "client/utf8.h"

namespace transcoded::cli {
namespace {

namespace v1 = transcode::v1;

bool Exists(const std::string& file) {
  std::error_code ignored;
  return std::filesystem::exists(file, ignored);
}

// Returns its name, which is the file's own where that is free. With `reuse`, a file that has been
// added before keeps its one place.
absl::StatusOr<std::string> AddInput(const std::string& file, bool reuse,
                                     v1::TranscodeStart& start) {
  constexpr size_t kLongestName = 200;
  if (file.empty() || file == "-") return Error(kInvalidSpec, "expected a file or a URL");
  const bool is_url = !SchemeOf(file).empty();
  for (const v1::FurtherInput& input : start.inputs()) {
    if (reuse && input.path() + input.url() == file) return input.name();
  }
  // A URL's query and password may be secrets.
  const std::string path = is_url ? UrlParts::Parse(file).value_or(UrlParts()).path : file;
  std::string base = std::filesystem::path(path).filename();
  if (base.empty() || base.size() > kLongestName || !IsUtf8(base)) base = "input";
  std::string name = base;
  for (int number = 2; std::ranges::count(start.inputs(), name, &v1::FurtherInput::name) > 0;
       ++number)
    name = absl::StrCat(base, " (", number, ")");
  v1::FurtherInput& input = *start.add_inputs();
  input.set_name(name);
  *(is_url ? input.mutable_url() : input.mutable_path()) = file;
  return name;
}

struct FileWithOptions {
  std::string file;
  std::map<std::string, std::string> options;
};

// FILE,NAME=VALUE,NAME. The options are taken from the right, so a file's name may hold commas.
absl::StatusOr<FileWithOptions> SplitOptions(const std::string& text,
                                             const std::vector<std::string>& known) {
  FileWithOptions split{text};
  for (size_t comma = 0;
       !Exists(split.file) && (comma = split.file.rfind(',')) != std::string::npos;) {
    const std::string option = split.file.substr(comma + 1);
    const size_t equals = std::min(option.find('='), option.size());
    const std::string name =
        absl::AsciiStrToLower(absl::StripAsciiWhitespace(option.substr(0, equals)));
    if (std::ranges::count(known, name) == 0) {
      if (!SchemeOf(text).empty() ||
          (equals == option.size() && !Exists(split.file.substr(0, comma))))
        break;
      return Error(kInvalidSpec, absl::StrCat("there is no option ", name, "; expected ",
                                              absl::StrJoin(known, ", ")));
    }
    split.options.emplace(
        name, absl::StripAsciiWhitespace(option.substr(std::min(equals + 1, option.size()))));
    split.file.resize(comma);
  }
  return split;
}

// START-END, where either may be left out.
bool ReadRange(absl::string_view text, v1::Piece& piece) {
  const size_t dash = text.find('-');
  if (dash == absl::string_view::npos || text == "-") return false;
  const absl::StatusOr<absl::Duration> start =
      dash == 0 ? absl::ZeroDuration() : ParseTime(text.substr(0, dash));
  const absl::StatusOr<absl::Duration> end = ParseTime(text.substr(dash + 1));
  if (!start.ok() || (!end.ok() && dash + 1 < text.size())) return false;
  SetTime(*start, piece.mutable_start());
  if (end.ok()) SetTime(*end, piece.mutable_end());
  return true;
}

absl::Status AddPiece(const std::string& text, v1::TranscodeStart& start) {
  v1::Piece& piece = *start.mutable_spec()->add_pieces();
  if (ReadRange(text, piece)) return absl::OkStatus();
  const std::string file = text.substr(0, text.rfind('@'));
  const bool has_extension =
      std::ranges::any_of(file.substr(std::min(file.rfind('.'), file.size())), absl::ascii_isalpha);
  if (!has_extension && !Exists(file) && !Exists(text) && !absl::StrContains(text, '/')) {
    return Error(kInvalidSpec, "expected START-END such as 1:00-1:30, a file, or FILE@START-END");
  }
  const size_t at = text.rfind('@');
  const bool has_range =
      at != std::string::npos && !Exists(text) && ReadRange(text.substr(at + 1), piece);
  ASSIGN_OR_RETURN(*piece.mutable_input(),
                   AddInput(has_range ? text.substr(0, at) : text, /*reuse=*/true, start));
  return absl::OkStatus();
}

absl::StatusOr<double> ParsePercent(const std::string& name, absl::string_view text) {
  double percent = 0;
  if (text == "0" || (absl::ConsumeSuffix(&text, "%") && absl::SimpleAtod(text, &percent)))
    return percent;
  return Error(kInvalidSpec,
               absl::StrCat("expected a percentage of the output's width, such as ", name, "=10%"));
}

absl::Status SetOverlayOption(const std::string& name, const std::string& value,
                              v1::Overlay& overlay) {
  if (name == "at") {
    const std::string place =
        absl::StrReplaceAll(absl::AsciiStrToUpper(value), {{"-", "_"}, {"CENTRE", "CENTER"}});
    v1::Overlay::Position position{};
    if (!v1::Overlay::Position_Parse("POSITION_" + place, &position)) {
      return Error(kInvalidSpec,
                   "expected at=top-left, top, top-right, left, center, right, bottom-left, bottom "
                   "or bottom-right");
    }
    overlay.set_position(position);
  } else if (name == "opacity") {
    double opacity = 0;
    if (!absl::SimpleAtod(absl::StripSuffix(value, "%"), &opacity))
      return Error(kInvalidSpec, "expected an opacity from 0 to 1");
    overlay.set_opacity(value.ends_with('%') ? opacity / 100 : opacity);
  } else if (name == "from" || name == "to") {
    ASSIGN_OR_RETURN(const absl::Duration time, ParseTime(value));
    SetTime(time, name == "from" ? overlay.mutable_start() : overlay.mutable_end());
  } else {
    ASSIGN_OR_RETURN(const double percent, ParsePercent(name, value));
    if (name == "width") overlay.set_width_percent(percent);
    if (name == "margin") overlay.set_margin_percent(percent);
  }
  return absl::OkStatus();
}

absl::Status AddOverlay(const std::string& text, v1::TranscodeStart& start, v1::Overlay& overlay) {
  ASSIGN_OR_RETURN(const FileWithOptions image,
                   SplitOptions(text, {"at", "width", "margin", "opacity", "from", "to"}));
  for (const auto& [name, value] : image.options)
    RETURN_IF_ERROR(SetOverlayOption(name, value, overlay));
  ASSIGN_OR_RETURN(*overlay.mutable_input(), AddInput(image.file, /*reuse=*/true, start));
  return absl::OkStatus();
}

absl::Status SetSubtitleFile(const std::string& text, v1::TranscodeStart& start,
                             v1::SubtitleFile& subtitles) {
  ASSIGN_OR_RETURN(FileWithOptions file, SplitOptions(text, {"lang", "forced", "encoding"}));
  if (file.options.contains("lang")) {
    ASSIGN_OR_RETURN(const std::vector<std::string> languages,
                     ParseLanguages(file.options["lang"]));
    subtitles.set_language(languages.front());
  }
  subtitles.set_forced(file.options.contains("forced"));
  if (!file.options["forced"].empty() || !IsUtf8(file.options["encoding"]))
    return Error(kInvalidSpec, "expected FILE,lang=deu,forced,encoding=windows-1252");
  subtitles.set_encoding(file.options["encoding"]);
  // Each mention may have its own language.
  ASSIGN_OR_RETURN(*subtitles.mutable_input(), AddInput(file.file, /*reuse=*/false, start));
  return absl::OkStatus();
}

absl::Status SetBurnt(const std::string& text, v1::TranscodeStart& start,
                      v1::SubtitleSpec& subtitles) {
  if (text.find_first_of("./") != std::string::npos)
    return SetSubtitleFile(text, start, *subtitles.mutable_burn_file());
  if (int track = 0; absl::SimpleAtoi(text, &track)) {
    subtitles.set_burn_track(track);
    return absl::OkStatus();
  }
  const absl::StatusOr<std::vector<std::string>> languages = ParseLanguages(text);
  if (!languages.ok() || languages->size() != 1)
    return Error(kInvalidSpec, "expected a file, a subtitle track's number from 0, or a language");
  subtitles.set_burn_language(languages->front());
  return absl::OkStatus();
}

}  // namespace

std::vector<ValueFlag> EditFlags(v1::TranscodeStart& start, v1::TranscodeSpec& output) {
  return {
      {"--clip", "[FILE@]START-END|FILE",
       "A piece of IN or of another file; repeat it to join several",
       [&](const std::string& text) { return AddPiece(text, start); }, /*repeatable=*/true},
      {"--overlay", "IMAGE[,OPTIONS]",
       "Draw a PNG or JPEG: at=top-right, width=10%, margin=2%, opacity=0.8, from=T, to=T",
       [&](const std::string& text) { return AddOverlay(text, start, *output.add_overlays()); },
       /*repeatable=*/true},
      {"--subtitles", "FILE[,OPTIONS]",
       "Add a subtitle track: lang=deu, forced, encoding=windows-1252",
       [&](const std::string& text) {
         return SetSubtitleFile(text, start, *output.mutable_subtitles()->add_files());
       },
       /*repeatable=*/true},
      {"--burn-subtitles", "FILE|N|LANG",
       "Draw a subtitle file, or a track of IN, into the pictures",
       [&](const std::string& text) { return SetBurnt(text, start, *output.mutable_subtitles()); }},
      {"--reference", "FILE", "Score IN against this video, and write the scores as JSON",
       [&](const std::string& text) {
         ASSIGN_OR_RETURN(*output.mutable_reference(), AddInput(text, /*reuse=*/true, start));
         return absl::OkStatus();
       }},
      {"--audio", "FILE", "Replace the sound",
       [&](const std::string& text) {
         ASSIGN_OR_RETURN(*output.mutable_audio()->mutable_input(),
                          AddInput(text, /*reuse=*/true, start));
         return absl::OkStatus();
       }},
  };
}

}  // namespace transcoded::cli
