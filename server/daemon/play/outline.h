#pragma once

// From the name of a file that a playlist promises to the task that makes it.

#include <optional>
#include <string>

#include "transcode/worker/worker.pb.h"

namespace transcoded::play {

namespace wire = transcode::worker;

// Unset when no stream has a file of that name.
std::optional<wire::Excerpt> FindExcerpt(const wire::Outline& outline, const std::string& name);

// The segment that a viewer of this one will want next, if any.
std::optional<wire::Excerpt> NextExcerpt(const wire::Outline& outline,
                                         const wire::Excerpt& excerpt);

}  // namespace transcoded::play
