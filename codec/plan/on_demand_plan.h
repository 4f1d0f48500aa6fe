#pragma once

// A presentation whose playlists are written first, and whose segments are made later: one at a
// time, in any order, and each by any encoder.

#include <optional>
#include <string>
#include <vector>

#include "codec/plan/plan.h"

namespace transcoded::plan {

// The plan of the whole presentation. Refuses what segments that are made apart cannot do.
absl::StatusOr<Plan> PlanOnDemand(const SourceInfo& source, Request request, const Limits& limits);

// Why the first variant cannot be the source's own packets, as far as the request and the header
// tell; empty when it can.
std::string WhyNotRemux(const SourceInfo& source, const Request& request, const Plan& plan);

// Whether the request and the header allow this audio track to be copied. Only MP4 and MOV time
// their packets to the sample.
bool MayCopyAudio(const SourceInfo& source, const Request& request, const TrackPlan& track);

// Where segments begin if each is to begin at one of these keyframes, which are in rising order.
// Empty when they lie too far apart.
std::vector<Micros> CutsAtKeyframes(const std::vector<Micros>& keyframes, Micros interval,
                                    Micros end);

// For so long a segment may begin with no picture, because the frame before it goes on.
Micros LongestBlank(AVRational frame_rate);

// What any encoder keeps to: RFC 6381's name, and the most bits a second in one segment.
std::string PromisedCodec(const EncoderSettings& settings);
int64_t PromisedPeak(const RateControl& rate, Micros segment);

// One playlist of the presentation, or its thumbnails.
struct StreamChoice {
  enum class Kind { kVideo, kAudio, kSubtitles, kSprites };
  Kind kind = Kind::kVideo;
  // Among the plan's variants, or its tracks.
  size_t index = 0;
};

// In an order that the same plan always gives: video, audio, subtitles and sprites.
std::vector<StreamChoice> StreamsOf(const Plan& plan);

// The plan with nothing but that stream, which may not be the sprites.
Plan PlanOfStream(Plan plan, StreamChoice stream);

// The request for the thumbnails of so much of the presentation.
Request SpriteRequest(const Request& request, const Plan& plan, TimeRange range);

}  // namespace transcoded::plan
