#include "codec/media/embedded_data.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "codec/media/bit_reader.h"
#include "codec/media/bitstream.h"

namespace transcoded::media {
namespace {

using Buffer = std::vector<uint8_t>;

// ITU-T T.35 codes for the United States and ATSC; then what MPEG-2's user data also begins with.
constexpr uint8_t kAtscProvider[] = {0xB5, 0x00, 0x31};
constexpr uint8_t kCaptionTag[] = {'G', 'A', '9', '4', 0x03};
// The codes for the United States and Samsung, and ST 2094-40's application.
constexpr uint8_t kHdr10PlusProvider[] = {0xB5, 0x00, 0x3C, 0x00, 0x01, 0x04};
constexpr int kDolbyVisionUnit = 62;
// Real ones have a few hundred bytes, and a copy is held for each frame in flight.
constexpr size_t kMostDynamicHdrBytes = 16 << 10;
constexpr uint8_t kProcessCaptionsFlag = 0x40;
constexpr uint8_t kMpegUserData = 0xB2;
constexpr int kH264Sei = 6;
constexpr int kHevcPrefixSei = 39;
constexpr size_t kFramePackingSei = 45;
constexpr size_t kDisplayOrientationSei = 47;
constexpr uint8_t kTrailingBits = 0x80;
// Two fields' worth, with room to spare; a hostile packet could hold megabytes.
constexpr size_t kMostCaptionBytesInAPacket = 8 * kMostCaptionBytesInAFrame;

// A kind of message, by its number in an SEI and in an AV1 metadata unit.
struct Kind {
  uint8_t sei;
  uint8_t av1;
};
constexpr Kind kRegisteredData{4, 4};
constexpr Kind kMasteringDisplay{137, 2};
constexpr Kind kContentLight{144, 1};

bool Consume(Bytes& bytes, Bytes prefix) {
  if (bytes.size() < prefix.size() || !std::equal(prefix.begin(), prefix.end(), bytes.begin())) {
    return false;
  }
  bytes = bytes.subspan(prefix.size());
  return true;
}

void Append(Bytes bytes, Buffer& to) { to.insert(to.end(), bytes.begin(), bytes.end()); }

void ReadUserData(Bytes data, Captions& captions) {
  if (!Consume(data, kCaptionTag) || data.size() < 2) return;
  const size_t size = (data[0] & 0x1FU) * 3;
  if ((data[0] & kProcessCaptionsFlag) == 0 || data.size() < 2 + size) return;
  if (captions.size() + size <= kMostCaptionBytesInAPacket) Append(data.subspan(2, size), captions);
}

void ReadRegisteredData(Bytes data, Captions& captions) {
  if (Consume(data, kAtscProvider)) ReadUserData(data, captions);
}

// An SEI's type and size are each a run of 255s and a last byte, added up.
std::optional<size_t> TakeSeiNumber(Bytes& bytes) {
  size_t value = 0;
  while (!bytes.empty()) {
    const uint8_t byte = bytes[0];
    bytes = bytes.subspan(1);
    value += byte;
    if (byte != 0xFF) return value;
  }
  return std::nullopt;
}

using SeiSink = std::function<void(size_t, Bytes)>;

// Gives the type and payload of each SEI message among NAL units of H.264 or HEVC.
void ReadSeisOfUnits(AVCodecID codec, const std::vector<Bytes>& units, const SeiSink& take) {
  const bool h264 = codec == AV_CODEC_ID_H264;
  for (const Bytes unit : units) {
    if (NalType(codec, unit) != (h264 ? kH264Sei : kHevcPrefixSei) || unit.size() <= 2) continue;
    const Buffer plain = Unescape(unit.subspan(h264 ? 1 : 2));
    for (Bytes rest = plain;;) {
      const std::optional<size_t> type = TakeSeiNumber(rest);
      const std::optional<size_t> size = TakeSeiNumber(rest);
      if (!type || !size || *size > rest.size()) break;
      take(*type, rest.first(*size));
      rest = rest.subspan(*size);
    }
  }
}

void ReadSeis(AVCodecID codec, Bytes packet, const SeiSink& take) {
  if (codec == AV_CODEC_ID_H264 || codec == AV_CODEC_ID_HEVC)
    ReadSeisOfUnits(codec, SplitAtStartCodes(packet), take);
}

void AppendNumber(double value, int bytes, Buffer& to) {
  const auto number = static_cast<uint32_t>(std::llround(value));
  for (int shift = 8 * (bytes - 1); shift >= 0; shift -= 8) to.push_back((number >> shift) & 0xFF);
}

Buffer CaptionPayload(Bytes captions) {
  const size_t count = std::min(captions.size(), kMostCaptionBytesInAFrame) / 3;
  Buffer payload;
  Append(kAtscProvider, payload);
  Append(kCaptionTag, payload);
  payload.push_back(static_cast<uint8_t>(0x80 | kProcessCaptionsFlag | count));
  payload.push_back(0xFF);
  Append(captions.first(count * 3), payload);
  payload.push_back(0xFF);
  return payload;
}

Buffer MasteringPayload(const plan::MasteringDisplay& display, bool av1) {
  // AV1 lists red first and uses binary fractions; an SEI lists green first and uses decimal ones.
  Buffer payload;
  const auto append_point = [&](const plan::MasteringDisplay::Chromaticity& point) {
    for (const double value : point) AppendNumber(value * (av1 ? 65536 : 50000), 2, payload);
  };
  for (int i = 0; i < 3; ++i) append_point(display.red_green_blue[av1 ? i : (i + 1) % 3]);
  append_point(display.white);
  AppendNumber(display.max_nits * (av1 ? 256 : 10000), 4, payload);
  AppendNumber(display.min_nits * (av1 ? 16384 : 10000), 4, payload);
  return payload;
}

Buffer LightPayload(const plan::ContentLight& light) {
  Buffer payload;
  AppendNumber(light.max_pixel, 2, payload);
  AppendNumber(light.max_frame_average, 2, payload);
  return payload;
}

// Every payload for AV1 is short enough for its size to take one byte.
void AppendMessage(AVCodecID codec, Kind kind, const Buffer& payload, uint8_t hevc_layer,
                   Buffer& to) {
  if (codec == AV_CODEC_ID_AV1) {
    constexpr uint8_t kHeaderWithSize = (Obu::kMetadata << 3) | 0x02;
    Append(Buffer{kHeaderWithSize, static_cast<uint8_t>(payload.size() + 2), kind.av1}, to);
    Append(payload, to);
  } else {
    Append(codec == AV_CODEC_ID_H264 ? Buffer{0, 0, 0, 1, kH264Sei}
                                     : Buffer{0, 0, 0, 1, kHevcPrefixSei << 1, hevc_layer},
           to);
    Buffer message{kind.sei};
    message.insert(message.end(), payload.size() / 0xFF, 0xFF);
    message.push_back(static_cast<uint8_t>(payload.size() % 0xFF));
    Append(payload, message);
    AppendEscaped(message, to);
  }
  to.push_back(kTrailingBits);
}

struct Spot {
  size_t offset = 0;
  // The second header byte of HEVC's slice, whose temporal layer a message must share.
  uint8_t hevc_layer = 1;
};

// Just before the picture that the packet shows.
std::optional<Spot> FindSpot(AVCodecID codec, Bytes packet) {
  std::optional<Spot> spot;
  if (codec == AV_CODEC_ID_AV1) {
    // Hidden frames come first.
    for (const Obu& unit : SplitObus(packet)) {
      if (unit.type != Obu::kFrame && unit.type != Obu::kFrameHeader) continue;
      spot = Spot{static_cast<size_t>(unit.whole.data() - packet.data())};
    }
    return spot;
  }
  for (const Bytes unit : SplitAtStartCodes(packet)) {
    if (!IsSlice(codec, unit) || unit.size() < 2) continue;
    size_t offset = unit.data() - packet.data() - 3;
    if (offset > 0 && packet[offset - 1] == 0) --offset;
    return Spot{offset, unit[1]};
  }
  return spot;
}

}  // namespace

DynamicHdr ExtractDynamicHdr(const std::vector<Bytes>& units) {
  DynamicHdr found;
  ReadSeisOfUnits(AV_CODEC_ID_HEVC, units, [&](size_t type, Bytes payload) {
    if (Bytes rest = payload; type == kRegisteredData.sei && Consume(rest, kHdr10PlusProvider) &&
                              payload.size() <= kMostDynamicHdrBytes) {
      found.hdr10_plus.assign(payload.begin(), payload.end());
    }
  });
  for (const Bytes unit : units) {
    if (NalType(AV_CODEC_ID_HEVC, unit) != kDolbyVisionUnit || unit.size() <= 2 ||
        unit.size() > kMostDynamicHdrBytes) {
      continue;
    }
    Buffer& rpu = found.dolby_vision = Unescape(unit.subspan(2));
    while (!rpu.empty() && rpu.back() == 0) rpu.pop_back();
  }
  return found;
}

bool HasWindows(Bytes hdr10_plus) {
  // The count follows a version, and includes the whole frame.
  constexpr size_t kCountAt = sizeof kHdr10PlusProvider + 1;
  return hdr10_plus.size() > kCountAt && hdr10_plus[kCountAt] >> 6 > 1;
}

Captions ExtractCaptions(AVCodecID codec, Bytes packet) {
  Captions captions;
  if (codec == AV_CODEC_ID_AV1) {
    for (const Obu& unit : SplitObus(packet)) {
      if (unit.type == Obu::kMetadata && !unit.payload.empty() &&
          unit.payload[0] == kRegisteredData.av1) {
        ReadRegisteredData(unit.payload.subspan(1), captions);
      }
    }
    return captions;
  }
  if (codec == AV_CODEC_ID_MPEG2VIDEO) {
    for (const Bytes unit : SplitAtStartCodes(packet)) {
      if (unit[0] == kMpegUserData) ReadUserData(unit.subspan(1), captions);
    }
  }
  ReadSeis(codec, packet, [&](size_t type, Bytes payload) {
    if (type == kRegisteredData.sei) ReadRegisteredData(payload, captions);
  });
  return captions;
}

plan::Orientation ExtractOrientation(AVCodecID codec, Bytes packet) {
  plan::Orientation orientation;
  ReadSeis(codec, packet, [&](size_t type, Bytes payload) {
    // A flag that cancels; a flip each way; then an anticlockwise turn, in 16 bits of a circle.
    if (type != kDisplayOrientationSei || payload.size() < 3 || (payload[0] & 0x80) != 0) return;
    const bool across = (payload[0] & 0x40) != 0;
    const bool down = (payload[0] & 0x20) != 0;
    const int quarters = (((payload[0] & 0x1F) + 4) / 8) % 4;
    const bool transpose = quarters % 2 == 1;
    orientation = {transpose, (transpose ? down : across) != (quarters >= 2),
                   (transpose ? across : down) != (quarters == 1 || quarters == 2)};
  });
  return orientation;
}

bool PacksTwoViews(AVCodecID codec, Bytes packet) {
  constexpr uint32_t kOneView = 6;
  bool packs = false;
  ReadSeis(codec, packet, [&](size_t type, Bytes payload) {
    if (type != kFramePackingSei) return;
    BitReader bits(payload);
    bits.Golomb();
    const bool cancels = bits.Flag();
    packs = !cancels && bits.Read(7) != kOneView && bits.ok();
  });
  return packs;
}

std::vector<uint8_t> Embed(AVCodecID codec, Bytes packet, Bytes captions,
                           const plan::HdrMetadata& hdr, const DynamicHdr& dynamic) {
  const std::optional<Spot> spot = FindSpot(codec, packet);
  if (!spot) return {packet.begin(), packet.end()};
  Buffer result;
  Append(packet.first(spot->offset), result);
  const auto add = [&](Kind kind, const Buffer& payload) {
    AppendMessage(codec, kind, payload, spot->hevc_layer, result);
  };
  if (hdr.mastering) {
    add(kMasteringDisplay, MasteringPayload(*hdr.mastering, codec == AV_CODEC_ID_AV1));
  }
  if (hdr.light) add(kContentLight, LightPayload(*hdr.light));
  if (captions.size() >= 3) add(kRegisteredData, CaptionPayload(captions));
  if (!dynamic.hdr10_plus.empty()) add(kRegisteredData, dynamic.hdr10_plus);
  Append(packet.subspan(spot->offset), result);
  if (!dynamic.dolby_vision.empty()) {
    // It ends the access unit, and is in the lowest temporal layer whatever the slices are in.
    Append(Buffer{0, 0, 0, 1, kDolbyVisionUnit << 1, 1}, result);
    AppendEscaped(dynamic.dolby_vision, result);
  }
  return result;
}

}  // namespace transcoded::media
