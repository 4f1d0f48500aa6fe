#pragma once

#include <map>
#include <memory>

#include "tests/sim_driver/cuda/memory.h"
#include "tests/sim_driver/nvenc/bitstream.h"
#include "tests/sim_driver/nvenc/input_picture.h"

namespace transcoded::sim {

// A device pointer that is registered with a session.
struct Registration {
  InputLayout layout;
  std::shared_ptr<Allocation> memory;
  Range range;
  bool mapped = false;
};

// What nvEncEncodePicture reads: a mapped registration, or a buffer in host memory.
struct Input {
  InputLayout layout;
  std::shared_ptr<Registration> registration;
  std::shared_ptr<EncoderHold> hold;
  Bytes host_bytes;
  bool locked = false;
  int unfinished = 0;  // Submissions whose output has not been locked.
};

struct Output {
  enum State { kIdle, kSubmitted, kLocked };
  State state = kIdle;
  Bytes bytes;
};

// One session's inputs and outputs, and the order in which they may be used. Needs the session's
// mutex.
class Buffers {
 public:
  NVENCSTATUS Register(const Context& context, NV_ENC_REGISTER_RESOURCE& params);
  NVENCSTATUS Unregister(void* handle);
  NVENCSTATUS Map(NV_ENC_MAP_INPUT_RESOURCE& params);
  NVENCSTATUS Unmap(void* handle);

  NVENCSTATUS CreateInput(NV_ENC_CREATE_INPUT_BUFFER& params);
  NVENCSTATUS LockInput(NV_ENC_LOCK_INPUT_BUFFER& params);
  NVENCSTATUS UnlockInput(void* handle);
  NVENCSTATUS DestroyInput(void* handle);

  NVENCSTATUS CreateOutput(NV_ENC_CREATE_BITSTREAM_BUFFER& params);
  NVENCSTATUS UnlockOutput(void* handle);
  NVENCSTATUS DestroyOutput(void* handle);

  // Null after a violation.
  std::shared_ptr<Input> FindInput(void* handle) const;
  std::shared_ptr<Output> FindOutput(void* handle) const;

  // Releases what is left, which is a leak.
  void Close();

 private:
  std::map<void*, std::shared_ptr<Registration>> registrations_;
  std::map<void*, std::shared_ptr<Input>> inputs_;
  std::map<void*, std::shared_ptr<Output>> outputs_;
};

}  // namespace transcoded::sim
