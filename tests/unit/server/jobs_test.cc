// Jobs, the fleet and real processes together. These are the tests that matter under TSan.

#include <gtest/gtest.h>

#include <csignal>
#include <random>
#include <thread>

#include "server/daemon/fleet/statistics.h"
#include "tests/unit/server/test_daemon.h"

namespace transcoded {
namespace {

v1::TranscodeStart On(const std::string& device, const std::string& decode_device = "") {
  v1::TranscodeStart start;
  start.set_device(device);
  start.set_decode_device(decode_device);
  return start;
}

class JobsTest : public testing::Test, protected TestDaemon {
 protected:
  bool AwaitEvents(const std::string& line, int count = 1) const {
    return Eventually([&] { return CountEvents(line) >= count; });
  }

  v1::TranscodeStart ToFile(const std::string& name) const {
    v1::TranscodeStart start;
    start.set_output_path(dir / ("root/" + name));
    return start;
  }

  void TearDown() override {
    EXPECT_TRUE(Eventually([&] {
      int tasks = 0;
      for (const v1::Device& device : fleet->ListDevices()) tasks += device.running_tasks();
      return tasks == 0;
    }));
    EXPECT_EQ(state->spooled_bytes(), 0);
    EXPECT_TRUE(dir.List("state/spool").empty());
    EXPECT_TRUE(dir.List("state/staging").empty());
  }
};

TEST_F(JobsTest, AnUploadComesBack) {
  Start(1);
  const std::string bytes = "ok " + std::string(1'000'000, 'x');
  const auto client = Call(bytes, On("gpu:0"));
  EXPECT_EQ(client->End(), "OK");
  EXPECT_TRUE(client->output() == bytes);
  EXPECT_EQ(client->result().decoder(), "nvdec");
  EXPECT_EQ(Call("bad")->End(), "BAD_INPUT");
  EXPECT_EQ(Call("ok", On("gpu:1"))->End(), "UNKNOWN_DEVICE");
  EXPECT_EQ(Call("prores")->result().devices().at(0), "cpu");
}

TEST_F(JobsTest, ACancelledJobKeepsTheEarlierOutput) {
  Start(0);
  dir.Write("root/out.mp4", "earlier");
  const auto client = Call("hold", ToFile("out.mp4"));
  ASSERT_TRUE(AwaitEvents("run  hold"));
  client->Cancel();
  EXPECT_EQ(client->End(), "CANCELLED");
  EXPECT_EQ(dir.Read("root/out.mp4"), "earlier");
  EXPECT_EQ(dir.List("root").size(), 1);
}

TEST_F(JobsTest, AKillerFailsAloneAndTheCardIsNotBlamed) {
  Start(1);
  for (int round = 1; round <= 4; ++round) {
    const int runs = CountEvents("run GPU0 hold");
    const auto neighbour = Call("hold", On("gpu:0"));
    ASSERT_TRUE(AwaitEvents("run GPU0 hold", runs + 1));
    EXPECT_EQ(Call("crash", On("gpu:0"))->End(), "INPUT_KILLS_WORKER");
    EXPECT_EQ(CountEvents("crash"), 3 * round);
    dir.Write("release");
    EXPECT_EQ(neighbour->End(), "OK");
    Clear("release");
  }
  EXPECT_EQ(Device(0).restarts(), 4);
}

TEST_F(JobsTest, WhatKillsOnlyGpusRunsInSoftware) {
  Start(1);
  ASSERT_TRUE(AwaitState(0, v1::Device::READY));
  const v1::TranscodeResult result = Call("crash-gpu")->result();
  EXPECT_EQ(result.devices().at(0), "cpu");
  EXPECT_EQ(result.notes_size(), 1);
}

TEST_F(JobsTest, WhatKillsTheInspectorCostsNoTask) {
  Start(0);
  const auto neighbour = Call("hold");
  ASSERT_TRUE(AwaitEvents("run  hold"));
  EXPECT_EQ(Call("crash-inspect")->End(), "INPUT_KILLS_WORKER");
  dir.Write("release");
  EXPECT_EQ(neighbour->End(), "OK");
  EXPECT_EQ(CountEvents("run  hold"), 1);
}

TEST_F(JobsTest, AHungTaskFailsAndItsNeighbourDoesNot) {
  options.hang_timeout = 1;
  Start(0);
  const auto neighbour = Call("hold");
  EXPECT_EQ(Call("hang")->End(), "INPUT_KILLS_WORKER");
  dir.Write("release");
  EXPECT_EQ(neighbour->End(), "OK");
}

TEST_F(JobsTest, ACardThatHangsAtStartIsLeftOutUntilItRecovers) {
  options.start_timeout = 5;
  dir.Write("hang-list");
  dir.Write("hang-start-GPU0");
  Start(2);
  ASSERT_TRUE(AwaitState(1, v1::Device::READY));
  EXPECT_EQ(Call("ok")->result().devices().at(0), "gpu:1");
  EXPECT_EQ(Call("ok", On("gpu:0"))->End(), "DEVICE_UNAVAILABLE");
  Clear("hang-start-GPU0");
  EXPECT_TRUE(AwaitState(0, v1::Device::READY));
}

TEST_F(JobsTest, ABrokenCardIsBlamedInsteadOfTheInput) {
  dir.Write("sticky-GPU0");
  dir.Write("fail-self-test-GPU0");
  Start(1);
  EXPECT_EQ(Call("ok", On("gpu:0"))->End(), "DEVICE_UNAVAILABLE");
  EXPECT_EQ(Call("ok")->result().devices().at(0), "cpu");
}

TEST_F(JobsTest, ACardThatRefusesTaskAfterTaskIsQuarantined) {
  options.self_test_interval = 1000;
  dir.Write("error-GPU0");
  Start(1);
  ASSERT_TRUE(AwaitState(0, v1::Device::READY));
  for (int i = 0; i < 6; ++i) EXPECT_EQ(Call("ok")->End(), "OK");
  EXPECT_TRUE(AwaitState(0, v1::Device::QUARANTINED));
}

TEST_F(JobsTest, AFullCardIsWaitedForAndKeepsItsWorker) {
  Start(1);
  for (const char* fault : {"oom-GPU0", "no-session-GPU0"}) {
    dir.Write(fault);
    const int releases = CountEvents("release-idle GPU0");
    const auto client = Call("ok", On("gpu:0"));
    ASSERT_TRUE(AwaitEvents("release-idle GPU0", releases + 2));
    Clear(fault);
    EXPECT_EQ(client->End(), "OK");
  }
  EXPECT_EQ(Device(0).restarts(), 0);
}

TEST_F(JobsTest, TwoGpusMeanAWorkerOfItsOwn) {
  Start(2);
  EXPECT_EQ(Call("ok", On("gpu:0", "gpu:1"))->result().devices_size(), 2);
  EXPECT_EQ(CountEvents("start GPU0 GPU1"), 1);
  EXPECT_EQ(Call("ok", On("cpu", "gpu:1"))->End(), "INVALID_SPEC");
}

TEST_F(JobsTest, StalledClientsAreDropped) {
  limits.client_timeout = 0.2;
  Start(0);
  EXPECT_EQ(Call("ok", {}, /*stays_open=*/true)->End(), "CLIENT_STALLED");
  const auto deaf = Call("hold");
  deaf->StopReading();
  dir.Write("release");
  EXPECT_EQ(deaf->End(), "CLIENT_STALLED");
}

TEST_F(JobsTest, AFullQueueRefusesNewJobs) {
  options.max_queued = 1;
  dir.Write("hang-start-GPU0");
  Start(1);
  const auto waiting = Call("ok", On("gpu:0"));
  // Until it is in, another call could take the one place, and have this one refused.
  ASSERT_TRUE(Eventually([&] { return fleet->Statistics().queued == 1; }));
  EXPECT_TRUE(Eventually([&] { return Call("ok", On("cpu"))->End() == "NO_CAPACITY"; }));
  waiting->Cancel();
  EXPECT_EQ(waiting->End(), "CANCELLED");
}

TEST_F(JobsTest, EveryJobReachesOneEndAmidKillsAndCancels) {
  options.quarantine_after = 1000;
  Start(3);
  std::mt19937 random(1);
  std::vector<std::pair<std::string, std::shared_ptr<FakeClient>>> jobs;
  for (int i = 0; i < 150; ++i) {
    const std::string bytes = (random() % 4 == 0 ? "hold " : "ok ") + std::to_string(i);
    jobs.emplace_back(bytes, Call(bytes, i % 2 == 0 ? ToFile(bytes) : On("auto")));
    if (random() % 5 == 0) jobs[random() % jobs.size()].second->Cancel();
    if (random() % 25 == 0) {
      const v1::Device victim = Device(random() % 3);
      if (victim.state() == v1::Device::READY) kill(victim.worker_pid(), SIGKILL);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(random() % 10));
  }
  dir.Write("release");
  size_t published = 0;
  for (size_t i = 0; i < jobs.size(); ++i) {
    const auto& [bytes, client] = jobs[i];
    if (client->End() == "OK") {
      EXPECT_EQ(i % 2 == 0 ? dir.Read("root/" + bytes) : client->output(), bytes);
    } else {
      EXPECT_EQ(client->End(), "CANCELLED");
      EXPECT_FALSE(client->Interruption().ok());
    }
    published += dir.Read("root/" + bytes) == bytes ? 1 : 0;
  }
  EXPECT_EQ(dir.List("root").size(), published);
}

}  // namespace
}  // namespace transcoded
