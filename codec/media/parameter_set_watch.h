#pragma once

#include <set>
#include <vector>

#include "codec/media/bitstream.h"
#include "codec/media/ffmpeg.h"

namespace transcoded {

// Writing HEVC that has start codes as `hvc1`, libavformat keeps the first parameter sets and drops
// all later ones. Pictures that need those could not be decoded. Used by one thread.
class ParameterSetWatch {
 public:
  static bool AppliesTo(const AVCodecParameters& video) {
    const Bytes header = HeaderOf(video);
    return video.codec_id == AV_CODEC_ID_HEVC && (header.empty() || header[0] != 1);
  }

  // Takes the header, then each packet. The first to have any parameter sets decides.
  bool BringsNewSets(Bytes stream) {
    constexpr int kSequenceSet = 33;
    constexpr int kPictureSet = 34;
    const size_t before = known_.size();
    for (Bytes unit : SplitAtStartCodes(stream)) {
      const int type = unit.empty() ? 0 : unit[0] >> 1;
      if (type != kSequenceSet && type != kPictureSet) continue;
      while (unit.back() == 0) unit = unit.first(unit.size() - 1);
      known_.emplace(unit.begin(), unit.end());
    }
    return before > 0 && known_.size() > before;
  }

 private:
  std::set<std::vector<uint8_t>> known_;
};

}  // namespace transcoded
