#pragma once

#include <algorithm>
#include <regex>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "base/errors.h"
#include "base/package_name.h"

namespace transcoded {

// The name of a channel's recording, with the strftime fields whose text can be recognised again.
class RecordingName {
 public:
  static absl::StatusOr<RecordingName> Parse(const std::string& name) {
    const std::string stem(StemOf(name));
    std::string expression;
    bool has_fields = false;
    for (size_t at = 0; at < name.size(); ++at) {
      if (at == stem.size()) expression += "(~[0-9]+)?";
      const bool escaped = name[at] == '%';
      if (escaped) ++at;
      if (!escaped || name[at] == '%') {
        const bool is_special = absl::ascii_ispunct(name[at]) && name[at] != '_';
        absl::StrAppend(&expression, is_special ? "\\" : "", name.substr(at, 1));
      } else if (const char* field = ExpressionOf(name[at]); field != nullptr && at < stem.size()) {
        expression += field;
        has_fields = true;
      } else {
        return Error(kInvalidSpec,
                     absl::StrCat(name,
                                  ": before its extension, a recording's name may hold %Y, %y, %m, "
                                  "%d, %H, %M, %S, %F, %T, %j, %V, %u, %a, %b, %s and %z; write %% "
                                  "for a percent sign"));
      }
    }
    if (stem.size() == name.size()) expression += "(~[0-9]+)?";
    return RecordingName(name, expression, has_fields);
  }

  bool has_fields() const { return has_fields_; }

  // From the second `copy` on, for a name that is taken, "~2" and so on come before the
  // extension. People do not name files so, and retention must not take theirs for ours.
  std::string For(absl::Time time, absl::TimeZone zone, int copy = 1) const {
    const std::string stem(StemOf(name_));
    const std::string suffix = copy > 1 ? absl::StrCat("~", copy) : "";
    return absl::FormatTime(stem + suffix + name_.substr(stem.size()), time, zone);
  }

  // Whether For could give this.
  bool Matches(const std::string& name) const { return std::regex_match(name, expression_); }

 private:
  RecordingName(std::string name, const std::string& expression, bool has_fields)
      : name_(std::move(name)), expression_(expression), has_fields_(has_fields) {}

  static const char* ExpressionOf(char field) {
    constexpr std::pair<char, const char*> kFields[] = {
        {'Y', "[0-9]{4}"},      {'y', "[0-9]{2}"},
        {'m', "[01][0-9]"},     {'d', "[0-3][0-9]"},
        {'H', "[0-2][0-9]"},    {'M', "[0-5][0-9]"},
        {'S', "[0-6][0-9]"},    {'F', "[0-9]{4}-[0-9]{2}-[0-9]{2}"},
        {'j', "[0-9]{3}"},      {'T', "[0-9]{2}:[0-9]{2}:[0-9]{2}"},
        {'V', "[0-5][0-9]"},    {'u', "[1-7]"},
        {'a', "[A-Z][a-z]{2}"}, {'b', "[A-Z][a-z]{2}"},
        {'s', "[0-9]{10}"},     {'z', "[-+][0-9]{4}"}};
    const auto* found = std::ranges::find(kFields, field, &std::pair<char, const char*>::first);
    return found != std::end(kFields) ? found->second : nullptr;
  }

  std::string name_;
  std::regex expression_;
  bool has_fields_;
};

}  // namespace transcoded
