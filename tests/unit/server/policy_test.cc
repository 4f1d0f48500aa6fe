// The pure parts of fault handling.

#include <gtest/gtest.h>

#include "base/errors.h"
#include "server/daemon/fleet/device_health.h"
#include "server/daemon/fleet/watchdog.h"
#include "server/daemon/jobs/retry.h"

namespace transcoded {
namespace {

using Ids = std::vector<uint64_t>;
using enum fleet::Watchdog::Activity;

TEST(Watchdog, BlamesOnlyTasksThatStoodStill) {
  fleet::Watchdog watchdog(10, 100);
  for (const uint64_t id : {1, 2, 3, 4, 5}) watchdog.Watch(id, 0);
  watchdog.Cancelled(5);
  for (int now = 1; now <= 11; ++now) {
    EXPECT_EQ(watchdog.Stalled(now - 1), Ids());
    watchdog.Report(1, now, kWorking, now);
    watchdog.Report(2, 0, kWorking, now);
    watchdog.Report(3, 0, kEncodingInSoftware, now);
    watchdog.Report(4, 0, kWaitingForPeer, now);
    watchdog.Report(5, 0, kWaitingForPeer, now);
  }
  EXPECT_EQ(watchdog.Stalled(11), Ids({2, 5}));
}

TEST(Watchdog, ALongSoftwareStepIsNotHeldAgainstTheNextStep) {
  fleet::Watchdog watchdog(10, 100);
  watchdog.Watch(1, 0);
  watchdog.Report(1, 0, kEncodingInSoftware, 1);
  EXPECT_EQ(watchdog.Stalled(101), Ids({1}));
  watchdog.Report(1, 0, kWorking, 90);
  EXPECT_EQ(watchdog.Stalled(95), Ids());
}

TEST(DeviceHealth, CountsRecentLossesThatNoInputAnswersFor) {
  fleet::DeviceHealth health(3, 5);
  EXPECT_FALSE(health.WorkerLost(0));
  EXPECT_FALSE(health.WorkerLost(1000));
  EXPECT_FALSE(health.WorkerLost(1001));
  health.ForgiveWorkerLoss();
  EXPECT_FALSE(health.WorkerLost(1002));
  EXPECT_TRUE(health.WorkerLost(1003));
}

TEST(DeviceHealth, QuarantinesGrowUntilTheCardHasBehaved) {
  fleet::DeviceHealth health(3, 5);
  EXPECT_EQ(health.Quarantine(0), 5);
  EXPECT_EQ(health.Quarantine(6), 10);
  for (int i = 0; i < 10; ++i) health.Quarantine(20);
  EXPECT_EQ(health.Quarantine(20), 160);
  EXPECT_EQ(health.Quarantine(10'000), 5);
}

jobs::AttemptFailure Death(schedule::DeviceIndex device) {
  return {Error(kDeviceLost, "died"), device, 1, true};
}

TEST(RetryPolicy, AKillerRunsAloneThenOnTheCpuThenFails) {
  jobs::RetryPolicy policy(60);
  schedule::Demand demand;
  EXPECT_TRUE(policy.Next(Death(1), demand, 0).ok());
  EXPECT_TRUE(demand.own_worker);
  EXPECT_EQ(policy.TakeDeviceToForgive(), std::nullopt);
  EXPECT_TRUE(policy.Next(Death(2), demand, 0).ok());
  EXPECT_EQ(demand.device, schedule::kCpuDevice);
  EXPECT_EQ(policy.TakeDeviceToForgive(), 1);
  EXPECT_TRUE(Is(policy.Next(Death(schedule::kCpuDevice), demand, 0).status(), kInputKillsWorker));
  EXPECT_EQ(policy.TakeDeviceToForgive(), std::nullopt);
}

TEST(RetryPolicy, ABystanderIsNotCharged) {
  jobs::RetryPolicy policy(60);
  schedule::Demand demand;
  for (int i = 0; i < 5; ++i) EXPECT_TRUE(policy.Next({Error(kDeviceLost, ""), 1}, demand, 0).ok());
  EXPECT_FALSE(demand.own_worker);
}

TEST(RetryPolicy, ALiveKillerMovesThenRunsAloneThenOnTheCpuThenFails) {
  jobs::RetryPolicy policy(60);
  schedule::Demand demand{.live = true};
  EXPECT_TRUE(policy.Next(Death(1), demand, 0).ok());
  EXPECT_FALSE(demand.own_worker);
  EXPECT_EQ(demand.avoid, std::vector{1});
  EXPECT_TRUE(policy.Next(Death(2), demand, 0).ok());
  EXPECT_TRUE(demand.own_worker);
  EXPECT_TRUE(policy.Next(Death(1), demand, 0).ok());
  EXPECT_EQ(demand.device, schedule::kCpuDevice);
  EXPECT_TRUE(Is(policy.Next(Death(schedule::kCpuDevice), demand, 0).status(), kInputKillsWorker));
  EXPECT_EQ(policy.TakeDeviceToForgive(), 1);
}

TEST(RetryPolicy, OnlyAStreamThatIsOnAirWaitsForRoom) {
  for (const bool on_air : {false, true}) {
    schedule::Demand demand{.live = true};
    const jobs::AttemptFailure full{.status = Error(kNoCapacity, ""), .on_air = on_air};
    EXPECT_EQ(jobs::RetryPolicy(60).Next(full, demand, 0).ok(), on_air);
    EXPECT_EQ(demand.device.has_value(), on_air);
  }
}

TEST(RetryPolicy, BadInputIsFinal) {
  schedule::Demand demand;
  EXPECT_TRUE(
      Is(jobs::RetryPolicy(60).Next({Error(kBadInput, ""), 1}, demand, 0).status(), kBadInput));
}

TEST(RetryPolicy, AFullCardIsWaitedForUntilTheTimeout) {
  const jobs::AttemptFailure full{Error(kOutOfDeviceMemory, "full"), 1};
  for (const bool named : {false, true}) {
    jobs::RetryPolicy policy(60);
    schedule::Demand demand;
    if (named) demand.device = 1;
    for (int now = 0; now < 60; ++now) EXPECT_TRUE(policy.Next(full, demand, now).ok());
    EXPECT_EQ(policy.Next(full, demand, 61).ok(), !named);
    EXPECT_EQ(demand.device, named ? 1 : schedule::kCpuDevice);
  }
}

TEST(RetryPolicy, APartWaitsForMemoryBeforeItLeavesTheCudaEncoder) {
  const jobs::AttemptFailure failure{
      .status = Error(kOutOfDeviceMemory, ""), .device = 1, .encoders = {.cuda = 1}};
  for (const std::vector<Seconds>& times : {std::vector<Seconds>{0, 1, 2, 29, 30}, {0, 400}}) {
    jobs::RetryPolicy policy(300);
    schedule::Demand demand{.work = {.encodes = {{}}}};
    demand.encoders = {.cuda = 1};
    for (const Seconds now : times) {
      EXPECT_TRUE(policy.Next(failure, demand, now).ok());
      EXPECT_EQ(demand.work.encodes[0].cuda_reason.empty(), now < 30);
    }
  }
  // The wait begins at the first refusal, whatever failed before it.
  jobs::RetryPolicy policy(300);
  schedule::Demand demand{.work = {.encodes = {{}}}};
  demand.encoders = {.cuda = 1};
  jobs::AttemptFailure fault = failure;
  fault.status = Error(kDeviceError, "");
  EXPECT_TRUE(policy.Next(fault, demand, 1000).ok());
  EXPECT_TRUE(policy.Next(failure, demand, 1001).ok());
  EXPECT_EQ(demand.work.encodes[0].cuda_reason, "");
}

TEST(RetryPolicy, ASecondFailureRulesOutTheCudaEncoderUnlessItWasNamed) {
  for (const Reason reason : {kOutOfDeviceMemory, kDeviceError}) {
    for (const bool live : {false, true}) {
      jobs::RetryPolicy policy(60);
      schedule::Demand demand{.work = {.encodes = {{}, {.named = schedule::EncoderKind::kCuda}}},
                              .live = live};
      const jobs::AttemptFailure failure{
          .status = Error(reason, ""), .device = 1, .encoders = {.cuda = 0b11}};
      for (const bool first : {true, false}) {
        EXPECT_TRUE(policy.Next(failure, demand, 0).ok());
        EXPECT_EQ(demand.work.encodes[0].cuda_reason.empty(), first);
      }
      EXPECT_EQ(demand.work.encodes[1].cuda_reason, "");
      EXPECT_EQ(demand.device, std::nullopt);
    }
  }
}

TEST(RetryPolicy, MoreRenditionsThanSessionsSpillIntoSoftware) {
  jobs::RetryPolicy policy(60);
  schedule::Demand demand;
  const jobs::AttemptFailure refused{Error(kNoEncoderSession, ""), 1, 4, false, true};
  EXPECT_TRUE(policy.Next(refused, demand, 0).ok());
  EXPECT_EQ(demand.max_sessions, schedule::kMaxEncodes);
  EXPECT_TRUE(policy.Next(refused, demand, 1).ok());
  EXPECT_EQ(demand.max_sessions, 3);
}

}  // namespace
}  // namespace transcoded
