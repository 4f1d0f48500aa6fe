#pragma once

// What both halves of ChannelStore use.

#include <vector>

#include "absl/status/statusor.h"
#include "server/daemon/store/channel_record.h"
#include "server/daemon/store/database.h"

namespace transcoded::store {

inline constexpr char kChannelColumns[] =
    " name, id, owner, spec_revision, home, goal, attempt, holder, node,"
    " CASE WHEN lease_until <= {now} THEN 1 ELSE 0 END, restarts, created_at, changed_at ";
inline constexpr char kChannelBlobs[] = ", spec, report ";

// Reads kChannelColumns, and kChannelBlobs if they follow.
absl::StatusOr<std::vector<ChannelRecord>> ToChannelRecords(absl::StatusOr<SqlRows> rows);

}  // namespace transcoded::store
