#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tests/driver/gpu.h"
#include "tests/driver/media.h"

namespace transcoded::driver_test {

// A plain, correct user of NVDEC, with hooks for tests that want it otherwise. One decoder outlives
// any number of parsers. The context must be current. Thread-compatible.
class NvdecClient : Immovable {
 public:
  explicit NvdecClient(const Gpu& gpu) : stream_(gpu.stream) {}
  ~NvdecClient();

  // Starts a new parser, and forgets what the last one reported.
  void Start(cudaVideoCodec codec, unsigned display_delay = 0);
  int Feed(const Packet& packet, unsigned flags = 0);
  int Finish();
  // All three. Returns the first error.
  int Play(cudaVideoCodec codec, const std::vector<Packet>& packets);

  // Whether a later sequence reconfigures the decoder or uses it as it is.
  bool reconfigure = true;
  // Changes what the decoder is created or reconfigured with.
  std::function<void(CUVIDDECODECREATEINFO&)> adjust;
  // Replaces reading the picture back.
  std::function<int(const CUVIDPARSERDISPINFO&)> on_display;

  CUvideodecoder decoder = nullptr;
  std::string callbacks;  // S for sequence, d for decode and o for display.
  std::vector<CUVIDEOFORMAT> formats;
  std::vector<CUVIDPARSERDISPINFO> displayed;
  std::vector<Image> images;
  std::vector<int> statuses;  // The decode status, or the call's error.

 private:
  int OnSequence(const CUVIDEOFORMAT& format);
  int OnDisplay(const CUVIDPARSERDISPINFO& info);

  CUstream stream_;
  CUvideoparser parser_ = nullptr;
  CUVIDDECODECREATEINFO info_ = {};
};

CUVIDDECODECAPS DecoderCaps(cudaVideoCodec codec, cudaVideoChromaFormat chroma, int depth);

}  // namespace transcoded::driver_test
