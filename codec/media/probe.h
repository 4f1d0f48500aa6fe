#pragma once

#include "codec/media/demuxer.h"
#include "codec/plan/source_info.h"

namespace transcoded {

// Gathers the facts about an input. Consumes no packet.
absl::StatusOr<SourceInfo> Probe(Demuxer& demuxer, const Limits& limits);

}  // namespace transcoded
