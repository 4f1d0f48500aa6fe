#include "server/daemon/schedule/split.h"

#include <gtest/gtest.h>

#include <map>

#include "base/errors.h"
#include "tests/unit/server/host.h"

namespace transcoded {
namespace {

constexpr Seconds kShortestPart = 10;

schedule::Work ToX264(Seconds duration) { return Video(duration, "h264", 360, 1); }

schedule::PartLayout Plan(Host& host, const schedule::Demand& demand) {
  const int max_parts = static_cast<int>(demand.work.duration / kShortestPart);
  return host.scheduler.LayOutParts(demand, max_parts)
      .value()
      .value_or(schedule::PartLayout{.parts = 0});
}

// Queues a job's tasks together, as the daemon does.
schedule::PartLayout Begin(Host& host, const schedule::Demand& demand) {
  schedule::PartLayout split = Plan(host, demand);
  if (split.parts > 1) host.scheduler.Enqueue(++host.last, schedule::NoDecodeDemand(demand, split));
  for (int i = 0; i < std::min(split.parts, split.max_in_flight); ++i) {
    host.scheduler.Enqueue(++host.last, schedule::VideoPartDemand(demand, split));
  }
  host.Dispatch();
  return split;
}

TEST(PartLayout, ASoftwareEncoderGetsAPartOnEachCoreBesideTheAudio) {
  Host host({H100()});
  EXPECT_EQ(Begin(host, {ToX264(300)}).parts, 16);
  EXPECT_EQ(host.leases.size(), 17);
  for (const auto& [task, lease] : host.leases) {
    const schedule::Placement& placement = lease.placement();
    EXPECT_EQ(placement.cpu_threads, placement.device == schedule::kCpuDevice ? 1 : 2);
  }
}

TEST(PartLayout, StillsFillEveryDecoderTwice) {
  Host host({H100()});
  schedule::Work work = Video(300, "mjpeg", 180);
  work.encodes[0].frames = 300;
  work.encodes[0].software_reason = "no GPU writes JPEG";
  EXPECT_EQ(Begin(host, {work}).parts, 14);
  EXPECT_EQ(host.scheduler.queued(), 0);
}

TEST(PartLayout, EveryEncoderGetsAPartAndACardWithoutOneGetsNone) {
  Host host({L4(), T4(), H100(), L40s()});
  EXPECT_EQ(Begin(host, {Video(300)}).parts, 6);
  std::map<schedule::DeviceIndex, int> tasks;
  for (const auto& [task, lease] : host.leases) ++tasks[lease.placement().device];
  EXPECT_EQ(tasks, (std::map<schedule::DeviceIndex, int>{
                       {schedule::kCpuDevice, 1}, {1, 2}, {2, 1}, {4, 3}}));
}

TEST(PartLayout, LongInputsTakeWholeRoundsOfShortParts) {
  Host host({H100()});
  EXPECT_EQ(Plan(host, {ToX264(7200)}).parts, 64);
  const schedule::PartLayout month = Plan(host, {ToX264(30 * 86400)});
  EXPECT_EQ(month.parts, 992);
  EXPECT_EQ(month.max_in_flight, 17);
}

TEST(PartLayout, AFewPartsShareAllTheCores) {
  Host host({H100()});
  const schedule::PartLayout split = Plan(host, {ToX264(40)});
  EXPECT_EQ(split.parts, 4);
  EXPECT_EQ(split.threads, 4);
}

TEST(PartLayout, ABurstOfJobsRunsWholeOnceTheMachineIsFullWithThreadsForEveryCore) {
  Host host({H100()});
  int whole = 0;
  for (int i = 0; i < 14; ++i) whole += Begin(host, {ToX264(60)}).parts == 1 ? 1 : 0;
  EXPECT_GE(whole, 10);
  for (schedule::TaskId task = 1; task <= host.last - whole; ++task) host.End(task);
  ASSERT_EQ(host.leases.size(), whole);
  int threads = 0;
  for (const auto& [task, lease] : host.leases) threads += lease.placement().cpu_threads;
  EXPECT_GE(threads, 16);
}

TEST(PartLayout, QueuedWorkCountsUnlessItsPriorityIsLower) {
  Host host({L4()});
  for (schedule::TaskId task = 1; task <= 3; ++task) host.scheduler.Enqueue(task, {Video(600)});
  EXPECT_EQ(Plan(host, {Video(100)}).parts, 1);
  EXPECT_EQ(Plan(host, {.work = Video(100), .priority = 1}).parts, 2);
}

TEST(PartLayout, TheAudioAndTheJoinStartOnAFullMachine) {
  Host host({});
  for (int i = 0; i < 100; ++i)
    host.Submit({.work = ToX264(i % 2 == 0 ? 600 : 1), .device = schedule::kCpuDevice});
  EXPECT_EQ(host.Place(schedule::CpuOnlyDemand({ToX264(600)})), schedule::kCpuDevice);
}

TEST(PartLayout, APartNeverChangesItsEncoder) {
  Host host({L4(), H100()});
  const schedule::Demand part = schedule::VideoPartDemand({Video(300)}, Plan(host, {Video(300)}));
  host.scheduler.SetAvailability(1, schedule::Availability::kOut);
  EXPECT_TRUE(Is(host.refusals.at(host.Submit(part)), kCannotSplit));
}

TEST(PartLayout, PartsGiveWayToHigherPriority) {
  Host host({H100()});
  const schedule::Work work = Video(36000, "h264", 90, 0);
  Begin(host, {work});
  const schedule::TaskId parts = host.last;
  const schedule::TaskId urgent = host.Submit({.work = Video(600, "h264", 90, 0), .priority = 1});
  ASSERT_EQ(host.Where(urgent), -1);
  ASSERT_EQ(host.Where(parts), -1);
  for (schedule::TaskId task = 1; task < parts && host.Where(urgent) == -1; ++task) {
    EXPECT_EQ(host.Where(parts), -1);
    host.End(task);
  }
  EXPECT_EQ(host.Where(urgent), 1);
}

}  // namespace
}  // namespace transcoded
