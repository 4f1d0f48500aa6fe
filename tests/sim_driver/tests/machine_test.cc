#include "tests/sim_driver/tests/machine.h"

#include <unistd.h>

#include <chrono>
#include <csignal>

#include "tests/driver/nvdec_client.h"
#include "tests/driver/nvenc_client.h"

namespace transcoded::driver_test {
namespace {

// Positions in the default SIM_GPUS.
enum { kL4, kT4, kH100, kRtx3060, kRtx4070 };

constexpr char kT4Uuid[] = "GPU-51300001-0000-4000-8000-000000000001";

int OpenStatus(int ordinal) {
  Gpu gpu(ordinal);
  return NvencClient(gpu).open_status;
}

int PlayStatus(int width) {
  const Gpu gpu;
  return NvdecClient(gpu).Play(cudaVideoCodec_H264, MakeClip({.width = width, .frames = 2}));
}

TEST_F(Machine, CardsDiffer) {
  Run([] {
    std::string cards;
    for (int ordinal = kL4; ordinal <= kRtx4070; ++ordinal) {
      const Gpu gpu(ordinal);
      const auto chroma = cudaVideoChromaFormat_420;
      cards += std::to_string(DecoderCaps(cudaVideoCodec_H264, chroma, 8).nNumNVDECs);
      cards += DecoderCaps(cudaVideoCodec_AV1, chroma, 8).bIsSupported ? "a" : "";
      cards += OpenStatus(ordinal) == NV_ENC_ERR_UNSUPPORTED_DEVICE ? " " : "e ";
    }
    EXPECT_EQ(cards, "4ae 2e 7 1ae 1ae ");
  });
}

TEST_F(Machine, VisibleDevicesRenumberCudaButNotTheLogOrNvml) {
  Set("CUDA_VISIBLE_DEVICES", kT4Uuid);
  Set("SIM_NVML_REVERSED", "1");
  Run([] {
    const Gpu gpu(0);
    int count = 0;
    EXPECT_EQ(cuDeviceGetCount(&count), 0);
    EXPECT_EQ(count, 1);
    void* device = nullptr;
    char name[96] = "";
    EXPECT_EQ(nvmlInit(), 0);
    EXPECT_EQ(nvmlDeviceGetHandleByIndex(0, &device), 0);
    EXPECT_EQ(nvmlDeviceGetName(device, name, sizeof name), 0);
    EXPECT_STREQ(name, "NVIDIA GeForce RTX 4070");
  });
  EXPECT_EQ(Lines(R"("event": "context_create", "gpu": 1,)").size(), 1U);
  Set("CUDA_VISIBLE_DEVICES", "");
  Run([] { EXPECT_EQ(cuInit(0), 100); });
}

TEST_F(Machine, TheSessionCapSpansProcessesAndCardsUntilTheHolderIsKilled) {
  Set("SIM_SESSION_CAP", "1");
  const pid_t holder = Start([] {
    Gpu gpu(kRtx3060);
    const NvencClient client(gpu);
    pause();
  });
  EXPECT_TRUE(WaitForLines("nvenc_open"));
  Run([] {
    EXPECT_EQ(OpenStatus(kRtx4070), NV_ENC_ERR_OUT_OF_MEMORY);
    EXPECT_EQ(OpenStatus(kL4), 0);
  });
  EXPECT_EQ(kill(holder, SIGKILL), 0);
  EXPECT_EQ(Wait(holder), -SIGKILL);
  Run([] { EXPECT_EQ(OpenStatus(kRtx4070), 0); });
  SetFaults("load gpu=3 sessions=1");
  Run([] { EXPECT_EQ(OpenStatus(kRtx4070), NV_ENC_ERR_OUT_OF_MEMORY); });
}

TEST_F(Machine, MemoryIsLimitedAndSharedBetweenProcesses) {
  Set("SIM_GPUS", "l4");
  Set("SIM_MEMORY_MB", "10");
  const pid_t holder = Start([] {
    Gpu gpu;
    const DeviceMemory memory(8'000'000);
    const NvencClient client(gpu);
    pause();
  });
  EXPECT_TRUE(WaitForLines("nvenc_open"));
  EXPECT_EQ(Status(), R"({"gpus": [{"gpu": 0, "uuid": "GPU-51300000-0000-4000-8000-000000000000", )"
                      R"("memory_bytes": 8000000, "contexts": 1, "decoders": 0, "encoders": 1}]})");
  Run([] {
    const Gpu gpu;
    CUdeviceptr address = 0;
    EXPECT_EQ(cuMemAlloc(&address, 3'000'000), 2);
    EXPECT_NE(PlayStatus(1280), 0);
    EXPECT_EQ(PlayStatus(320), 0);
  });
  EXPECT_EQ(kill(holder, SIGKILL), 0);
  EXPECT_EQ(Wait(holder), -SIGKILL);
  EXPECT_NE(Status().find(R"("memory_bytes": 0, "contexts": 0)"), std::string::npos);
}

TEST_F(Machine, PeerAccessCanBeSwitchedOff) {
  Run([] {
    const Gpu first(kL4);
    const DeviceMemory memory(64);
    const Gpu second(kT4);
    EXPECT_EQ(cuCtxEnablePeerAccess(first.context, 0), 0);
    EXPECT_EQ(cuMemsetD8Async(memory.address, 1, 64, second.stream), 0);
    EXPECT_EQ(memory.Read(second.stream), Bytes(64, 1));
  });
  Set("SIM_PEER_ACCESS", "0");
  Run([] {
    const Gpu first(kL4);
    const Gpu second(kT4);
    int can = 1;
    EXPECT_EQ(cuDeviceCanAccessPeer(&can, kT4, kL4), 0);
    EXPECT_EQ(can, 0);
    EXPECT_EQ(cuCtxEnablePeerAccess(first.context, 0), 217);
  });
}

TEST_F(Machine, EnginesTakeAtLeastTheirTime) {
  Set("SIM_SPEED", "0.001");
  Run([] {
    Gpu gpu;
    NvencClient client(gpu);
    ASSERT_EQ(client.Initialize(), 0);
    const auto start = std::chrono::steady_clock::now();
    client.Encode(4);               // 60 ms each.
    EXPECT_EQ(PlayStatus(320), 0);  // Twice 32 ms.
    EXPECT_GE(std::chrono::steady_clock::now() - start, std::chrono::milliseconds(300));
  });
}

TEST_F(Machine, NvmlShowsOtherProgramsAndLostDevices) {
  SetFaults("load gpu=1 decoder=80 encoder=50 sessions=3");
  Run([this] {
    void* device = nullptr;
    unsigned values[3] = {};
    unsigned other = 0;
    EXPECT_EQ(nvmlInit(), 0);
    EXPECT_EQ(nvmlDeviceGetHandleByUUID(kT4Uuid, &device), 0);
    EXPECT_EQ(nvmlDeviceGetDecoderUtilization(device, &values[0], &other), 0);
    EXPECT_EQ(nvmlDeviceGetEncoderUtilization(device, &values[1], &other), 0);
    EXPECT_EQ(nvmlDeviceGetEncoderStats(device, &values[2], &other, &other), 0);
    EXPECT_EQ(std::vector(values, values + 3), std::vector<unsigned>({80, 50, 3}));
    SetFaults("lost gpu=1");
    EXPECT_EQ(nvmlDeviceGetDecoderUtilization(device, &other, &other), 15);
  });
}

TEST_F(Machine, AHangLastsUntilItsLineIsRemoved) {
  SetFaults("hang gpu=1 call=cuInit");
  const pid_t hung = Start([] { const Gpu gpu; });
  EXPECT_TRUE(WaitForLines(R"("kind": "hang", "call": "cuInit")"));
  Set("CUDA_VISIBLE_DEVICES", "0");
  Run([] { const Gpu gpu; });
  EXPECT_EQ(Lines("context_create").size(), 1U);
  SetFaults("");
  EXPECT_EQ(Wait(hung), 0);
}

TEST_F(Machine, AStickyErrorPoisonsEveryGpuOfOneProcess) {
  Set("SIM_FAULTS", "sticky gpu=1 call=cuCtxSynchronize nth=2 times=1");
  Run([] {
    const Gpu first(kL4);
    EXPECT_EQ(cuCtxSynchronize(), 0);
    const Gpu second(kT4);
    EXPECT_EQ(cuCtxSynchronize(), 0);
    EXPECT_EQ(cuCtxSynchronize(), 700);
    const Current back(first.context);
    EXPECT_EQ(cuCtxSynchronize(), 700);
    Abandon();
  });
  Run([] {
    const Gpu gpu(kT4);
    for (int i = 0; i < 3; ++i) EXPECT_EQ(cuCtxSynchronize(), 0);
  });
}

TEST_F(Machine, ACrashCanBeAimedAtOneInput) {
  SetFaults("crash size=352x180");
  Run([] { EXPECT_EQ(PlayStatus(320), 0); });
  EXPECT_EQ(Wait(Start([] { PlayStatus(352); })), -SIGKILL);
}

TEST_F(Machine, OutOfMemoryAndPlainErrorsPass) {
  SetFaults("oom times=2\nerror call=nvEncEncodePicture code=18 times=1\n");
  Run([] {
    Gpu gpu;
    NvencClient client(gpu);
    CUdeviceptr address = 0;
    EXPECT_EQ(cuMemAlloc(&address, 64), 2);
    EXPECT_EQ(client.Initialize(), NV_ENC_ERR_OUT_OF_MEMORY);
    ASSERT_EQ(client.Initialize(), 0);
    NvencClient::Slot& slot = client.Prepare();
    EXPECT_EQ(client.Submit(slot), NV_ENC_ERR_ENCODER_BUSY);
    EXPECT_EQ(client.Submit(slot), 0);
  });
}

TEST_F(Machine, ALostDeviceComesBackOnlyForNewProcesses) {
  Set("CUDA_VISIBLE_DEVICES", kT4Uuid);
  Run([this] {
    Gpu gpu;
    NvencClient client(gpu);
    SetFaults("lost gpu=1");
    EXPECT_EQ(client.Initialize(), NV_ENC_ERR_DEVICE_NOT_EXIST);
    SetFaults("");
    EXPECT_EQ(cuCtxSynchronize(), 999);
    Abandon();
  });
  Run([] { const Gpu gpu; });
  SetFaults("lost gpu=1");
  Run([] { EXPECT_EQ(cuInit(0), 100); });
}

}  // namespace
}  // namespace transcoded::driver_test
