#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tests/driver/gpu.h"
#include "tests/driver/media.h"

namespace transcoded::driver_test {

// A plain, correct user of NVENC, in steps that tests can take out of order. The context must be
// current. Thread-compatible.
class NvencClient : Immovable {
 public:
  // An input and the output that is submitted with it.
  struct Slot {
    explicit Slot(size_t bytes) : memory(bytes) {}
    DeviceMemory memory;
    void* registered = nullptr;
    void* mapped = nullptr;
    void* output = nullptr;
  };

  // Opens a session and, if that works, fills `params` and `config` from preset P4, without
  // B-frames, at 320x180 and constant quality.
  explicit NvencClient(Gpu& gpu, const GUID& codec = NV_ENC_CODEC_H264_GUID);
  ~NvencClient();

  void UseTenBits();
  int Initialize();
  // With the present `params` and `config`.
  int Reset();

  // Uploads and maps the next frame of MakeImage's pattern.
  Slot& Prepare();
  int Submit(Slot& slot, unsigned flags = 0);
  // Locks, keeps and unlocks the oldest output, and unmaps its input.
  int Collect();
  // Submits frames, and collects each output as early as the contract allows.
  void Encode(int frames);
  // Flushes, and collects the rest.
  void Finish();

  Bytes SequenceParams();
  // The lowest PSNR of `packets` against the pattern; 0 if a frame is missing or out of order.
  double Quality(cudaVideoCodec codec) const;

  NV_ENCODE_API_FUNCTION_LIST api = {};
  int open_status = 0;
  void* session = nullptr;
  NV_ENC_INITIALIZE_PARAMS params = {};
  NV_ENC_CONFIG config = {};
  std::function<void(NV_ENC_PIC_PARAMS&)> adjust_picture;

  std::deque<Slot*> submitted;
  std::vector<Packet> packets;  // Timestamps are frame numbers.
  std::string types;            // Of those packets: I for IDR, P or B.
  std::string answers;          // To each picture: + for success and . for NEED_MORE_INPUT.

 private:
  Slot& IdleSlot(const Image& image);
  Image Frame(int number) const;

  Gpu& gpu_;
  NV_ENC_BUFFER_FORMAT format_ = NV_ENC_BUFFER_FORMAT_NV12;
  std::vector<std::unique_ptr<Slot>> slots_;
  int next_frame_ = 0;
  bool flushed_ = true;
};

}  // namespace transcoded::driver_test
