#pragma once

#include <span>
#include <vector>

#include "codec/plan/plan.h"

namespace transcoded::plan {

// A live channel's outputs, and the work that they share.
struct ChannelLayout {
  struct Output {
    Plan plan;
    // For each variant, its place among `encodes`. Empty unless the video is encoded.
    std::vector<int> encodes;
    // For each of the output's tracks, the channel's.
    std::vector<int> tracks;
    bool is_recording = false;

    // Whether it has video, and can go on with a source in this codec.
    bool TakesVideo(const std::string& codec) const;
  };

  // One rendition, named by the first variant that has it.
  struct Encode {
    int output = 0;
    int variant = 0;
    // Encodes of one branch are made from the same frames.
    int branch = 0;
  };

  std::vector<Output> outputs;
  std::vector<Encode> encodes;
  // For each branch, the first output that is made from it.
  std::vector<int> branches;
  // The channel's tracks, as a plan: the source's video, still compressed, if any output has video;
  // and then each audio and subtitle track that some output has.
  Plan ingest;

  const RenditionPlan& RenditionOf(int encode) const;
  const VideoPlan& VideoOf(int branch) const;
};

// Pure. With `reconnects`, the source may come back with other audio.
absl::StatusOr<ChannelLayout> PlanChannel(const SourceInfo& source,
                                          std::span<const Request> requests, bool reconnects,
                                          const Limits& limits);

// The same encodes and branches, from the video alone.
absl::StatusOr<ChannelLayout> PlanChannelVideo(const VideoInfo& video,
                                               std::vector<Request> requests, const Limits& limits);

// Refuses what no source could make right, since a channel may wait hours for its first.
absl::Status CheckChannel(std::vector<Request> requests, const Limits& limits);

}  // namespace transcoded::plan
