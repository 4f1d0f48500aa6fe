#pragma once

#include <memory>
#include <optional>

#include "codec/media/filter_graph.h"

namespace transcoded::media {

// By EBU R128.
struct Loudness {
  // The standard's gate: nothing quieter counts.
  static constexpr double kSilence = -70;

  double lufs = kSilence;
  double true_peak = kSilence;
};

// Decodes one audio track's packets, and measures them. Used by one thread.
class LoudnessMeter {
 public:
  static absl::StatusOr<std::unique_ptr<LoudnessMeter>> Open(const AVCodecParameters& parameters);

  absl::Status Add(const AVPacket& packet);
  absl::StatusOr<Loudness> Finish();

 private:
  LoudnessMeter() = default;

  absl::Status Decode(const AVPacket* packet);
  absl::Status Measure(AVFrame& frame);
  void TakeReading(const AVFrame& frame);

  CodecContextPtr decoder_;
  // Opened with the first frame, which is kept for its format.
  std::optional<FilterGraph> graph_;
  AvFramePtr first_;
  int64_t samples_ = 0;
  bool padding_ = false;
  Loudness loudness_;
};

}  // namespace transcoded::media
