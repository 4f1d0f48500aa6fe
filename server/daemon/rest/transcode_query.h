#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "transcode/v1/service.pb.h"

namespace transcoded::rest {

using Query = std::multimap<std::string, std::string>;

struct QueryParameter {
  std::string name;
  std::string help;
};

// Those of /v1/probe, which name an input instead of the body.
std::vector<QueryParameter> InputParameters();
absl::StatusOr<transcode::v1::TranscodeStart> ParseInputQuery(const Query& query);

// Those of /v1/transcode: the same, a whole spec, and the flags of `transcode-cli run` that name no
// other file.
std::vector<QueryParameter> TranscodeParameters();
absl::StatusOr<transcode::v1::TranscodeStart> ParseTranscodeQuery(const Query& query);

}  // namespace transcoded::rest
