#pragma once

#include <string>
#include <vector>

#include "server/channel/attributes.h"

namespace transcoded::channel {

// One track of a session description (RFC 8866), in the first of its formats.
struct SdpMedia {
  std::string kind;  // Such as "video", "audio" or "application".
  int payload_type = -1;
  std::string encoding;  // In upper case.
  int clock_rate = 0;
  int channels = 1;
  Attributes parameters;
  std::string control;
  // It takes sound from the client, as a doorbell's loudspeaker does.
  bool backchannel = false;
};

struct Sdp {
  std::string control;
  std::vector<SdpMedia> media;
};

// It leaves out every address, since the media comes over the connection that this came over.
Sdp ReadSdp(absl::string_view text);

}  // namespace transcoded::channel
