#pragma once

#include <memory>

#include "codec/media/output_writer.h"

namespace transcoded::pipeline {

// The plan's files: containers, with the tags and chapters of `source`, stills, or HLS and DASH.
std::unique_ptr<media::OutputWriter> MakeFileWriter(const plan::Plan& plan,
                                                    media::Destination& destination,
                                                    const AVFormatContext& source);

}  // namespace transcoded::pipeline
