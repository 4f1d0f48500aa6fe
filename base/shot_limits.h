#pragma once

// What the shot detector needs to be given. Planning, splitting and the scheduler allow for it.

namespace transcoded {

// Each frame is shrunk to this, whatever its shape, in 8-bit 4:2:0 of limited range.
inline constexpr int kShotThumbnailWidth = 48;
inline constexpr int kShotThumbnailHeight = 32;

// Whether a frame begins a shot depends on no more than so many frames before and after it.
inline constexpr int kShotHistory = 64;
inline constexpr int kShotLookAhead = 32;

}  // namespace transcoded
