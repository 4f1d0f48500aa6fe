// The search for a target VMAF, its stretches, and the rungs that it drops.

#include <gtest/gtest.h>

#include <functional>
#include <random>

#include "codec/plan/quality_search.h"
#include "codec/plan/target_plan.h"
#include "tests/unit/codec/must.h"

namespace transcoded::test {
namespace {

using namespace std::chrono_literals;

// A shot whose score falls from its ceiling along an S, which is not the search's own curve.
struct ModelShot {
  double ceiling = 100;
  // The quality at which it has lost half, and the distance over which the loss doubles at first.
  double middle = 42;
  double doubling = 5;

  plan::Trial At(double quality) const {
    const double loss = std::exp2((quality - middle) / doubling);
    return {quality, ceiling * std::exp2(-loss), std::llround(1e8 * std::exp2(-quality / 6))};
  }
};

plan::QualitySearch Finished(plan::QualitySearch search, const ModelShot& shot) {
  while (const std::optional<double> quality = search.Next()) search.Record(shot.At(*quality));
  return search;
}

plan::QualitySearch FirstSearch(double target, const ModelShot& shot) {
  const QualityScale scale = QualityScaleOf("h264").ForTarget();
  return Finished({target, scale, plan::QualityPredictor(target, scale).Guess(false)}, shot);
}

TEST(QualitySearch, LandsNearTheTargetInAFewTrials) {
  constexpr int kShots = 1000;
  std::mt19937 random(1);
  const auto between = [&](double low, double high) {
    return std::uniform_real_distribution(low, high)(random);
  };
  for (const char* codec : {"h264", "av1"}) {
    for (const double target : {70.0, 85.0, 93.0, 96.0}) {
      const QualityScale scale = QualityScaleOf(codec);
      plan::QualityPredictor predictor(target, scale);
      int trials = 0;
      for (int i = 0; i < kShots; ++i) {
        const double doubling = scale.halving * between(0.6, 1.1);
        const ModelShot shot{between(98, 100), scale.usual + 3.5 * doubling + between(-5, 5),
                             doubling};
        const plan::QualitySearch search = Finished({target, scale, predictor.Guess(false)}, shot);
        predictor.Learn(search);
        trials += search.trials();
        if (search.best().quality == scale.worst || search.best().quality == scale.finest) continue;
        ASSERT_GE(search.best().vmaf, target - 0.5) << codec << " " << i;
        // One whole step can be worth two points, low on the scale.
        ASSERT_LE(search.best().vmaf, target + (scale.divisions > 1 ? 1.5 : 2.5))
            << codec << " " << i;
      }
      EXPECT_LT(trials, 3 * kShots) << codec << " " << target;
    }
  }
}

TEST(QualitySearch, NeedsOneTrialForMoreOfTheSameShot) {
  const QualityScale scale = QualityScaleOf("h264");
  const ModelShot shot{.middle = 50};
  plan::QualityPredictor predictor(93, scale);
  const plan::QualitySearch first = Finished({93, scale, predictor.Guess(false)}, shot);
  ASSERT_GT(first.trials(), 1);
  predictor.Learn(first);
  EXPECT_EQ(Finished({93, scale, predictor.Guess(true)}, shot).trials(), 1);
}

TEST(QualitySearch, KeepsCloserToTheTargetWhileTheMeanIsFarOverIt) {
  for (int middle = 38; middle < 54; ++middle) {
    plan::QualitySearch search(93, QualityScaleOf("h264"), {.quality = 23, .slope = 0.13});
    search.FollowMean(97);
    EXPECT_NEAR(Finished(search, {.middle = 1.0 * middle}).best().vmaf, 93, 0.25) << middle;
  }
}

TEST(QualitySearch, ComesBackFromAGuessThatIsFarTooCoarse) {
  const plan::QualitySearch search =
      Finished({93, QualityScaleOf("h264"), {.quality = 51, .slope = 0.13}}, {});
  EXPECT_NEAR(search.best().vmaf, 93.25, 0.5);
}

TEST(QualitySearch, SpendsLittleOnATargetOutOfReach) {
  for (const double ceiling : {60.0, 80.0, 97.4}) {
    const plan::QualitySearch search = FirstSearch(99, {.ceiling = ceiling, .middle = 52});
    EXPECT_FALSE(search.reached());
    EXPECT_LE(search.trials(), 3);
    EXPECT_GE(search.best().quality, 15);
  }
}

TEST(QualitySearch, GivesTheUsualQualityToAPictureThatScoresNothing) {
  const plan::QualitySearch search = FirstSearch(80, {.ceiling = 0});
  EXPECT_FALSE(search.reached());
  EXPECT_LE(search.best().quality, QualityScaleOf("h264").usual);
  EXPECT_LE(search.trials(), 3);
}

// As SVT-AV1 does with faint grain: little is gained until the very finest qualities keep it.
TEST(QualitySearch, FollowsAScoreThatRisesOnlyAtTheEnd) {
  const QualityScale scale = QualityScaleOf("av1").ForTarget();
  plan::QualitySearch search(96, scale, plan::QualityPredictor(96, scale).Guess(false));
  while (const std::optional<double> quality = search.Next()) {
    search.Record(
        {*quality, 96.5 - 1.05 * std::log(*quality) - *quality / 20, std::llround(1e6 / *quality)});
  }
  EXPECT_TRUE(search.reached());
}

TEST(QualitySearch, GivesABlankPictureTheWorstQualityAndForgetsIt) {
  const QualityScale scale = QualityScaleOf("h264");
  const plan::QualitySearch search = FirstSearch(93, {.ceiling = 97.4, .middle = 1000});
  EXPECT_EQ(search.best().quality, scale.worst);
  plan::QualityPredictor predictor(93, scale);
  const double before = predictor.Guess(false).quality;
  predictor.Learn(search);
  EXPECT_EQ(predictor.Guess(false).quality, before);

  // Its size hardly depends on the quality, so any trial may be the smallest.
  plan::QualitySearch level(93, scale, predictor.Guess(false));
  while (const std::optional<double> quality = level.Next()) level.Record({*quality, 97.4, 1000});
  EXPECT_TRUE(level.overshot());
  predictor.Learn(level);
  EXPECT_EQ(predictor.Guess(false).quality, before);
}

TEST(QualitySearch, ImprovesOnItsGuessOnlyWithinItsBudget) {
  const ModelShot shot;
  const auto within = [&](double quality) {
    return Finished({93, QualityScaleOf("h264"), {28, 0.13}, shot.At(quality).bytes}, shot);
  };
  EXPECT_TRUE(within(22).reached());
  EXPECT_EQ(within(26.5).best().quality, 28);
  EXPECT_EQ(within(30).trials(), 1);
}

plan::Plan PlanToTarget(const std::function<void(plan::Request&)>& change) {
  const plan::SourceInfo source{.container = "mov",
                                .duration = 60s,
                                .tracks = {{plan::TrackKind::kVideo, "h264"}},
                                .video = plan::VideoInfo{.codec = "h264", .shape = {{1920, 1080}}}};
  plan::Request request{.renditions = {{.target_vmaf = 93}}};
  change(request);
  return Must(plan::MakePlan(source, request, {}));
}

using Stretches = std::vector<plan::Stretch>;

TEST(Stretches, JoinShortShotsAndDivideLongOnes) {
  const Micros cuts[] = {10s, 13s, 13500ms, 14s, 15s, 36s, 39s};
  EXPECT_EQ(plan::PlanStretches(PlanToTarget([](auto&) {}), {10s, 40s}, cuts),
            (Stretches{{10s}, {13s}, {15s}, {25s, true}, {36s}}));
}

TEST(Stretches, BeginOnlyAtPlannedKeyframes) {
  const Micros cuts[] = {1s, 6500ms, 9s};
  const auto every = [&](Micros interval) {
    return plan::PlanStretches(
        PlanToTarget([&](auto& request) { request.renditions[0].keyframe_interval = interval; }),
        {0s, 22s}, cuts);
  };
  EXPECT_EQ(every(4s), (Stretches{{0s}, {8s}, {16s, true}}));
  // So much would not be held in memory.
  EXPECT_EQ(every(60s), (Stretches{{0s}, {6500ms}, {9s}, {19s, true}}));
}

TEST(Stretches, AreNotedWhenTheyAddKeyframes) {
  for (const Micros interval : {20s, 21s}) {
    const plan::Plan plan =
        PlanToTarget([&](auto& request) { request.renditions[0].keyframe_interval = interval; });
    EXPECT_EQ(plan.notes.lines().size(), interval > 20s ? 1U : 0U);
  }
}

// Each rung's kilobytes, score and percentage of frames that missed the target.
std::vector<bool> RungsKept(const std::vector<std::array<int, 3>>& rungs,
                            plan::VideoCodec top = plan::VideoCodec::kH264) {
  plan::Plan plan = PlanToTarget([&](auto& request) {
    request.ladder = std::vector<plan::Rung>{{1080, top}, {720}, {480}, {360}};
  });
  std::vector<plan::VideoTotals> totals;
  totals.reserve(rungs.size());
  for (const auto& [size, vmaf, missed] : rungs)
    totals.push_back({int64_t{size} * 1000, 100, missed, vmaf * 100.0});
  const std::vector<bool> kept = plan::DropNeedlessRungs(totals, plan);
  EXPECT_EQ(std::ssize(plan.variants), std::ranges::count(kept, true));
  EXPECT_EQ(std::ssize(plan.notes.lines()), std::ranges::count(kept, false));
  return kept;
}

TEST(Rungs, AreDroppedOnlyWhenTheyAddNothing) {
  using Kept = std::vector<bool>;
  EXPECT_EQ(RungsKept({{900, 93, 0}, {500, 86, 100}, {250, 75, 100}, {150, 62, 100}}),
            (Kept{true, true, true, true}));
  const std::vector<std::array<int, 3>> soft{
      {900, 94, 0}, {700, 93, 0}, {600, 93, 0}, {300, 88, 100}};
  EXPECT_EQ(RungsKept(soft), (Kept{false, false, true, true}));
  EXPECT_EQ(RungsKept(soft, plan::VideoCodec::kHevc), (Kept{true, false, true, true}));
  // The second has the same mean, but fails in some shots.
  EXPECT_EQ(RungsKept({{900, 93, 0}, {700, 93, 5}, {250, 75, 100}, {150, 62, 100}}),
            (Kept{true, true, true, true}));
  // Here it saves next to nothing.
  EXPECT_EQ(RungsKept({{900, 93, 0}, {880, 90, 50}, {250, 75, 100}, {150, 62, 100}}),
            (Kept{true, false, true, true}));
}

}  // namespace
}  // namespace transcoded::test
