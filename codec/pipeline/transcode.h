#pragma once

// The codec's entry points. Each runs on the caller's thread, and any number may run at once.

#include <memory>

#include "codec/media/byte_io.h"
#include "codec/pipeline/placement.h"
#include "codec/pipeline/report.h"
#include "codec/plan/plan.h"

namespace transcoded {

// Silences the libraries, whose failures reach the caller as statuses. Call once, before any
// thread starts.
void SetUpCodecLibraries();

absl::StatusOr<SourceInfo> Inspect(ByteSource& source, const Limits& limits);

struct Planned {
  SourceInfo source;
  Plan plan;
};

// The plan that Transcode follows, given the same bytes and request.
absl::StatusOr<Planned> InspectAndPlan(ByteSource& source, const Request& request,
                                       const Limits& limits);

// After a failure, what was written to `destination` is of no use.
absl::StatusOr<Report> Transcode(ByteSource& source, Destination& destination,
                                 const Request& request, const Limits& limits,
                                 const Placement& placement, Monitor& monitor);

}  // namespace transcoded
