#pragma once

#include <functional>
#include <memory>

#include "codec/stage/stages.h"

namespace transcoded::chain {

// HEVC codes each field of an interlaced frame as a picture of its own, and decoders give them out
// as such. This decoder weaves those of `inner` into frames, and lets whole frames through.
// `bring` moves a frame to where `converter` wants it.
absl::StatusOr<std::unique_ptr<stage::Decoder>> WithFieldsWoven(
    std::unique_ptr<stage::Decoder> inner, const AVCodecParameters& video,
    std::unique_ptr<stage::Converter> converter,
    std::function<absl::StatusOr<stage::Frame>(stage::Frame)> bring);

}  // namespace transcoded::chain
