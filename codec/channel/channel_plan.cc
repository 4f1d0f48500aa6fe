#include "codec/channel/channel_plan.h"

#include "base/status_macros.h"

namespace transcoded::channel {
namespace {

constexpr const char* kDoing = "describing the source";

}  // namespace

absl::StatusOr<std::unique_ptr<const ChannelPlan>> ChannelPlan::Create(
    const plan::SourceInfo& info, const plan::ChannelLayout& layout, const AVFormatContext& source,
    const std::vector<media::TrackHeader>& tracks) {
  std::unique_ptr<ChannelPlan> channel_plan(new ChannelPlan(info, layout));
  AVFormatContext& copy = *channel_plan->source_;
  RETURN_IF_ERROR(media::CheckAv(av_dict_copy(&copy.metadata, source.metadata, 0), kDoing));
  for (const AVStream* stream : std::span(source.streams, source.nb_streams)) {
    RETURN_IF_ERROR(media::CopyStream(*stream, copy));
  }
  for (media::TrackHeader track : tracks) {
    ASSIGN_OR_RETURN(channel_plan->parameters_.emplace_back(),
                     media::CopyParameters(*track.parameters));
    track.parameters = channel_plan->parameters_.back().get();
    track.source = copy.streams[track.source->index];
    channel_plan->tracks_.push_back(std::move(track));
  }
  return channel_plan;
}

}  // namespace transcoded::channel
