// TrackClock, FrameSelector, and IdlePool. Times are in milliseconds.

#include <gtest/gtest.h>

#include <atomic>
#include <random>
#include <thread>

#include "codec/chain/frame_selector.h"
#include "codec/media/clock.h"
#include "codec/nvidia/idle_pool.h"
#include "tests/unit/codec/must.h"

namespace transcoded::test {
namespace {

using namespace std::chrono_literals;
using Times = std::vector<int64_t>;

constexpr AVRational kMilliseconds{1, 1000};
constexpr int64_t kNone = AV_NOPTS_VALUE;

Times Placed(const Times& stamps, media::Timeline timeline = {0s, 0s}) {
  media::TrackClock clock(timeline, kMilliseconds, 40);
  Times times;
  for (const int64_t stamp : stamps) times.push_back(clock.PlaceInOrder(stamp));
  return times;
}

TEST(TrackClock, OnlyShiftsGoodTimes) {
  EXPECT_EQ(Placed({4960, 5000, 5001, 5100, 14000}, {5s, 0s}), (Times{-40, 0, 1, 100, 9000}));
}

TEST(TrackClock, StepsOverMissingStuckAndAbsurdTimes) {
  EXPECT_EQ(Placed({kNone, kNone, kNone}, {5s, 1s}), (Times{-1000, -960, -920}));
  EXPECT_EQ(Placed({0, 0, 0, 0}), (Times{0, 40, 80, 120}));
  EXPECT_EQ(Placed({0, kNone, INT64_MAX, 120}), (Times{0, 40, 80, 120}));
}

TEST(TrackClock, ClosesALeapEitherWay) {
  EXPECT_EQ(Placed({0, 20, 60'000, 60'020}), (Times{0, 20, 40, 60}));
  EXPECT_EQ(Placed({9000, 9020, 0, 20}), (Times{9000, 9020, 9040, 9060}));
}

TEST(TrackClock, APictureThatIsBehindIsShownBriefly) {
  EXPECT_EQ(Placed({0, 40, 80, 70, 160}), (Times{0, 40, 80, 90, 160}));
}

TEST(TrackClock, TracksThatLeapTogetherStayInSync) {
  media::Timeline timeline(0s, 0s);
  media::TrackClock video(timeline, kMilliseconds, 40);
  media::TrackClock audio(timeline, {1, 48000}, 960);
  for (int64_t time = 0; time < 400; time += 40) {
    const int64_t stamp = time < 200 ? time : time + 3'600'000;
    EXPECT_EQ(video.PlaceInOrder(stamp), time);
    EXPECT_EQ(audio.Place((stamp + 7) * 48, 40 * 48), (time + 7) * 48);
  }
  EXPECT_EQ(timeline.leaps, 1);
}

TEST(TrackClock, APauseIsRealWhenAnotherTrackPlaysThroughIt) {
  media::Timeline timeline(0s, 0s);
  media::TrackClock slides(timeline, kMilliseconds, 40);
  media::TrackClock audio(timeline, kMilliseconds, 1000);
  EXPECT_EQ(slides.PlaceInOrder(0), 0);
  for (int64_t time = 0; time < 30'000; time += 1000) audio.Place(time, 1000);
  EXPECT_EQ(slides.PlaceInOrder(30'000), 30'000);
  EXPECT_EQ(timeline.leaps, 0);
}

TEST(TrackClock, AnyStampsGiveRisingTimesWithNoLongGap) {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    Times stamps{0};
    while (stamps.size() < 30) {
      const auto noise = static_cast<int64_t>(random()) >> (random() % 64);
      const int64_t choices[] = {kNone, stamps.back(), av_sat_add64(stamps.back(), 40), noise};
      stamps.push_back(choices[random() % 4]);
    }
    const Times times = Placed(stamps);
    for (size_t i = 1; i < times.size(); ++i) {
      ASSERT_GT(times[i], times[i - 1]) << trial;
      ASSERT_LE(times[i] - times[i - 1], 10'000) << trial;
    }
  }
}

struct Selected {
  Times times;
  // The positions of the frames in the input.
  Times sources;
  std::vector<media::Captions> captions;
  bool complete = false;
};

// Each frame lasts 40 ms, and has its position as its width and as its caption.
Selected Select(const Times& times, const chain::Selection& selection) {
  Selected result;
  chain::FrameSelector selector(selection, [&](stage::Frame frame) {
    result.times.push_back(frame.info().pts);
    result.sources.push_back(frame.picture().size.width);
    result.captions.push_back(frame.info().captions);
    return absl::OkStatus();
  });
  for (size_t position = 0; position < times.size(); ++position) {
    const auto i = static_cast<uint8_t>(position);
    stage::Frame frame({.size = {i, 0}}, stage::Frame::Place::kHost, nullptr);
    frame.info() = {.pts = times[i], .duration = 40, .captions = {i, i, i}};
    Must(selector.Push(std::move(frame)));
  }
  Must(selector.Flush());
  result.complete = selector.IsComplete();
  return result;
}

chain::Selection AtRate(AVRational rate) { return {.time_base = kMilliseconds, .rate = rate}; }

TEST(FrameSelector, KeepsEachFrameFromZeroToTheEnd) {
  const Selected selected =
      Select({-40, 0, 33, 100, 120, 160}, {.time_base = kMilliseconds, .end = 120});
  EXPECT_EQ(selected.times, (Times{0, 33, 100}));
  EXPECT_EQ(selected.captions.at(0), (media::Captions{1, 1, 1}));
  EXPECT_TRUE(selected.complete);
  EXPECT_FALSE(Select({0, 40}, {.time_base = kMilliseconds, .end = 120}).complete);
}

TEST(FrameSelector, AHigherRateRepeatsFramesButNotCaptions) {
  const Selected selected = Select({0, 40}, AtRate({50, 1}));
  EXPECT_EQ(selected.times, (Times{0, 20, 40, 60}));
  EXPECT_EQ(selected.sources, (Times{0, 0, 1, 1}));
  EXPECT_EQ(selected.captions, (std::vector<media::Captions>{{0, 0, 0}, {}, {1, 1, 1}, {}}));
}

TEST(FrameSelector, ALowerRateDropsFramesButNotCaptions) {
  const Selected selected = Select({0, 40, 80, 120, 160, 200}, AtRate({10, 1}));
  EXPECT_EQ(selected.times, (Times{0, 100, 200}));
  EXPECT_EQ(selected.sources, (Times{0, 2, 5}));
  EXPECT_EQ(selected.captions.at(1), (media::Captions{1, 1, 1, 2, 2, 2}));
}

TEST(FrameSelector, TheFrameAlreadyShowingAtZeroComesFirst) {
  EXPECT_EQ(Select({-60, -20, 20, 60}, AtRate({25, 1})).sources, (Times{1, 2, 3}));
}

TEST(FrameSelector, RoundedTimesAtTheSameRateLoseNoFrame) {
  Times times;
  Times all;
  for (int i = 0; i < 200; ++i) {
    times.push_back(av_rescale(i, 1001, 30) * 30);
    all.push_back(i);
  }
  EXPECT_EQ(Select(times, {.time_base = {1, 30000}, .rate = AVRational{30000, 1001}}).sources, all);
}

TEST(FrameSelector, TwoRangesTogetherGiveWhatTheWholeDoes) {
  const Times times{0, 40, 50, 130, 170, 400, 440};
  for (const std::optional<AVRational> rate :
       {std::optional<AVRational>(), {AVRational{7, 1}}, {AVRational{60, 1}}}) {
    const Selected whole = Select(times, {.time_base = kMilliseconds, .rate = rate});
    for (const int64_t cut : {40, 130, 400}) {
      Selected joined = Select(times, {.time_base = kMilliseconds, .end = cut, .rate = rate});
      const Selected rest = Select(times, {.time_base = kMilliseconds, .begin = cut, .rate = rate});
      joined.times.insert(joined.times.end(), rest.times.begin(), rest.times.end());
      joined.sources.insert(joined.sources.end(), rest.sources.begin(), rest.sources.end());
      EXPECT_EQ(joined.times, whole.times) << cut;
      EXPECT_EQ(joined.sources, whole.sources) << cut;
    }
  }
}

TEST(IdlePool, GivesTheNewestThatSuitsAndDropsTheOldest) {
  nvidia::IdlePool<int> pool(3);
  for (const int value : {1, 2, 3, 4}) pool.Put(std::make_unique<int>(value));
  const auto odd = [](int value) { return value % 2 == 1; };
  EXPECT_EQ(*pool.Take(odd), 3);
  EXPECT_EQ(pool.Take(odd), nullptr);
  pool.Put(std::make_unique<int>(5), 2);
  EXPECT_EQ(pool.Take([](int value) { return value == 2; }), nullptr);
  EXPECT_EQ(pool.size(), 2U);
  EXPECT_FALSE(pool.ReleaseOlderThan(nvidia::IdlePool<int>::Clock::now() - 3600s));
  EXPECT_TRUE(pool.ReleaseOlderThan(nvidia::IdlePool<int>::Clock::time_point::max()));
  EXPECT_EQ(pool.size(), 0U);
}

struct Pooled {
  Pooled(nvidia::IdlePool<Pooled>& home, std::atomic<int>& count) : pool(home), alive(count) {
    ++alive;
  }
  // This would deadlock if objects were destroyed under the lock.
  ~Pooled() {
    EXPECT_LE(pool.size(), 6U);
    --alive;
  }

  nvidia::IdlePool<Pooled>& pool;
  std::atomic<int>& alive;
  int uses = 0;
};

TEST(IdlePool, ThreadsNeverShareAnObjectOrLoseOne) {
  nvidia::IdlePool<Pooled> pool(3);
  std::atomic<int> alive = 0;
  const auto work = [&] {
    for (int i = 0; i < 2000; ++i) {
      std::unique_ptr<Pooled> object = pool.Take([](const Pooled& idle) { return idle.uses < 5; });
      if (!object) object = std::make_unique<Pooled>(pool, alive);
      EXPECT_LE(++object->uses, 5);
      pool.Put(std::move(object));
      if (i % 100 == 0) pool.ReleaseOlderThan(nvidia::IdlePool<Pooled>::Clock::now());
    }
  };
  std::thread threads[] = {std::thread(work), std::thread(work), std::thread(work)};
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(alive, static_cast<int>(pool.size()));
  EXPECT_LE(alive, 3);
  pool.ReleaseOlderThan(nvidia::IdlePool<Pooled>::Clock::time_point::max());
  EXPECT_EQ(alive, 0);
}

}  // namespace
}  // namespace transcoded::test
