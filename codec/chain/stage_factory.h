#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "codec/chain/placement.h"
#include "codec/media/progress_tracker.h"
#include "codec/plan/notes.h"
#include "codec/plan/plan.h"
#include "codec/score/scorer.h"
#include "codec/stage/stages.h"

namespace transcoded::nvidia {
class FrameUploader;
class GpuQueue;
}  // namespace transcoded::nvidia

namespace transcoded::chain {

// Makes a task's stages where its placement puts them, and bridges between host and GPUs. Pictures
// are converted on a GPU whenever one decodes or encodes them. It must outlive its stages, and
// its arguments must outlive it.
class StageFactory {
 public:
  struct Arguments {
    const plan::VideoPlan& video;
    // All that the task encodes, in the order of the placement's `encoders`.
    std::vector<const plan::RenditionPlan*> renditions;
    bool live = false;
    const plan::Limits& limits;
    const StagePlacement& placement;
    media::ProgressTracker& tracker;
    // For what the decoder has to tell.
    plan::Notes& notes;
  };

  static absl::StatusOr<std::unique_ptr<StageFactory>> Create(Arguments arguments);
  ~StageFactory();

  bool live() const { return arguments_.live; }
  const plan::Limits& limits() const { return arguments_.limits; }
  media::ProgressTracker& tracker() const { return arguments_.tracker; }

  // `video` is the task's own, or that of one of its pieces.
  absl::StatusOr<std::unique_ptr<stage::Decoder>> OpenDecoder(const AVStream& stream,
                                                              const plan::VideoPlan& video);
  // For a video that is scored beside the task's own, in any format.
  absl::StatusOr<std::unique_ptr<stage::Decoder>> OpenSecondDecoder(const AVStream& stream,
                                                                    const plan::VideoPlan& video);
  // The frame, where the converters want it.
  absl::StatusOr<stage::Frame> BringToConverter(stage::Frame frame);
  std::unique_ptr<stage::Converter> MakeConverter();
  // It takes frames where the converters do.
  absl::StatusOr<std::unique_ptr<score::Scorer>> MakeScorer(plan::Size size);
  // For one of the task's renditions.
  absl::StatusOr<std::unique_ptr<stage::Encoder>> OpenEncoder(const plan::RenditionPlan& rendition,
                                                              plan::Notes& notes);

  const char* converter_name() const { return gpu_queue_ ? "cuda" : "software"; }

 private:
  explicit StageFactory(Arguments arguments);
  bool UsesNvdec() const;
  absl::StatusOr<std::unique_ptr<stage::Decoder>> OpenDecoderOn(bool nvdec, const AVStream& stream,
                                                                const plan::VideoInfo& source);
  EncoderKind EncoderFor(const plan::RenditionPlan& rendition) const;
  absl::StatusOr<std::unique_ptr<stage::Encoder>> OpenNvenc(plan::EncoderSettings settings);
  int ThreadsFor(const plan::RenditionPlan& rendition) const;

  Arguments arguments_;
  // Null when pictures stay on the host.
  std::unique_ptr<nvidia::GpuQueue> gpu_queue_;
  // Only for encoding on a second GPU that the first cannot reach.
  std::unique_ptr<nvidia::GpuQueue> encode_queue_;
  std::unique_ptr<nvidia::FrameUploader> uploader_;
};

}  // namespace transcoded::chain
