#pragma once

namespace transcoded {

// See ListDevicesResponse. Raised when a spec gains a field that must not be ignored.
inline constexpr int kSpecRevision = 1;

}  // namespace transcoded
