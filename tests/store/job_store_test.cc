// The contract of JobStore, on SQLite and on the PostgreSQL at $TRANSCODED_TEST_POSTGRES.
#include <gtest/gtest.h>

#include <condition_variable>
#include <set>
#include <thread>

#include "base/errors.h"
#include "base/mutex.h"
#include "tests/store/test_stores.h"

namespace transcoded {
namespace {

using namespace std::chrono_literals;
using Ids = std::vector<std::string>;

constexpr store::Millis kLong = 1h;
constexpr store::Millis kOver = -1h;

class JobStoreContract : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    const char* url = GetParam() == "sqlite" ? "" : getenv("TRANSCODED_TEST_POSTGRES");
    if (url == nullptr) GTEST_SKIP() << "TRANSCODED_TEST_POSTGRES is not set";
    database_.emplace(url);
    store_ = database_->OpenStore();
  }

  store::JobRecord Submit(store::NewJob job) {
    if (job.retention == store::Millis()) job.retention = kLong;
    return OrDie(store_->Submit(job, 1000));
  }

  // The job that is first in line. Its id is empty when there is none.
  store::JobRecord Claim(store::Millis term = kLong, int owner_limit = 0) {
    for (const store::LaneHead& lane : OrDie(store_->ListLanes())) {
      if (auto job = OrDie(store_->Claim(lane, "node", term, owner_limit))) return *job;
    }
    return {};
  }

  store::JobLease Lease(store::Millis term = kLong) {
    const store::JobRecord job = Claim(term);
    return {job.id, job.attempt};
  }

  void RunNext(store::JobState end = store::JobState::kSucceeded) {
    ASSERT_TRUE(OrDie(store_->Finish(Lease(), end, "outcome")));
  }

  store::JobRecord Get(const std::string& id) { return OrDie(store_->Get(id)); }

  Ids List(const store::JobFilter& filter) {
    Ids ids;
    for (const store::JobRecord& job : OrDie(store_->List(filter))) ids.push_back(job.id);
    return ids;
  }

  std::pair<int, int> Counts() {
    const store::JobCounts counts = OrDie(store_->Count());
    return {counts.queued, counts.running};
  }

  // What `step` returned on each of several threads, until it returned nothing.
  std::multiset<std::string> Race(const std::function<std::string(int turn)>& step) {
    Mutex mutex;
    std::multiset<std::string> all;
    std::vector<std::thread> threads(6);
    for (std::thread& thread : threads) {
      thread = std::thread([&] {
        for (int turn = 0;; ++turn) {
          const std::string id = step(turn);
          if (id.empty()) return;
          const MutexLock lock(mutex);
          all.insert(id);
        }
      });
    }
    for (std::thread& thread : threads) thread.join();
    return all;
  }

  std::optional<ScratchDatabase> database_;
  std::unique_ptr<store::JobStore> store_;
};

TEST_P(JobStoreContract, AWriteCheckLeavesNothing) {
  for (int i = 0; i < 2; ++i) EXPECT_TRUE(store_->CheckWritable().ok());
  EXPECT_EQ(List({}), Ids());
  EXPECT_EQ(List({.labels = {"write=check"}}), Ids());
  EXPECT_EQ(Counts(), std::pair(0, 0));
}

TEST_P(JobStoreContract, KeepsAJobAsItWasGiven) {
  const std::string bytes("\0\xff'$1{now}\\", 11);
  const std::string text = "Zoë'); DROP TABLE jobs; -- $1 {now} %_";
  Submit({.id = "a", .owner = text, .request_id = text, .request = bytes, .labels = {text}});
  store_ = database_->OpenStore();
  const store::JobRecord job = Get("a");
  EXPECT_EQ(job.owner, text);
  EXPECT_EQ(job.request, bytes);
  EXPECT_EQ(job.state, store::JobState::kQueued);
  EXPECT_EQ(job.retention, kLong);
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  EXPECT_LT(std::chrono::abs(now - job.created_at), 10min);
  EXPECT_EQ(List({.owner = text, .labels = {text}}), Ids{"a"});
  EXPECT_TRUE(Is(store_->Get("b").status(), kJobNotFound));
}

