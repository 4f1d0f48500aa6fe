#pragma once

// A request as a file of protobuf's JSON.

#include <string>

#include "client/cli/command_line.h"
#include "transcode/v1/job.pb.h"

namespace transcoded::cli {

// Fills the command as if the request had been typed. The file holds a CreateJobRequest, or only
// the TranscodeStart that is its "transcode".
absl::Status ReadJobFile(const std::string& path, Command& command);

// The request that would make the job again, with no request id, so that it makes a new one.
absl::StatusOr<std::string> JobFileOf(const transcode::v1::Job& job);

}  // namespace transcoded::cli
