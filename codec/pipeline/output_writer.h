#pragma once

#include <memory>

#include "codec/media/output_writer.h"

namespace transcoded::pipeline {

// The plan's files, of whatever kind. Containers get the tags of `source`.
std::unique_ptr<media::OutputWriter> MakeFileWriter(const plan::Plan& plan,
                                                    media::Destination& destination,
                                                    const AVFormatContext& source);

// Some of those kinds.
std::unique_ptr<media::OutputWriter> MakeArrayWriter(const plan::Plan& plan,
                                                     media::Destination& destination);
std::unique_ptr<media::OutputWriter> MakeClipWriter(const plan::Plan& plan,
                                                    media::Destination& destination,
                                                    const AVFormatContext& source);
std::unique_ptr<media::OutputWriter> MakeSpriteWriter(const plan::Plan& plan,
                                                      const plan::SpritePlan& sprites,
                                                      media::Destination& destination);
std::unique_ptr<media::OutputWriter> MakeScoreWriter(const plan::Plan& plan,
                                                     media::Destination& destination);

}  // namespace transcoded::pipeline