TEST_P(JobStoreContract, ARequestIdFindsOnlyItsOwnersJob) {
  Submit({.id = "a", .owner = "ann", .request_id = "r"});
  EXPECT_EQ(Submit({.id = "b", .owner = "ann", .request_id = "r", .labels = {"x"}}).id, "a");
  EXPECT_EQ(Submit({.id = "c", .owner = "bob", .request_id = "r"}).id, "c");
  EXPECT_EQ(Submit({.id = "d", .owner = "ann"}).id, "d");
  EXPECT_EQ(Submit({.id = "e", .owner = "ann"}).id, "e");
  EXPECT_EQ(List({.labels = {"x"}}), Ids{});
  EXPECT_EQ(Counts(), std::pair(4, 0));
}

TEST_P(JobStoreContract, RacingRepeatsMakeOneJob) {
  std::atomic<int> serial = 0;
  const auto ids = Race([&](int turn) {
    if (turn == 5) return std::string();
    return Submit({.id = std::to_string(++serial), .request_id = std::to_string(turn)}).id;
  });
  EXPECT_EQ(std::set(ids.begin(), ids.end()).size(), 5);
  EXPECT_EQ(Counts(), std::pair(5, 0));
}

TEST_P(JobStoreContract, AFullQueueRefusesAllButRepeats) {
  Submit({.id = "a", .request_id = "r"});
  EXPECT_TRUE(Is(store_->Submit({.id = "b"}, 1).status(), kNoCapacity));
  EXPECT_EQ(OrDie(store_->Submit({.id = "b", .request_id = "r"}, 1)).id, "a");
  Claim();
  EXPECT_TRUE(store_->Submit({.id = "b"}, 1).ok());
}

TEST_P(JobStoreContract, JobsAreClaimedByPriorityAndThenAge) {
  Submit({.id = "low", .priority = -5});
  Submit({.id = "first", .owner = "bob", .needs = "av1"});
  Submit({.id = "second"});
  Submit({.id = "urgent", .priority = 7});
  const std::vector<store::LaneHead> lanes = OrDie(store_->ListLanes());
  ASSERT_EQ(lanes.size(), 2);
  EXPECT_EQ(lanes[0].priority, 7);
  EXPECT_EQ(lanes[1].owner + " " + lanes[1].needs, "bob av1");
  EXPECT_EQ((Ids{Claim().id, Claim().id, Claim().id, Claim().id, Claim().id}),
            (Ids{"urgent", "first", "second", "low", ""}));
  EXPECT_EQ(Counts(), std::pair(0, 4));
}

TEST_P(JobStoreContract, RacingClaimsTakeEachJobOnce) {
  for (int i = 0; i < 40; ++i) Submit({.id = std::to_string(i)});
  const auto ids = Race([&](int) { return Claim().id; });
  EXPECT_EQ(ids.size(), 40);
  EXPECT_EQ(std::set(ids.begin(), ids.end()).size(), 40);
}

TEST_P(JobStoreContract, RacingClaimsKeepToAnOwnersLimit) {
  for (int i = 0; i < 12; ++i) Submit({.id = std::to_string(i), .needs = std::to_string(i % 3)});
  Submit({.id = "other", .owner = "bob"});
  const auto ids = Race([&](int) { return Claim(kLong, /*owner_limit=*/2).id; });
  EXPECT_EQ(ids.size(), 3);
  EXPECT_EQ(ids.count("other"), 1);
}

TEST_P(JobStoreContract, ALostLeaseCanChangeNothing) {
  Submit({.id = "a"});
  const store::JobLease stale = Lease(kOver);
  ASSERT_TRUE(OrDie(store_->SaveCheckpoint(stale, "two parts", 2, false)));
  EXPECT_EQ(OrDie(store_->RequeueLapsed()), 1);
  EXPECT_FALSE(OrDie(store_->Finish(stale, store::JobState::kSucceeded, "")));
  const store::JobRecord next = Claim();
  EXPECT_EQ(next.checkpoint, "two parts");
  EXPECT_EQ(next.attempt, 2);
  EXPECT_EQ(OrDie(store_->Renew({{stale, "old"}, {{"a", 2}, "new"}}, kLong)),
            (std::vector{false, true}));
  EXPECT_FALSE(OrDie(store_->SaveCheckpoint(stale, "output", 3, true)));
  EXPECT_FALSE(OrDie(store_->Finish(stale, store::JobState::kSucceeded, "")));
  EXPECT_FALSE(OrDie(store_->HandBack(stale)));
  EXPECT_FALSE(OrDie(store_->Postpone(stale, kLong, "")));
  EXPECT_EQ(Get("a").state, store::JobState::kRunning);
  EXPECT_EQ(Get("a").progress, "new");
}

