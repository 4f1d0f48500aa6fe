#pragma once

// Streams with tools that none of libavcodec's encoders has. They are put together bit by bit, and
// their pictures are crude, but no two are alike.

#include <functional>
#include <string_view>

#include "codec/self_test/test_stream.h"
#include "tests/unit/codec/must.h"

namespace transcoded::test {

inline constexpr plan::Size kSynthesisedSize{320, 192};

// A script has a letter for each frame, in decoding order. `I` and `P` are references, and `b` is
// shown before the reference that it follows.
struct ScriptedFrame {
  char type;
  // In the order of showing.
  int number;
};

inline self_test::TestStream Synthesise(
    AVCodecID codec, std::string_view script,
    const std::function<std::vector<uint8_t>(ScriptedFrame)>& write) {
  self_test::TestStream stream{media::NewParameters()};
  stream.parameters->codec_type = AVMEDIA_TYPE_VIDEO;
  stream.parameters->codec_id = codec;
  stream.parameters->width = kSynthesisedSize.width;
  stream.parameters->height = kSynthesisedSize.height;
  for (int i = 0; i < std::ssize(script); ++i) {
    const size_t next_reference = std::min(script.find_first_not_of('b', i + 1), script.size());
    const int number = (script[i] == 'b' ? i : static_cast<int>(next_reference)) - 1;
    AVPacket& packet =
        *stream.packets.emplace_back(Must(media::PacketOf(write({script[i], number}))));
    packet.pts = number;
    packet.dts = i - 1;
    packet.duration = 1;
    if (script[i] == 'I') packet.flags |= AV_PKT_FLAG_KEY;
  }
  return stream;
}

// Every `frame_period`th frame is coded whole, and the others as two fields. `R` is a P-frame
// that restarts the order count without being a keyframe.
self_test::TestStream H264Fields(std::string_view script, bool top_first, int frame_period);
self_test::TestStream Mpeg2Fields(std::string_view script, bool top_first, int frame_period);

// `P` repeats the last reference. Without `start_codes` the packets are as WMV files have them.
self_test::TestStream Vc1(std::string_view script, bool start_codes);

}  // namespace transcoded::test
