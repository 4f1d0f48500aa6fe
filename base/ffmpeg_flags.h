#pragma once

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>

namespace transcoded {

// What `run` and `submit` take in place of one of FFmpeg's flags, such as "--quality" for "-crf".
// The flag may have one dash or two. Empty for one that we lack, and unset for one not known here.
inline std::optional<std::string_view> InPlaceOfFfmpegFlag(std::string_view flag) {
  static constexpr std::pair<std::string_view, std::string_view> kEquivalents[] = {
      {"i", "IN before OUT, with no flag"},
      {"c", "--codec"},
      {"codec", "--codec"},
      {"vcodec", "--codec"},
      {"crf", "--quality"},
      {"cq", "--quality"},
      {"q", "--quality, on the scale of CRF"},
      {"b", "--bitrate"},
      {"maxrate", "--max-bitrate"},
      {"g", "--keyframe-interval, in seconds"},
      {"profile", "--profile"},
      {"level", "--level"},
      {"rc", "--quality or --bitrate"},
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
      {"to", "--end"},
      {"ar", "--sample-rate"},
      {"ar:a", "--sample-rate"},
      {"sn", "--subtitle-lang none"},
      {"vn", "an OUT such as .m4a, .mp3 or .wav"},
      {"vf", "flags such as --height, --crop, --rotate, --overlay and --burn-subtitles"},
      {"segment_time", "--by"},
      {"c:a", "--audio-codec"},
      {"codec:a", "--audio-codec"},
      {"acodec", "--audio-codec"},
      {"an", "--audio-codec none"},
      {"b:a", "--audio-bitrate"},
      {"ac", "--audio-channels"},
      {"ac:a", "--audio-channels"},
      {"f", "--format"},
      {"seg_duration", "--segment-duration"},
      {"hls_time", "--segment-duration"},
      {"gpu", "--device gpu:N"},
      // We have nothing for these, which look like flags of ours that mean something else.
      {"aud", ""},
      {"coder", ""},
      {"drop", ""},
      {"fs", "--max-size, which lowers the quality and cuts nothing off"},
      {"ps", ""},
      {"timeout", ""},
      {"tune", ""},
      {"scodec", ""},
      {"dcodec", ""},
  };

  flag.remove_prefix(std::min(flag.find_first_not_of('-'), flag.size()));
  // Of a stream specifier, as in "-b:a:0", only the kind of stream matters, and video is implied.
  if (const size_t colon = flag.find(':'); colon != std::string_view::npos) {
    const std::string_view kind = flag.substr(colon, 2);
    flag = flag.substr(0, kind == ":v" || kind == ":V" ? colon : colon + kind.size());
  }
  for (const auto& [theirs, ours] : kEquivalents) {
    if (theirs == flag) return ours;
  }
  return std::nullopt;
}

}  // namespace transcoded
