#include <vector>

#include "codec/media/bitstream.h"
#include "codec/media/dolby_vision.h"
#include "codec/media/dynamic_hdr_reader.h"
#include "tests/fuzz/require.h"

extern "C" {
#include <libavutil/crc.h>
}

namespace transcoded {
namespace {

void CheckReader(media::Bytes bytes) {
  // A record that asks for lengths of one byte, and then no header, which asks for start codes.
  uint8_t record[23] = {1};
  for (const int header_size : {int{sizeof record}, 0}) {
    AVCodecParameters video{};
    video.codec_id = AV_CODEC_ID_HEVC;
    video.extradata = record;
    video.extradata_size = header_size;
    std::vector<uint8_t> data(bytes.begin(), bytes.end());
    AVPacket packet{};
    packet.data = data.data();
    packet.size = static_cast<int>(data.size());
    const media::DynamicHdr found = media::DynamicHdrReader(video).Read(packet);
    Require(found.hdr10_plus.size() + found.dolby_vision.size() <= bytes.size(),
            "metadata comes from the packet");
  }
}

// Nothing is read of an RPU whose checksum is wrong.
std::vector<uint8_t> RpuOf(media::Bytes payload) {
  constexpr uint8_t kPrefix = 25;
  std::vector<uint8_t> rpu{kPrefix};
  rpu.insert(rpu.end(), payload.begin(), payload.end());
  const uint32_t crc =
      av_crc(av_crc_get_table(AV_CRC_32_IEEE), UINT32_MAX, rpu.data() + 1, payload.size());
  for (int shift = 0; shift < 32; shift += 8) rpu.push_back(static_cast<uint8_t>(crc >> shift));
  rpu.push_back(0x80);
  return rpu;
}

void CheckRpu(const std::vector<uint8_t>& rpu) {
  const plan::Rect whole{0, 0, 64, 32};
  Require(media::FitRpu(rpu, {whole, whole}).value_or(rpu) == rpu,
          "an RPU is unchanged unless its frame is");
  const auto turned = media::FitRpu(rpu, {.source = whole,
                                          .target = {0, 0, 48, 96},
                                          .orientation = {.transpose = true, .flip_x = true}});
  Require(!turned || media::IsPortableRpu(*turned), "a fitted RPU is intact");
}

}  // namespace
}  // namespace transcoded

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  transcoded::CheckReader({data, size});
  transcoded::CheckRpu(transcoded::RpuOf({data, size}));
  return 0;
}
