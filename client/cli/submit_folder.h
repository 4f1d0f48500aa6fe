#pragma once

#include <string>

#include "client/cli/command_line.h"
#include "client/job_client.h"

namespace transcoded::cli {

// Submits `request` for each media file under the command's input, to the same place under its
// output, unless that is done or under way. Copies the sidecars, waits or watches if asked to, and
// prints the outcome.
absl::Status SubmitFolder(const Command& command, const transcode::v1::CreateJobRequest& request,
                          const Client& planner, const JobClient& client,
                          const CallOptions& options);

// A URL or a path.
Location LocateFile(const std::string& name);

// A line on stderr, unless the command is quiet or prints JSON.
void Remark(const Command& command, const std::string& text);

}  // namespace transcoded::cli
