#pragma once

#include <vector>

#include "client/cli/run_flags.h"

namespace transcoded::cli {

// The flags that may name a further input, which they add to `start`. Both arguments must outlive
// them.
std::vector<ValueFlag> EditFlags(transcode::v1::TranscodeStart& start,
                                 transcode::v1::TranscodeSpec& output);

}  // namespace transcoded::cli
