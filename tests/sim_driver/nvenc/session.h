#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "tests/sim_driver/cuda/driver.h"
#include "tests/sim_driver/nvenc/buffers.h"
#include "tests/sim_driver/nvenc/picture_queue.h"

namespace transcoded::sim {

// An NVENC session. All but the atomic members need `mutex`.
class Session : public Resource {
 public:
  static constexpr const char* kKind = "encoder";

  explicit Session(Claim slot) : slot_(std::move(slot)) {}

  NVENCSTATUS Initialize(const NV_ENC_INITIALIZE_PARAMS& params);
  NVENCSTATUS Reconfigure(const NV_ENC_RECONFIGURE_PARAMS& params);
  NVENCSTATUS SetStreams(const void* input_pointer, const void* output_pointer);
  NVENCSTATUS GetHeaders(NV_ENC_SEQUENCE_PARAM_PAYLOAD& params);
  NVENCSTATUS Submit(const NV_ENC_PIC_PARAMS& params);
  // Whether the next output is held back, and another thread's pictures may yet release it.
  bool AwaitsSubmitter() const {
    return !pending_.empty() && !queue_.has_ready() && submitter_ != std::this_thread::get_id();
  }
  NVENCSTATUS Lock(NV_ENC_LOCK_BITSTREAM& params);
  void Close();

  bool initialized() const { return encoder_ != nullptr; }
  Subject subject() const;
  Buffers& buffers() { return buffers_; }

  std::mutex mutex;
  // Threads that are in a call other than those for collecting output.
  std::atomic<int> submitting_threads = 0;

 private:
  // Outputs fill in the order of submission, whichever pictures they then hold.
  struct Pending {
    std::shared_ptr<Input> input;
    std::shared_ptr<Output> output;
    Clock::time_point ready_at;
  };

  NVENCSTATUS Reject(std::string_view rule, std::string_view detail) const;
  NVENCSTATUS CheckPicture(const NV_ENC_PIC_PARAMS& params, const Input& input) const;
  NVENCSTATUS ScheduleRead(const Input& input, const std::shared_ptr<Submission>& submission);
  void LogConfig(const char* event) const;

  Claim slot_;
  std::optional<Claim> memory_;
  EncoderConfig config_;
  std::shared_ptr<SoftwareEncoder> encoder_;
  Buffers buffers_;
  PictureQueue queue_;
  std::deque<Pending> pending_;
  CUstream input_stream_ = nullptr;
  std::thread::id submitter_;
  Clock::time_point busy_until_;
  int64_t pictures_ = 0;
  int64_t overlapped_pictures_ = 0;
  bool was_reset_ = false;
  uint32_t next_frame_index_ = 0;
  bool flushed_ = true;
  bool force_idr_ = false;
};

}  // namespace transcoded::sim
