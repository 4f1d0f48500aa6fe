#pragma once

#include "server/daemon/jobs/file_input.h"
#include "server/daemon/jobs/publisher.h"

namespace transcoded::jobs {

// Gives an output's finished files the input's dates, or warns in `result` that it cannot. A client
// does this itself for the files that it is sent, unless the input is a URL.
absl::Status KeepFileDates(const FileInput& input, const v1::TranscodeStart& start,
                           const JobOutput& output, const storage::Workspace& workspace,
                           const stored::StagedOutput& files, v1::TranscodeResult& result);

}  // namespace transcoded::jobs
