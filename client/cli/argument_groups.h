#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "transcode/v1/spec.pb.h"

namespace transcoded::cli {

// A command line, divided at each --also, and without --job.
struct ArgumentGroups {
  std::optional<std::string> job_file;
  std::vector<std::string> first;
  // Each further output's name, and the flags after it.
  std::vector<std::pair<std::string, std::vector<std::string>>> further;
};

absl::StatusOr<ArgumentGroups> GroupByOutput(const std::vector<std::string>& arguments);

// Someone who gives each output a start of its own expects clips, and must not get copies of one.
absl::Status CheckSourceFlagsAgree(const transcode::v1::TranscodeSpec& before,
                                   const transcode::v1::TranscodeSpec& after);

}  // namespace transcoded::cli
