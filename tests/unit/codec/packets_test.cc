// Captions and HDR metadata inside packets, and PacketLedger.

#include <gtest/gtest.h>

#include <random>

#include "codec/media/bitstream.h"
#include "codec/media/embedded_data.h"
#include "codec/pipeline/packet_ledger.h"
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
      Captions captions(trial % 32 * 3);
      for (uint8_t& byte : captions) byte = random() % 4;
      const HdrMetadata hdr{MasteringDisplay{}, ContentLight{}};
      ASSERT_EQ(ExtractCaptions(codec, Embed(codec, packet, captions, hdr)), captions);
    }
    EXPECT_EQ(Embed(codec, packet, {}, {}), packet);
    EXPECT_EQ(ExtractCaptions(codec, Embed(codec, packet, Captions(200, 7), {})), Captions(93, 7));
  }
}

TEST(EmbeddedData, CaptionsAreLaidOutAsA53Says) {
  const Captions captions{0xFC, 0x94, 0x20};
  const Buffer user_data{'G', 'A', '9', '4', 3, 0xC1, 0xFF, 0xFC, 0x94, 0x20, 0xFF};
  EXPECT_EQ(Embed(AV_CODEC_ID_H264, kH264Idr, captions, {}),
            Join({{0, 0, 0, 1, 6, 4, 14, 0xB5, 0, 0x31}, user_data, {0x80}, kH264Idr}));
  const Buffer mpeg2 = Join({{0, 0, 1, 0xB2}, user_data});
  EXPECT_EQ(ExtractCaptions(AV_CODEC_ID_MPEG2VIDEO, mpeg2), captions);
  for (size_t size = 0; size < mpeg2.size() - 1; ++size) {
    EXPECT_TRUE(ExtractCaptions(AV_CODEC_ID_MPEG2VIDEO, Bytes(mpeg2).first(size)).empty());
  }
}

TEST(EmbeddedData, HdrMetadataIsLaidOutAsEachStandardSays) {
  const HdrMetadata hdr{
      MasteringDisplay{{{{0.68, 0.32}, {0.265, 0.69}, {0.15, 0.06}}}, {0.3127, 0.329}, 1000, 0.005},
      ContentLight{1000, 400}};
  const Buffer sei{0, 0, 0, 1, 0x4E, 0x02};
  // G(13250,34500) B(7500,3000) R(34000,16000) WP(15635,16450) L(10000000,50), with one escape.
  const Buffer display{137,  24,   0x33, 0xC2, 0x86, 0xC4, 0x1D, 0x4C, 0x0B, 0xB8,
                       0x84, 0xD0, 0x3E, 0x80, 0x3D, 0x13, 0x40, 0x42, 0,    0x98,
                       0x96, 0x80, 0,    0,    3,    0,    50,   0x80};
  const Buffer light{0x03, 0xE8, 0x01, 0x90, 0x80};
  EXPECT_EQ(Embed(AV_CODEC_ID_HEVC, Join({kHevcDelimiter, kHevcSlice}), {}, hdr),
            Join({kHevcDelimiter, sei, display, sei, {144, 4}, light, kHevcSlice}));
  // Red first, in 0.16, 24.8 and 18.14 fixed point; after the hidden frame, before the shown one.
  const Buffer av1_display{0x2A, 26,   2,    0xAE, 0x14, 0x51, 0xEC, 0x43, 0xD7, 0xB0,
                           0xA4, 0x26, 0x66, 0x0F, 0x5C, 0x50, 0x0D, 0x54, 0x39, 0,
                           3,    0xE8, 0,    0,    0,    0,    82,   0x80};
  EXPECT_EQ(Embed(AV_CODEC_ID_AV1, Join({kAv1Delimiter, kAv1Frame, kAv1Frame}), {}, hdr),
            Join({kAv1Delimiter, kAv1Frame, av1_display, {0x2A, 6, 1}, light, kAv1Frame}));
}

TEST(Bitstream, KnowsWhichLeadingPicturesNeedThePast) {
  EXPECT_FALSE(NeedsEarlierPictures(AV_CODEC_ID_H264, kH264Idr, kH264Slice));
  EXPECT_TRUE(NeedsEarlierPictures(AV_CODEC_ID_H264, kH264Slice, kH264Slice));
  EXPECT_TRUE(NeedsEarlierPictures(AV_CODEC_ID_HEVC, {}, Buffer{0, 0, 1, 8 << 1, 1}));
  EXPECT_FALSE(NeedsEarlierPictures(AV_CODEC_ID_HEVC, {}, Buffer{0, 0, 1, 6 << 1, 1}));
  EXPECT_FALSE(
      NeedsEarlierPictures(AV_CODEC_ID_MPEG2VIDEO, Buffer{0, 0, 1, 0xB8, 0, 8, 0, 0x40}, {}));
  EXPECT_TRUE(NeedsEarlierPictures(AV_CODEC_ID_MPEG2VIDEO, Buffer{0, 0, 1, 0xB8, 0, 8, 0, 0}, {}));
}

