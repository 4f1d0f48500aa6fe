#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "codec/chain/placement.h"
#include "codec/media/progress_tracker.h"
#include "codec/plan/notes.h"
#include "codec/plan/plan.h"
#include "codec/stage/stages.h"

namespace transcoded {

class GpuQueue;
class FrameUploader;

// Makes a task's stages where its placement puts them, and bridges between host and GPUs. Pictures
// are converted on a GPU whenever one decodes or encodes them. It must outlive its stages, and
// its arguments must outlive it.
class StageFactory {
 public:
  struct Task {
    const VideoPlan& video;
    // All that the task encodes, in the order of the placement's `use_nvenc`.
    std::vector<const RenditionPlan*> renditions;
    bool live = false;
    const Limits& limits;
    const StagePlacement& placement;
    ProgressTracker& tracker;
    // For what the decoder has to tell.
    Notes& notes;
  };

  static absl::StatusOr<std::unique_ptr<StageFactory>> Create(Task task);
  ~StageFactory();

  bool live() const { return task_.live; }
  const Limits& limits() const { return task_.limits; }
  ProgressTracker& tracker() const { return task_.tracker; }

  absl::StatusOr<std::unique_ptr<Decoder>> OpenDecoder(const AVStream& stream);
  // The frame, where the converters want it.
  absl::StatusOr<Frame> BringToConverter(Frame frame);
  std::unique_ptr<Converter> MakeConverter();
  // For one of the task's renditions.
  absl::StatusOr<std::unique_ptr<Encoder>> OpenEncoder(const RenditionPlan& rendition,
                                                       Notes& notes);

  const char* converter_name() const { return gpu_queue_ ? "cuda" : "software"; }

 private:
  explicit StageFactory(Task task);
  bool UsesNvdec() const;
  absl::StatusOr<std::unique_ptr<Encoder>> OpenNvenc(EncoderSettings settings);
  int ThreadsFor(const RenditionPlan& rendition) const;

  Task task_;
  // Null when pictures stay on the host.
  std::unique_ptr<GpuQueue> gpu_queue_;
  // Only for encoding on a second GPU that the first cannot reach.
  std::unique_ptr<GpuQueue> encode_queue_;
  std::unique_ptr<FrameUploader> uploader_;
};

}  // namespace transcoded
