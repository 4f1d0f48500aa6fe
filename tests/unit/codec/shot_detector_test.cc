#include "codec/shots/shot_detector.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>
#include <vector>

#include "gtest/gtest.h"

namespace transcoded::shots {
namespace {

// Moving waves. Every so often they are replaced: at once, or by a fade, or by a dissolve.
std::vector<Thumbnail> BusyReel(int frames) {
  std::mt19937 chance(1);
  const auto between = [&](int low, int high) {
    return low + static_cast<int>(chance() % (high - low + 1));
  };
  const auto scene = [&] {
    return [across = between(10, 60) / 100.0, down = between(10, 60) / 100.0,
            speed = between(0, 8) / 100.0](int at, int frame) {
      const int row = at / Thumbnail::kWidth;
      return 120 + 80 * std::sin(across * (at % Thumbnail::kWidth) + speed * frame) *
                       std::cos(down * row);
    };
  };
  std::vector<Thumbnail> reel;
  for (std::function<double(int, int)> before = scene(); std::ssize(reel) < frames;) {
    const auto after = scene();
    const int span = between(0, 1) * between(4, 40);
    const bool fades = between(0, 1) == 0;
    const int length = span + between(5, 40);
    const int flash = between(0, 2 * length);
    for (int step = 0; step < length; ++step) {
      const double done = step < span ? 1.0 * step / span : 1;
      const double going = fades ? std::max(1 - 2 * done, 0.0) : 1 - done;
      const double coming = fades ? std::max(2 * done - 1, 0.0) : done;
      const int frame = static_cast<int>(reel.size());
      std::array<uint8_t, Thumbnail::kBytes> planes{};
      planes.fill(128);
      for (int at = 0; at < Thumbnail::kLumaBytes; ++at) {
        planes[at] = static_cast<uint8_t>(
            step == flash ? 235 : 16 + going * before(at, frame) + coming * after(at, frame));
      }
      reel.emplace_back(planes);
    }
    before = after;
  }
  return reel;
}

std::vector<bool> Verdicts(std::span<const Thumbnail> frames) {
  ShotDetector detector;
  std::vector<bool> verdicts;
  for (size_t added = 1; added <= frames.size(); ++added) {
    detector.Add(frames[added - 1]);
    if (added == frames.size()) detector.Finish();
    while (const std::optional<bool> verdict = detector.Next()) verdicts.push_back(*verdict);
    EXPECT_LE(added - verdicts.size(), size_t{kShotLookAhead});
  }
  return verdicts;
}

// The parts of a job that is cut by shot rely on this.
TEST(ShotDetector, AVerdictDependsOnlyOnTheFramesAroundIt) {
  const std::vector<Thumbnail> reel = BusyReel(1200);
  const std::vector<bool> whole = Verdicts(reel);
  ASSERT_EQ(whole.size(), reel.size());
  EXPECT_GT(std::ranges::count(whole, true), 15);
  for (int frame = kShotHistory; frame + kShotLookAhead < std::ssize(reel); ++frame) {
    if (frame % 7 != 0 && !whole[frame]) continue;
    const auto window =
        std::span(reel).subspan(frame - kShotHistory, kShotHistory + 1 + kShotLookAhead);
    EXPECT_EQ(Verdicts(window)[kShotHistory], whole[frame]) << frame;
  }
}

TEST(ShotDetector, TheShortestVideosAreOneShot) {
  const std::vector<Thumbnail> reel = BusyReel(1);
  EXPECT_TRUE(Verdicts({}).empty());
  EXPECT_EQ(Verdicts(std::span(reel).first(1)), std::vector<bool>{false});
}

}  // namespace
}  // namespace transcoded::shots
