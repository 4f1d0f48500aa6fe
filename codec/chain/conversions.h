#pragma once

#include "codec/plan/plan.h"
#include "codec/stage/stages.h"

namespace transcoded::chain {

// How a frame of `source`, or of its own piece, becomes a rendition's picture.
stage::Conversion ConversionOf(const stage::Frame& frame, const plan::VideoInfo& source,
                               const plan::RenditionPlan& rendition, AVPixelFormat format);

// A 4:2:0 format of the picture's depth: its own if it is one, since the scorer takes any.
AVPixelFormat FormatForScoring(const stage::Picture& picture);

}  // namespace transcoded::chain
