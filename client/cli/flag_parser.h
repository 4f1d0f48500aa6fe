#pragma once

#include <string>
#include <vector>

#include "client/cli/command_line.h"

namespace transcoded::cli {

// Fills a command from the arguments of one of its outputs, whose `output` and `spec` these are.
absl::Status ParseFlags(const std::vector<std::string>& arguments, Command& command,
                        std::string& output, transcode::v1::TranscodeSpec& spec);

}  // namespace transcoded::cli
