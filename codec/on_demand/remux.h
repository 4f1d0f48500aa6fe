#pragma once

#include "codec/pipeline/track.h"

namespace transcoded::on_demand {

// Copies the video from the keyframe nearest to `begin` up to the one nearest to `end`, or else to
// the input's end. So neighbours meet exactly, even where the index gave a keyframe's time only
// roughly. If the two times are equal, it copies one frame.
absl::Status RemuxRange(const pipeline::OutputContext& context, media::Demuxer& demuxer,
                        Micros begin, std::optional<Micros> end);

}  // namespace transcoded::on_demand
