#pragma once

// The syntax above the macroblocks (7.3 of the standard).

#include <cstdint>
#include <vector>

#include "codec/h264/picture.h"
#include "codec/h264/stream_format.h"

namespace transcoded::h264 {

// The sequence and picture parameter sets, with start codes.
std::vector<uint8_t> ParameterSets(const plan::EncoderSettings& settings,
                                   const StreamFormat& format);

// The start of the NAL unit of a picture's only slice, up to the byte at which CABAC begins.
std::vector<uint8_t> SliceHeader(const Picture& picture, int slice_qp);

// Adds a start code, and escapes the unit.
void AppendUnit(const std::vector<uint8_t>& unit, std::vector<uint8_t>& stream);

// Adds at least so many bytes, which decoders ignore.
void AppendFiller(size_t bytes, std::vector<uint8_t>& stream);

}  // namespace transcoded::h264
