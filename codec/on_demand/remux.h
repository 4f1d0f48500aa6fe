#pragma once

#include "codec/pipeline/track.h"

namespace transcoded::on_demand {

// Copies the video from the keyframe nearest to `begin` up to the one nearest to `end`, or else to
// the input's end. So neighbours meet exactly, even where the index gave a keyframe's time only
// roughly. If the two times are equal, it copies one frame.
absl::Status RemuxVideo(const pipeline::OutputContext& context, media::Demuxer& demuxer,
                        Micros begin, std::optional<Micros> end);

// Copies the plan's one audio track, from a little before the range to a packet after it.
absl::Status RemuxAudio(const pipeline::OutputContext& context, media::Demuxer& demuxer,
                        TimeRange range);

}  // namespace transcoded::on_demand
