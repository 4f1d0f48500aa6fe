#include <algorithm>
#include <span>

#include "codec/media/container_headers.h"
#include "codec/media/unread_metadata.h"
#include "tests/fuzz/require.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const transcoded::media::HeaderReader read = [&](int64_t offset, size_t count) {
    transcoded::Require(offset >= 0, "it reads inside the input");
    const auto rest = std::span(data, size).subspan(std::min<size_t>(offset, size));
    return std::vector<uint8_t>(rest.data(), rest.data() + std::min(count, rest.size()));
  };
  constexpr transcoded::plan::Size kPicture{320, 180};
  const int earlier_videos = size % 2 == 0 ? 0 : 1;
  for (const auto find : {transcoded::media::FindMp4Crop, transcoded::media::FindMatroskaCrop}) {
    const transcoded::plan::Rect crop =
        find(read, earlier_videos, kPicture).value_or(transcoded::plan::Rect::Of(kPicture));
    transcoded::Require(crop.x >= 0 && crop.y >= 0 && crop.width > 0 && crop.height > 0 &&
                            crop.x + crop.width <= kPicture.width &&
                            crop.y + crop.height <= kPicture.height,
                        "a crop lies inside the picture");
  }
  transcoded::media::Mp4LacksPixelAspect(read, earlier_videos);
  transcoded::media::FindMp4UserData(read);
  transcoded::Require(transcoded::media::FindUnreadMp4Boxes(read).size() <= 12,
                      "notes are bounded");
  transcoded::media::HasEnhancedFlvVideo(read);
  transcoded::media::FlvStatesDuration(read);
  transcoded::media::DurationOfTruncatedAsf(read);
  for (const transcoded::media::Mp4Track& track : transcoded::media::ReadMp4Tracks(read)) {
    transcoded::Require(
        std::ranges::is_sorted(track.gaps, {}, &transcoded::media::Mp4Track::Gap::end),
        "gaps are in order");
  }
  return 0;
}
