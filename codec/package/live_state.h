#pragma once

#include <optional>
#include <string>
#include <vector>

#include "codec/package/presentation.h"
#include "transcode/store/live_package.pb.h"

namespace transcoded::package {

using LiveState = transcode::store::LivePackage;

std::string EncodeState(const LiveState& state);
// Unset if it is damaged, of another version, or not that of the output `name`.
std::optional<LiveState> DecodeState(const std::string& bytes, const std::string& name);

// Each keeps only what describes the stream, and none of its segments.
LiveState::Stream StoredStream(const MediaStream& stream);
std::vector<MediaStream> StreamsOf(const LiveState& state);

// The segment must be one of the state's.
const LiveState::Period& PeriodOf(const LiveState& state, const LiveState::Segment& segment);
// These two are of the segment's file in one stream.
Micros DurationOf(const LiveState& state, const LiveState::Segment& segment, int stream);
Micros DateOf(const LiveState& state, const LiveState::Segment& segment, int stream);
// In whole milliseconds.
Micros DurationOf(const LiveState::Period& period);
// How much the playlists list, at least.
Micros WindowOf(const LiveState& state);

// These add the names of files, for all streams.
void AddSegmentNames(const std::vector<MediaStream>& streams, const LiveState::Segment& segment,
                     std::vector<std::string>& names);
void AddPartNames(const std::vector<MediaStream>& streams, const LiveState::Segment& segment,
                  std::vector<std::string>& names);
void AddInitNames(const std::vector<MediaStream>& streams, const LiveState::Period& period,
                  std::vector<std::string>& names);

}  // namespace transcoded::package
