#pragma once

// The outer syntax of VP9. Any bytes are safe to pass.

#include <optional>
#include <vector>

#include "codec/media/ffmpeg.h"

namespace transcoded::media {

inline constexpr int kVp9ReferenceSlots = 8;

// The frames of a packet: several if it is a superframe, and none if its index is damaged.
std::vector<Bytes> SplitVp9Superframe(Bytes packet);

struct Vp9Header {
  // Set when the frame is only an order to show the picture in this reference slot.
  std::optional<int> existing_slot;
  bool keyframe = false;
  bool shown = false;
  // A bit for each reference slot that the frame is stored in.
  unsigned refreshed_slots = 0;
};

// Unset when the frame is damaged.
std::optional<Vp9Header> ReadVp9Header(Bytes frame);

}  // namespace transcoded::media
