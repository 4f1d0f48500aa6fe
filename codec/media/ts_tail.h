#pragma once

#include <vector>

#include "codec/media/container_headers.h"
#include "codec/media/ffmpeg.h"

namespace transcoded::media {

// How far libavformat has given the packets of one stream of a transport stream.
struct TsProgress {
  // The latest packet whose place in the input is known.
  int64_t position = -1;
  int64_t dts_at_position = AV_NOPTS_VALUE;
  int64_t last_dts = AV_NOPTS_VALUE;

  void Add(const AVPacket& packet);
};

// libavformat knows that a frame has ended only when the next begins, so it holds on to the last
// two of a PID that falls silent. This reads them again, from the bytes before `end`.
std::vector<PacketPtr> ReadHeldPackets(const HeaderReader& read, int pid, const TsProgress& given,
                                       int64_t end);

}  // namespace transcoded::media
