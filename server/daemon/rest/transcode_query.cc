#include "server/daemon/rest/transcode_query.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "base/suggest.h"
#include "base/utf8.h"
#include "client/cli/edit_flags.h"
#include "client/cli/run_flags.h"
#include "server/daemon/rest/json.h"

namespace transcoded::rest {
namespace {

namespace v1 = transcode::v1;

using Flags = std::vector<cli::ValueFlag>;

constexpr char kSpecParameter[] = "spec";

std::string NameOf(const cli::ValueFlag& flag) {
  return std::string(absl::StripPrefix(flag.name, "--"));
}

cli::ValueFlag TextFlag(const char* name, const char* help, std::function<std::string*()> field) {
  return {name, "", help, [field = std::move(field)](const std::string& text) {
            *field() = text;
            return absl::OkStatus();
          }};
}

cli::ValueFlag SwitchFlag(const char* name, const char* help, std::function<void(bool)> store) {
  return {name, "true|false", help, [store = std::move(store)](const std::string& text) {
            bool on = true;
            if (!text.empty() && !absl::SimpleAtob(text, &on)) {
              return Error(kInvalidSpec, "expected true or false");
            }
            store(on);
            return absl::OkStatus();
          }};
}

Flags InputFlags(v1::TranscodeStart& start) {
  return {TextFlag("inputPath", "A path under a media root, instead of the body",
                   [&] { return start.mutable_input_path(); }),
          TextFlag("inputUrl", "An http, https or s3 URL, instead of the body",
                   [&] { return start.mutable_input_url(); })};
}

Flags TranscodeFlags(v1::TranscodeStart& start) {
  v1::TranscodeSpec& spec = *start.mutable_spec();
  Flags flags = cli::RunFlags(start, spec);
  // These name further files, make many, or are for a live stream.
  std::vector<std::string> unfit = {
      "by",     "ladder",           "sprites",       "reconnect-timeout",
      "window", "segment-duration", "segment-format"};
  for (const cli::ValueFlag& flag : cli::EditFlags(start, spec)) unfit.push_back(NameOf(flag));
  std::erase_if(flags, [&](const auto& flag) { return std::ranges::count(unfit, NameOf(flag)); });
  std::ranges::move(InputFlags(start), std::back_inserter(flags));
  flags.insert(flags.end(),
               {TextFlag("name", "The output's file name, whose extension can stand for format",
                         [&] { return start.mutable_output_name(); }),
                SwitchFlag("strict", "Fail if any content is damaged, missing or dropped",
                           [&](bool on) { spec.set_strict(on); }),
                SwitchFlag("keep-metadata", "Keep every tag, the location and the cover art",
                           [&](bool on) { spec.set_keep_metadata(on); }),
                SwitchFlag("no-split", "Run as one task on one device, however long the input",
                           [&](bool on) { start.set_no_split(on); }),
                SwitchFlag("dry-run", "Answer with the plan as JSON, and make nothing",
                           [&](bool on) { start.set_validate_only(on); })});
  return flags;
}

std::vector<QueryParameter> Describe(const Flags& flags) {
  std::vector<QueryParameter> parameters;
  for (const cli::ValueFlag& flag : flags) {
    const std::string form = flag.value_name.empty() ? "" : flag.value_name + ": ";
    parameters.push_back({NameOf(flag), form + flag.help});
  }
  return parameters;
}

absl::Status Apply(const Query& query, const Flags& flags) {
  std::vector<std::string> names;
  std::ranges::transform(flags, std::back_inserter(names), NameOf);
  for (const auto& [name, text] : query) {
    const auto known = std::ranges::find(names, name);
    if (known == names.end()) {
      return Error(kInvalidSpec,
                   absl::StrCat("there is no parameter '", name, "'", DidYouMean(name, names)));
    }
    const bool is_text = utf8::is_valid(text.begin(), text.end());
    RETURN_IF_ERROR(
        WhileDoing("the parameter " + name, is_text ? flags[known - names.begin()].set(text)
                                                    : Error(kInvalidSpec, "expected UTF-8")));
  }
  if (query.contains("inputPath") && query.contains("inputUrl")) {
    return Error(kInvalidSpec, "give either inputPath or inputUrl");
  }
  return absl::OkStatus();
}

// A query has no order, so neither of these could win over the other.
absl::Status CheckExclusions(const Query& query) {
  for (const auto& [one, other] :
       {std::pair("size", "width"), std::pair("size", "height"), std::pair("quality", "bitrate"),
        std::pair("target-vmaf", "quality"), std::pair("target-vmaf", "bitrate")}) {
    if (query.contains(one) && query.contains(other)) {
      return Error(kInvalidSpec, absl::StrCat("give either ", one, " or ", other));
    }
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<QueryParameter> InputParameters() {
  v1::TranscodeStart unused;
  return Describe(InputFlags(unused));
}

absl::StatusOr<v1::TranscodeStart> ParseInputQuery(const Query& query) {
  v1::TranscodeStart start;
  RETURN_IF_ERROR(Apply(query, InputFlags(start)));
  return start;
}

std::vector<QueryParameter> TranscodeParameters() {
  v1::TranscodeStart unused;
  std::vector<QueryParameter> parameters = Describe(TranscodeFlags(unused));
  parameters.push_back({kSpecParameter, "A TranscodeSpec as JSON, which the others change"});
  return parameters;
}

absl::StatusOr<v1::TranscodeStart> ParseTranscodeQuery(const Query& query) {
  RETURN_IF_ERROR(CheckExclusions(query));
  v1::TranscodeStart start;
  Query others = query;
  while (const auto spec = others.extract(kSpecParameter)) {
    RETURN_IF_ERROR(ParseJson("the parameter spec", spec.mapped(), *start.mutable_spec()));
  }
  if (start.spec().live()) return Error(kInvalidSpec, "a live transcode needs the gRPC API");
  if (start.spec().only_if_smaller() || !start.spec().skip_codecs().empty())
    return Error(kInvalidSpec, "an input that is skipped would leave no answer: use /v1/jobs");
  RETURN_IF_ERROR(Apply(others, TranscodeFlags(start)));
  return start;
}

}  // namespace transcoded::rest
