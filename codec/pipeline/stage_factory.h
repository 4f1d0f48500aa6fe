#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "codec/media/progress_tracker.h"
#include "codec/pipeline/placement.h"
#include "codec/plan/notes.h"
#include "codec/plan/plan.h"
#include "codec/stage/stages.h"

namespace transcoded {

class Lane;
class Uploader;

// Makes a task's stages where its placement puts them, and bridges between host and GPUs. Pictures
// are converted on a GPU whenever one decodes or encodes them. It must outlive its stages, and
// its arguments must outlive it.
class StageFactory {
 public:
  static absl::StatusOr<std::unique_ptr<StageFactory>> Create(const Plan& plan,
                                                              const StagePlacement& placement,
                                                              ProgressTracker& tracker,
                                                              Notes& notes);
  ~StageFactory();

  absl::StatusOr<std::unique_ptr<Decoder>> OpenDecoder(const AVStream& stream,
                                                       const Limits& limits);
  // The frame, where the converters want it.
  absl::StatusOr<Frame> BringToConverter(Frame frame);
  std::unique_ptr<Converter> MakeConverter();
  // `index` counts the plan's encoded renditions.
  absl::StatusOr<std::unique_ptr<Encoder>> OpenEncoder(const RenditionPlan& rendition,
                                                       size_t index);

  const char* converter_name() const { return lane_ ? "cuda" : "software"; }

 private:
  StageFactory(const Plan& plan, const StagePlacement& placement, ProgressTracker& tracker,
               Notes& notes);
  absl::StatusOr<std::unique_ptr<Encoder>> OpenNvenc(EncoderSettings settings);
  int ThreadsFor(const RenditionPlan& rendition) const;

  const Plan& plan_;
  const StagePlacement& placement_;
  ProgressTracker& tracker_;
  Notes& notes_;
  // Null when pictures stay on the host.
  std::unique_ptr<Lane> lane_;
  // Only for encoding on a second GPU that the first cannot reach.
  std::unique_ptr<Lane> encode_lane_;
  std::unique_ptr<Uploader> uploader_;
};

}  // namespace transcoded
