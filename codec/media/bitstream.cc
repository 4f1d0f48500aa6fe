#include "codec/media/bitstream.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "codec/media/bit_reader.h"

namespace transcoded::media {
namespace {

constexpr uint8_t kStartCode[] = {0, 0, 1};
constexpr int kH264Idr = 5;
constexpr int kH264Sps = 7;
constexpr int kHevcSps = 33;
constexpr int kHevcRaslN = 8;
constexpr int kHevcRaslR = 9;
constexpr int kHevcIdrWithLeading = 19;
constexpr int kHevcIdr = 20;
constexpr uint8_t kMpegGroupOfPictures = 0xB8;

// The offset of the next start code, or the stream's size.
size_t FindStartCode(Bytes stream, size_t from) {
  if (from >= stream.size()) return stream.size();
  const void* found =
      memmem(stream.data() + from, stream.size() - from, kStartCode, sizeof kStartCode);
  return found != nullptr ? static_cast<const uint8_t*>(found) - stream.data() : stream.size();
}

std::optional<uint64_t> TakeLeb128(Bytes& bytes) {
  uint64_t value = 0;
  for (size_t i = 0; i < std::min<size_t>(bytes.size(), 8); ++i) {
    value |= uint64_t{bytes[i] & 0x7FU} << (7 * i);
    if ((bytes[i] & 0x80) != 0) continue;
    bytes = bytes.subspan(i + 1);
    return value;
  }
  return std::nullopt;
}

// That of the first operating point.
std::optional<int> Av1LevelOf(Bytes sequence_header) {
  BitReader bits(sequence_header);
  bits.Skip(4);
  if (const bool still_picture = bits.Flag(); !still_picture) {
    if (const bool timing = bits.Flag(); timing) {
      bits.Skip(64);
      if (const bool equal_intervals = bits.Flag(); equal_intervals) bits.Golomb();
      if (const bool decoder_model = bits.Flag(); decoder_model) bits.Skip(47);
    }
    bits.Skip(18);
  }
  // Level 2.0 is number 0, and each major level has four.
  const auto index = static_cast<int>(bits.Read(5));
  return bits.ok() ? std::optional(20 + index / 4 * 10 + index % 4) : std::nullopt;
}

// The first sequence parameter set among start codes, from its profile on. Empty if there is none.
std::vector<uint8_t> SpsFromProfile(AVCodecID codec, Bytes stream) {
  const bool hevc = codec == AV_CODEC_ID_HEVC;
  const size_t offset = hevc ? 3 : 1;
  for (const Bytes unit : SplitAtStartCodes(stream)) {
    if (unit.size() > offset && NalType(codec, unit) == (hevc ? kHevcSps : kH264Sps)) {
      return Unescape(unit.subspan(offset));
    }
  }
  return {};
}

// The fields from chroma_format_idc to the scaling lists, which only the High profiles have.
void SkipH264HighProfileFields(BitReader& bits) {
  const bool chroma_444 = bits.Golomb() == 3;
  if (chroma_444) bits.Skip(1);
  bits.Golomb();
  bits.Golomb();
  bits.Skip(1);
  if (const bool scaling_matrix = bits.Flag(); !scaling_matrix) return;
  for (int list = 0; list < (chroma_444 ? 12 : 8); ++list) {
    if (const bool present = bits.Flag(); !present) continue;
    // A scale of zero ends the list.
    uint8_t scale = 8;
    for (int left = list < 6 ? 16 : 64; left > 0 && scale != 0; --left) {
      const uint32_t delta = bits.Golomb();
      scale = static_cast<uint8_t>(delta % 2 == 1 ? scale + delta / 2 + 1 : scale - delta / 2);
    }
  }
}

void SkipH264PictureOrderFields(BitReader& bits) {
  const uint32_t type = bits.Golomb();
  if (type == 0) bits.Golomb();
  if (type != 1) return;
  bits.Skip(1);
  bits.Golomb();
  bits.Golomb();
  for (uint32_t left = bits.Golomb(); left > 0 && bits.ok(); --left) bits.Golomb();
}

template <class Predicate>
bool HasUnit(Bytes stream, Predicate predicate) {
  const std::vector<Bytes> units = SplitAtStartCodes(stream);
  return std::any_of(units.begin(), units.end(), predicate);
}

}  // namespace

std::vector<Bytes> SplitAtStartCodes(Bytes stream) {
  std::vector<Bytes> units;
  for (size_t at = FindStartCode(stream, 0); at < stream.size();) {
    const size_t begin = at + sizeof kStartCode;
    at = FindStartCode(stream, begin);
    if (at > begin) units.push_back(stream.subspan(begin, at - begin));
  }
  return units;
}

int NalType(AVCodecID codec, Bytes unit) {
  return codec == AV_CODEC_ID_H264 ? unit[0] & 0x1F : (unit[0] >> 1) & 0x3F;
}

bool IsSlice(AVCodecID codec, Bytes unit) {
  const int type = NalType(codec, unit);
  return codec == AV_CODEC_ID_H264 ? type >= 1 && type <= kH264Idr : type < 32;
}

std::vector<uint8_t> Unescape(Bytes escaped) {
  std::vector<uint8_t> plain;
  plain.reserve(escaped.size());
  int zeros = 0;
  for (const uint8_t byte : escaped) {
    if (zeros < 2 || byte != 3) plain.push_back(byte);
    zeros = byte == 0 ? zeros + 1 : 0;
  }
  return plain;
}

void AppendEscaped(Bytes plain, std::vector<uint8_t>& to) {
  int zeros = 0;
  for (const uint8_t byte : plain) {
    if (zeros == 2 && byte <= 3) {
      to.push_back(3);
      zeros = 0;
    }
    to.push_back(byte);
    zeros = byte == 0 ? zeros + 1 : 0;
  }
}

std::vector<Obu> SplitObus(Bytes temporal_unit) {
  std::vector<Obu> units;
  while (!temporal_unit.empty()) {
    const uint8_t header = temporal_unit[0];
    const size_t header_size = (header & 0x04) != 0 ? 2 : 1;
    if (temporal_unit.size() < header_size) break;
    Bytes rest = temporal_unit.subspan(header_size);
    const std::optional<uint64_t> size = (header & 0x02) != 0 ? TakeLeb128(rest) : rest.size();
    if (!size || *size > rest.size()) break;
    const size_t whole_size = temporal_unit.size() - rest.size() + *size;
    units.push_back({(header >> 3) & 0x0F, temporal_unit.first(whole_size), rest.first(*size)});
    temporal_unit = temporal_unit.subspan(whole_size);
  }
  return units;
}

std::vector<uint8_t> ProfileBytes(AVCodecID codec, Bytes header) {
  if (!header.empty() && header[0] == 1) return {header.begin() + 1, header.end()};
  return SpsFromProfile(codec, header);
}

std::optional<int> DeclaredLevel(AVCodecID codec, Bytes header) {
  if (codec == AV_CODEC_ID_AV1) {
    const std::vector<Obu> units = SplitObus(header);
    const auto found = std::ranges::find(units, Obu::kSequenceHeader, &Obu::type);
    return found != units.end() ? Av1LevelOf(found->payload) : std::nullopt;
  }
  const bool hevc = codec == AV_CODEC_ID_HEVC;
  const std::vector<uint8_t> profile = ProfileBytes(codec, header);
  const size_t at = hevc ? 11 : 2;
  if (profile.size() <= at) return std::nullopt;
  // HEVC counts its levels in thirtieths.
  return profile[at] / (hevc ? 3 : 1);
}

bool IsCleanStart(AVCodecID codec, Bytes packet) {
  if (codec != AV_CODEC_ID_H264 && codec != AV_CODEC_ID_HEVC) return false;
  return HasUnit(packet, [&](Bytes unit) {
    const int type = NalType(codec, unit);
    return codec == AV_CODEC_ID_H264 ? type == kH264Idr
                                     : type == kHevcIdrWithLeading || type == kHevcIdr;
  });
}

bool AllowsH264Fields(Bytes header) {
  constexpr uint32_t kBaselineMainAndExtended[] = {66, 77, 88};
  // Of the first parameter set in MP4's configuration record.
  constexpr size_t kProfileInRecord = 9;
  const std::vector<uint8_t> sps = header.size() >= kProfileInRecord && header[0] == 1
                                       ? Unescape(header.subspan(kProfileInRecord))
                                       : SpsFromProfile(AV_CODEC_ID_H264, header);
  BitReader bits(sps);
  const uint32_t profile = bits.Read(8);
  bits.Skip(16);
  bits.Golomb();  // seq_parameter_set_id
  if (std::ranges::count(kBaselineMainAndExtended, profile) == 0) SkipH264HighProfileFields(bits);
  bits.Golomb();  // log2_max_frame_num_minus4
  SkipH264PictureOrderFields(bits);
  bits.Golomb();  // max_num_ref_frames
  bits.Skip(1);
  bits.Golomb();  // The width and the height.
  bits.Golomb();
  const bool frames_only = bits.Flag();
  return bits.ok() && !frames_only;
}

bool IsH264IntraPicture(Bytes packet) {
  constexpr uint32_t kIntraSlice = 2;
  bool any = false;
  for (const Bytes unit : SplitAtStartCodes(packet)) {
    if (!IsSlice(AV_CODEC_ID_H264, unit)) continue;
    const std::vector<uint8_t> header = Unescape(unit.first(std::min<size_t>(unit.size(), 16)));
    BitReader bits(header);
    bits.Skip(8);
    // The second field.
    if (bits.Golomb() == 0 && bits.ok() && any) break;
    if (bits.Golomb() % 5 != kIntraSlice || !bits.ok()) return false;
    any = true;
  }
  return any;
}

bool IsH264Disposable(Bytes packet) {
  // Reference pictures and parameter sets have a nal_ref_idc above zero.
  return !HasUnit(packet, [](Bytes unit) { return (unit[0] & 0x60) != 0; });
}

bool NeedsEarlierPictures(AVCodecID codec, Bytes keyframe, Bytes leading) {
  switch (codec) {
    case AV_CODEC_ID_H264:
      return !IsCleanStart(codec, keyframe);
    case AV_CODEC_ID_HEVC:
      return HasUnit(leading, [&](Bytes unit) {
        return NalType(codec, unit) == kHevcRaslN || NalType(codec, unit) == kHevcRaslR;
      });
    case AV_CODEC_ID_MPEG1VIDEO:
    case AV_CODEC_ID_MPEG2VIDEO:
      // The closed_gop flag follows a 25-bit time code.
      return !HasUnit(keyframe, [](Bytes unit) {
        return unit[0] == kMpegGroupOfPictures && unit.size() > 4 && (unit[4] & 0x40) != 0;
      });
    default:
      return true;
  }
}

}  // namespace transcoded::media
