#pragma once

// The codec's entry points. Each runs on the caller's thread, and any number may run at once.

#include <string>
#include <variant>
#include <vector>

#include "codec/media/byte_io.h"
#include "codec/pipeline/placement.h"
#include "codec/pipeline/report.h"
#include "codec/plan/plan.h"

namespace transcoded {

// Silences the libraries, whose failures reach the caller as statuses. Call once, before any
// thread starts.
void SetUpCodecLibraries();

// Frees what finished parts have left open for further parts that never came. Call it every second
// or so.
void ReleaseIdleInputs();

absl::StatusOr<SourceInfo> Inspect(ByteSource& source, const Limits& limits);

struct Planned {
  SourceInfo source;
  Plan plan;
  // The most video parts worth making; zero when the job must run whole.
  int max_parts = 0;
};

// The plan that Transcode follows, given the same bytes and request.
absl::StatusOr<Planned> InspectAndPlan(ByteSource& source, const Request& request,
                                       const Limits& limits);

// A task's share of its job. All but the whole job can fail with kCannotSplit.
struct WholeJob {};

// The video between two output times, each moved back to a cut. Zero is the very beginning,
// and the very end. Stills go straight to their own files.
struct VideoPart {
  std::string file_name;
  Micros begin{0};
  Micros end{0};
};

// Every other track.
struct AudioPart {
  std::string file_name;
};

struct JoinOfParts {
  Folder* folder = nullptr;
  // In order.
  std::vector<std::string> video;
  // Empty when the plan has no other tracks.
  std::string sound;
};

using Share = std::variant<WholeJob, VideoPart, AudioPart, JoinOfParts>;

// After a failure, what was written to `destination` is of no use.
absl::StatusOr<Report> Transcode(ByteSource& source, Destination& destination,
                                 const Request& request, const Limits& limits,
                                 const StagePlacement& placement, ProgressTracker& tracker,
                                 const Share& share = WholeJob{});

}  // namespace transcoded
