#include <fuzzer/FuzzedDataProvider.h>

#include <algorithm>

#include "codec/media/embedded_data.h"
#include "tests/fuzz/require.h"

namespace transcoded {
namespace {

// Files give these numbers as ratios, and nothing keeps a denominator from being zero.
plan::HdrMetadata AnyHdr(FuzzedDataProvider& input) {
  const auto number = [&] {
    return av_q2d({input.ConsumeIntegral<int>(), input.ConsumeIntegral<int16_t>()});
  };
  plan::HdrMetadata hdr;
  if (input.ConsumeBool()) hdr.light = {input.ConsumeIntegral<int>(), input.ConsumeIntegral<int>()};
  if (input.ConsumeBool()) {
    hdr.mastering = {.white = {number(), number()}, .max_nits = number(), .min_nits = number()};
    hdr.mastering->red_green_blue.fill(hdr.mastering->white);
  }
  return hdr;
}

void Check(FuzzedDataProvider input) {
  const AVCodecID codec = input.PickValueInArray(
      {AV_CODEC_ID_H264, AV_CODEC_ID_HEVC, AV_CODEC_ID_AV1, AV_CODEC_ID_MPEG2VIDEO});
  const plan::HdrMetadata hdr = AnyHdr(input);
  media::Captions added = input.ConsumeBytes<uint8_t>(input.ConsumeIntegralInRange<size_t>(0, 100));
  const std::vector<uint8_t> packet = input.ConsumeRemainingBytes<uint8_t>();

  const media::Captions own = media::ExtractCaptions(codec, packet);
  Require(own.size() % 3 == 0 && own.size() <= packet.size(), "captions are whole constructs");
  Require(own.size() <= 8 * media::kMostCaptionBytesInAFrame, "captions are bounded");
  Require(packet.size() > 8 || media::ExtractOrientation(codec, packet).IsUpright(),
          "a turn takes a message");
  if (codec == AV_CODEC_ID_MPEG2VIDEO) return;

  Require(media::Embed(codec, packet, {}, {}) == packet, "adding nothing changes nothing");
  const std::vector<uint8_t> enriched = media::Embed(codec, packet, added, hdr);
  Require(enriched.size() >= packet.size(), "embedding removes nothing");
  // A packet without a picture is left alone.
  if (enriched == packet || !own.empty()) return;
  added.resize(std::min(added.size() / 3 * 3, media::kMostCaptionBytesInAFrame));
  Require(media::ExtractCaptions(codec, enriched) == added, "captions come back as they went in");
}

}  // namespace
}  // namespace transcoded

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  transcoded::Check({data, size});
  return 0;
}
