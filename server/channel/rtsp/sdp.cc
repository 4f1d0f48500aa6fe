#include "server/channel/rtsp/sdp.h"

#include <utility>

#include "absl/strings/str_split.h"

namespace transcoded::channel {
namespace {

constexpr int kLastPayloadType = 127;

// "video 0 RTP/AVP 96"
SdpMedia ReadMediaLine(absl::string_view line) {
  std::vector<absl::string_view> words = absl::StrSplit(line, ' ', absl::SkipEmpty());
  words.resize(4);
  SdpMedia media{.kind = std::string(words[0]),
                 .payload_type = NumberOr(words[3], -1, kLastPayloadType)};
  // These have fixed numbers, and need no rtpmap (RFC 3551).
  if (media.payload_type == 0 || media.payload_type == 8) {
    media.encoding = media.payload_type == 0 ? "PCMU" : "PCMA";
    media.clock_rate = 8000;
  } else if (media.payload_type == 26) {
    media.encoding = "JPEG";
  }
  return media;
}

// "MPEG4-GENERIC/48000/2"
void ReadRtpMap(absl::string_view text, SdpMedia& media) {
  std::vector<absl::string_view> parts = absl::StrSplit(text, '/');
  parts.resize(3);
  media.encoding = absl::AsciiStrToUpper(absl::StripAsciiWhitespace(parts[0]));
  media.clock_rate = NumberOr(parts[1], 0, 10'000'000);
  media.channels = std::max(NumberOr(parts[2], 1, 8), 1);
}

}  // namespace

Sdp ReadSdp(absl::string_view text) {
  Sdp sdp;
  for (absl::string_view line : absl::StrSplit(text, absl::ByAnyChar("\r\n"))) {
    line = absl::StripAsciiWhitespace(line);
    if (absl::ConsumePrefix(&line, "m=")) {
      sdp.media.push_back(ReadMediaLine(line));
    } else if (absl::ConsumePrefix(&line, "a=control:")) {
      (sdp.media.empty() ? sdp.control : sdp.media.back().control) =
          std::string(absl::StripAsciiWhitespace(line));
    } else if (!sdp.media.empty()) {
      SdpMedia& media = sdp.media.back();
      media.backchannel |= line == "a=sendonly";
      const std::pair<absl::string_view, absl::string_view> field =
          absl::StrSplit(line, absl::MaxSplits(' ', 1));
      const std::string type = std::to_string(media.payload_type);
      if (field.first == "a=rtpmap:" + type) ReadRtpMap(field.second, media);
      if (field.first == "a=fmtp:" + type) media.parameters = ReadAttributes(field.second, ';');
    }
  }
  return sdp;
}

}  // namespace transcoded::channel
