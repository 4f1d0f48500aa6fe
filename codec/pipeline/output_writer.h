#pragma once

#include <memory>

#include "codec/media/output_writer.h"

namespace transcoded {

// The plan's files: containers, with the tags and chapters of `source`, stills, or HLS and DASH.
std::unique_ptr<OutputWriter> MakeFileWriter(const Plan& plan, Destination& destination,
                                             const AVFormatContext& source);

}  // namespace transcoded
