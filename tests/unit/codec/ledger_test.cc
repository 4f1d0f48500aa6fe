#include "codec/chain/packet_ledger.h"

#include <gtest/gtest.h>

#include "codec/media/embedded_data.h"
#include "tests/unit/codec/must.h"

namespace transcoded::test {
namespace {

using Buffer = std::vector<uint8_t>;

const Buffer kIdr{0, 0, 0, 1, 0x65, 0x88, 0x84};
const Buffer kSlice{0, 0, 0, 1, 0x41, 0x9A, 0x24};

struct Shown {
  int64_t packet;
  int64_t second_field_packet;
  int64_t stamp;

  nvidia::NvdecPicture Picture() const {
    return {stage::Frame({}, stage::Frame::Place::kHost, nullptr), packet, second_field_packet,
            stamp};
  }
};

// For H.264 with one frame of reordering. A picture's place in the order of showing is its time.
class Ledger : public testing::Test {
 protected:
  void SetUp() override { Open(true); }

  void Open(bool has_timestamps) {
    const media::ParametersPtr parameters = media::NewParameters();
    parameters->codec_id = AV_CODEC_ID_H264;
    parameters->video_delay = 1;
    AVStream stream{};
    stream.codecpar = parameters.get();
    stream.time_base = {1, 10'000'000};
    ledger_ = std::make_unique<chain::PacketLedger>(stream, has_timestamps);
  }

  // Returns the picture that a faultless NVDEC gives for the packet.
  Shown Add(int64_t time, int flags = 0, const Buffer& bytes = kSlice, bool shown = true) {
    const media::PacketPtr packet = Must(media::PacketOf(bytes));
    packet->pts = time;
    packet->dts = 10 * packets_++;
    packet->duration = 7;
    packet->flags = flags;
    gops_ += media::IsKeyframe(*packet) ? 1 : 0;
    const media::CodedPicture coded{
        .shows_picture = shown, .begins_gop = media::IsKeyframe(*packet), .order = {gops_, time}};
    const int64_t number = ledger_->Add(*packet, *packet, coded).number;
    return {number, number, time};
  }

  stage::FrameInfo Deliver(const Shown& shown) {
    nvidia::NvdecPicture picture = shown.Picture();
    EXPECT_TRUE(Must(ledger_->Settle(picture)));
    return picture.frame.info();
  }

  bool IsPassedOn(const Shown& shown) {
    nvidia::NvdecPicture picture = shown.Picture();
    return Must(ledger_->Settle(picture));
  }

  std::string Complaint(const Shown& shown) {
    nvidia::NvdecPicture picture = shown.Picture();
    const absl::Status status = ledger_->Settle(picture).status();
    EXPECT_TRUE(Is(status, nvidia::kPicturesAmiss)) << status;
    return std::string(status.message());
  }

  std::string Replay() {
    std::string times;
    for (const media::PacketPtr& packet : Must(ledger_->TakeForReplay())) {
      times +=
          std::to_string(packet->pts) + ((packet->flags & AV_PKT_FLAG_DISCARD) != 0 ? "- " : " ");
    }
    return times;
  }

  std::unique_ptr<chain::PacketLedger> ledger_;
  int packets_ = 0;
  int gops_ = 0;
};

Buffer Captioned(uint8_t byte) {
  return media::Embed(AV_CODEC_ID_H264, kSlice, media::Captions(3, byte), {});
}

TEST_F(Ledger, ReorderedFramesGetTheirOwnTimesAndCaptions) {
  const Shown first = Add(1, AV_PKT_FLAG_KEY, Captioned(1));
  const Shown third = Add(3, 0, Captioned(3));
  const Shown second = Add(2, 0, Captioned(2));
  uint8_t expected = 1;
  for (const Shown& picture : {first, second, third}) {
    const stage::FrameInfo frame = Deliver(picture);
    EXPECT_EQ(frame.pts, expected);
    EXPECT_EQ(frame.duration, 7);
    EXPECT_EQ(frame.captions, media::Captions(3, expected++));
  }
  EXPECT_TRUE(ledger_->CheckNothingIsOwed().ok());
}

TEST_F(Ledger, TwoFieldsMakeOneFrame) {
  Shown picture = Add(0, AV_PKT_FLAG_KEY, Captioned(1));
  picture.second_field_packet = Add(1, 0, Captioned(2)).packet;
  const stage::FrameInfo frame = Deliver(picture);
  EXPECT_EQ(frame.captions, (media::Captions{1, 1, 1, 2, 2, 2}));
  EXPECT_EQ(frame.duration, 14);
  EXPECT_TRUE(ledger_->CheckNothingIsOwed().ok());
}

TEST_F(Ledger, HidesCutOffLeadingPicturesAndThoseOutsideAnEditList) {
  const Shown keyframe = Add(10, AV_PKT_FLAG_KEY);
  EXPECT_FALSE(IsPassedOn(Add(9)));
  EXPECT_TRUE(IsPassedOn(keyframe));
  EXPECT_FALSE(IsPassedOn(Add(11, AV_PKT_FLAG_DISCARD)));
  Add(20, AV_PKT_FLAG_KEY);
  EXPECT_TRUE(IsPassedOn(Add(19)));
  ledger_->Clear();
  Add(30, AV_PKT_FLAG_KEY, kIdr);
  EXPECT_TRUE(IsPassedOn(Add(29)));
}

TEST_F(Ledger, RefusesAPictureThatIsNotTheOneDue) {
  const Shown first = Add(0, AV_PKT_FLAG_KEY);
  const Shown hidden = Add(1, 0, kSlice, /*shown=*/false);
  const Shown third = Add(3);
  Shown second = Add(2);
  Deliver(first);
  EXPECT_EQ(Complaint(first), "NVDEC showed a picture twice");
  EXPECT_EQ(Complaint(hidden), "NVDEC showed a hidden picture");
  EXPECT_EQ(Complaint(third), "NVDEC lost a picture, or showed it out of turn");
  ++second.stamp;
  EXPECT_EQ(Complaint(second), "NVDEC gave a picture the wrong time");
  EXPECT_TRUE(Is(ledger_->CheckNothingIsOwed(), nvidia::kPicturesAmiss));
  EXPECT_EQ(Replay(), "0- 1 3 2 ");
}

TEST_F(Ledger, ReplaysFromTheLastDeliveredKeyframeAndRepeatsNoFrame) {
  Deliver(Add(0, AV_PKT_FLAG_KEY));
  Deliver(Add(1));
  Deliver(Add(2, AV_PKT_FLAG_KEY));
  Add(4);
  Deliver(Add(3));
  Add(5, AV_PKT_FLAG_KEY);
  EXPECT_EQ(Replay(), "2- 4 3- 5 ");
  EXPECT_EQ(Replay(), "");
}

TEST_F(Ledger, WithoutTimestampsFramesTakeTheDecodingTimesInOrder) {
  Open(false);
  const Shown pictures[] = {Add(0, AV_PKT_FLAG_KEY), Add(2), Add(1)};
  EXPECT_EQ(Deliver(pictures[0]).pts, 10);
  EXPECT_EQ(Deliver(pictures[2]).pts, 20);
  EXPECT_EQ(Deliver(pictures[1]).pts, AV_NOPTS_VALUE);
}

TEST_F(Ledger, AGopTooLongToKeepIsNotReplayedInPart) {
  Deliver(Add(0, AV_PKT_FLAG_KEY));
  for (int time = 1; time < 3000; ++time) Deliver(Add(time));
  EXPECT_TRUE(Is(ledger_->TakeForReplay().status(), kCannotReplay));
}

}  // namespace
}  // namespace transcoded::test
