#include "codec/package/codec_string.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/str_format.h"
#include "codec/media/bitstream.h"

namespace transcoded::package {
namespace {

constexpr size_t kHevcProfileBytes = 12;

std::string H264String(const std::string& tag, media::Bytes profile) {
  if (profile.size() < 3) return "";
  return absl::StrFormat("%s.%02x%02x%02x", tag, profile[0], profile[1], profile[2]);
}

std::string HevcString(const std::string& tag, media::Bytes profile) {
  if (profile.size() < kHevcProfileBytes) return "";
  // The compatibility flags are written in reverse order.
  uint32_t flags = 0;
  for (int bit = 0; bit < 32; ++bit) flags |= ((profile[1 + bit / 8] >> (7 - bit % 8)) & 1U) << bit;
  constexpr const char* kSpaces[] = {"", "A", "B", "C"};
  std::string text =
      absl::StrFormat("%s.%s%d.%X.%c%d", tag, kSpaces[profile[0] >> 6], profile[0] & 31, flags,
                      (profile[0] & 32) != 0 ? 'H' : 'L', profile[11]);
  media::Bytes constraints = profile.subspan(5, 6);
  while (!constraints.empty() && constraints.back() == 0) {
    constraints = constraints.first(constraints.size() - 1);
  }
  for (const uint8_t byte : constraints) absl::StrAppendFormat(&text, ".%02X", byte);
  return text;
}

std::string Av1String(media::Bytes mp4_header) {
  constexpr std::string_view kBox = "av1C";
  const auto box = std::search(mp4_header.begin(), mp4_header.end(), kBox.begin(), kBox.end());
  if (mp4_header.end() - box < 7) return "";
  const uint8_t profile = box[5];
  const uint8_t flags = box[6];
  const int depth = (flags & 0x40) == 0 ? 8 : (flags & 0x20) == 0 ? 10 : 12;
  return absl::StrFormat("av01.%d.%02d%c.%02d", profile >> 5, profile & 31,
                         (flags & 0x80) != 0 ? 'H' : 'M', depth);
}

std::string Vp9String(media::Bytes mp4_header) {
  constexpr std::string_view kBox = "vpcC";
  const auto box = std::search(mp4_header.begin(), mp4_header.end(), kBox.begin(), kBox.end());
  if (mp4_header.end() - box < 11) return "";
  return absl::StrFormat("vp09.%02d.%02d.%02d", box[8], box[9], box[10] >> 4);
}

std::string Describe(const AVCodecParameters& parameters, media::Bytes beginning) {
  const AVCodecID codec = parameters.codec_id;
  const media::Bytes header = parameters.extradata_size > 0
                                  ? media::Bytes(parameters.extradata, parameters.extradata_size)
                                  : beginning;
  const bool in_band = parameters.codec_tag == MKTAG('a', 'v', 'c', '3') ||
                       parameters.codec_tag == MKTAG('h', 'e', 'v', '1');
  switch (codec) {
    case AV_CODEC_ID_H264:
      return H264String(in_band ? "avc3" : "avc1", media::ProfileBytes(codec, header));
    case AV_CODEC_ID_HEVC:
      return HevcString(in_band ? "hev1" : "hvc1", media::ProfileBytes(codec, header));
    case AV_CODEC_ID_AV1:
      return Av1String(beginning);
    case AV_CODEC_ID_VP9:
      return Vp9String(beginning);
    case AV_CODEC_ID_AAC:
      // libavcodec's profile is the object type less one. Unknown is taken for AAC-LC.
      return absl::StrFormat("mp4a.40.%d", parameters.profile >= 0 ? parameters.profile + 1 : 2);
    case AV_CODEC_ID_MP3:
      return "mp4a.40.34";
    case AV_CODEC_ID_AC3:
      return "ac-3";
    case AV_CODEC_ID_EAC3:
      return "ec-3";
    case AV_CODEC_ID_OPUS:
      return "opus";
    default:
      return "";
  }
}

}  // namespace

absl::StatusOr<std::string> CodecString(const AVCodecParameters& parameters,
                                        media::Bytes beginning) {
  std::string text = Describe(parameters, beginning);
  if (!text.empty()) return text;
  return Error(kBadInput, absl::StrFormat("the %s track does not say which profile it uses",
                                          avcodec_get_name(parameters.codec_id)));
}

}  // namespace transcoded::package
