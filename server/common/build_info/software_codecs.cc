#include "server/common/build_info/software_codecs.h"

#include <utility>

#include "codec/media/ffmpeg.h"

namespace transcoded::build_info {

std::vector<std::string> SoftwareCodecs() {
  std::vector<std::string> codecs;
  for (const auto& [codec, encoder] :
       {std::pair("h264", "libx264"), std::pair("hevc", "libx265"), std::pair("av1", "libsvtav1"),
        std::pair("vp9", "libvpx-vp9")}) {
    if (avcodec_find_encoder_by_name(encoder) != nullptr) codecs.emplace_back(codec);
  }
  return codecs;
}

}  // namespace transcoded::build_info
