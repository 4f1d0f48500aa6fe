#pragma once

namespace transcoded {

// The decoding threads that the daemon books for a search for black bars, and that a worker uses.
inline constexpr int kBarSearchThreads = 4;

}  // namespace transcoded
