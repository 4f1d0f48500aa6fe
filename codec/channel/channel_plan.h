#pragma once

#include <memory>
#include <vector>

#include "codec/media/muxer.h"
#include "codec/plan/plan.h"

namespace transcoded::channel {

// What a channel makes, as its first connection settled it. It outlives that connection, and does
// not change.
class ChannelPlan {
 public:
  // `tracks` describes the copied video, if there is video, and then the plan's tracks.
  static absl::StatusOr<std::unique_ptr<const ChannelPlan>> Create(
      const plan::SourceInfo& info, const plan::Plan& plan, const AVFormatContext& source,
      const std::vector<media::TrackHeader>& tracks);

  const plan::SourceInfo& source_info() const { return source_info_; }
  const plan::Plan& plan() const { return plan_; }
  // Has the source's tags and tracks, and nothing to read.
  const AVFormatContext& source() const { return *source_; }
  const std::vector<media::TrackHeader>& tracks() const { return tracks_; }
  // The positions of the plan's variants that have a rendition.
  std::vector<int> EncodedVariants() const;

 private:
  ChannelPlan(plan::SourceInfo info, plan::Plan plan)
      : source_info_(std::move(info)), plan_(std::move(plan)) {}

  plan::SourceInfo source_info_;
  plan::Plan plan_;
  std::unique_ptr<AVFormatContext, media::FreeByValue<avformat_free_context>> source_{
      media::Allocated(avformat_alloc_context())};
  std::vector<media::ParametersPtr> parameters_;
  std::vector<media::TrackHeader> tracks_;
};

}  // namespace transcoded::channel
