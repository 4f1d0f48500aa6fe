#include "client/cli/text.h"

#include "client/cli/progress_bar.h"
#include "gtest/gtest.h"

namespace transcoded {
namespace {

using transcode::v1::Progress;

Progress Running(int position, int duration) {
  Progress progress;
  progress.set_phase(Progress::PHASE_RUNNING);
  progress.set_frames(position * 30);
  progress.mutable_position()->set_seconds(position);
  progress.mutable_elapsed()->set_seconds(10);
  if (duration > 0) progress.mutable_duration()->set_seconds(duration);
  return progress;
}

TEST(ProgressLine, NeverWraps) {
  for (int columns = 1; columns < 120; ++columns) {
    EXPECT_LT(cli::ProgressLine(Running(4000, 90'000), columns).size(), columns);
  }
}

TEST(ProgressLine, HasNoBarWithoutALength) {
  EXPECT_EQ(cli::ProgressLine(Running(3725, 0), 80), "1:02:05  11175 frames/s  372.5x");
}

TEST(ProgressLine, StopsAtTheEndWhenTheLengthWasTooShort) {
  EXPECT_EQ(cli::ProgressLine(Running(20, 10), 50),
            "[######] 100%  0:20  60 frames/s  2.0x  0:00 left");
}

TEST(ProgressLine, GuessesNothingBeforeTheFirstFrame) {
  EXPECT_EQ(cli::ProgressLine(Running(0, 10), 20), "[------]   0%  0:00");
}

TEST(Printable, KeepsLettersAndEscapesTheRest) {
  EXPECT_EQ(cli::Printable("café 'ü' \\"), "café 'ü' \\");
  EXPECT_EQ(cli::Printable("a\r\x1b]0;"), "a\\r\\x1b]0;");
  EXPECT_EQ(cli::Printable("caf\xe9.mp4"), "caf\\xe9.mp4");
}

}  // namespace
}  // namespace transcoded
