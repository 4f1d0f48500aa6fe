#pragma once

#include <memory>

#include "codec/media/output_writer.h"

namespace transcoded::package {

// Writes a plan's variants as one HLS and DASH presentation, through Replace and Remove only. When
// live, the playlists roll. The source streams of the headers must outlive it.
std::unique_ptr<media::OutputWriter> MakePackager(const plan::Plan& plan,
                                                  const plan::PackagePlan& package,
                                                  media::Destination& destination);

}  // namespace transcoded::package
