#include "codec/plan/track_plan.h"

#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "codec/plan/container.h"

namespace transcoded::plan {
namespace {

void PlanSubtitle(int index, const TrackInfo& track, Plan& plan) {
  const ContainerRules& rules = RulesOf(plan.container);
  TrackPlan subtitle{.track = index, .kind = TrackKind::kSubtitle};
  if (plan.live && plan.package) {
    WarnOfDroppedTrack(index, track, "live HLS and DASH carry no subtitle tracks", plan);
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
  } else if (!track.lists_chapters && !track.is_timecode && track.codec != "dvd_nav_packet") {
    WarnOfDroppedTrack(index, track, "it is a data track", plan);
  }
}

}  // namespace

void PlanOtherTracks(const SourceInfo& source, Plan& plan) {
  for (int index = 0; index < std::ssize(source.tracks); ++index) {
    const TrackInfo& track = source.tracks[index];
    if (track.role != TrackRole::kOwn) continue;
    if (track.kind == TrackKind::kCoverArt)
      WarnOfDroppedTrack(index, track, "it is cover art", plan);
    if (plan.audio_only) continue;
    if (track.kind == TrackKind::kSubtitle) PlanSubtitle(index, track, plan);
    if (track.kind == TrackKind::kData) PlanData(index, track, plan);
    if (track.kind == TrackKind::kVideo && !(source.video && source.video->track == index)) {
      WarnOfDroppedTrack(index, track, "only the main video is transcoded", plan);
    }
  }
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
  for (const TrackPlan& track : plan.tracks) used.push_back(track.track);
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
