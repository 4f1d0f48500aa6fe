#include <gtest/gtest.h>

#include "codec/channel/lateness_clock.h"
#include "codec/channel/real_time_detector.h"
#include "codec/live/link.h"
#include "tests/unit/codec/must.h"

namespace transcoded {
namespace {

using std::chrono::milliseconds;
using test::Must;

// A source of 25 pictures a second.
class RealTimeDetectorTest : public testing::Test {
 protected:
  void Play(int pictures, milliseconds waited, milliseconds held_back = {}) {
    for (int i = 0; i < pictures; ++i) {
      now_ += waited + held_back;
      media_ += milliseconds(40);
      detector_.Note(media_, waited, now_);
    }
  }

  channel::RealTimeDetector detector_;
  Micros media_{0};
  Micros now_{0};
};

TEST_F(RealTimeDetectorTest, ACameraIsRealTimeEvenInBursts) {
  for (int burst = 0; burst < 10; ++burst) {
    Play(1, milliseconds(400));
    Play(9, milliseconds(0));
  }
  EXPECT_TRUE(detector_.real_time());
}

TEST_F(RealTimeDetectorTest, AFileIsNotHoweverLongItIsHeldBackOrPauses) {
  Play(200, milliseconds(10), milliseconds(500));
  Play(1, milliseconds(60'000));
  for (int i = 0; i < 200; ++i) {
    Play(1, milliseconds(1));
    EXPECT_FALSE(detector_.real_time());
  }
}

TEST_F(RealTimeDetectorTest, ASourceStaysRealTimeUntilItGetsAheadOfTheClock) {
  Play(100, milliseconds(40));
  Play(1, milliseconds(0), milliseconds(20'000));
  Play(500, milliseconds(0));
  EXPECT_TRUE(detector_.real_time());
  Play(100, milliseconds(0));
  EXPECT_FALSE(detector_.real_time());
}

// A source of 25 pictures a second, and tasks that take them one at a time.
class LatenessClockTest : public testing::Test {
 protected:
  // Returns the greatest lateness. The pictures arrive `apart`, and each takes `work`.
  Micros Play(int pictures, milliseconds apart, milliseconds work) {
    Micros latest{0};
    for (int i = 0; i < pictures; ++i) {
      arrived_ += apart;
      time_ += milliseconds(40);
      now_ = std::max(now_, arrived_);
      latest = std::max(latest, clock_.Measure(time_, arrived_, now_));
      now_ += work;
    }
    return latest;
  }

  void RestartAfter(milliseconds outage) {
    now_ += outage;
    clock_.Restart();
  }

  channel::LatenessClock clock_;
  Micros time_{0};
  Micros arrived_{0};
  Micros now_{0};
};

TEST_F(LatenessClockTest, TasksThatCatchUpAfterARestartAreNotLate) {
  Play(50, milliseconds(40), milliseconds(30));
  RestartAfter(milliseconds(15'000));
  EXPECT_EQ(Play(1'600, milliseconds(40), milliseconds(30)), Micros(0));
  EXPECT_EQ(now_ - arrived_, milliseconds(30));
}

TEST_F(LatenessClockTest, TasksThatOnlyKeepPaceAfterARestartBecomeAsLateAsTheOutage) {
  RestartAfter(milliseconds(3'040));
  EXPECT_EQ(Play(101, milliseconds(40), milliseconds(40)), milliseconds(1'000));
  EXPECT_EQ(Play(1'000, milliseconds(40), milliseconds(40)), milliseconds(3'000));
}

TEST_F(LatenessClockTest, ABurstIsNotLateWhileItIsWorkedOff) {
  Play(50, milliseconds(40), milliseconds(30));
  arrived_ += milliseconds(6'000);
  EXPECT_EQ(Play(100, milliseconds(0), milliseconds(30)), Micros(0));
}

TEST_F(LatenessClockTest, ASourceThatStaysFasterThanTheTasksMakesThemLate) {
  RestartAfter(milliseconds(10'000));
  Play(500, milliseconds(40), milliseconds(0));
  EXPECT_EQ(Play(501, milliseconds(10), milliseconds(20)), milliseconds(2'000));
}

TEST_F(LatenessClockTest, RestartsDoNotExcuseAnOverload) {
  for (int sequence = 0; sequence < 10; ++sequence) {
    RestartAfter(milliseconds(0));
    Play(11, milliseconds(40), milliseconds(60));
  }
  EXPECT_GE(Play(1, milliseconds(40), milliseconds(60)), milliseconds(2'000));
}

TEST_F(LatenessClockTest, TheBacklogOfManyRestartsIsBounded) {
  for (int sequence = 0; sequence < 30; ++sequence) {
    RestartAfter(milliseconds(1'000));
    Play(1, milliseconds(40), milliseconds(0));
  }
  EXPECT_GE(Play(1, milliseconds(40), milliseconds(0)), milliseconds(5'000));
}

TEST_F(LatenessClockTest, AStallWithNoRestartCountsInFull) {
  Play(50, milliseconds(40), milliseconds(0));
  now_ += milliseconds(3'040);
  EXPECT_EQ(Play(1, milliseconds(40), milliseconds(0)), milliseconds(3'000));
}

TEST_F(LatenessClockTest, AFastSourceDoesNotExcuseALaterOverload) {
  Play(10'000, milliseconds(1), milliseconds(1));
  EXPECT_EQ(Play(101, milliseconds(40), milliseconds(60)), milliseconds(2'000));
}

std::vector<uint8_t> PictureMessage() {
  media::PacketPtr packet = Must(media::PacketOf(std::vector<uint8_t>{1, 2, 3}));
  packet->pts = -7;
  *av_packet_new_side_data(packet.get(), AV_PKT_DATA_NEW_EXTRADATA, 1) = 9;
  std::vector<uint8_t> bytes;
  live::AppendMessage({5, live::EncodedPicture{2, std::move(packet)}}, bytes);
  return bytes;
}

TEST(Link, AMessageArrivesWholeInAnyPieces) {
  live::LinkReader reader;
  for (const uint8_t byte : PictureMessage()) {
    EXPECT_FALSE(Must(reader.Next()).has_value());
    reader.Add({&byte, 1});
  }
  const live::LinkMessage message = Must(reader.Next()).value();
  EXPECT_EQ(message.sequence, 5);
  const auto& picture = std::get<live::EncodedPicture>(message.body);
  EXPECT_EQ(picture.encode, 2);
  EXPECT_EQ(picture.packet->pts, -7);
  EXPECT_EQ(picture.packet->data[2], 3);
  EXPECT_EQ(*av_packet_get_side_data(picture.packet.get(), AV_PKT_DATA_NEW_EXTRADATA, nullptr), 9);
}

TEST(Link, AMessageThatIsCutShortIsRefused) {
  std::vector<uint8_t> bytes = PictureMessage();
  for (size_t size = 0; size + 4 < bytes.size(); ++size) {
    bytes.front() = size;
    live::LinkReader reader;
    reader.Add(bytes);
    EXPECT_FALSE(reader.Next().ok());
  }
}

}  // namespace
}  // namespace transcoded
