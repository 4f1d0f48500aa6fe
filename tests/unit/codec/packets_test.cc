// Captions and HDR metadata inside packets.

#include <gtest/gtest.h>

#include <random>

#include "codec/media/bitstream.h"
#include "codec/media/embedded_data.h"
#include "tests/unit/codec/must.h"

namespace transcoded::test {
namespace {

using Buffer = std::vector<uint8_t>;

const Buffer kH264Idr{0, 0, 0, 1, 0x65, 0x88, 0x84};
const Buffer kH264Slice{0, 0, 0, 1, 0x41, 0x9A, 0x24};
// A delimiter, then a slice of the second temporal layer.
const Buffer kHevcDelimiter{0, 0, 0, 1, 0x46, 0x01, 0x50};
const Buffer kHevcSlice{0, 0, 0, 1, 0x02, 0x02, 0xD0};
const Buffer kAv1Delimiter{0x12, 0};
const Buffer kAv1Frame{0x32, 2, 0x10, 0x20};

Buffer Join(std::initializer_list<Buffer> parts) {
  Buffer all;
  for (const Buffer& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

TEST(EmbeddedData, AnyCaptionsComeBackFromEachCodec) {
  std::mt19937 random(1);
  for (const auto& [codec, packet] : {std::pair{AV_CODEC_ID_H264, kH264Idr},
                                      {AV_CODEC_ID_HEVC, Join({kHevcDelimiter, kHevcSlice})},
                                      {AV_CODEC_ID_AV1, Join({kAv1Delimiter, kAv1Frame})}}) {
    for (int trial = 0; trial < 320; ++trial) {
      // Small numbers, which look like start codes.
      media::Captions captions(trial % 32 * 3);
      for (uint8_t& byte : captions) byte = random() % 4;
      const plan::HdrMetadata hdr{plan::MasteringDisplay{}, plan::ContentLight{}};
      ASSERT_EQ(media::ExtractCaptions(codec, media::Embed(codec, packet, captions, hdr)),
                captions);
    }
    EXPECT_EQ(media::Embed(codec, packet, {}, {}), packet);
    EXPECT_EQ(
        media::ExtractCaptions(codec, media::Embed(codec, packet, media::Captions(200, 7), {})),
        media::Captions(93, 7));
  }
}

TEST(EmbeddedData, CaptionsAreLaidOutAsA53Says) {
  const media::Captions captions{0xFC, 0x94, 0x20};
  const Buffer user_data{'G', 'A', '9', '4', 3, 0xC1, 0xFF, 0xFC, 0x94, 0x20, 0xFF};
  EXPECT_EQ(media::Embed(AV_CODEC_ID_H264, kH264Idr, captions, {}),
            Join({{0, 0, 0, 1, 6, 4, 14, 0xB5, 0, 0x31}, user_data, {0x80}, kH264Idr}));
  const Buffer mpeg2 = Join({{0, 0, 1, 0xB2}, user_data});
  EXPECT_EQ(media::ExtractCaptions(AV_CODEC_ID_MPEG2VIDEO, mpeg2), captions);
  for (size_t size = 0; size < mpeg2.size() - 1; ++size) {
    EXPECT_TRUE(
        media::ExtractCaptions(AV_CODEC_ID_MPEG2VIDEO, media::Bytes(mpeg2).first(size)).empty());
  }
}

TEST(EmbeddedData, HdrMetadataIsLaidOutAsEachStandardSays) {
  const plan::HdrMetadata hdr{
      plan::MasteringDisplay{
          {{{0.68, 0.32}, {0.265, 0.69}, {0.15, 0.06}}}, {0.3127, 0.329}, 1000, 0.005},
      plan::ContentLight{1000, 400}};
  const Buffer sei{0, 0, 0, 1, 0x4E, 0x02};
  // G(13250,34500) B(7500,3000) R(34000,16000) WP(15635,16450) L(10000000,50), with one escape.
  const Buffer display{137,  24,   0x33, 0xC2, 0x86, 0xC4, 0x1D, 0x4C, 0x0B, 0xB8,
                       0x84, 0xD0, 0x3E, 0x80, 0x3D, 0x13, 0x40, 0x42, 0,    0x98,
                       0x96, 0x80, 0,    0,    3,    0,    50,   0x80};
  const Buffer light{0x03, 0xE8, 0x01, 0x90, 0x80};
  EXPECT_EQ(media::Embed(AV_CODEC_ID_HEVC, Join({kHevcDelimiter, kHevcSlice}), {}, hdr),
            Join({kHevcDelimiter, sei, display, sei, {144, 4}, light, kHevcSlice}));
  // Red first, in 0.16, 24.8 and 18.14 fixed point; after the hidden frame, before the shown one.
  const Buffer av1_display{0x2A, 26,   2,    0xAE, 0x14, 0x51, 0xEC, 0x43, 0xD7, 0xB0,
                           0xA4, 0x26, 0x66, 0x0F, 0x5C, 0x50, 0x0D, 0x54, 0x39, 0,
                           3,    0xE8, 0,    0,    0,    0,    82,   0x80};
  EXPECT_EQ(media::Embed(AV_CODEC_ID_AV1, Join({kAv1Delimiter, kAv1Frame, kAv1Frame}), {}, hdr),
            Join({kAv1Delimiter, kAv1Frame, av1_display, {0x2A, 6, 1}, light, kAv1Frame}));
}

TEST(Bitstream, KnowsWhichLeadingPicturesNeedThePast) {
  EXPECT_FALSE(media::NeedsEarlierPictures(AV_CODEC_ID_H264, kH264Idr, kH264Slice));
  EXPECT_TRUE(media::NeedsEarlierPictures(AV_CODEC_ID_H264, kH264Slice, kH264Slice));
  EXPECT_TRUE(media::NeedsEarlierPictures(AV_CODEC_ID_HEVC, {}, Buffer{0, 0, 1, 8 << 1, 1}));
  EXPECT_FALSE(media::NeedsEarlierPictures(AV_CODEC_ID_HEVC, {}, Buffer{0, 0, 1, 6 << 1, 1}));
  EXPECT_FALSE(media::NeedsEarlierPictures(AV_CODEC_ID_MPEG2VIDEO,
                                           Buffer{0, 0, 1, 0xB8, 0, 8, 0, 0x40}, {}));
  EXPECT_TRUE(
      media::NeedsEarlierPictures(AV_CODEC_ID_MPEG2VIDEO, Buffer{0, 0, 1, 0xB8, 0, 8, 0, 0}, {}));
}

// From its bits, which are padded to a whole byte. Spaces are left out.
Buffer H264Sps(uint8_t profile, std::string bits) {
  std::erase(bits, ' ');
  bits.resize((bits.size() + 7) / 8 * 8, '0');
  Buffer unit{0x67, profile, 0, 30};
  for (size_t at = 0; at < bits.size(); at += 8)
    unit.push_back(std::stoi(bits.substr(at, 8), {}, 2));
  return unit;
}

TEST(Bitstream, KnowsWhetherH264AllowsFields) {
  // Scales of 8, 10 and 0, which ends the first list early; and a seventh list of 64 eights.
  const std::string lists = "1 1 00100 000010101 00000 1" + std::string(64, '1') + " 0";
  // From seq_parameter_set_id to the fields of the picture order.
  const std::pair<uint8_t, std::string> beginnings[] = {
      {77, "1 00101 1 00101"},
      {77, "1 00101 010 0 011 1 011 00100 00101"},
      {100, "1 010 1 1 0 0 00101 011"},
      {100, "1 010 1 1 0 1 " + lists + " 00101 011"},
      {244, "1 00100 0 1 1 0 1 " + lists + " 0000 00101 011"}};
  for (const auto& [profile, beginning] : beginnings) {
    for (const bool fields : {false, true}) {
      const Buffer sps =
          H264Sps(profile, beginning + " 011 0 0001000 0001001" + (fields ? " 0 1" : " 1 0"));
      const Buffer record{1, profile, 0, 30, 0xFF, 0xE1, 0, static_cast<uint8_t>(sps.size())};
      EXPECT_EQ(media::AllowsH264Fields(Join({{0, 0, 1}, sps})), fields) << beginning;
      EXPECT_EQ(media::AllowsH264Fields(Join({record, sps})), fields) << beginning;
    }
    EXPECT_FALSE(media::AllowsH264Fields(Join({{0, 0, 1}, H264Sps(profile, beginning)})));
  }
  EXPECT_FALSE(media::AllowsH264Fields({}));
}

TEST(Bitstream, KnowsIntraAndDisposableH264Pictures) {
  EXPECT_TRUE(media::IsH264IntraPicture(kH264Idr));
  EXPECT_FALSE(media::IsH264IntraPicture(kH264Slice));
  // A second field may be predicted; a second slice of the same picture may not.
  EXPECT_TRUE(media::IsH264IntraPicture(Join({kH264Idr, kH264Slice})));
  EXPECT_FALSE(media::IsH264IntraPicture(Join({kH264Idr, {0, 0, 1, 0x41, 0x58}})));
  EXPECT_FALSE(media::IsH264Disposable(kH264Slice));
  EXPECT_TRUE(media::IsH264Disposable(Buffer{0, 0, 1, 0x01, 0x9E}));
}

}  // namespace
}  // namespace transcoded::test
