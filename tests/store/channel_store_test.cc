// The contract of ChannelStore, on SQLite and on the PostgreSQL at $TRANSCODED_TEST_POSTGRES.
#include "server/daemon/store/channel_store.h"

#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "base/errors.h"
#include "tests/store/test_stores.h"

namespace transcoded {
namespace {

using store::ChannelGoal;
using store::ChannelRecord;

constexpr store::Millis kHour = std::chrono::hours(1);

class ChannelStoreContract : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    const char* url = GetParam() == "sqlite" ? "" : getenv("TRANSCODED_TEST_POSTGRES");
    if (url == nullptr) GTEST_SKIP() << "TRANSCODED_TEST_POSTGRES is not set";
    database_.emplace(url);
    jobs_ = database_->OpenStore();
    store_.emplace(jobs_->database());
  }

  ChannelRecord Create(const store::NewChannel& channel) {
    return OrDie(store_->Create(channel, {}));
  }
  ChannelRecord Get(const std::string& name) { return OrDie(store_->Get(name)); }

  std::vector<ChannelRecord> Claim(const ChannelRecord& channel, const std::string& node,
                                   store::Millis term = kHour) {
    return OrDie(store_->Claim({channel}, {.id = node, .name = node + ":1"}, term));
  }

  void StopFully(const std::string& name) {
    OrDie(store_->Stop(Get(name)));
    ASSERT_TRUE(OrDie(store_->Release({LeaseOf(Claim(Get(name), "n").at(0))}, /*closed=*/true)));
  }

  std::optional<ScratchDatabase> database_;
  std::unique_ptr<store::JobStore> jobs_;
  std::optional<store::ChannelStore> store_;
};

TEST_P(ChannelStoreContract, ANameIsTakenOnce) {
  const std::string spec("a\0\xff", 3);
  EXPECT_EQ(Create({.name = "a", .id = "1", .owner = "ann", .spec = spec}).spec, spec);
  const ChannelRecord again = Create({.name = "a", .id = "2", .owner = "bob"});
  EXPECT_EQ(again.id, "1");
  EXPECT_EQ(again.owner, "ann");
  EXPECT_TRUE(Is(store_->Get("A").status(), kChannelNotFound));
}

TEST_P(ChannelStoreContract, ListsByNameAndOwner) {
  for (const char* name : {"b", "a", "C", "d"})
    Create({.name = name, .owner = *name == 'b' ? "bob" : ""});
  const auto names = [&](const std::optional<std::string>& owner, const std::string& after,
                         int limit) {
    std::string all;
    for (const ChannelRecord& channel : OrDie(store_->List(owner, after, limit)))
      all += channel.name;
    return all;
  };
  EXPECT_EQ(names(std::nullopt, "", 9), "Cabd");
  EXPECT_EQ(names(std::nullopt, "C", 2), "ab");
  EXPECT_EQ(names("", "", 9), "Cad");
  EXPECT_EQ(names("bob", "", 9), "b");
}

TEST_P(ChannelStoreContract, AResourceIsFreeOnlyOnceItsChannelIsDeleted) {
  const store::ChannelResource output{.key = "output"};
  const store::ChannelResource port{.key = "port", .per_node = true};
  const ChannelRecord first =
      Create({.name = "first", .owner = "ann", .home = "n", .resources = {output, port}});
  const absl::Status others =
      store_->Create({.name = "b", .owner = "bob", .resources = {output}}, {}).status();
  EXPECT_TRUE(Is(others, kOutputBusy));
  EXPECT_EQ(others.message().find("first"), absl::string_view::npos);
  EXPECT_TRUE(Is(store_->Create({.name = "b", .home = "n", .resources = {port}}, {}).status(),
                 kOutputBusy));
  Create({.name = "c", .home = "m", .resources = {port}});

  EXPECT_FALSE(OrDie(store_->Delete(first)));
  StopFully("first");
  EXPECT_TRUE(Is(store_->Create({.name = "b", .resources = {output}}, {}).status(), kOutputBusy));
  EXPECT_TRUE(OrDie(store_->Delete(first)));
  Create({.name = "b", .home = "n", .resources = {output, port}});
}

TEST_P(ChannelStoreContract, OfSeveralAtOnceOneGetsAResource) {
  std::atomic<int> stored = 0;
  std::vector<std::jthread> clients;
  for (const char* name : {"a", "b", "c", "d", "e"}) {
    clients.emplace_back([&, name] {
      stored += store_->Create({.name = name, .resources = {{"output"}}}, {}).ok() ? 1 : 0;
    });
  }
  clients.clear();
  EXPECT_EQ(stored, 1);
}

