// How the scheduler uses the encoder on the CUDA cores.

#include <gtest/gtest.h>

#include <algorithm>

#include "base/errors.h"
#include "server/daemon/schedule/split.h"
#include "tests/unit/server/host.h"

namespace transcoded {
namespace {

using schedule::EncoderKind;

schedule::Card WithCuda(schedule::Card card, int multiprocessors = 132) {
  card.cuda_multiprocessors = multiprocessors;
  return card;
}

schedule::Work FastVideo(Seconds duration, int height = 1080) {
  return Video(duration, "h264", height, 1);
}

schedule::Work NamingCuda(schedule::Work work) {
  work.encodes[0].named = EncoderKind::kCuda;
  return work;
}

schedule::Demand LiveStream(int height, double rate) {
  schedule::Work work = FastVideo(rate / 30, height);
  work.duration = 1;
  work.encodes[0].low_latency = true;
  return {.work = work, .live = true};
}

EncoderKind EncoderGiven(Host& host, const schedule::Demand& demand) {
  return host.leases.at(host.Submit(demand)).placement().route.encoders[0];
}

schedule::PartLayout LayoutOf(Host& host, const schedule::Work& work) {
  return host.scheduler.LayOutParts({work}, 30).value().value_or(schedule::PartLayout{});
}

// One task holds it, and the driver refuses another.
void TakeTheOnlySession(Host& host, bool idle_sessions = false) {
  host.Submit({FastVideo(1)});
  const schedule::TaskId refused = host.Submit({FastVideo(1)});
  host.leases.at(refused).RefusedSession(idle_sessions);
  host.End(refused);
}

TEST(CudaPlacement, ItComesAfterNvencAndBeforeSoftware) {
  Host l4({WithCuda(L4())});
  EXPECT_EQ(EncoderGiven(l4, {FastVideo(2)}), EncoderKind::kNvenc);
  EXPECT_EQ(EncoderGiven(l4, {NamingCuda(FastVideo(2))}), EncoderKind::kCuda);
  Host h100({WithCuda(H100())});
  schedule::Work work = FastVideo(2);
  EXPECT_EQ(EncoderGiven(h100, {work}), EncoderKind::kCuda);
  work.encodes[0].cuda_reason = "the preset is too slow";
  EXPECT_EQ(EncoderGiven(h100, {work}), EncoderKind::kSoftware);
}

TEST(CudaPlacement, ANamedEncoderIsUsedOrTheTaskIsRefused) {
  const schedule::Work work = NamingCuda(FastVideo(2));
  Host host({L4(), WithCuda(H100())});
  EXPECT_EQ(host.Place({work}), 2);
  for (const schedule::Demand& demand :
       {schedule::Demand{work, 1}, {work, schedule::kCpuDevice}, {work, 2, 1}}) {
    EXPECT_TRUE(Is(host.refusals.at(host.Submit(demand)), kInvalidSpec));
  }
  host.scheduler.SetAvailability(2, schedule::Availability::kOut);
  EXPECT_TRUE(Is(host.refusals.at(host.Submit({work})), kDeviceUnavailable));
  EXPECT_TRUE(schedule::RepaysGpuStart(NamingCuda(FastVideo(0.1)), 16));
}

TEST(CudaPlacement, ItTakesTheOverflowWhenNvencsSessionsAreAllInUse) {
  Host host({WithCuda(Rtx4070(), 46)});
  TakeTheOnlySession(host);
  EXPECT_EQ(LayoutOf(host, FastVideo(300)).encoders[0], EncoderKind::kCuda);
  EXPECT_EQ(EncoderGiven(host, {FastVideo(1)}), EncoderKind::kCuda);
  EXPECT_EQ(EncoderGiven(host, LiveStream(720, 30)), EncoderKind::kCuda);
  EXPECT_EQ(host.scheduler.preempting(), 0);
  schedule::Work beyond = FastVideo(1);
  beyond.encodes[0].cuda_reason = "the preset is too slow";
  const schedule::TaskId waiting = host.Submit({beyond});
  EXPECT_EQ(host.Where(waiting), -1);
  host.End(1);
  EXPECT_EQ(host.leases.at(waiting).placement().route.sessions(), 1);
}

TEST(CudaPlacement, ASessionThatIsBeingClosedIsWaitedFor) {
  Host host({WithCuda(Rtx4070(), 46)});
  TakeTheOnlySession(host, /*idle_sessions=*/true);
  const schedule::TaskId task = host.Submit({FastVideo(1)});
  host.now += 1;
  host.Dispatch();
  EXPECT_EQ(host.leases.at(task).placement().route.sessions(), 1);
}

TEST(CudaPlacement, ALongJobHasEnoughPartsToFillTheCardAndAllStart) {
  for (const auto& [work, parts] : {std::pair(FastVideo(60), 10), {FastVideo(300, 360), 14}}) {
    Host host({WithCuda(H100())});
    const schedule::PartLayout split = LayoutOf(host, work);
    EXPECT_EQ(split.parts, parts);
    for (int i = 0; i < parts; ++i)
      EXPECT_EQ(EncoderGiven(host, schedule::VideoPartDemand({work}, split)), EncoderKind::kCuda);
  }
  Host two_cores({WithCuda(H100())}, 2);
  EXPECT_EQ(LayoutOf(two_cores, FastVideo(60)).parts, 3);
}

TEST(CudaPlacement, APartKeepsItsEncoderOnAnyCard) {
  for (const EncoderKind kind : {EncoderKind::kSoftware, EncoderKind::kCuda}) {
    Host host({WithCuda(L4())});
    schedule::PartLayout split{.parts = 4};
    split.encoders.Set(0, kind);
    EXPECT_EQ(EncoderGiven(host, schedule::VideoPartDemand({FastVideo(300)}, split)), kind);
    EXPECT_EQ(host.Where(host.last), 1);
  }
}

TEST(CudaPlacement, FilmsWaitOnceTheCudaCoresAreFull) {
  for (const auto& [height, running] : {std::pair(1080, 6), {2160, 4}}) {
    Host host({WithCuda(H100())});
    for (int i = 0; i < 20; ++i) host.Submit({FastVideo(3600, height)});
    EXPECT_EQ(host.leases.size(), running);
  }
}

TEST(CudaPlacement, EachLiveRenditionMustKeepUp) {
  Host host({WithCuda(H100())}, 64);
  EXPECT_EQ(EncoderGiven(host, LiveStream(2160, 30)), EncoderKind::kCuda);
  schedule::Demand too_fast = LiveStream(2160, 60);
  EXPECT_EQ(EncoderGiven(host, too_fast), EncoderKind::kSoftware);
  too_fast.work = NamingCuda(too_fast.work);
  EXPECT_TRUE(Is(host.refusals.at(host.Submit(too_fast)), kNoCapacity));
}

TEST(CudaPlacement, LiveStreamsReserveTheCudaCores) {
  Host host({WithCuda(H100())});
  const schedule::Demand stream = LiveStream(1080, 60);
  for (int i = 0; i < 40; ++i) host.Submit({.work = NamingCuda(stream.work), .live = true});
  EXPECT_NEAR(host.leases.size(), 30, 1);
}

TEST(CudaPlacement, LiveStreamsOverflowIntoSoftwareUntilTheCoresAreFullToo) {
  Host host({WithCuda(H100(), 16)});
  const schedule::Demand stream = LiveStream(1080, 60);
  EXPECT_EQ(EncoderGiven(host, stream), EncoderKind::kCuda);
  for (int i = 0; i < 40; ++i) host.Submit(stream);
  EXPECT_TRUE(Is(host.refusals.at(host.last), kNoCapacity));
  EXPECT_TRUE(std::ranges::any_of(host.leases, [](const auto& entry) {
    const schedule::Route& route = entry.second.placement().route;
    return route.nvdec && route.encoders[0] == EncoderKind::kSoftware;
  }));
}

TEST(CudaPlacement, JpegTakesMemoryButNeverWaitsForTheCudaCores) {
  schedule::Card card = WithCuda(H100());
  card.cuda_jpeg = true;
  const schedule::Work stills = Video(60, "mjpeg");
  const schedule::Route route = schedule::ChooseRoute(stills, card, card, 0);
  const schedule::Cost cost = schedule::EstimateCost(stills, route, card, card);
  const schedule::Cost in_software = schedule::EstimateCost(stills, {.nvdec = true}, card, card);
  EXPECT_EQ(cost.memory_bytes - in_software.memory_bytes, 12 * 1920 * 1080);
  EXPECT_LT(2 * cost.seconds[schedule::kCores], in_software.seconds[schedule::kCores]);

  Host host({card});
  for (int i = 0; i < 4; ++i) host.Submit({FastVideo(3600, 2160)});
  EXPECT_EQ(EncoderGiven(host, {stills}), EncoderKind::kCuda);
}

TEST(CudaPlacement, APartOfJpegsMayRunOnTheCpu) {
  Host host({WithCuda(H100())});
  schedule::PartLayout split{.parts = 4};
  split.encoders.Set(0, EncoderKind::kCuda);
  const schedule::Demand whole{Video(300, "mjpeg"), schedule::kCpuDevice};
  EXPECT_EQ(EncoderGiven(host, schedule::VideoPartDemand(whole, split)), EncoderKind::kSoftware);
}

}  // namespace
}  // namespace transcoded
