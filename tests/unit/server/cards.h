#pragma once

#include <array>
#include <string>
#include <vector>

#include "server/daemon/schedule/work.h"

namespace transcoded {

// Cards and work as the scheduler's tests and its benchmark know them.

inline std::vector<schedule::EngineFormat> Formats(bool av1, int min_width) {
  std::vector<schedule::EngineFormat> formats = {{"h264", 8, 420, min_width, 49, 4096, 4096},
                                                 {"hevc", 8, 420, min_width, 49, 8192, 8192}};
  if (av1) formats.push_back({"av1", 8, 420, min_width, 49, 8192, 8192});
  return formats;
}

inline schedule::Card MakeCard(int decoders, int encoders, int compute_capability, int gibibytes) {
  schedule::Card card{decoders, encoders, compute_capability, int64_t{gibibytes} << 30};
  card.decoders = Formats(compute_capability == 86 || compute_capability == 89, 48);
  if (encoders > 0) card.encoders = Formats(compute_capability == 89, 145);
  return card;
}

inline schedule::Card GeForce(schedule::Card card) {
  card.shares_session_cap = true;
  return card;
}

inline schedule::Card T4() { return MakeCard(2, 1, 75, 15); }
inline schedule::Card A10() { return MakeCard(2, 1, 86, 22); }
inline schedule::Card L4() { return MakeCard(4, 2, 89, 22); }
inline schedule::Card L40s() { return MakeCard(3, 3, 89, 45); }
inline schedule::Card H100() { return MakeCard(7, 0, 90, 79); }
inline schedule::Card Rtx3060() { return GeForce(MakeCard(1, 1, 86, 12)); }
inline schedule::Card Rtx4070() { return GeForce(MakeCard(1, 1, 89, 12)); }

inline schedule::VideoStage Stage(const std::string& codec, int height, Seconds duration,
                                  int effort = 2) {
  return {.codec = codec,
          .width = height * 16 / 9,
          .height = height,
          .frames = duration * 30,
          .effort = effort,
          .nvenc_preset = std::array{1, 3, 5, 6, 7}.at(effort)};
}

// From 1080p30 H.264.
inline schedule::Work Video(Seconds duration, const std::string& codec = "h264", int height = 1080,
                            int effort = 2) {
  return {Stage("h264", 1080, duration), {Stage(codec, height, duration, effort)}, duration};
}

}  // namespace transcoded
