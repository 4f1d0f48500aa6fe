#pragma once

#include <deque>
#include <memory>

#include "tests/sim_driver/cuda/stream.h"
#include "tests/sim_driver/nvenc/software_encoder.h"

namespace transcoded::sim {

// A picture between nvEncEncodePicture and nvEncLockBitstream.
struct Submission {
  PictureToCode picture;
  Marker read;  // Where the input is read into the picture's frame.
  std::shared_ptr<SoftwareEncoder> encoder;
  uint64_t timestamp = 0;
  uint64_t duration = 0;
  bool force_idr = false;
  NV_ENC_PIC_TYPE type = NV_ENC_PIC_TYPE_UNKNOWN;
};

// NVENC's picture type decision: lookahead, then groups of B-frames. Thread-compatible.
class PictureQueue {
 public:
  // False where NVENC answers NEED_MORE_INPUT.
  bool Push(const EncoderConfig& config, std::shared_ptr<Submission> submission);
  // The end of the stream: nothing stays held back.
  void Flush(const EncoderConfig& config);
  // The next picture is an IDR that starts a new stream.
  void Restart() { position_ = -1; }

  // Pictures that wait for later ones.
  size_t held_back() const { return lookahead_.size() + group_.size(); }
  bool has_ready() const { return !ready_.empty(); }
  // The next picture in coding order, or null while it is held back.
  std::shared_ptr<Submission> Pop();

 private:
  void Decide(const EncoderConfig& config);
  void CloseGroup(const EncoderConfig& config);

  std::deque<std::shared_ptr<Submission>> lookahead_;
  std::deque<std::shared_ptr<Submission>> group_;
  std::deque<std::shared_ptr<Submission>> ready_;
  int64_t position_ = -1;  // Of the last picture decided.
};

}  // namespace transcoded::sim
