#pragma once

#include <cstddef>
#include <functional>

#include "server/common/remote/http_client.h"

namespace transcoded::remote {

using IndexedWork = std::function<absl::Status(HttpClient& client, size_t index)>;

// Does `work` for each index from `begin` up to `end`, a few at a time, begun in order. The first
// failure stops the rest, and all have ended when it returns. `client`'s interrupt is asked only on
// the calling thread, which does the work itself if the host has no other to give.
absl::Status ParallelFor(HttpClient& client, size_t begin, size_t end, const IndexedWork& work);

}  // namespace transcoded::remote
