#pragma once

// The options for converting a library: keep_metadata, only_if_smaller and skip_codecs.

#include <string>

#include "codec/plan/plan.h"

namespace transcoded::plan {

// Why the request says to leave this input alone; empty if it does not. Refuses these options for
// a live stream.
absl::StatusOr<std::string> ReasonToSkip(const SourceInfo& source, const Request& request);

// Once the output is planned: refuses, or warns of, what it cannot do for these options.
absl::Status CheckLibraryOptions(const Request& request, Plan& plan);

}  // namespace transcoded::plan
