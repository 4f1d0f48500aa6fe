#pragma once

#include <functional>
#include <memory>

#include "codec/stage/stages.h"

namespace transcoded {

// HEVC codes each field of an interlaced frame as a picture of its own, and decoders give them out
// as such. This decoder weaves those of `inner` into frames, and lets whole frames through.
// `bring` moves a frame to where `converter` wants it.
absl::StatusOr<std::unique_ptr<Decoder>> WithFieldsWoven(
    std::unique_ptr<Decoder> inner, const AVCodecParameters& video,
    std::unique_ptr<Converter> converter, std::function<absl::StatusOr<Frame>(Frame)> bring);

}  // namespace transcoded