TEST_P(JobStoreContract, ARenewedLeaseDoesNotLapse) {
  Submit({.id = "a"});
  EXPECT_EQ(OrDie(store_->Renew({{Lease(kOver), ""}}, kLong)), std::vector{true});
  EXPECT_EQ(OrDie(store_->RequeueLapsed()), 0);
  EXPECT_EQ(OrDie(store_->RequeueLapsed(2 * kLong)), 1);
}

TEST_P(JobStoreContract, LostLeasesCountUntilTheJobGetsFurther) {
  Submit({.id = "a"});
  for (int i = 1; i <= 2; ++i) {
    EXPECT_FALSE(OrDie(store_->ListLanes())[0].suspect);
    ASSERT_TRUE(OrDie(store_->SaveCheckpoint(Lease(kOver), "", 1, false)));
    OrDie(store_->RequeueLapsed());
    EXPECT_EQ(Get("a").lost_leases, i);
  }
  EXPECT_TRUE(OrDie(store_->ListLanes())[0].suspect);
  ASSERT_TRUE(OrDie(store_->HandBack(Lease())));
  EXPECT_EQ(Get("a").lost_leases, 2);
  ASSERT_TRUE(OrDie(store_->SaveCheckpoint(Lease(), "", 2, false)));
  EXPECT_EQ(Get("a").lost_leases, 0);
}

TEST_P(JobStoreContract, APostponedJobWaitsItsTime) {
  Submit({.id = "later"});
  Submit({.id = "now"});
  ASSERT_TRUE(OrDie(store_->Postpone(Lease(), kLong, "why")));
  ASSERT_TRUE(OrDie(store_->Postpone(Lease(), kOver, "")));
  EXPECT_EQ(OrDie(store_->ResumePostponed()), 1);
  EXPECT_EQ((Ids{Claim().id, Claim().id}), (Ids{"now", ""}));
  EXPECT_EQ(Get("later").failures, 1);
  EXPECT_EQ(Get("later").outcome, "why");
  EXPECT_EQ(Counts(), std::pair(1, 1));
}

TEST_P(JobStoreContract, EitherCancellingOrPublishingWins) {
  for (const char* id : {"running", "publishing", "queued"}) Submit({.id = id});
  const store::JobLease running = Lease();
  const store::JobLease publishing = Lease();
  ASSERT_TRUE(OrDie(store_->SaveCheckpoint(publishing, "", 0, true)));
  EXPECT_EQ(OrDie(store_->Cancel("queued", "")).state, store::JobState::kCancelledByClient);
  EXPECT_EQ(OrDie(store_->Cancel("running", "")).state, store::JobState::kCancelledByClient);
  EXPECT_EQ(OrDie(store_->Cancel("publishing", "")).state, store::JobState::kRunning);
  EXPECT_FALSE(OrDie(store_->SaveCheckpoint(running, "", 0, true)));
  EXPECT_TRUE(OrDie(store_->Finish(publishing, store::JobState::kSucceeded, "result")));
  EXPECT_EQ(OrDie(store_->Cancel("publishing", "")).outcome, "result");
  EXPECT_EQ(Claim().id, "");
  EXPECT_EQ(Counts(), std::pair(0, 0));
}

TEST_P(JobStoreContract, OnlyAnEndedJobIsDeleted) {
  Submit({.id = "a", .request_id = "r", .labels = {"x"}});
  EXPECT_TRUE(Is(store_->Delete("a"), kJobUnfinished));
  RunNext();
  EXPECT_TRUE(store_->Delete("a").ok());
  EXPECT_TRUE(Is(store_->Delete("a"), kJobNotFound));
  EXPECT_EQ(Submit({.id = "b", .request_id = "r", .labels = {"x"}}).id, "b");
  EXPECT_EQ(List({.labels = {"x"}, .limit = 1}), Ids{"b"});
}

