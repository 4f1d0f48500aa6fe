#pragma once

#include <memory>
#include <vector>

#include "codec/media/muxer.h"
#include "codec/pipeline/transcode.h"

namespace transcoded {

// What a channel makes, as its first connection settled it. It outlives that connection, and does
// not change.
class Programme {
 public:
  // `tracks` describes the copied video, if there is video, and then the plan's tracks.
  static absl::StatusOr<std::unique_ptr<const Programme>> Create(
      Planned planned, const AVFormatContext& source, const std::vector<TrackHeader>& tracks);

  const Planned& planned() const { return planned_; }
  const Plan& plan() const { return planned_.plan; }
  // Has the source's tags and tracks, and nothing to read.
  const AVFormatContext& source() const { return *source_; }
  const std::vector<TrackHeader>& tracks() const { return tracks_; }
  // The positions of the plan's outputs that have a rendition.
  std::vector<int> EncodedOutputs() const;

 private:
  explicit Programme(Planned planned) : planned_(std::move(planned)) {}

  Planned planned_;
  std::unique_ptr<AVFormatContext, FreeByValue<avformat_free_context>> source_{
      Allocated(avformat_alloc_context())};
  std::vector<ParametersPtr> parameters_;
  std::vector<TrackHeader> tracks_;
};

}  // namespace transcoded