TEST(Bitstream, KnowsIntraAndDisposableH264Pictures) {
  EXPECT_TRUE(IsH264IntraPicture(kH264Idr));
  EXPECT_FALSE(IsH264IntraPicture(kH264Slice));
  // A second field may be predicted; a second slice of the same picture may not.
  EXPECT_TRUE(IsH264IntraPicture(Join({kH264Idr, kH264Slice})));
  EXPECT_FALSE(IsH264IntraPicture(Join({kH264Idr, {0, 0, 1, 0x41, 0x58}})));
  EXPECT_FALSE(IsH264Disposable(kH264Slice));
  EXPECT_TRUE(IsH264Disposable(Buffer{0, 0, 1, 0x01, 0x9E}));
}

// For H.264 with one frame of reordering.
class Ledger : public testing::Test {
 protected:
  void SetUp() override { Open(true); }

  void Open(bool has_timestamps) {
    const ParametersPtr parameters = NewParameters();
    parameters->codec_id = AV_CODEC_ID_H264;
    parameters->video_delay = 1;
    AVStream stream{};
    stream.codecpar = parameters.get();
    stream.time_base = {1, 90000};
    ledger_ = std::make_unique<PacketLedger>(stream, has_timestamps);
  }

  int64_t Add(int64_t pts, int flags = 0, const Buffer& bytes = kH264Slice) {
    const PacketPtr packet = Must(PacketOf(bytes));
    packet->pts = pts;
    packet->dts = 10 * packets_++;
    packet->duration = 7;
    packet->flags = flags;
    return ledger_->Add(*packet, packet.get());
  }

  FrameInfo Deliver(int64_t number) {
    FrameInfo frame{.pts = number};
    ledger_->Deliver(frame);
    return frame;
  }

  std::unique_ptr<PacketLedger> ledger_;
  int packets_ = 0;
};

Buffer Captioned(uint8_t byte) {
  return Embed(AV_CODEC_ID_H264, kH264Slice, Captions(3, byte), {});
}

TEST_F(Ledger, ReorderedFramesGetTheirOwnTimesAndCaptions) {
  const int64_t first = Add(1, AV_PKT_FLAG_KEY, Captioned(1));
  const int64_t third = Add(3, 0, Captioned(3));
  const int64_t second = Add(2, 0, Captioned(2));
  uint8_t expected = 1;
  for (const int64_t number : {first, second, third}) {
    const FrameInfo frame = Deliver(number);
    EXPECT_EQ(frame.pts, expected);
    EXPECT_EQ(frame.duration, 7);
    EXPECT_EQ(frame.captions, Captions(3, expected++));
  }
}

TEST_F(Ledger, ASecondFieldsCaptionsGoWithTheNextFrame) {
  Deliver(Add(0, AV_PKT_FLAG_KEY));
  Add(1, 0, Captioned(1));
  EXPECT_EQ(Deliver(Add(2, 0, Captioned(2))).captions, (Captions{1, 1, 1, 2, 2, 2}));
  EXPECT_TRUE(Deliver(Add(4)).captions.empty());
}

TEST_F(Ledger, HidesCutOffLeadingPicturesAndThoseOutsideAnEditList) {
  EXPECT_TRUE(ledger_->IsShown(Add(10, AV_PKT_FLAG_KEY)));
  EXPECT_FALSE(ledger_->IsShown(Add(9)));
  EXPECT_FALSE(ledger_->IsShown(Add(11, AV_PKT_FLAG_DISCARD)));
  EXPECT_TRUE(ledger_->IsShown(Add(20, AV_PKT_FLAG_KEY)));
  EXPECT_TRUE(ledger_->IsShown(Add(19)));
  ledger_->Clear();
  Add(10, AV_PKT_FLAG_KEY, kH264Idr);
  EXPECT_TRUE(ledger_->IsShown(Add(9)));
}

TEST_F(Ledger, ReplaysFromTheLastDeliveredKeyframeAndRepeatsNoFrame) {
  Deliver(Add(0, AV_PKT_FLAG_KEY));
  Deliver(Add(1));
  Deliver(Add(2, AV_PKT_FLAG_KEY));
  Add(4);
  Deliver(Add(3));
  Add(5, AV_PKT_FLAG_KEY);
  std::string replayed;
  for (const PacketPtr& packet : ledger_->TakeForReplay()) {
    replayed += std::to_string(packet->pts);
    replayed += (packet->flags & AV_PKT_FLAG_DISCARD) != 0 ? "- " : " ";
  }
  EXPECT_EQ(replayed, "2- 4 3- 5 ");
  EXPECT_TRUE(ledger_->TakeForReplay().empty());
}

TEST_F(Ledger, WithoutTimestampsFramesTakeTheDecodingTimesInOrder) {
  Open(false);
  const int64_t numbers[] = {Add(AV_NOPTS_VALUE, AV_PKT_FLAG_KEY), Add(AV_NOPTS_VALUE),
                             Add(AV_NOPTS_VALUE)};
  EXPECT_EQ(Deliver(numbers[0]).pts, 10);
  EXPECT_EQ(Deliver(numbers[2]).pts, 20);
  EXPECT_EQ(Deliver(numbers[1]).pts, AV_NOPTS_VALUE);
}

TEST_F(Ledger, AnEndlessGopTakesBoundedMemory) {
  for (int pts = 0; pts < 3000; ++pts) Add(pts);
  EXPECT_LE(ledger_->TakeForReplay().size(), 2000U);
}

}  // namespace
}  // namespace transcoded::test
