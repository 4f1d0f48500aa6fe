#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/seconds.h"

namespace transcoded::schedule {

inline constexpr int kSlowestNvencPreset = 7;

enum class EncoderKind : uint8_t { kSoftware, kNvenc, kCuda };

// A stream to decode or encode.
struct VideoStage {
  std::string codec;
  int bit_depth = 8;
  int chroma = 420;
  int width = 0;
  int height = 0;
  double frames = 0;       // For a live stream, those of one second.
  int effort = 2;          // An encode's preset, from 0 (fastest) to 4 (best).
  int nvenc_preset = 5;    // From P1.
  int nvenc_buffers = 17;  // The pictures that NVENC is given room for.
  bool nvenc_low_latency = false;
  bool low_latency = false;
  std::optional<EncoderKind> named;  // The encoder that the client insists on.
  std::string software_reason;       // Why no NVDEC or NVENC may take it; empty when one may.
  std::string cuda_reason;           // The same for the CUDA encoder.
  // Of each frame as it is scored, which takes a second decode at this stage's size. Zero if not.
  double scored_pixels = 0;

  bool IsJpeg() const { return codec == "mjpeg"; }
  bool IsOnlyScored() const { return scored_pixels > 0 && codec == "rawvideo"; }
  bool NamesGpuEncoder() const { return named && named != EncoderKind::kSoftware; }
};

// What a task has to do, wherever it runs.
struct Work {
  VideoStage decode;  // Its codec is empty when no video is decoded.
  std::vector<VideoStage> encodes;
  Seconds duration = 0;  // Of the media; one second for a live stream.
  int audio_encodes = 0;
  int held_frames = 0;  // Decoded frames that wait while a filter looks ahead.
};

// Adds an output that is made from the same decode.
inline void AddOutput(const Work& output, Work& work) {
  if (work.decode.codec.empty()) work.decode = output.decode;
  work.decode.frames = std::max(work.decode.frames, output.decode.frames);
  if (work.decode.software_reason.empty())
    work.decode.software_reason = output.decode.software_reason;
  work.encodes.insert(work.encodes.end(), output.encodes.begin(), output.encodes.end());
  work.duration = std::max(work.duration, output.duration);
  work.audio_encodes += output.audio_encodes;
  work.held_frames = std::max(work.held_frames, output.held_frames);
}

inline bool NeedsNvenc(const Work& work) {
  return std::ranges::count(work.encodes, EncoderKind::kNvenc, &VideoStage::named) > 0;
}

inline bool NeedsGpuEncoder(const Work& work) {
  return std::ranges::any_of(work.encodes, &VideoStage::NamesGpuEncoder);
}

// A format that an engine handles.
struct EngineFormat {
  std::string codec;
  int bit_depth = 8;
  int chroma = 420;
  int min_width = 0;
  int min_height = 0;
  int max_width = 0;
  int max_height = 0;
  int64_t max_pixels = 0;  // Zero when only the sides are limited.
};

// What a GPU can do. The CPU is described as a card with no engines.
struct Card {
  int decoder_engines = 0;
  int encoder_engines = 0;
  int compute_capability = 0;
  int64_t memory_bytes = 0;
  bool shares_session_cap = false;  // GeForce cards draw on one system-wide allowance.
  std::vector<EngineFormat> decoders;
  std::vector<EngineFormat> encoders;
  int cuda_multiprocessors = 0;  // Zero when they cannot encode H.264.
  bool cuda_jpeg = false;
};

}  // namespace transcoded::schedule
