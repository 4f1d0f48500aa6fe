#include "codec/media/damage_watch.h"

#include <algorithm>
#include <optional>

#include "codec/plan/units.h"

extern "C" {
#include <libavutil/intreadwrite.h>
#include <libavutil/opt.h>
}

namespace transcoded {
namespace {

// These log an error when they skip to the next thing that they recognise.
constexpr const char* kResyncingFormats = "matroska,ogg,flv,live_flv,nut";

// Where recordings are put end to end, the packets' counter breaks though nothing is lost. The
// clock then steps back, or further than a signal stays away, a few packets after the marked one.
constexpr Micros kLeastSeamBack = std::chrono::milliseconds(500);
constexpr Micros kLeastSeamForward = std::chrono::minutes(10);
constexpr int kPacketsBeforeSeam = 4;

// Whether the PID's counter, or the run of packets itself, breaks between two of its packets.
bool LacksTsPackets(const AVFormatContext& format, int pid, int64_t from, int64_t to,
                    const HeaderReader& read) {
  constexpr int64_t kPacketBytes = 188;
  constexpr int64_t kMostBytes = 4 << 20;
  constexpr uint8_t kSyncByte = 0x47;
  constexpr uint8_t kHasPayload = 0x10;
  int64_t stride = 0;
  if (av_opt_get_int(format.priv_data, "ts_packetsize", 0, &stride) < 0 || stride < kPacketBytes) {
    stride = kPacketBytes;
  }
  const std::vector<uint8_t> bytes = read(from, std::min(to + stride - from, kMostBytes));
  std::optional<int> last;
  for (int64_t at = stride - kPacketBytes; at + 4 <= std::ssize(bytes); at += stride) {
    if (bytes[at] != kSyncByte) return true;
    if ((AV_RB16(&bytes[at + 1]) & 0x1FFF) != pid || (bytes[at + 3] & kHasPayload) == 0) continue;
    const int counter = bytes[at + 3] & 0xF;
    // A packet may be sent twice.
    if (last && ((counter - *last) & 0xF) > 1) return true;
    last = counter;
  }
  return false;
}

}  // namespace

bool DamageWatch::saw_damage() const {
  return damaged_ || std::ranges::any_of(streams_, [](const auto& entry) {
           return entry.second.packets_to_explain > 0;
         });
}

LogWatch DamageWatch::Listen(const AVFormatContext& format) {
  return LogWatch([this, &format](const void* source, int level, std::string_view /*text*/) {
    damaged_ |=
        source == &format && level <= AV_LOG_ERROR && IsOneOf(*format.iformat, kResyncingFormats);
  });
}

void DamageWatch::Examine(const AVFormatContext& format, const AVPacket& packet,
                          const HeaderReader& read) {
  const bool corrupt = (packet.flags & AV_PKT_FLAG_CORRUPT) != 0;
  if (damaged_ || !IsOneOf(*format.iformat, "mpegts")) {
    damaged_ |= corrupt;
    return;
  }
  const AVStream& stream = *format.streams[packet.stream_index];
  const AVCodecParameters& parameters = *stream.codecpar;
  TsStream& last = streams_[packet.stream_index];
  // When a PID changes its codec, libavformat throws away the frames that it held. It tells the
  // kinds of MPEG and Dolby sound apart only as it reads, which loses nothing.
  damaged_ |= parameters.codec_type == AVMEDIA_TYPE_VIDEO && last.codec != AV_CODEC_ID_NONE &&
              last.codec != parameters.codec_id;

  const bool timed = packet.dts != AV_NOPTS_VALUE && last.dts != AV_NOPTS_VALUE;
  const int64_t step = timed ? av_sat_sub64(packet.dts, last.dts) : 0;
  if (const Micros time = ToMicros(step, stream.time_base);
      time < -kLeastSeamBack || time > kLeastSeamForward) {
    last.packets_to_explain = 0;
  } else if (corrupt) {
    last.packets_to_explain = kPacketsBeforeSeam;
  } else if (last.packets_to_explain > 0) {
    damaged_ |= --last.packets_to_explain == 0;
  } else if (parameters.codec_type == AVMEDIA_TYPE_AUDIO && last.duration > 0 &&
             step > last.duration * 3 / 2 && last.position >= 0 && packet.pos > last.position) {
    // libavformat marks no sound that it had already read to its end.
    damaged_ |= LacksTsPackets(format, stream.id, last.position, packet.pos, read);
  }
  last.codec = parameters.codec_id;
  last.dts = packet.dts;
  last.duration = packet.duration;
  if (packet.pos >= 0) last.position = packet.pos;
}

void DamageWatch::ForgetPlace() {
  damaged_ = saw_damage();
  streams_.clear();
}

}  // namespace transcoded
