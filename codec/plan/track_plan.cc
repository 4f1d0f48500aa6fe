#include "codec/plan/track_plan.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/errors.h"
#include "codec/plan/container.h"
#include "codec/plan/language.h"

extern "C" {
#include <libavformat/avformat.h>
}

namespace transcoded::plan {
namespace {

void PlanSubtitle(int index, const TrackInfo& track, Plan& plan) {
  const ContainerRules& rules = RulesOf(plan.container);
  TrackPlan subtitle{.track = index, .kind = TrackKind::kSubtitle};
  if (plan.live && plan.package) {
    WarnOfDroppedTrack(index, track, "live HLS and DASH carry no subtitle tracks", plan);
  } else if (!plan.pieces.empty() && !track.is_text) {
    WarnOfDroppedTrack(index, track, "subtitles that are pictures cannot be cut into pieces", plan);
  } else if (plan.IsClips()) {
    WarnOfDroppedTrack(index, track, "clips carry no subtitle tracks", plan);
  } else if (rules.HoldsSubtitle(track.codec)) {
    plan.tracks.push_back(subtitle);
  } else if (track.is_text && track.decodable && !rules.text_subtitle.empty()) {
    subtitle.encoder = rules.text_subtitle;
    plan.tracks.push_back(subtitle);
  } else {
    WarnOfDroppedTrack(index, track, absl::StrCat(rules.label, " cannot hold these subtitles"),
                       plan);
  }
}

void PlanData(int index, const TrackInfo& track, Plan& plan) {
  if (track.is_attachment && track.has_header && plan.container == Container::kMkv) {
    plan.attachments.push_back(index);
  } else if (!track.lists_chapters && !track.is_timecode && track.codec != "dvd_nav_packet" &&
             !(plan.live && plan.package && track.codec == "scte_35")) {
    WarnOfDroppedTrack(index, track, "it is a data track", plan);
  }
}

void PlanCover(int index, const TrackInfo& track, Plan& plan) {
  constexpr Container kHolders[] = {Container::kMp4, Container::kMkv, Container::kMp3,
                                    Container::kFlac};
  if (!plan.keep_metadata) return WarnOfDroppedTrack(index, track, "it is cover art", plan);
  // Chapters' thumbnails are a track of many pictures.
  const bool is_one_picture = (track.flags & AV_DISPOSITION_TIMED_THUMBNAILS) == 0;
  if (is_one_picture && (track.codec == "mjpeg" || track.codec == "png") &&
      std::ranges::count(kHolders, plan.container) > 0) {
    plan.covers.push_back(index);
  } else {
    WarnOfDroppedTrack(index, track, "this output cannot hold this cover art", plan);
  }
}

std::vector<int> SelectSubtitles(const SourceInfo& source, const SubtitleRequest& wanted) {
  if (wanted.none) return {};
  return wanted.languages.empty()
             ? TracksOfKind(source, TrackKind::kSubtitle)
             : TracksInLanguages(source, TracksOfKind(source, TrackKind::kSubtitle),
                                 wanted.languages);
}

std::string NoSuchSubtitles(const SourceInfo& source, const SubtitleRequest& wanted) {
  return absl::StrCat("no subtitle track is in ", absl::StrJoin(wanted.languages, " or "),
                      ": the input has ",
                      LanguagesOf(source, TracksOfKind(source, TrackKind::kSubtitle)));
}

absl::Status PlanSidecars(const SourceInfo& source, const Request& request, Plan& plan) {
  for (const SubtitleFile& file : request.subtitles.files) {
    const size_t planned = plan.tracks.size();
    if (!plan.audio_only) PlanSubtitle(0, source.Input(file.input).tracks.front(), plan);
    if (plan.tracks.size() == planned) {
      return Error(kInvalidSpec, absl::StrCat("this output cannot hold the subtitles ", file.input,
                                              " as a track: --burn-subtitles draws them"));
    }
    plan.tracks.back().input = file.input;
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<int> TracksOfKind(const SourceInfo& source, TrackKind kind) {
  std::vector<int> tracks;
  for (int index = 0; index < std::ssize(source.tracks); ++index) {
    const TrackInfo& track = source.tracks[index];
    if (track.kind == kind && track.role == TrackRole::kOwn) tracks.push_back(index);
  }
  return tracks;
}

bool IsForced(const TrackInfo& track) { return (track.flags & AV_DISPOSITION_FORCED) != 0; }

int FullestSubtitles(const SourceInfo& source, const std::vector<int>& tracks) {
  const auto full =
      std::ranges::find_if(tracks, [&](int track) { return !IsForced(source.tracks[track]); });
  return full != tracks.end() ? *full : tracks.front();
}

absl::Status PlanSubtitleFile(const SourceInfo& source, const Request& request,
                              const std::string& file_name, Plan& plan) {
  plan.variants.push_back({file_name});
  if (request.subtitles.files.size() > 1)
    return Error(kInvalidSpec, "a subtitle file holds one track");
  if (!request.subtitles.files.empty()) return PlanSidecars(source, request, plan);
  std::vector<int> tracks = SelectSubtitles(source, request.subtitles);
  if (tracks.empty() && !request.subtitles.languages.empty())
    return Error(kInvalidSpec, NoSuchSubtitles(source, request.subtitles));
  if (request.subtitles.none)
    return Error(kInvalidSpec, "without subtitles, nothing is left of a subtitle file");
  if (tracks.empty()) {
    return Error(kBadInput, absl::StrCat("the input has no subtitle track",
                                         plan.container == Container::kVtt
                                             ? "; for an index of thumbnails, give --sprites"
                                             : ""));
  }
  std::erase_if(tracks, [&](int track) {
    return !source.tracks[track].is_text || !source.tracks[track].decodable;
  });
  if (tracks.empty())
    return Error(kBadInput, "the subtitles are pictures, which cannot be turned into text");
  const int chosen = FullestSubtitles(source, tracks);
  if (tracks.size() > 1) {
    plan.notes.Add(absl::StrFormat(
        "the subtitles are track %d (%s) of several: --subtitle-lang chooses another", chosen,
        LanguagesOf(source, {chosen})));
  }
  PlanSubtitle(chosen, source.tracks[chosen], plan);
  return absl::OkStatus();
}

absl::Status PlanOtherTracks(const SourceInfo& source, const Request& request, Plan& plan) {
  if (!plan.audio_only) {
    const std::vector<int> subtitles = SelectSubtitles(source, request.subtitles);
    const std::optional<BurnPlan> burn = plan.video ? plan.video->effects.burn : std::nullopt;
    for (const int index : subtitles) {
      if (!burn || !burn->input.empty() || burn->track != index)
        PlanSubtitle(index, source.tracks[index], plan);
    }
    if (subtitles.empty() && !request.subtitles.languages.empty())
      plan.notes.Add(NoSuchSubtitles(source, request.subtitles));
  }
  for (int index = 0; index < std::ssize(source.tracks); ++index) {
    const TrackInfo& track = source.tracks[index];
    if (track.role != TrackRole::kOwn) continue;
    if (track.kind == TrackKind::kCoverArt) PlanCover(index, track, plan);
    if (plan.audio_only) continue;
    if (track.kind == TrackKind::kData) PlanData(index, track, plan);
    if (track.kind == TrackKind::kVideo && !(source.video && source.video->track == index)) {
      WarnOfDroppedTrack(index, track, "only the main video is transcoded", plan);
    }
  }
  return PlanSidecars(source, request, plan);
}

void WarnOfUnfollowed(const SourceInfo& source, const Request& request, Plan& plan) {
  std::set<int> other_programs;
  for (const TrackInfo& track : source.tracks) {
    if (track.role == TrackRole::kOtherProgram) other_programs.insert(track.program);
  }
  if (!other_programs.empty() && !request.program) {
    plan.notes.Warn(Warning::kTrackDropped,
                    absl::StrCat("other programmes were dropped (",
                                 absl::StrJoin(other_programs, ", "), "): --program chooses one"));
  }
  std::vector<int> used;
  if (plan.video) used.push_back(plan.video->source.track);
  for (const TrackPlan& track : plan.tracks) {
    if (track.input.empty()) used.push_back(track.track);
  }
  for (const int index : used) {
    if (!source.tracks[index].structure.unfollowed_edits) continue;
    plan.notes.Warn(
        Warning::kEditsIgnored,
        absl::StrFormat("the edit list of track %d was not followed in full: it changes "
                        "the speed, freezes, or cuts a fragmented file",
                        index));
  }
}

void WarnOfDroppedTrack(int index, const TrackInfo& track, const std::string& why, Plan& plan) {
  const Warning warning = track.kind == TrackKind::kCoverArt ? Warning::kCoverArtDropped
                          : track.kind == TrackKind::kData   ? Warning::kDataTrackDropped
                                                             : Warning::kTrackDropped;
  plan.notes.Warn(warning,
                  absl::StrFormat("track %d (%s) was dropped: %s", index, track.codec, why));
}

}  // namespace transcoded::plan
