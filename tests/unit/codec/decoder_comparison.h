#pragma once

// The frames that a job gets from NVDEC, beside those that libavcodec gives for the whole file.

#include <filesystem>
#include <string>
#include <vector>

#include "codec/nvidia/gpu_queue.h"

namespace transcoded::test {

struct DecoderComparison {
  std::string codec;
  // Of the hardware path: what did the decoding, and what it had to say.
  std::string decoder;
  std::string notes;
  // Why a transcode would keep this file from NVDEC.
  std::string software_reason;
  bool damaged = false;

  int parts = 0;
  int frames = 0;
  int reference_frames = 0;
  int interlaced_frames = 0;
  std::vector<plan::Size> sizes;

  // In 8-bit levels. The mean is that of the worst frame.
  double greatest_difference = 0;
  double mean_difference = 0;
  int different_timestamps = 0;
  int different_interlacing = 0;
  int different_captions = 0;

  // Empty when the frames are the same.
  std::string Discrepancies() const;
  // One line.
  std::string Summary() const;
};

enum class Decoding {
  kWhole,
  // As a live stream is.
  kLowLatency,
  // A part for each keyframe. Fails with kCannotSplit where a job would.
  kSplit,
};

absl::StatusOr<DecoderComparison> CompareDecoders(nvidia::GpuQueue& gpu_queue,
                                                  const std::filesystem::path& path,
                                                  Decoding decoding = Decoding::kWhole);

}  // namespace transcoded::test
