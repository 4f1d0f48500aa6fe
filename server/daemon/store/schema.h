#pragma once

#include "server/daemon/store/database.h"

namespace transcoded::store {

// Brings the tables up to this program's version, all at once or not at all. Any number of nodes
// may do so at the same time. A database of a later version is refused and left alone.
absl::Status Migrate(Database& database);

}  // namespace transcoded::store
