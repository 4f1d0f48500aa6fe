#include <thread>

#include "tests/driver/nvenc_client.h"
#include "tests/sim_driver/tests/machine.h"

namespace transcoded::driver_test {
namespace {

class NvencRules : public Machine {
 protected:
  using Misuse = std::function<void(NvencClient&)>;

  // Nothing is cleaned up after the misuse.
  void ExpectCaughtOnSession(const std::string& rule, const std::string& call,
                             const Misuse& misuse) {
    ExpectCaught(rule, call, [&] {
      Gpu gpu;
      NvencClient client(gpu);
      misuse(client);
      Abandon();
    });
  }

  void ExpectRefused(const std::string& rule, const Misuse& misconfigure) {
    ExpectCaughtOnSession(rule, "nvEncInitializeEncoder", [&](NvencClient& client) {
      misconfigure(client);
      EXPECT_NE(client.Initialize(), 0);
    });
  }

  // With two B-frames.
  void ExpectCaughtEncoding(const std::string& rule, const std::string& call,
                            const Misuse& misuse) {
    ExpectCaughtOnSession(rule, call, [&](NvencClient& client) {
      client.config.frameIntervalP = 3;
      ASSERT_EQ(client.Initialize(), 0);
      misuse(client);
    });
  }
};

TEST_F(NvencRules, Configuration) {
  ExpectRefused("struct_version", [](auto& c) { c.params.version = 0; });
  ExpectRefused("struct_version", [](auto& c) { c.config.version = NV_ENC_PIC_PARAMS_VER; });
  ExpectRefused("struct_version", [](auto& c) { c.params.reserved2[63] = &c; });
  ExpectRefused("size_limit", [](auto& c) { c.params.encodeWidth = 144; });
  ExpectRefused("size_limit", [](auto& c) { c.params.encodeWidth = 319; });
  ExpectRefused("size_limit", [](auto& c) { c.params.maxEncodeWidth = 4098; });
  ExpectRefused("unsupported", [](auto& c) { c.params.enableEncodeAsync = 1; });
  ExpectRefused("unsupported", [](auto& c) { c.params.encodeGUID = {}; });
  ExpectRefused("invalid_argument", [](auto& c) { c.params.tuningInfo = {}; });
  ExpectRefused("invalid_argument", [](auto& c) { c.config.frameIntervalP = 6; });
  ExpectRefused("invalid_argument", [](auto& c) { c.config.rcParams.averageBitRate = 1000; });
  ExpectRefused("invalid_argument", [](auto& c) {
    c.config.rcParams.enableLookahead = 1;
    c.config.rcParams.lookaheadDepth = 32;
  });
}

TEST_F(NvencRules, ANamedLevelBoundsTheStream) {
  const auto at_level_2 = [](const Misuse& exceed) {
    return [=](NvencClient& c) {
      c.config.encodeCodecConfig.h264Config.level = NV_ENC_LEVEL_H264_2;
      exceed(c);
    };
  };
  ExpectRefused("level", at_level_2([](auto& c) { c.params.frameRateNum = 60; }));
  ExpectRefused("level", at_level_2([](auto& c) { c.config.rcParams.maxBitRate = 2'500'000; }));
  ExpectRefused("level", at_level_2([](auto& c) { c.config.rcParams.vbvBufferSize = 2'500'000; }));
  ExpectRefused("level", at_level_2([](auto& c) {
                  c.config.encodeCodecConfig.h264Config.maxNumRefFrames = 12;
                }));
}

TEST_F(NvencRules, ContextAndStreams) {
  ExpectCaughtEncoding("wrong_context", "nvEncEncodePicture", [](NvencClient& client) {
    NvencClient::Slot& slot = client.Prepare();
    const Gpu other;
    EXPECT_NE(client.Submit(slot), 0);
  });
  ExpectCaughtEncoding("invalid_argument", "nvEncSetIOCudaStreams", [](NvencClient& client) {
    const OwnedStream stream;
    EXPECT_NE(client.api.nvEncSetIOCudaStreams(client.session, stream.handle, stream.handle), 0);
  });
}

TEST_F(NvencRules, Registering) {
  const auto registering = [](uint32_t pitch, uint32_t height) {
    return [=](NvencClient& client) {
      const DeviceMemory memory(324 * 270);
      NV_ENC_REGISTER_RESOURCE resource = {NV_ENC_REGISTER_RESOURCE_VER,
                                           NV_ENC_INPUT_RESOURCE_TYPE_CUDADEVICEPTR, 320, height,
                                           pitch};
      resource.resourceToRegister = reinterpret_cast<void*>(memory.address);
      resource.bufferFormat = NV_ENC_BUFFER_FORMAT_NV12;
      EXPECT_NE(client.api.nvEncRegisterResource(client.session, &resource), 0);
    };
  };
  ExpectCaughtEncoding("invalid_argument", "nvEncRegisterResource", registering(322, 180));
  ExpectCaughtEncoding("bad_address", "nvEncRegisterResource", registering(324, 182));
  ExpectCaughtOnSession("resource_order", "nvEncRegisterResource", registering(324, 180));
}

TEST_F(NvencRules, Order) {
  ExpectCaughtEncoding("resource_order", "nvEncEncodePicture", [](NvencClient& client) {
    NvencClient::Slot& slot = client.Prepare();
    slot.mapped = slot.registered;
    EXPECT_NE(client.Submit(slot), 0);
  });
  ExpectCaughtEncoding("resource_order", "nvEncEncodePicture", [](NvencClient& client) {
    NvencClient::Slot& slot = client.Prepare();
    EXPECT_EQ(client.Submit(slot), 0);
    EXPECT_EQ(client.Submit(slot), NV_ENC_ERR_INVALID_PARAM);
  });
  ExpectCaughtEncoding("resource_order", "nvEncUnregisterResource", [](NvencClient& client) {
    EXPECT_NE(client.api.nvEncUnregisterResource(client.session, client.Prepare().registered), 0);
  });
  ExpectCaughtEncoding("resource_order", "cuMemFree",
                       [](NvencClient& client) { cuMemFree(client.Prepare().memory.address); });
  ExpectCaughtEncoding("resource_order", "nvEncLockBitstream", [](NvencClient& client) {
    for (int i = 0; i < 4; ++i) client.Submit(client.Prepare());
    client.submitted.pop_front();
    EXPECT_EQ(client.Collect(), NV_ENC_ERR_INVALID_PARAM);
  });
}

TEST_F(NvencRules, LockingTooEarly) {
  ExpectCaughtEncoding("lock_too_early", "nvEncLockBitstream", [](NvencClient& client) {
    client.Encode(2);
    EXPECT_EQ(client.Collect(), NV_ENC_ERR_INVALID_PARAM);
  });
  ExpectCaughtOnSession("lock_too_early", "nvEncLockBitstream", [](NvencClient& client) {
    client.config.rcParams.enableLookahead = 1;
    client.config.rcParams.lookaheadDepth = 4;
    ASSERT_EQ(client.Initialize(), 0);
    client.Encode(6);
    EXPECT_EQ(client.answers, "....++");
    EXPECT_EQ(client.Collect(), NV_ENC_ERR_INVALID_PARAM);
  });
}

TEST_F(NvencRules, InputsAreWrittenBeforeAndLeftAloneAfter) {
  ExpectCaughtEncoding("input_reused", "nvEncUnmapInputResource", [](NvencClient& client) {
    client.Encode(2);
    client.api.nvEncUnmapInputResource(client.session, client.submitted.front()->mapped);
  });
  ExpectCaughtEncoding("input_reused", "cuMemsetD8Async", [](NvencClient& client) {
    client.Encode(2);
    EXPECT_EQ(cuCtxSynchronize(), 0);
    EXPECT_EQ(cuMemsetD8Async(client.submitted.front()->memory.address, 0, 8, nullptr), 0);
    EXPECT_EQ(cuCtxSynchronize(), 0);
  });
  // The upload is on a non-blocking stream that the encoder has not been told about.
  ExpectCaughtOnSession("race", "cuMemcpyHtoDAsync", [](NvencClient& client) {
    ASSERT_EQ(client.api.nvEncInitializeEncoder(client.session, &client.params), 0);
    client.Encode(1);
    EXPECT_LT(client.Quality(cudaVideoCodec_H264), 20);
    EXPECT_EQ(cuCtxSynchronize(), 0);
  });
}

TEST_F(NvencRules, Reconfiguring) {
  const char* call = "nvEncReconfigureEncoder";
  ExpectCaughtEncoding("reconfigure", call, [](NvencClient& client) {
    client.Encode(2);
    EXPECT_NE(client.Reset(), 0);
  });
  ExpectCaughtEncoding("reconfigure", call, [](NvencClient& client) {
    client.config.gopLength = 50;
    EXPECT_NE(client.Reset(), 0);
  });
  ExpectCaughtEncoding("size_limit", call, [](NvencClient& client) {
    client.params.encodeWidth = 640;
    EXPECT_NE(client.Reset(), 0);
  });
}

TEST_F(NvencRules, Closing) {
  ExpectCaughtEncoding("no_flush", "nvEncDestroyEncoder", [](NvencClient& client) {
    client.Encode(1);
    client.api.nvEncDestroyEncoder(client.session);
  });
  ExpectCaughtEncoding("leak", "nvEncDestroyEncoder", [](NvencClient& client) {
    client.Encode(1);
    client.Finish();
    client.api.nvEncDestroyEncoder(client.session);
  });
}

TEST_F(NvencRules, Threads) {
  ExpectCaughtEncoding("threads", "nvEncGetSequenceParams", [](NvencClient& client) {
    client.Encode(2);
    std::thread([&] { EXPECT_TRUE(client.SequenceParams().empty()); }).join();
  });
  SetFaults("hang call=nvEncGetSequenceParams");
  ExpectCaughtEncoding("threads", "nvEncReconfigureEncoder", [this](NvencClient& client) {
    std::thread other([&] { client.SequenceParams(); });
    EXPECT_TRUE(WaitForLines("hang"));
    EXPECT_NE(client.Reset(), 0);
    SetFaults("");
    other.join();
  });
}

}  // namespace
}  // namespace transcoded::driver_test
