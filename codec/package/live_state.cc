#include "codec/package/live_state.h"

#include <algorithm>

#include "base/package_name.h"

namespace transcoded::package {
namespace {

constexpr int kStateVersion = 1;
// Players start this many target durations from the end.
constexpr int kLeastListedTargets = 3;

// That nothing in it leads outside the output's files, or outside its own lists.
bool IsSoundState(const LiveState& state, const std::string& name) {
  const int count = state.streams_size();
  const auto is_stem = [&](const std::string& stem) {
    return IsInPackage(plan::MediaPlaylistName(stem), name);
  };
  const auto is_stream = [&](const LiveState::Stream& stream) {
    return is_stem(stream.stem()) && stream.timescale() > 0;
  };
  const auto is_period = [&](const LiveState::Period& period) {
    return period.codecs_size() == count && period.peak_bitrates_size() == count;
  };
  const auto& periods = state.periods();
  const auto is_segment = [&](const LiveState::Segment& segment) {
    return segment.tracks_size() == count &&
           std::ranges::binary_search(periods, segment.period(), {}, &LiveState::Period::number);
  };
  return count > 0 && state.next_number() > 0 && IsInPackage(state.playlist(), name) &&
         (state.manifest().empty() || IsInPackage(state.manifest(), name)) &&
         std::ranges::all_of(state.streams(), is_stream) &&
         std::ranges::all_of(state.old_stems(), is_stem) &&
         std::ranges::all_of(periods, is_period) &&
         std::ranges::is_sorted(periods, {}, &LiveState::Period::number) &&
         (periods.empty() || periods.rbegin()->number() < state.next_period()) &&
         std::ranges::all_of(state.retired(), is_segment) &&
         std::ranges::all_of(state.listed(), is_segment) &&
         (state.listed().empty() || state.listed(0).tracks(0).duration() > 0) &&
         (!state.has_growing() || is_segment(state.growing()));
}

}  // namespace

std::string EncodeState(const LiveState& state) {
  transcode::store::LivePackageFile file;
  file.set_version(kStateVersion);
  file.set_body(state.SerializeAsString());
  file.set_checksum(NameHash(file.body()));
  return file.SerializeAsString();
}

std::optional<LiveState> DecodeState(const std::string& bytes, const std::string& name) {
  transcode::store::LivePackageFile file;
  LiveState state;
  if (!file.ParseFromString(bytes) || file.version() != kStateVersion ||
      file.checksum() != NameHash(file.body()) || !state.ParseFromString(file.body()) ||
      !IsSoundState(state, name)) {
    return std::nullopt;
  }
  return state;
}

LiveState::Stream StoredStream(const MediaStream& stream) {
  LiveState::Stream stored;
  stored.set_video(stream.kind == plan::TrackKind::kVideo);
  stored.set_label(stream.label);
  stored.set_stem(stream.stem);
  stored.set_timescale(stream.time_base.den);
  stored.set_width(stream.size.width);
  stored.set_height(stream.size.height);
  stored.set_aspect_num(stream.pixel_aspect.num);
  stored.set_aspect_den(stream.pixel_aspect.den);
  stored.set_rate_num(stream.frame_rate.num);
  stored.set_rate_den(stream.frame_rate.den);
  stored.set_primaries(stream.color.primaries);
  stored.set_transfer(stream.color.transfer);
  stored.set_matrix(stream.color.matrix);
  stored.set_channels(stream.channels);
  stored.set_language(stream.language);
  stored.set_title(stream.title);
  stored.set_is_default(stream.is_default);
  return stored;
}

std::vector<MediaStream> StreamsOf(const LiveState& state) {
  std::vector<MediaStream> streams;
  for (const LiveState::Stream& stored : state.streams()) {
    streams.push_back({.kind = stored.video() ? plan::TrackKind::kVideo : plan::TrackKind::kAudio,
                       .label = stored.label(),
                       .stem = stored.stem(),
                       .ts_segments = state.manifest().empty(),
                       .time_base = {1, stored.timescale()},
                       .size = {stored.width(), stored.height()},
                       .pixel_aspect = {stored.aspect_num(), stored.aspect_den()},
                       .frame_rate = {stored.rate_num(), stored.rate_den()},
                       .color = {static_cast<AVColorPrimaries>(stored.primaries()),
                                 static_cast<AVColorTransferCharacteristic>(stored.transfer()),
                                 static_cast<AVColorSpace>(stored.matrix())},
                       .channels = stored.channels(),
                       .sample_rate = stored.video() ? 0 : stored.timescale(),
                       .language = stored.language(),
                       .title = stored.title(),
                       .is_default = stored.is_default()});
  }
  return streams;
}

const LiveState::Period& PeriodOf(const LiveState& state, const LiveState::Segment& segment) {
  return *std::ranges::lower_bound(state.periods(), segment.period(), {},
                                   &LiveState::Period::number);
}

Micros DurationOf(const LiveState& state, const LiveState::Segment& segment, int stream) {
  const LiveState::Track& track = segment.tracks(stream);
  const AVRational time_base{1, state.streams(stream).timescale()};
  // So that the rounding does not add up.
  return ToMicros(track.start() + track.duration(), time_base) - ToMicros(track.start(), time_base);
}

Micros DateOf(const LiveState& state, const LiveState::Segment& segment, int stream) {
  const LiveState::Period& period = PeriodOf(state, segment);
  return Micros(period.date() - period.media_start()) +
         ToMicros(segment.tracks(stream).start(), {1, state.streams(stream).timescale()});
}

Micros DurationOf(const LiveState::Period& period) {
  using std::chrono::milliseconds;
  return std::max(
      std::chrono::floor<milliseconds>(Micros(period.media_end() - period.media_start())),
      milliseconds(1));
}

Micros WindowOf(const LiveState& state) {
  return std::max<Micros>(Micros(state.window()),
                          kLeastListedTargets * std::chrono::seconds(state.target_seconds()));
}

void AddSegmentNames(const std::vector<MediaStream>& streams, const LiveState::Segment& segment,
                     std::vector<std::string>& names) {
  for (int i = 0; i < segment.tracks_size(); ++i) {
    if (segment.tracks(i).duration() > 0) names.push_back(streams[i].SegmentName(segment.number()));
  }
}

void AddPartNames(const std::vector<MediaStream>& streams, const LiveState::Segment& segment,
                  std::vector<std::string>& names) {
  for (int i = 0; i < segment.tracks_size(); ++i) {
    for (int part = 0; part < segment.tracks(i).parts_size(); ++part)
      names.push_back(streams[i].PartName(segment.number(), part));
  }
}

void AddInitNames(const std::vector<MediaStream>& streams, const LiveState::Period& period,
                  std::vector<std::string>& names) {
  for (const MediaStream& stream : streams) {
    if (!stream.ts_segments) names.push_back(stream.InitName(period.number()));
  }
}

}  // namespace transcoded::package
