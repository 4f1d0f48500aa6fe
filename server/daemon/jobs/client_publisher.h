#pragma once

#include <memory>

#include "server/daemon/jobs/publisher.h"

namespace transcoded::jobs {

// Sends the files back over the call. That stages them: the client puts them in place only when the
// result follows.
std::unique_ptr<Publisher> NewClientPublisher(Call& call, int output);

}  // namespace transcoded::jobs