TEST_P(JobStoreContract, ListsFilterAndPageNewestFirst) {
  Submit({.id = "a", .owner = "ann", .labels = {"x", "y"}});
  Submit({.id = "b", .owner = "bob", .labels = {"x"}});
  Submit({.id = "c", .owner = "ann"});
  Submit({.id = "d", .owner = "ann", .labels = {"x"}});
  RunNext(store::JobState::kFailed);
  Claim();
  EXPECT_EQ(List({}), (Ids{"d", "c", "b", "a"}));
  EXPECT_EQ(List({.limit = 2}), (Ids{"d", "c"}));
  EXPECT_EQ(List({.before_seq = Get("c").seq, .limit = 1}), Ids{"b"});
  EXPECT_EQ(List({.owner = "ann"}), (Ids{"d", "c", "a"}));
  EXPECT_EQ(List({.owner = ""}), Ids{});
  EXPECT_EQ(List({.states = {store::JobState::kFailed, store::JobState::kRunning}}),
            (Ids{"b", "a"}));
  EXPECT_EQ(List({.labels = {"x"}}), (Ids{"d", "b", "a"}));
  EXPECT_EQ(List({.labels = {"x", "y"}}), Ids{"a"});
  EXPECT_EQ(List({.owner = "ann", .states = {store::JobState::kFailed}, .labels = {"x"}}),
            Ids{"a"});
}

TEST_P(JobStoreContract, RetentionBeginsAtTheEndAndWaitsForTheWebhook) {
  Submit({.id = "expired", .retention = kOver});
  Submit({.id = "kept"});
  Submit({.id = "owing", .retention = kOver, .has_webhook = true});
  Submit({.id = "queued", .retention = kOver, .has_webhook = true});
  for (int i = 0; i < 3; ++i) RunNext();
  EXPECT_EQ(OrDie(store_->DeleteExpired()), 1);
  EXPECT_EQ(List({}), (Ids{"queued", "owing", "kept"}));
  const store::JobRecord owing = OrDie(store_->ClaimWebhook(kLong)).value();
  OrDie(store_->SettleWebhook(owing, store::WebhookState::kDelivered, "", {}));
  EXPECT_EQ(OrDie(store_->DeleteExpired()), 1);
  EXPECT_EQ(List({}), (Ids{"queued", "kept"}));
}

TEST_P(JobStoreContract, AWebhookIsDueUntilItIsSettled) {
  Submit({.id = "a", .has_webhook = true});
  EXPECT_FALSE(OrDie(store_->ClaimWebhook(kLong)));
  OrDie(store_->Cancel("a", ""));
  const store::JobRecord crashed = OrDie(store_->ClaimWebhook(kOver)).value();
  const store::JobRecord refused = OrDie(store_->ClaimWebhook(kLong)).value();
  OrDie(store_->SettleWebhook(crashed, store::WebhookState::kPending, "", kOver));
  EXPECT_FALSE(OrDie(store_->ClaimWebhook(kLong)));
  OrDie(store_->SettleWebhook(refused, store::WebhookState::kPending, "503", kOver));
  const store::JobRecord last = OrDie(store_->ClaimWebhook(kOver)).value();
  EXPECT_EQ(last.webhook_tries, 3);
  EXPECT_EQ(last.webhook_error, "503");
  OrDie(store_->SettleWebhook(last, store::WebhookState::kAbandoned, "410", kOver));
  EXPECT_FALSE(OrDie(store_->ClaimWebhook(kLong)));
  EXPECT_EQ(Get("a").webhook, store::WebhookState::kAbandoned);
}

