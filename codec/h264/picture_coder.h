#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "codec/h264/cuda_encoder.h"
#include "codec/h264/picture.h"
#include "codec/h264/stream_format.h"

namespace transcoded::h264 {

// Codes pictures on the GPU, a round of them at a time, and then writes their slices on the host.
// Its wavefronts take milliseconds, so they have a queue of their own, and the task decodes and
// converts meanwhile.
class PictureCoder {
 public:
  PictureCoder(nvidia::GpuQueue& task_queue, const plan::EncoderSettings& settings,
               const StreamFormat& format, ReconstructionSink on_reconstruction);
  PictureCoder(const PictureCoder&) = delete;
  PictureCoder& operator=(const PictureCoder&) = delete;
  ~PictureCoder();

  // The pictures' references are allocated here, so it must outlive them.
  absl::Status Open();

  // The pictures have their QPs, and their references were started in earlier rounds.
  absl::Status StartRound(const std::vector<PicturePtr>& pictures, int propagation_strength);
  // Waits for the oldest round, and gives its pictures their bytes.
  absl::StatusOr<std::vector<PicturePtr>> FinishRound();
  // Waits for all rounds, and forgets them.
  absl::Status Abandon();

  size_t rounds() const { return rounds_.size(); }

 private:
  struct Coding {
    PicturePtr picture;
    uint32_t serial = 0;
    nvidia::GpuQueue::Buffer working_memory;
    // Pinned. It holds the coded picture, up to `fetched_blocks` of its levels.
    nvidia::GpuQueue::Buffer host_memory;
    size_t fetched_blocks = 0;
  };

  struct Round {
    std::vector<Coding> codings;
    nvidia::CudaEvent done;
  };

  absl::StatusOr<CodingJob> JobFor(Coding& coding, int propagation_strength);
  absl::Status Fetch(nvidia::GpuQueue& gpu_queue, Coding& coding, size_t level_blocks);
  absl::Status Finish(Coding& coding);
  absl::Status PassOnReconstruction(const Coding& coding);

  nvidia::GpuQueue& task_queue_;
  const plan::EncoderSettings& settings_;
  const StreamFormat& format_;
  ReconstructionSink on_reconstruction_;
  std::unique_ptr<nvidia::GpuQueue> gpu_queue_;
  nvidia::CudaEvent analysed_;
  std::deque<Round> rounds_;
  // So many blocks of levels are fetched before it is known how many there are.
  size_t expected_blocks_;
};

}  // namespace transcoded::h264
