#include "codec/channel/remux_plan.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/errors.h"

namespace transcoded::channel {
namespace {

// The track of `source` that takes the place of `track` in `first`.
std::optional<int> Counterpart(const plan::SourceInfo& first, int track,
                               const plan::SourceInfo& source) {
  const plan::TrackKind kind = first.tracks[track].kind;
  const auto alike = [&](const plan::TrackInfo& other) {
    return other.kind == kind && other.role == plan::TrackRole::kOwn;
  };
  auto earlier = std::count_if(first.tracks.begin(), first.tracks.begin() + track, alike);
  for (int index = 0; index < std::ssize(source.tracks); ++index) {
    if (alike(source.tracks[index]) && earlier-- == 0) return index;
  }
  return std::nullopt;
}

bool CanContinue(const plan::TrackPlan& plan, const plan::TrackInfo& first,
                 const plan::TrackInfo& now) {
  if (plan.kind == plan::TrackKind::kAudio && !plan.encoder.empty()) {
    return now.decodable && now.channels > 0 && now.sample_rate > 0;
  }
  return now.codec == first.codec && now.channels == first.channels &&
         now.sample_rate == first.sample_rate && now.has_header == first.has_header;
}

// The same plan for the tracks of `source`; unset if it lacks one.
std::optional<plan::TrackPlan> Continue(plan::TrackPlan plan, const plan::SourceInfo& first,
                                        const plan::SourceInfo& source) {
  const auto replace = [&](int& track) {
    const std::optional<int> index = Counterpart(first, track, source);
    if (!index || !CanContinue(plan, first.tracks[track], source.tracks[*index])) return false;
    // Each joined track must fill the same channels again.
    if (!plan.joined.empty() && first.tracks[track].channels != source.tracks[*index].channels) {
      return false;
    }
    track = *index;
    return true;
  };
  if (!replace(plan.track) || !std::ranges::all_of(plan.joined, replace)) return std::nullopt;
  return plan;
}

}  // namespace

absl::StatusOr<Remux> PlanRemux(const plan::ChannelLayout& layout, const plan::SourceInfo& first,
                                const plan::SourceInfo& source, plan::Notes& notes) {
  const plan::Plan& plan = layout.ingest;
  Remux remux{plan};
  remux.plan.tracks.clear();
  int channel_track = 0;
  if (remux.plan.video) {
    if (!source.video) return Error(kBadInput, "it has no video");
    const std::string& codec = source.video->codec;
    const auto takes = [&](const plan::ChannelLayout::Output& one) {
      return one.TakesVideo(codec);
    };
    if (std::ranges::none_of(layout.outputs, takes))
      return Error(
          kBadInput,
          "its video is in another codec, and cannot be copied until the channel is started again");
    for (const plan::ChannelLayout::Output& output : layout.outputs) {
      if (output.plan.video && !takes(output))
        notes.Add(absl::StrCat("an output that copies the video pauses while that is ", codec));
    }
    remux.plan.video->source = *source.video;
    remux.channel_tracks.push_back(channel_track++);
  }
  for (const plan::TrackPlan& track : plan.tracks) {
    if (const std::optional<plan::TrackPlan> continued = Continue(track, first, source)) {
      remux.plan.tracks.push_back(*continued);
      remux.channel_tracks.push_back(channel_track);
    } else {
      notes.Warn(plan::Warning::kTrackDropped,
                 absl::StrCat("track ", track.track,
                              " pauses: the source came back without it, or in another format"));
    }
    ++channel_track;
  }
  if (remux.channel_tracks.empty()) return Error(kBadInput, "it has none of the channel's tracks");
  return remux;
}

}  // namespace transcoded::channel
