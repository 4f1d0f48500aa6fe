#include "codec/media/ts_tail.h"

#include <algorithm>

#include "codec/media/avio.h"
#include "codec/media/memory_source.h"

namespace transcoded::media {
namespace {

// Before the last packet given, for the programme's table; and after it, for two frames.
constexpr int64_t kReach = 8 << 20;

}  // namespace

void TsProgress::Add(const AVPacket& packet) {
  if (packet.dts == AV_NOPTS_VALUE) return;
  last_dts = packet.dts;
  if (packet.pos < 0) return;
  position = packet.pos;
  dts_at_position = packet.dts;
}

std::vector<PacketPtr> ReadHeldPackets(const HeaderReader& read, int pid, const TsProgress& given,
                                       int64_t end) {
  std::vector<PacketPtr> held;
  if (given.position < 0 || end <= given.position) return held;
  const int64_t begin = std::max<int64_t>(given.position - kReach, 0);
  MemorySource window(read(begin, std::min(end, given.position + kReach) - begin));
  const Avio avio(window);
  AVFormatContext* opened = Allocated(avformat_alloc_context());
  opened->pb = avio.get();
  if (avformat_open_input(&opened, "", av_find_input_format("mpegts"), nullptr) < 0) return held;
  const std::unique_ptr<AVFormatContext, FreeByAddress<avformat_close_input>> format(opened);

  // The two readers may have corrected a wrap of the clock differently.
  std::optional<int64_t> shift;
  for (PacketPtr packet = NewPacket(); av_read_frame(format.get(), packet.get()) >= 0;
       av_packet_unref(packet.get())) {
    if (format->streams[packet->stream_index]->id != pid || packet->dts == AV_NOPTS_VALUE) continue;
    if (packet->pos == given.position - begin) shift = given.dts_at_position - packet->dts;
    if (!shift || packet->dts + *shift <= given.last_dts) continue;
    packet->dts += *shift;
    if (packet->pts != AV_NOPTS_VALUE) packet->pts += *shift;
    held.push_back(ClonePacket(*packet));
  }
  return held;
}

}  // namespace transcoded::media
