#pragma once

// Runs one task of a job, on the caller's thread. Any number may run at once.

#include <span>
#include <string>
#include <variant>
#include <vector>

#include "codec/chain/placement.h"
#include "codec/media/byte_io.h"
#include "codec/pipeline/input.h"
#include "codec/pipeline/report.h"

namespace transcoded::pipeline {

// Silences the libraries, whose failures reach the caller as statuses. Call once, before any
// thread starts.
void SetUpCodecLibraries();

// How much of its outputs a task makes. All but the first can fail with kCannotSplit.
struct WholeJob {};

// The video between two output times, each moved back to a cut. Zero is the very beginning,
// and the very end. Stills go straight to their own files.
struct VideoPart {
  std::string file_name;
  Micros begin{0};
  Micros end{0};
};

// Every other track, of one output.
struct AudioPart {
  std::string file_name;
};

// Makes one output from its parts.
struct JoinOfParts {
  media::Folder* folder = nullptr;
  // In order.
  std::vector<std::string> video;
  // Empty when the plan has no other tracks.
  std::string audio;
};

using TaskScope = std::variant<WholeJob, VideoPart, AudioPart, JoinOfParts>;

// There is a destination, and in the end a report, for each of the job's requests. After a failure,
// what was written is of no use.
absl::StatusOr<std::vector<Report>> ExecuteTask(media::ByteSource& source,
                                                std::span<media::Destination* const> destinations,
                                                const JobDescription& job,
                                                const chain::StagePlacement& placement,
                                                media::ProgressTracker& tracker,
                                                const TaskScope& scope = WholeJob{});

}  // namespace transcoded::pipeline
