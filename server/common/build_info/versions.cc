#include "server/common/build_info/versions.h"

#include "absl/strings/str_cat.h"
#include "codec/media/ffmpeg.h"
#include "codec/nvidia/driver.h"

namespace transcoded::build_info {

std::vector<std::string> Versions() {
  return {"transcoded " TRANSCODED_VERSION, absl::StrCat("FFmpeg ", av_version_info()),
          absl::StrCat("Video Codec SDK ", NVENCAPI_MAJOR_VERSION, ".", NVENCAPI_MINOR_VERSION)};
}

}  // namespace transcoded::build_info
