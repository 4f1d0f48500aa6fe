#include "codec/package/first_frame.h"

#include <algorithm>
#include <bit>
#include <string_view>

extern "C" {
#include <libavutil/intreadwrite.h>
}

namespace transcoded::package {
namespace {

constexpr size_t kTsPacketBytes = 188;
constexpr size_t kBoxHeaderBytes = 8;

// The contents of the first box of that type. Empty if there is none.
media::Bytes BoxIn(media::Bytes boxes, std::string_view type) {
  while (boxes.size() >= kBoxHeaderBytes) {
    const size_t size = std::clamp<size_t>(AV_RB32(boxes.data()), kBoxHeaderBytes, boxes.size());
    if (std::ranges::equal(boxes.subspan(4, 4), type))
      return boxes.first(size).subspan(kBoxHeaderBytes);
    boxes = boxes.subspan(size);
  }
  return {};
}

size_t InFragment(media::Bytes segment) {
  // In a track run, each of these flags adds a field before the first sample's size.
  constexpr uint32_t kFieldsBeforeSize = 0x000105;
  constexpr uint32_t kHasSizes = 0x000200;
  const media::Bytes run = BoxIn(BoxIn(BoxIn(segment, "moof"), "traf"), "trun");
  const media::Bytes samples = BoxIn(segment, "mdat");
  if (run.size() < 8 || samples.empty()) return segment.size();
  const uint32_t flags = AV_RB32(run.data());
  const size_t size_at = 8 + size_t{4} * std::popcount(flags & kFieldsBeforeSize);
  // Without sizes, the samples are all alike.
  const size_t first = (flags & kHasSizes) != 0 && size_at + 4 <= run.size()
                           ? AV_RB32(&run[size_at])
                           : samples.size() / std::max<uint32_t>(AV_RB32(&run[4]), 1);
  return samples.data() - segment.data() + std::min(first, samples.size());
}

// The segment has only the one track, so the second PES packet begins the second frame.
size_t InTransportStream(media::Bytes segment) {
  // libavformat numbers its tracks from here, and its tables outside that range.
  constexpr int kFirstTrackPid = 0x100;
  int frames = 0;
  for (size_t at = 0; at + kTsPacketBytes <= segment.size(); at += kTsPacketBytes) {
    const int header = AV_RB16(&segment[at + 1]);
    if ((header & 0x5FFF) == (0x4000 | kFirstTrackPid) && ++frames == 2) return at;
  }
  return segment.size();
}

}  // namespace

int64_t BytesThroughFirstFrame(media::Bytes segment, bool ts) {
  return static_cast<int64_t>(ts ? InTransportStream(segment) : InFragment(segment));
}

}  // namespace transcoded::package
