#pragma once

// Reads from a container's header what FFmpeg, or an older version of it, passes over in silence.

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "codec/plan/source_info.h"

namespace transcoded::media {

// Gives fewer than `count` bytes at the end of the input.
using HeaderReader = std::function<std::vector<uint8_t>(int64_t offset, size_t count)>;

// These three are about the video track that follows `earlier_videos` others.

// The part of its pictures, of the stated `size`, that is to be shown.
std::optional<plan::Rect> FindMp4Crop(const HeaderReader& read, int earlier_videos,
                                      plan::Size size);
std::optional<plan::Rect> FindMatroskaCrop(const HeaderReader& read, int earlier_videos,
                                           plan::Size size);

// Whether it is known not to state its pixels' shape.
bool Mp4LacksPixelAspect(const HeaderReader& read, int earlier_videos);

struct Mp4Track {
  struct Gap {
    Micros begin;
    // Micros::max() if nothing follows.
    Micros end;
  };

  uint32_t id = 0;
  // Where the byte is whose lowest bit says that the track is enabled.
  int64_t enabled_flag_at = 0;
  bool fragmented = false;
  plan::TrackStructure structure;
  // When each edit begins, from the first that plays something.
  std::vector<Micros> edit_starts;
  // The empty edits among those, in order.
  std::vector<Gap> gaps;
};

// In the file's order.
std::vector<Mp4Track> ReadMp4Tracks(const HeaderReader& read);

// The contents of the movie's udta box.
struct Mp4UserData {
  int64_t begin = 0;
  int64_t end = 0;
  // Where its meta box and that box's ilst begin, with their headers. Empty if it lacks them.
  std::vector<int64_t> around_items;
};

std::optional<Mp4UserData> FindMp4UserData(const HeaderReader& read);

// What its header promises. Unset if the file is as long as that says.
std::optional<Micros> DurationOfTruncatedAsf(const HeaderReader& read);

// Whether its metadata has a duration other than zero.
bool FlvStatesDuration(const HeaderReader& read);
bool HasEnhancedFlvVideo(const HeaderReader& read);

}  // namespace transcoded::media
