#include "server/daemon/schedule/scheduler.h"

#include <gtest/gtest.h>

#include <random>
#include <ranges>
#include <set>

#include "base/errors.h"
#include "tests/unit/server/host.h"

namespace transcoded {
namespace {

constexpr Seconds kFilm = 3600;

TEST(Scheduler, ClipsSpreadOverEveryCardEvenWithFewCores) {
  for (const auto& cards : {std::vector(4, H100()), std::vector{L4(), T4(), H100(), Rtx3060()}}) {
    Host host(cards, 2);
    std::set<schedule::DeviceIndex> used;
    for (int i = 0; i < 8; ++i) used.insert(host.Place({Video(2, "h264", 360, 1)}));
    used.erase(-1);
    EXPECT_EQ(used, std::set({1, 2, 3, 4}));
  }
}

TEST(Scheduler, SixteenClipsRunAtOnceOnAnH100AndShareTheCores) {
  Host host({H100()});
  for (int i = 0; i < 16; ++i) EXPECT_EQ(host.Place({Video(2, "h264", 360, 1)}), 1);
  EXPECT_EQ(host.leases.at(1).placement().cpu_threads, 16);
  EXPECT_LE(host.leases.at(16).placement().cpu_threads, 2);
  EXPECT_TRUE(host.leases.at(16).placement().route.nvdec);
}

TEST(Scheduler, Av1WaitsForACardThatEncodesIt) {
  Host host({T4(), H100(), Rtx4070()});
  for (int i = 0; i < 40; ++i) host.Submit({Video(2, "av1")});
  for (const auto& [task, lease] : host.leases) EXPECT_EQ(lease.placement().device, 3);
  EXPECT_GT(host.scheduler.queued(), 0);
}

TEST(Scheduler, ANamedEncoderIsUsedOrTheTaskIsRefused) {
  schedule::Work work = Video(2);
  work.encodes[0].named = schedule::EncoderKind::kNvenc;
  Host mixed({H100(), T4()});
  for (int i = 0; i < 20; ++i) mixed.Submit({work});
  for (const auto& [task, lease] : mixed.leases) EXPECT_EQ(lease.placement().device, 2);
  EXPECT_TRUE(Is(mixed.refusals.at(mixed.Submit({work, 1})), kInvalidSpec));
  Host without({H100()});
  EXPECT_TRUE(Is(without.refusals.at(without.Submit({work})), kInvalidSpec));
}

TEST(Scheduler, ALiveRenditionMustFitOnOneEngine) {
  const auto preset_for = [](int height, double rate) {
    schedule::Work work = Video(rate / 30, "h264", height, 4);
    work.duration = 1;
    Host host({L40s()});
    return host.leases.at(host.Submit({.work = work, .live = true}))
        .placement()
        .route.slowest_nvenc_preset;
  };
  EXPECT_EQ(preset_for(1080, 60), 7);
  EXPECT_EQ(preset_for(2160, 60), 5);
}

TEST(Scheduler, TheCpuTakesOnlyWhatNoGpuCanHelpWith) {
  Host host({H100()});
  schedule::Work work = Video(2);
  EXPECT_EQ(host.Place({work}), 1);
  work.decode.codec = "prores";
  EXPECT_EQ(host.Place({work}), schedule::kCpuDevice);
  host.scheduler.SetAvailability(1, schedule::Availability::kOut);
  EXPECT_EQ(host.Place({Video(0.1)}), schedule::kCpuDevice);
  EXPECT_TRUE(Is(host.refusals.at(host.Submit({Video(2), 1})), kDeviceUnavailable));
}

TEST(Scheduler, AStartingGpuIsWaitedForButNotLongUnlessNamed) {
  Host host({});
  host.scheduler.AddGpu();
  const schedule::TaskId any = host.Submit({Video(2)});
  const schedule::TaskId named = host.Submit({Video(2), 1});
  EXPECT_EQ(host.Where(any), -1);
  host.now += 6;
  host.Dispatch();
  EXPECT_EQ(host.Where(any), schedule::kCpuDevice);
  EXPECT_EQ(host.Where(named), -1);
  host.Serve(1, T4());
  host.Dispatch();
  EXPECT_EQ(host.Where(named), 1);
}

TEST(Scheduler, WorkWaitsInOneQueueAndClipsPassFilms) {
  Host host({T4(), T4()});
  while (host.Place({Video(kFilm)}) != -1) {
  }
  const schedule::TaskId waiting = host.last;
  for (int i = 0; i < 100; ++i) host.Submit({Video(kFilm)});
  EXPECT_NE(host.Place({Video(2)}), -1);
  const schedule::DeviceIndex freed = host.Where(2);
  host.End(2);
  EXPECT_EQ(host.Where(waiting), freed);
}

TEST(Scheduler, ASegmentPassesBatchWorkHoweverLongItTakesAndHasTheCores) {
  Host host({});
  for (int i = 0; i < 100; ++i) host.Submit({.work = Video(kFilm), .priority = 100});
  EXPECT_EQ(host.Place({.work = Video(10), .priority = 101}), -1);
  EXPECT_EQ(host.Place({.work = Video(10), .priority = 102, .role = schedule::TaskRole::kSegment}),
            schedule::kCpuDevice);
  EXPECT_EQ(host.leases.at(host.last).placement().cpu_threads, 16);
}

TEST(Scheduler, TwoLongTasksShareEachDecoder) {
  Host host({H100()});
  const schedule::Work decoding{.decode = Video(kFilm).decode, .duration = kFilm};
  for (int i = 0; i < 20; ++i) host.Submit({decoding});
  EXPECT_EQ(host.leases.size(), 14U);
}

TEST(Scheduler, ClientsOfEqualPriorityTakeTurns) {
  Host host({T4()});
  std::map<schedule::TaskId, char> clients;
  for (const char client : std::string(100, 'a') + "bbcz") {
    clients[host.Submit(
        {.work = Video(kFilm), .priority = client == 'z' ? -1 : 0, .client = {client}})] = client;
  }
  std::string order;
  while (order.size() < 7) {
    const std::set<schedule::TaskId> before(std::views::keys(host.leases).begin(),
                                            std::views::keys(host.leases).end());
    host.End(*before.begin());
    for (const auto& [task, lease] : host.leases) {
      if (!before.contains(task)) order += clients[task];
    }
  }
  EXPECT_EQ(order, "bcabaaa");
}

TEST(Scheduler, StalledTasksLeaveTheirEnginesToOthersUpToALimit) {
  Host host({L40s()});
  const schedule::Demand remote{
      .work = Video(kFilm, "h264", 360), .client = "a", .remote_input = true};
  while (host.Place(remote) != -1) host.leases.at(host.last).SetStalled(true);
  EXPECT_EQ(host.leases.size(), 32);
  EXPECT_EQ(host.scheduler.machine().devices[1].nvdec.load, 0);
  EXPECT_EQ(host.Place({.work = Video(kFilm), .client = "a"}), 1);
  EXPECT_EQ(host.Place({.work = Video(kFilm), .client = "b", .remote_input = true}), 1);
  for (auto& [task, lease] : host.leases) lease.SetStalled(false);
  EXPECT_EQ(host.Place({Video(kFilm)}), -1);
}

TEST(Scheduler, ThePresetChangesTheEstimate) {
  Host host({L4()});
  const auto time = [&](int effort) {
    return host.scheduler.Preview({Video(60, "h264", 1080, effort)}).value()->estimated_time;
  };
  EXPECT_NEAR(time(4) / time(0), 4, 0.3);
}

TEST(Scheduler, LearnsThatACardIsSlow) {
  Host host({T4(), T4()});
  const Seconds first = host.scheduler.Preview({Video(60), 1}).value()->estimated_time;
  for (int i = 0; i < 20; ++i) {
    const schedule::TaskId task = host.Submit({Video(60), 1});
    host.now += 3 * first;
    host.leases.at(task).Finished();
    host.End(task);
  }
  EXPECT_NEAR(host.scheduler.Preview({Video(60), 1}).value()->estimated_time / first, 3, 0.1);
  host.End(host.Submit({Video(60), 2}));
  EXPECT_EQ(host.Place({Video(60)}), 2);
}

TEST(Scheduler, AvoidsOtherProgramsLoadButDoesNotMistakeItsOwnForIt) {
  Host host({L4(), L4()});
  host.scheduler.Observe(1, {int64_t{20} << 30, 0.9, 0.9});
  EXPECT_EQ(host.Place({Video(2)}), 2);
  host.scheduler.Observe(2, {int64_t{20} << 30, 1, 1});
  EXPECT_EQ(host.Place({Video(2)}), 2);
}

TEST(Scheduler, LearnsTheSessionCapAcrossGeForceCards) {
  Host host({Rtx3060(), Rtx4070(), L4()});
  for (const schedule::DeviceIndex device : {1, 2, 1}) host.Submit({Video(2), device});
  EXPECT_FALSE(host.leases.at(3).RefusedSession(/*idle_sessions=*/false));
  host.End(3);
  host.now += 1;
  const schedule::TaskId waiting = host.Submit({Video(2), 2});
  EXPECT_EQ(host.Where(waiting), -1);
  EXPECT_EQ(host.Place({Video(2)}), 3);
  host.End(1);
  EXPECT_EQ(host.Where(waiting), 2);
}

std::vector<schedule::TaskId> Preempted(const Host& host) {
  std::vector<schedule::TaskId> tasks;
  for (const auto& [task, lease] : host.leases) {
    if (lease.preempted()) tasks.push_back(task);
  }
  return tasks;
}

// Fills a cap of three sessions with tasks 1 to 3, and has the scheduler learn of it.
void FillSessions(Host& host) {
  for (const int priority : {-100, -100, 5, 0})
    host.Submit({.work = Video(0.2), .priority = priority});
  host.leases.at(4).RefusedSession(/*idle_sessions=*/false);
  host.End(4);
}

TEST(Scheduler, ALiveStreamTakesASessionFromTheLeastUrgentAndYoungestTask) {
  Host host({Rtx4070()});
  FillSessions(host);
  const schedule::TaskId batch = host.Submit({.work = Video(0.2), .priority = 100});
  EXPECT_TRUE(Preempted(host).empty());
  const schedule::TaskId live = host.Submit({.work = Video(1), .live = true});
  host.Dispatch();
  EXPECT_EQ(Preempted(host), std::vector<schedule::TaskId>{2});
  host.End(2);
  EXPECT_EQ(host.Where(live), 1);
  EXPECT_EQ(host.Where(batch), -1);
}

TEST(Scheduler, ALiveStreamTakesHostMemoryFromBatchWorkButNotFromAnotherStream) {
  Host host({}, 256);
  host.scheduler.ObserveHostMemory(1 << 30);
  const schedule::TaskId batch = host.Submit({Video(60)});
  const schedule::Demand live{.work = Video(1), .live = true};
  const schedule::TaskId first = host.Submit(live);
  EXPECT_EQ(Preempted(host), std::vector{batch});
  host.End(batch);
  EXPECT_EQ(host.Where(first), schedule::kCpuDevice);
  EXPECT_TRUE(Is(host.refusals.at(host.Submit(live)), kNoCapacity));
  EXPECT_TRUE(Preempted(host).empty());
}

TEST(Scheduler, ALongStalledTaskLosesItsSessionButNotToOneThatHasLostItsOwn) {
  Host host({Rtx4070()});
  FillSessions(host);
  host.leases.at(2).SetStalled(true);
  host.now += 6;
  host.Submit({.work = Video(0.2), .preemptions = 1});
  EXPECT_TRUE(Preempted(host).empty());
  host.Submit({Video(0.2)});
  EXPECT_EQ(Preempted(host), std::vector<schedule::TaskId>{2});
}

TEST(Scheduler, AStalledTaskGivesWayOnlyToOneAsUrgentAndOnlyAFewTimes) {
  for (const schedule::Demand& slow : {schedule::Demand{.work = Video(60), .priority = 1},
                                       schedule::Demand{.work = Video(60), .preemptions = 3}}) {
    Host host({}, 256);
    host.scheduler.ObserveHostMemory(1 << 30);
    host.leases.at(host.Submit(slow)).SetStalled(true);
    host.now += 6;
    EXPECT_EQ(host.Place({Video(60)}), -1);
    EXPECT_TRUE(Preempted(host).empty());
  }
}

TEST(Scheduler, OutOfMemoryWaitsForATaskToEnd) {
  Host host({L4()});
  const schedule::TaskId first = host.Submit({Video(2)});
  host.leases.at(host.Submit({Video(2)})).RefusedMemory();
  host.End(host.last);
  EXPECT_EQ(host.Place({Video(2)}), -1);
  host.End(first);
  EXPECT_EQ(host.Where(host.last), 1);
}

TEST(Scheduler, LiveStreamsReserveOrAreRefusedAtOnce) {
  Host host({T4()});
  while (host.Place({Video(kFilm)}) != -1) {
  }
  const schedule::Demand live{.work = Video(1), .live = true};
  const schedule::TaskId first = host.last + 1;
  while (host.Place(live) != -1) {
  }
  EXPECT_EQ(host.last - first, 7);  // 90% of 240 frames a second.
  EXPECT_TRUE(Is(host.refusals.at(host.last), kNoCapacity));
  host.End(first);
  EXPECT_EQ(host.Place(live), 1);
}

schedule::Demand RandomDemand(std::mt19937& random) {
  const char* codec = std::array{"h264", "hevc", "av1"}[random() % 3];
  schedule::Demand demand{
      .work = Video(1 + random() % 40 * (random() % 8), codec, 90 << random() % 5),
      .live = random() % 10 == 0,
      .own_worker = random() % 10 == 0};
  if (random() % 4 == 0) demand.device = random() % 5;
  if (demand.device != schedule::kCpuDevice && random() % 10 == 0)
    demand.decode_device = 1 + random() % 4;
  return demand;
}

void DoSomething(Host& host, std::mt19937& random) {
  host.now += random() % 100 / 100.0;
  const uint32_t action = random() % 10;
  if (action < 5) {
    const schedule::Demand demand = RandomDemand(random);
    const schedule::DeviceIndex device = host.Place(demand);
    if (device == -1) return;
    EXPECT_EQ(device, demand.device.value_or(device));
    EXPECT_EQ(host.scheduler.machine().devices[device].availability,
              schedule::Availability::kServing);
  } else if (action == 5) {
    host.scheduler.SetAvailability(1 + random() % 4,
                                   static_cast<schedule::Availability>(random() % 3));
  } else if (!host.leases.empty()) {
    const auto entry = std::next(host.leases.begin(), random() % host.leases.size());
    entry->second.SetStalled(random() % 2 == 0);
    if (action == 6) entry->second.RefusedMemory();
    if (action == 7) entry->second.RefusedSession(random() % 2 == 0);
    if (action == 8) entry->second.Finished();
    host.End(entry->first);
  }
}

TEST(Scheduler, EveryTaskIsDecidedAndEveryLeaseComesBack) {
  for (uint32_t seed = 0; seed < 50; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    Host host({T4(), H100(), Rtx3060(), Rtx4070()}, 1 + seed % 8);
    if (seed % 2 == 1) host.scheduler.ObserveHostMemory(int64_t{seed} << 26);
    for (int step = 0; step < 300; ++step) DoSomething(host, random);
    for (int i = 1; i <= 4; ++i)
      host.scheduler.SetAvailability(i, schedule::Availability::kServing);
    for (size_t before = 0; host.scheduler.queued() != before || !host.leases.empty();) {
      before = host.scheduler.queued();
      host.leases.clear();
      host.now += 11;
      host.Dispatch();
    }
    EXPECT_EQ(host.scheduler.queued(), 0);
    const schedule::MachineLoad& machine = host.scheduler.machine();
    EXPECT_EQ(machine.cores.load + machine.capped_sessions + machine.host_memory.leased +
                  host.scheduler.preempting(),
              0);
    for (const schedule::DeviceLoad& device : machine.devices) {
      EXPECT_EQ(device.tasks + device.stalled_tasks + device.own_workers + device.sessions +
                    device.memory_bytes,
                0);
      EXPECT_EQ(device.nvdec.load + device.nvenc.load + device.nvenc.live_load, 0);
    }
  }
}

}  // namespace
}  // namespace transcoded
