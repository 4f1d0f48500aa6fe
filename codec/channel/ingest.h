#pragma once

#include <atomic>

#include "codec/channel/connection.h"

namespace transcoded::channel {

// Follows `source` from connection to connection, and plans the channel from the first. It counts
// in `connections` those that it could use.
absl::Status Ingest(LiveSource& source, const plan::Request& request, IngestState& state,
                    std::atomic<int>& connections);

}  // namespace transcoded::channel
