#pragma once

// Finds what the playlists must know of an input, by reading a few places in it.

#include <map>
#include <string>
#include <vector>

#include "codec/pipeline/input.h"

namespace transcoded::on_demand {

struct TrackEnds {
  // By track, on the input's clock. Sound that ends long before the video may be missing.
  std::map<int, Micros> ends;
  bool cut_short = false;
  // An edit list hides the video's last packets.
  bool hides_frames = false;
};

// Reads the last seconds, or all of an input that does not say how long it is. A header may be
// wrong, and a playlist must not list a segment that has nothing in it.
absl::StatusOr<TrackEnds> FindEnds(const pipeline::ProbedInput& input,
                                   media::ProgressTracker& tracker);

// Whether an MP4's audio track has a packet at least every `longest_gap`, from `origin` on.
bool IsUnbroken(const media::Demuxer& demuxer, int track, Micros origin, Micros longest_gap);

struct Remux {
  // On the presentation's clock.
  std::vector<Micros> cuts;
  // In bits a second, with the other tracks' packets that lie between the video's.
  int64_t peak = 0;
  int64_t average = 0;
  // Set when there are no cuts.
  std::string why_not;
};

// Where the source's H.264 can be cut without encoding. `end` is on the presentation's clock.
absl::StatusOr<Remux> FindRemux(const pipeline::ProbedInput& input, const plan::Plan& plan,
                                Micros interval, Micros end, int64_t input_bytes);

}  // namespace transcoded::on_demand
