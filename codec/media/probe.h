#pragma once

#include "codec/media/demuxer.h"
#include "codec/plan/source_info.h"

namespace transcoded {

// Gathers the facts about an input. Consumes no packet.
absl::StatusOr<SourceInfo> Probe(Demuxer& demuxer, const Limits& limits);

// The tags of a decoded picture. RGB counts as what it is converted to: limited-range BT.709.
Color ColorOf(const AVFrame& frame);

}  // namespace transcoded
