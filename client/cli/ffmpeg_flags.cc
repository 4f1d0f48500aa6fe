#include "client/cli/ffmpeg_flags.h"

#include <algorithm>
#include <utility>

namespace transcoded {
namespace {

// FFmpeg's name, then ours.
constexpr std::pair<std::string_view, std::string_view> kEquivalents[] = {
    {"c", "--codec"},
    {"c:v", "--codec"},
    {"codec:v", "--codec"},
    {"vcodec", "--codec"},
    {"crf", "--quality"},
    {"cq", "--quality"},
    {"b:v", "--bitrate"},
    {"maxrate", "--max-bitrate"},
    {"g", "--keyframe-interval"},
    {"profile:v", "--profile"},
    {"qp", "--tune qp=N"},
    {"bf", "--tune b-frames=N"},
    {"refs", "--tune refs=N"},
    {"b_ref_mode", "--tune b-ref-mode=middle"},
    {"rc-lookahead", "--tune lookahead=N"},
    {"spatial-aq", "--tune spatial-aq=on"},
    {"temporal-aq", "--tune temporal-aq=on"},
    {"aq-strength", "--tune aq-strength=N"},
    {"multipass", "--tune multipass=full"},
    {"tier", "--tune tier=high"},
    {"s", "--size"},
    {"r", "--fps"},
    {"ss", "--start"},
    {"t", "--duration"},
    {"to", "--duration"},
    {"c:a", "--audio-codec"},
    {"codec:a", "--audio-codec"},
    {"acodec", "--audio-codec"},
    {"an", "--audio-codec none"},
    {"b:a", "--audio-bitrate"},
    {"ac", "--audio-channels"},
    {"f", "--format"},
    {"gpu", "--device"},
};

}  // namespace

std::optional<std::string_view> InPlaceOfFfmpegFlag(std::string_view flag) {
  flag.remove_prefix(std::min(flag.find_first_not_of('-'), flag.size()));
  for (const auto& [theirs, ours] : kEquivalents) {
    if (theirs == flag) return ours;
  }
  return std::nullopt;
}

}  // namespace transcoded
