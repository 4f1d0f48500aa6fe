#pragma once

#include <memory>
#include <vector>

#include "codec/media/muxer.h"
#include "codec/plan/channel_layout.h"

namespace transcoded::channel {

// What a channel makes, as its first connection settled it. It outlives that connection, and does
// not change.
class ChannelPlan {
 public:
  // `tracks` describes those of the layout's `ingest`.
  static absl::StatusOr<std::unique_ptr<const ChannelPlan>> Create(
      const plan::SourceInfo& info, const plan::ChannelLayout& layout,
      const AVFormatContext& source, const std::vector<media::TrackHeader>& tracks);

  const plan::SourceInfo& source_info() const { return source_info_; }
  const plan::ChannelLayout& layout() const { return layout_; }
  // Has the source's tags and tracks, and nothing to read.
  const AVFormatContext& source() const { return *source_; }
  const std::vector<media::TrackHeader>& tracks() const { return tracks_; }

 private:
  ChannelPlan(plan::SourceInfo info, plan::ChannelLayout layout)
      : source_info_(std::move(info)), layout_(std::move(layout)) {}

  plan::SourceInfo source_info_;
  plan::ChannelLayout layout_;
  std::unique_ptr<AVFormatContext, media::FreeByValue<avformat_free_context>> source_{
      media::Allocated(avformat_alloc_context())};
  std::vector<media::ParametersPtr> parameters_;
  std::vector<media::TrackHeader> tracks_;
};

}  // namespace transcoded::channel
