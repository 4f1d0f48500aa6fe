#include "client/cli/argument_groups.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/errors.h"

namespace transcoded::cli {

absl::StatusOr<ArgumentGroups> GroupByOutput(const std::vector<std::string>& arguments) {
  ArgumentGroups groups;
  bool flags_ended = false;
  for (auto word = arguments.begin(); word != arguments.end(); ++word) {
    flags_ended = flags_ended || *word == "--";
    const std::string flag = word->substr(0, word->find('='));
    if (flags_ended || (flag != "--also" && flag != "--job")) {
      (groups.further.empty() ? groups.first : groups.further.back().second).push_back(*word);
      continue;
    }
    std::string value = word->substr(std::min(flag.size() + 1, word->size()));
    if (*word == flag && word + 1 != arguments.end() &&
        (word[1] == "-" || !word[1].starts_with('-')))
      value = *++word;
    if (value.empty()) return Error(kInvalidSpec, flag + " needs a file's name after it");
    if (flag == "--also") {
      groups.further.push_back({value, {}});
    } else if (std::exchange(groups.job_file, value)) {
      return Error(kInvalidSpec, "--job can be given only once");
    }
  }
  return groups;
}

absl::Status CheckSourceFlagsAgree(const transcode::v1::TranscodeSpec& before,
                                   const transcode::v1::TranscodeSpec& after) {
  const auto differ = [](const auto& one, const auto& other) {
    return one.SerializeAsString() != other.SerializeAsString();
  };
  const std::pair<bool, const char*> changes[] = {
      {before.has_start() && differ(before.start(), after.start()), "--start"},
      {before.has_duration() && differ(before.duration(), after.duration()), "--duration"},
      {before.has_end() && differ(before.end(), after.end()), "--end"},
      {!before.pieces().empty() && before.pieces_size() != after.pieces_size(), "--clip"},
      {before.deinterlace() != 0 && before.deinterlace() != after.deinterlace(), "--deinterlace"},
      {before.program() != 0 && before.program() != after.program(), "--program"}};
  for (const auto& [changed, flag] : changes) {
    if (!changed) continue;
    return Error(
        kInvalidSpec,
        absl::StrCat(flag,
                     " holds for every output, so it cannot have two values; run a job for each"));
  }
  return absl::OkStatus();
}

}  // namespace transcoded::cli
