#pragma once

#include <span>

#include "codec/media/demuxer.h"
#include "codec/plan/plan.h"

namespace transcoded::pipeline {

// Warns, in each plan that keeps metadata, of what the input has and no output can be given.
absl::Status WarnOfLostMetadata(media::ByteSource& bytes, const media::Demuxer& demuxer,
                                std::span<plan::Plan> plans);

}  // namespace transcoded::pipeline
