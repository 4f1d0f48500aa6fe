#include "server/common/system/host_memory.h"

#include <gtest/gtest.h>

#include "base/errors.h"
#include "server/daemon/jobs/retry.h"
#include "tests/unit/server/host.h"
#include "tests/unit/server/temp_dir.h"

namespace transcoded {
namespace {

constexpr int64_t kGibibyte = 1 << 30;

TEST(HostMemory, TakesTheLeastRoomOfTheMachineAndEitherVersionOfCgroups) {
  const TempDir dir;
  dir.Write("proc/meminfo", "MemTotal:  16 kB\nMemAvailable:  8 kB\n");
  dir.Write("proc/vmstat", "pgfault 1\noom_kill 9\n");
  dir.Write("fs/pod/memory.max", "5000\n");
  dir.Write("fs/pod/memory.current", "3000\n");
  dir.Write("fs/pod/memory.stat",
            "anon 1\ninactive_file 600\nactive_file 300\nslab_reclaimable 100\n");
  dir.Write("fs/pod/box/memory.max", "max\n");
  dir.Write("fs/pod/box/memory.current", "100\n");
  dir.Write("fs/pod/box/memory.events", "oom 7\noom_kill 2\n");
  dir.Write("fs/memory/memory.limit_in_bytes", "2000\n");
  dir.Write("fs/memory/memory.usage_in_bytes", "900\n");
  dir.Write("fs/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 400\n");
  dir.Write("fs/memory/memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 4\n");
  const auto read = [&](const char* membership) {
    dir.Write("proc/self/cgroup", membership);
    const system::HostMemory memory(dir / "proc", dir / "fs");
    return std::pair<int, int>(memory.Available().value(), memory.Kills().value());
  };
  EXPECT_EQ(read("0::/pod/box\n"), std::pair(3000, 2));
  EXPECT_EQ(read("4:memory:/docker/a\n"), std::pair(1500, 4));
  EXPECT_EQ(read("0::/\n"), std::pair(8192, 9));
  dir.Write("fs/pod/box/memory.high", "600\n");
  EXPECT_EQ(read("0::/pod/box\n"), std::pair(500, 2));
}

TEST(HostMemory, TasksTakeTurnsAndALargeOneIsNotOvertaken) {
  Host host({}, 64);
  host.scheduler.ObserveHostMemory(4 * kGibibyte);
  const schedule::TaskId first = host.Submit({.work = Video(60, "h264", 2160), .threads = 2});
  const schedule::TaskId too_large = host.Submit({Video(60, "h264", 4320)});
  const schedule::TaskId small = host.Submit({Video(60, "h264", 360)});
  EXPECT_EQ(host.leases.size(), 1);
  host.End(first);
  EXPECT_EQ(host.leases.at(too_large).placement().cpu_threads, 1);
  EXPECT_EQ(host.Where(small), -1);
  host.End(too_large);
  EXPECT_EQ(host.Where(small), schedule::kCpuDevice);
}

TEST(HostMemory, OnlyOthersUseShrinksTheBudget) {
  Host host({}, 64);
  host.scheduler.ObserveHostMemory(8 * kGibibyte);
  const schedule::Demand demand{.work = Video(60, "h264", 2160), .threads = 2};
  const int64_t own = host.leases.at(host.Submit(demand)).host_bytes();
  const int64_t budget = host.scheduler.machine().host_memory.budget;
  host.now += 10;
  host.scheduler.ObserveHostMemory(8 * kGibibyte - own);
  EXPECT_EQ(host.scheduler.machine().host_memory.budget, budget);
  host.scheduler.ObserveHostMemory(own / 2);
  EXPECT_EQ(host.Place(demand), -1);
}

TEST(HostMemory, ATaskThatMustOutwaitAStalledOneHoldsNoOtherBack) {
  Host host({}, 64);
  host.scheduler.ObserveHostMemory(4 * kGibibyte);
  host.leases.at(host.Submit({.work = Video(60, "h264", 2160), .threads = 2})).SetStalled(true);
  const schedule::TaskId too_large =
      host.Submit({.work = Video(60, "h264", 4320), .preemptions = 1});
  EXPECT_EQ(host.Place({Video(60, "h264", 360)}), -1);
  host.now += 6;
  EXPECT_EQ(host.Place({Video(60, "h264", 360)}), schedule::kCpuDevice);
  EXPECT_TRUE(host.scheduler.IsBypassed(too_large));
}

TEST(HostMemory, AJobHasNoMorePartsAtOnceThanFit) {
  Host host({}, 16);
  const auto at_once = [&] {
    return host.scheduler.LayOutParts({Video(600, "h264", 2160)}, 60).value()->at_once;
  };
  EXPECT_EQ(at_once(), 16);
  host.scheduler.ObserveHostMemory(8 * kGibibyte);
  EXPECT_EQ(at_once(), 4);
}

TEST(HostMemory, AKillIsNotBlamedOnTheInput) {
  jobs::RetryPolicy policy(60);
  schedule::Demand demand{Video(60)};
  const auto kill = [&](bool alone) {
    return policy
        .Next({.status = Error(kDeviceLost, ""), .memory_kill = fleet::MemoryKill{alone, 1.5}},
              demand, 0)
        .status();
  };
  for (int i = 0; i < 4; ++i) EXPECT_TRUE(kill(/*alone=*/false).ok());
  EXPECT_EQ(demand.footprint_scale, 81);
  EXPECT_TRUE(kill(/*alone=*/true).ok());
  EXPECT_EQ(demand.threads, 1);
  EXPECT_TRUE(Is(kill(/*alone=*/true), kNoCapacity));
}

}  // namespace
}  // namespace transcoded
