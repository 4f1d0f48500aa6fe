#pragma once

#include "codec/media/demuxer.h"
#include "codec/plan/source_info.h"

namespace transcoded::media {

// Gathers the facts about an input. Consumes no packet.
absl::StatusOr<plan::SourceInfo> Probe(Demuxer& demuxer, const plan::Limits& limits);

// The part of that which changes the demuxer: its audio is then described as it begins.
absl::Status CorrectAudioDescriptions(Demuxer& demuxer);

}  // namespace transcoded::media