TEST_P(JobStoreContract, ARetriedJobStartsAfresh) {
  Submit({.id = "a", .labels = {"x"}, .retention = kOver, .has_webhook = true});
  const store::JobLease first = Lease();
  EXPECT_TRUE(Is(store_->Retry("a", 9, {}).status(), kJobUnfinished));
  ASSERT_TRUE(OrDie(store_->SaveCheckpoint(first, "parts", 3, false)));
  ASSERT_TRUE(OrDie(store_->Finish(first, store::JobState::kFailed, "why")));
  const store::JobRecord reported = OrDie(store_->ClaimWebhook(kOver)).value();
  EXPECT_TRUE(Is(store_->Retry("a", 0, {}).status(), kNoCapacity));

  const store::JobRecord queued = OrDie(store_->Retry("a", 9, kOver));
  EXPECT_EQ(queued.retries, 1);
  EXPECT_EQ(queued.outcome, "");
  EXPECT_EQ(queued.ended_at, store::Millis());
  EXPECT_EQ(Counts(), std::pair(1, 0));
  EXPECT_EQ(List({.states = {store::JobState::kQueued}, .labels = {"x"}}), Ids{"a"});
  EXPECT_EQ(OrDie(store_->DeleteExpired()), 0);
  EXPECT_FALSE(OrDie(store_->ClaimWebhook(kLong)));

  const store::JobRecord second = Claim();
  EXPECT_EQ(second.checkpoint, "");
  EXPECT_FALSE(OrDie(store_->Finish(first, store::JobState::kFailed, "late")));
  ASSERT_TRUE(OrDie(store_->Finish({"a", second.attempt}, store::JobState::kSucceeded, "")));
  ASSERT_TRUE(OrDie(store_->ClaimWebhook(kOver)));
  OrDie(store_->SettleWebhook(reported, store::WebhookState::kDelivered, "", {}));
  EXPECT_EQ(Get("a").webhook, store::WebhookState::kPending);
  EXPECT_TRUE(Is(store_->Retry("a", 9, {}).status(), kJobSucceeded));
  EXPECT_TRUE(Is(store_->Retry("b", 9, {}).status(), kJobNotFound));
}

TEST_P(JobStoreContract, ARetryWaitsOnlyIfANodeHadTheJob) {
  Submit({.id = "ran"});
  RunNext(store::JobState::kFailed);
  Submit({.id = "never"});
  OrDie(store_->Cancel("never", ""));
  for (const char* id : {"ran", "never"}) OrDie(store_->Retry(id, 9, kLong));
  EXPECT_EQ(Claim().id, "never");
  EXPECT_EQ(Claim().id, "");
}

TEST_P(JobStoreContract, NothingIsClaimedWhilePaused) {
  Submit({.id = "a"});
  const store::LaneHead seen_before = OrDie(store_->ListLanes()).at(0);
  OrDie(store_->SetPaused(true));
  EXPECT_TRUE(OrDie(store_->Count()).paused);
  EXPECT_TRUE(OrDie(store_->ListLanes()).empty());
  EXPECT_FALSE(OrDie(store_->Claim(seen_before, "node", kLong, 0)));
  OrDie(store_->SetPaused(false));
  EXPECT_EQ(Claim().id, "a");
}

TEST_P(JobStoreContract, OnlyUnstartedJobsAreCancelledTogether) {
  const std::vector<store::JobRecord> jobs = {Submit({.id = "a"}), Submit({.id = "b"})};
  Claim();
  EXPECT_EQ(OrDie(store_->CancelUnstarted(jobs, "")), (std::vector{false, true}));
  EXPECT_EQ(Counts(), std::pair(0, 1));
}

TEST_P(JobStoreContract, NewAndEndedJobsAreAnnounced) {
  Mutex mutex;
  std::condition_variable changed;
  std::set<std::string> heard;
  const auto hears = [&](const std::string& news, store::Millis patience) {
    MutexLock lock(mutex);
    return changed.wait_for(lock, patience, [&] { return heard.contains(news); });
  };
  store_->database().SetListener([&](const std::string& news) {
    const MutexLock lock(mutex);
    heard.insert(news);
    changed.notify_all();
  });
  // The listener connects in the background.
  for (int i = 0; i < 1000 && !hears("ready", 100ms); ++i) store_->database().Announce("ready");
  Submit({.id = "a"});
  EXPECT_TRUE(hears("", 2min));
  RunNext();
  EXPECT_TRUE(hears("a", 2min));
  store_->database().SetListener(nullptr);
}

TEST_P(JobStoreContract, AFailedSubmissionLeavesNothing) {
  EXPECT_FALSE(store_->Submit({.id = "a", .labels = {"twice", "twice"}}, 9).ok());
  EXPECT_EQ(List({}), Ids{});
  EXPECT_EQ(Counts(), std::pair(0, 0));
}

TEST_P(JobStoreContract, ALaterSchemaIsRefused) {
  OrDie(store_->database().Query("INSERT INTO schema_versions VALUES (999)", {}));
  const absl::Status status = store::JobStore::Open(database_->Connect()).status();
  EXPECT_NE(status.message().find("schema version 999"), absl::string_view::npos) << status;
}

INSTANTIATE_TEST_SUITE_P(, JobStoreContract, testing::Values("sqlite", "postgres"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace transcoded
