#include "server/daemon/jobs/size_search.h"

#include <gtest/gtest.h>

#include <functional>
#include <random>

namespace transcoded::jobs {
namespace {

struct SizeOutcome {
  SizeSearch::Verdict verdict = SizeSearch::Verdict::kEncodeAgain;
  double quality = 0;
  int64_t bytes = 0;
  int encodes = 0;
};

SizeOutcome SearchSize(SizeSearch search, const std::function<double(double)>& size_at) {
  SizeOutcome outcome;
  while (outcome.verdict == SizeSearch::Verdict::kEncodeAgain && outcome.encodes < 100) {
    outcome.quality = search.quality();
    outcome.bytes = std::llround(size_at(outcome.quality));
    outcome.verdict = search.Record(outcome.bytes);
    ++outcome.encodes;
  }
  return outcome;
}

TEST(SizeSearch, FillsNineTenthsInAFewEncodes) {
  constexpr int kCases = 1000;
  constexpr int64_t kLimit = 1'000'000;
  std::mt19937 random(1);
  const auto between = [&](double low, double high) {
    return std::uniform_real_distribution(low, high)(random);
  };
  int encodes = 0;
  for (int i = 0; i < kCases; ++i) {
    const QualityScale scale = QualityScaleOf(i % 2 == 0 ? "h264" : "av1");
    const double exact = between(15, 45);
    const double halving = scale.halving * between(0.7, 1.6);
    const double audio = between(0, 0.7);
    const SizeOutcome outcome =
        SearchSize({kLimit, scale, exact + between(-12, 12)}, [&](double quality) {
          return kLimit * (audio + (1 - audio) * std::exp2((exact - quality) / halving));
        });
    ASSERT_EQ(outcome.verdict, SizeSearch::Verdict::kAccept) << i;
    EXPECT_LE(outcome.bytes, kLimit) << i;
    EXPECT_GE(outcome.bytes, 0.9 * kLimit) << i;
    encodes += outcome.encodes;
  }
  EXPECT_LT(encodes, 3.2 * kCases);
}

TEST(SizeSearch, LeavesEasyVideoAtTheFinestQuality) {
  const QualityScale scale = QualityScaleOf("h264");
  const SizeOutcome outcome = SearchSize({1'000'000, scale, 23}, [](double) { return 5000; });
  EXPECT_EQ(outcome.verdict, SizeSearch::Verdict::kAccept);
  EXPECT_EQ(outcome.quality, scale.finest);
  EXPECT_EQ(outcome.encodes, 2);
}

TEST(SizeSearch, GivesUpOnlyAfterTheWorstQuality) {
  const QualityScale scale = QualityScaleOf("hevc");
  const SizeOutcome outcome = SearchSize({1000, scale, 23}, [](double) { return 1001; });
  EXPECT_EQ(outcome.verdict, SizeSearch::Verdict::kCannotFit);
  EXPECT_EQ(outcome.quality, scale.worst);
  EXPECT_LE(outcome.encodes, 5);
}

TEST(SizeSearch, TakesTheStepBelowAJump) {
  const SizeOutcome outcome = SearchSize({1000, QualityScaleOf("vp9"), 32},
                                         [](double quality) { return quality < 36 ? 1300 : 700; });
  EXPECT_EQ(outcome.verdict, SizeSearch::Verdict::kAccept);
  EXPECT_EQ(outcome.quality, 36);
}

TEST(SizeSearch, EndsAndNeverAcceptsTooMuchWhateverTheSizes) {
  std::mt19937 random(2);
  for (int i = 0; i < 1000; ++i) {
    const SizeOutcome outcome =
        SearchSize({1000, QualityScaleOf("h264"), 23}, [&](double) { return random() % 3000; });
    EXPECT_LE(outcome.encodes, 10);
    EXPECT_EQ(outcome.verdict == SizeSearch::Verdict::kAccept, outcome.bytes <= 1000);
  }
}

}  // namespace
}  // namespace transcoded::jobs
