#include "codec/media/audio_header.h"
#include "tests/fuzz/require.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  for (const AVCodecID codec : {AV_CODEC_ID_AAC, AV_CODEC_ID_AC3, AV_CODEC_ID_EAC3}) {
    const auto header = transcoded::media::ReadAudioHeader(codec, {data, size});
    if (!header) continue;
    transcoded::Require(header->channels >= 0 && header->channels <= 8, "a layout is a known one");
    transcoded::Require(header->sample_rate > 0, "a rate can be divided by");
  }
  return 0;
}
