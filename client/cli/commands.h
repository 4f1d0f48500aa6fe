#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "client/cli/command_line.h"
#include "client/client.h"

namespace transcoded::cli {

// Refuses what is wrong on this machine, before any daemon is started for it.
absl::Status CheckFiles(const Command& command);

// Carries the command out and prints its outcome.
absl::Status Execute(const Command& command, const Client& client, const CallOptions& options);

// Runs the command's job, with a progress bar that is gone when it returns.
absl::StatusOr<transcode::v1::TranscodeResult> TranscodeWithProgress(
    const Command& command, const Client& client, const std::vector<Location>& outputs,
    const CallOptions& options);

// Writes a command's outcome to stdout, or to stderr when stdout carries the video.
absl::Status PrintOutcome(const Command& command, const std::string& text);

int ExitStatus(const absl::Status& status);

}  // namespace transcoded::cli
