#include "codec/media/damage_detector.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>
#include <string_view>

#include "codec/plan/units.h"

extern "C" {
#include <libavutil/intreadwrite.h>
#include <libavutil/opt.h>
}

namespace transcoded::media {
namespace {

// These log an error when they skip to the next thing that they recognise.
constexpr const char* kResyncingFormats = "matroska,ogg,flv,live_flv,nut,asf";

// Where recordings are put end to end, the packets' counter breaks though nothing is lost. The
// clock then steps back, or further than a signal stays away, a few packets after the marked one.
constexpr Micros kLeastSeamBack = std::chrono::milliseconds(500);
constexpr Micros kLeastSeamForward = std::chrono::minutes(10);
constexpr int kPacketsBeforeSeam = 4;

constexpr int64_t kTailWindow = 4 << 20;

constexpr int64_t kTsPacketBytes = 188;
constexpr uint8_t kTsSyncByte = 0x47;

// M2TS puts a time before each packet, and some receivers put parity bytes after it.
int64_t TsStrideOf(const AVFormatContext& format) {
  int64_t stride = 0;
  const bool known = av_opt_get_int(format.priv_data, "ts_packetsize", 0, &stride) >= 0;
  return known ? std::max(stride, kTsPacketBytes) : kTsPacketBytes;
}

// Whether the PID's counter, or the run of packets itself, breaks between two of its packets.
bool LacksTsPackets(const AVFormatContext& format, int pid, int64_t from, int64_t to,
                    const HeaderReader& read) {
  constexpr int64_t kMostBytes = 4 << 20;
  constexpr uint8_t kHasPayload = 0x10;
  const int64_t stride = TsStrideOf(format);
  const std::vector<uint8_t> bytes = read(from, std::min(to + stride - from, kMostBytes));
  std::optional<int> last;
  for (int64_t at = stride - kTsPacketBytes; at + 4 <= std::ssize(bytes); at += stride) {
    if (bytes[at] != kTsSyncByte) return true;
    if ((AV_RB16(&bytes[at + 1]) & 0x1FFF) != pid || (bytes[at + 3] & kHasPayload) == 0) continue;
    const int counter = bytes[at + 3] & 0xF;
    // A packet may be sent twice.
    if (last && ((counter - *last) & 0xF) > 1) return true;
    last = counter;
  }
  return false;
}

// One that was written to a pipe states the largest size, so its last packet seems cut short.
bool IsWavOfUnknownSize(const AVFormatContext& format, const HeaderReader& read) {
  return IsOneOf(*format.iformat, "wav") && read(4, 4) == std::vector<uint8_t>(4, 0xFF);
}

bool FollowsGapInAudio(const AVStream& stream, const AVPacket& packet, int64_t last_dts,
                       int64_t last_duration) {
  return stream.codecpar->codec_type == AVMEDIA_TYPE_AUDIO && last_dts != AV_NOPTS_VALUE &&
         last_duration > 0 && packet.dts != AV_NOPTS_VALUE &&
         av_sat_sub64(packet.dts, last_dts) - last_duration > last_duration / 2;
}

// After its last packet FLV has at most a tag of metadata, or a recorder's zeros.
bool HasUnreadFlv(int64_t reached, int64_t size, const HeaderReader& read) {
  constexpr int64_t kLongestTag = 4096;
  const int64_t from = std::max(av_sat_add64(reached, kLongestTag), size - kTailWindow);
  return from < size &&
         std::ranges::any_of(read(from, kTailWindow), [](uint8_t byte) { return byte != 0; });
}

// libavformat stops at the first box that it cannot read.
bool HasUnreadFragment(const AVFormatContext& format, int64_t size, const HeaderReader& read) {
  constexpr std::string_view kFragmentHeader("\0\0\0\x10mfhd", 8);
  int64_t indexed = 0;
  for (AVStream* stream : std::span(format.streams, format.nb_streams)) {
    const AVIndexEntry* last =
        avformat_index_get_entry(stream, avformat_index_get_entries_count(stream) - 1);
    if (last != nullptr) indexed = std::max(indexed, av_sat_add64(last->pos, last->size));
  }
  return std::ranges::any_of(std::array{indexed, std::max(indexed, size - kTailWindow)},
                             [&](int64_t from) {
                               const std::vector<uint8_t> bytes = read(from, kTailWindow);
                               return !std::ranges::search(bytes, kFragmentHeader).empty();
                             });
}

bool EndsWithinTsPacket(int64_t stride, int64_t size, const HeaderReader& read) {
  constexpr int64_t kM2tsStride = 192;
  const int64_t window = 8 * stride;
  const std::vector<uint8_t> tail = read(std::max<int64_t>(size - window, 0), window);
  if (std::ssize(tail) < window) return false;
  const auto has_last_packet_of = [&](int64_t bytes) {
    for (int64_t at = window - bytes; at >= 0; at -= stride) {
      if (tail[at] != kTsSyncByte) return false;
    }
    return true;
  };
  const int64_t whole = stride == kM2tsStride ? kTsPacketBytes : stride;
  if (has_last_packet_of(whole)) return false;
  for (int64_t bytes = 1; bytes < whole; ++bytes) {
    if (has_last_packet_of(bytes)) return true;
  }
  return false;
}

// The flag that marks a stream's last page cannot tell, as some recorders never set it.
bool EndsWithinOggPacket(int64_t size, const HeaderReader& read) {
  constexpr std::string_view kPageStart("OggS\0", 5);
  constexpr int64_t kLongestPage = 65307;
  constexpr size_t kHeaderBytes = 27;
  const std::vector<uint8_t> tail = read(std::max<int64_t>(size - kLongestPage, 0), kLongestPage);
  const Bytes page(std::ranges::find_end(tail, kPageStart).begin(), tail.end());
  if (page.size() < kHeaderBytes) return !page.empty();
  // The header's last byte counts the segments, and a byte for each then gives its length.
  const size_t segments = page[kHeaderBytes - 1];
  const Bytes rest = page.subspan(kHeaderBytes);
  if (rest.size() < segments) return true;
  const Bytes lengths = rest.first(segments);
  // A packet goes on after a segment of the greatest length.
  return rest.size() < std::accumulate(lengths.begin(), lengths.end(), segments) ||
         (!lengths.empty() && lengths.back() == UINT8_MAX);
}

// For formats that state no duration, and whose cut end libavformat may neither mark nor log.
bool EndsWithinPacket(const AVFormatContext& format, int64_t size, int64_t reached,
                      const HeaderReader& read) {
  const AVInputFormat& kind = *format.iformat;
  if (IsOneOf(kind, "mpegts")) return EndsWithinTsPacket(TsStrideOf(format), size, read);
  if (IsOneOf(kind, "ogg")) return EndsWithinOggPacket(size, read);
  constexpr std::string_view kY4mFrame = "FRAME";
  return IsOneOf(kind, "yuv4mpegpipe") &&
         std::ranges::equal(read(reached, kY4mFrame.size()), kY4mFrame);
}

}  // namespace

bool DamageDetector::saw_damage() const {
  return damaged_ || std::ranges::any_of(streams_, [](const auto& entry) {
           return entry.second.packets_to_explain > 0;
         });
}

LogWatch DamageDetector::Listen(const AVFormatContext& format) {
  return LogWatch([this, &format](const void* source, int level, std::string_view /*text*/) {
    damaged_ |=
        source == &format && level <= AV_LOG_ERROR && IsOneOf(*format.iformat, kResyncingFormats);
  });
}

void DamageDetector::Examine(const AVFormatContext& format, const AVPacket& packet,
                             const HeaderReader& read) {
  if (damaged_) return;
  Stream& last = streams_[packet.stream_index];
  const AVStream& stream = *format.streams[packet.stream_index];
  if (IsOneOf(*format.iformat, "mpegts")) {
    ExamineTs(format, packet, read, last);
  } else if (IsCorrupt(packet)) {
    damaged_ = !IsWavOfUnknownSize(format, read);
  } else if (IsOneOf(*format.iformat, "mxf")) {
    // Its audio has no pauses.
    damaged_ = FollowsGapInAudio(stream, packet, last.dts, last.duration);
  }
  last.codec = stream.codecpar->codec_id;
  last.dts = packet.dts;
  last.duration = packet.duration;
  if (packet.pos < 0) return;
  last.position = packet.pos;
  reached_ = std::max(reached_, av_sat_add64(packet.pos, packet.size));
}

void DamageDetector::ExamineTs(const AVFormatContext& format, const AVPacket& packet,
                               const HeaderReader& read, Stream& last) {
  const AVStream& stream = *format.streams[packet.stream_index];
  const AVCodecParameters& parameters = *stream.codecpar;
  // When a PID changes its codec, libavformat throws away the frames that it held. It tells the
  // kinds of MPEG and Dolby audio apart only as it reads, which loses nothing.
  damaged_ |= parameters.codec_type == AVMEDIA_TYPE_VIDEO && last.codec != AV_CODEC_ID_NONE &&
              last.codec != parameters.codec_id;

  const bool timed = packet.dts != AV_NOPTS_VALUE && last.dts != AV_NOPTS_VALUE;
  const int64_t step = timed ? av_sat_sub64(packet.dts, last.dts) : 0;
  if (const Micros time = ToMicros(step, stream.time_base);
      time < -kLeastSeamBack || time > kLeastSeamForward) {
    last.packets_to_explain = 0;
  } else if (IsCorrupt(packet)) {
    last.packets_to_explain = kPacketsBeforeSeam;
  } else if (last.packets_to_explain > 0) {
    damaged_ |= --last.packets_to_explain == 0;
  } else if (FollowsGapInAudio(stream, packet, last.dts, last.duration) && last.position >= 0 &&
             packet.pos > last.position) {
    // libavformat marks no audio that it had already read to its end.
    damaged_ |= LacksTsPackets(format, stream.id, last.position, packet.pos, read);
  }
}

void DamageDetector::ExamineTail(const AVFormatContext& format, int64_t size, bool fragmented_mp4,
                                 const HeaderReader& read) {
  if (reached_ == 0 || format.pb->seekable == 0) return;
  truncated_ = EndsWithinPacket(format, size, reached_, read);
  damaged_ = damaged_ || (IsOneOf(*format.iformat, "flv")
                              ? HasUnreadFlv(reached_, size, read)
                              : fragmented_mp4 && HasUnreadFragment(format, size, read));
  reached_ = 0;
}

void DamageDetector::ForgetPlace() {
  damaged_ = saw_damage();
  streams_.clear();
  reached_ = 0;
}

}  // namespace transcoded::media