TEST_P(ChannelStoreContract, LimitsCountWhatShouldRun) {
  Create({.name = "a", .owner = "ann", .home = "n"});
  const store::NewChannel second{.name = "b", .owner = "ann", .home = "n"};
  EXPECT_TRUE(Is(store_->Create(second, {.of_owner = 1}).status(), kClientLimit));
  EXPECT_TRUE(Is(store_->Create(second, {.of_home = 1}).status(), kNoCapacity));
  StopFully("a");
  EXPECT_TRUE(Is(store_->Create(second, {.stored = 1}).status(), kNoCapacity));
  OrDie(store_->Create(second, {.stored = 2, .of_owner = 1, .of_home = 1}));
  EXPECT_TRUE(Is(store_->Start(Get("a"), {.of_owner = 1}), kClientLimit));
  OrDie(store_->Start(Get("a"), {.stored = 2, .of_owner = 2}));
  EXPECT_EQ(Get("a").goal, ChannelGoal::kRun);
}

TEST_P(ChannelStoreContract, ALeaseIsHeldUntilAnotherClaim) {
  const ChannelRecord created = Create({.name = "a"});
  const ChannelRecord first = Claim(created, "n").at(0);
  EXPECT_EQ(first.restarts, 0);
  EXPECT_TRUE(Claim(created, "n").empty());
  EXPECT_TRUE(Claim(first, "m").empty());
  EXPECT_TRUE(OrDie(store_->Renew({{LeaseOf(first), 3, "report"}}, -kHour)).at(0));
  EXPECT_TRUE(Get("a").lapsed);
  EXPECT_EQ(Get("a").report, "report");

  const ChannelRecord second = Claim(first, "m").at(0);
  EXPECT_EQ(second.restarts, 4);
  EXPECT_EQ(second.report, "");
  EXPECT_FALSE(OrDie(store_->Renew({{LeaseOf(first)}}, kHour)).at(0));
  OrDie(store_->Release({LeaseOf(first)}, /*closed=*/true));
  EXPECT_EQ(Get("a").node, "m:1");
  // A node need not wait for its own lease.
  const ChannelRecord third = Claim(second, "m").at(0);
  OrDie(store_->Release({LeaseOf(third), third.restarts}, /*closed=*/false));
  EXPECT_EQ(Claim(Get("a"), "n").at(0).restarts, 5);
}

TEST_P(ChannelStoreContract, ALeaseDoesNotPassToTheNextChannelOfItsName) {
  const ChannelRecord old = Claim(Create({.name = "a", .id = "1"}), "n").at(0);
  StopFully("a");
  EXPECT_TRUE(OrDie(store_->Delete(old)));
  ASSERT_EQ(Claim(Create({.name = "a", .id = "2"}), "m").at(0).attempt, old.attempt);
  EXPECT_FALSE(OrDie(store_->Renew({{LeaseOf(old)}}, kHour)).at(0));
  OrDie(store_->Stop(old));
  EXPECT_EQ(Get("a").goal, ChannelGoal::kRun);
}

TEST_P(ChannelStoreContract, OnlyClosingStopsAChannel) {
  OrDie(store_->Stop(Create({.name = "a"})));
  EXPECT_FALSE(OrDie(store_->Release({LeaseOf(Claim(Get("a"), "n").at(0))}, /*closed=*/false)));
  EXPECT_EQ(OrDie(store_->ListActive()).at(0).goal, ChannelGoal::kStop);
  // A start overtakes the stop.
  const ChannelRecord closing = Claim(Get("a"), "n").at(0);
  OrDie(store_->Start(closing, {}));
  EXPECT_FALSE(OrDie(store_->Release({LeaseOf(closing)}, /*closed=*/true)));
  EXPECT_EQ(Get("a").goal, ChannelGoal::kRun);
  StopFully("a");
  EXPECT_TRUE(OrDie(store_->ListActive()).empty());
  EXPECT_TRUE(Claim(Get("a"), "n").empty());
}

TEST_P(ChannelStoreContract, OnlyADeadNodesSuccessorAdoptsItsChannels) {
  const store::ChannelNode old{.id = "old", .place = "here", .capacity = 7};
  const store::ChannelNode successor{.id = "new", .place = "here"};
  Create({.name = "a", .home = "old"});
  EXPECT_EQ(OrDie(store_->Heartbeat(old, kHour)).at(0).capacity, 7);
  EXPECT_EQ(OrDie(store_->Adopt(successor)), 0);
  EXPECT_TRUE(OrDie(store_->Heartbeat(old, -kHour)).empty());
  OrDie(store_->ForgetNodes({}));
  EXPECT_EQ(OrDie(store_->Adopt({.id = "other", .place = "there"})), 0);
  EXPECT_EQ(OrDie(store_->Adopt(successor)), 1);
  EXPECT_EQ(Get("a").home, "new");
}

INSTANTIATE_TEST_SUITE_P(, ChannelStoreContract, testing::Values("sqlite", "postgres"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace transcoded
