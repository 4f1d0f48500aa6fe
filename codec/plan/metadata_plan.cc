#include "codec/plan/metadata_plan.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "codec/plan/container.h"
#include "codec/plan/dynamic_hdr_plan.h"
#include "codec/plan/tags.h"

extern "C" {
#include <libavformat/avformat.h>
#include <libavutil/timecode.h>
}

namespace transcoded::plan {
namespace {

using Names = std::vector<std::string>;

// The names are the file's own bytes, so there may be any number, of any length.
void WarnOfDropped(const std::string& owner, Names names, Plan& plan) {
  constexpr size_t kMostNames = 12;
  constexpr size_t kLongestName = 64;
  if (names.empty()) return;
  if (const size_t count = names.size(); count > kMostNames) {
    names.resize(kMostNames);
    names.push_back(absl::StrCat("and ", count - kMostNames, " more"));
  }
  for (std::string& name : names) name.resize(std::min(name.size(), kLongestName));
  plan.notes.Warn(
      Warning::kMetadataDropped,
      absl::StrCat("metadata of ", owner,
                   " was dropped, as this output cannot hold it: ", absl::StrJoin(names, ", ")));
}

template <class Judge>
Names TagsNotHeld(const Names& tags, Judge fate_of, Plan& plan) {
  Names dropped;
  for (const std::string& name : tags) {
    const TagFate fate = fate_of(name);
    if (fate == TagFate::kNotHeld) dropped.push_back(name);
    if (fate == TagFate::kPrivate) {
      plan.notes.Warn(Warning::kMetadataDropped, "the location tag was dropped, for privacy");
    }
  }
  return dropped;
}

int FlagsHeldBy(Container container) {
  constexpr int kForImpaired = AV_DISPOSITION_HEARING_IMPAIRED | AV_DISPOSITION_VISUAL_IMPAIRED;
  constexpr int kRoles =
      AV_DISPOSITION_FORCED | AV_DISPOSITION_COMMENT | AV_DISPOSITION_DUB | kForImpaired;
  if (container == Container::kMkv) return kRoles | AV_DISPOSITION_ORIGINAL;
  if (container == Container::kMp4) return kRoles;
  if (container == Container::kTs) return kForImpaired;
  return container == Container::kWebm || IsPackage(container) ? AV_DISPOSITION_FORCED : 0;
}

void AccountForTrack(int index, const TrackInfo& track, Plan& plan) {
  Names dropped = TagsNotHeld(
      track.tags,
      [&](const std::string& name) {
        return FateOfTrackTag(name, plan.container, plan.keep_metadata);
      },
      plan);
  const int lost = track.flags & FlagsHeldBy(Container::kMkv) & ~FlagsHeldBy(plan.container);
  for (int flag = 1; flag <= lost; flag <<= 1) {
    if ((lost & flag) != 0)
      dropped.push_back(absl::StrCat(av_disposition_to_string(flag), " flag"));
  }
  for (const AVPacketSideDataType type : track.side_data) {
    const char* name = av_packet_side_data_name(type);
    dropped.emplace_back(name != nullptr ? name : "unknown side data");
  }
  WarnOfDropped(absl::StrCat("track ", index), std::move(dropped), plan);
}

// The timecode `skip` later, with its frames counted at the new rate. Empty if it is none.
std::string MovedTimecode(const std::string& text, AVRational rate, Micros skip,
                          AVRational new_rate) {
  AVTimecode timecode;
  if (av_timecode_init_from_string(&timecode, rate, text.c_str(), nullptr) < 0) return "";
  const int64_t skipped = av_rescale_q_rnd((skip - kRoundingSlack).count(), kMicrosTimeBase,
                                           av_inv_q(rate), AV_ROUND_UP);
  if (skipped > INT_MAX / 2) return "";
  char buffer[AV_TIMECODE_STR_SIZE];
  timecode.flags |= AV_TIMECODE_FLAG_24HOURSMAX;
  const std::string moved =
      av_timecode_make_string(&timecode, buffer, static_cast<int>(std::max<int64_t>(skipped, 0)));
  const size_t mark = moved.find_last_of(":;");
  // The header of QuickTime's timecode track has one byte for the rate.
  const int64_t whole_rate = std::lround(av_q2d(new_rate));
  int frame = 0;
  if (whole_rate < 1 || whole_rate > UINT8_MAX ||
      !absl::SimpleAtoi(moved.substr(mark + 1), &frame)) {
    return "";
  }
  const bool drops_frames = moved[mark] == ';' && whole_rate % 30 == 0 && new_rate.den != 1;
  return absl::StrFormat("%s%c%02d", moved.substr(0, mark), drops_frames ? ';' : ':',
                         frame * whole_rate / timecode.fps);
}

void PlanTimecode(const SourceInfo& source, const VideoPlan& video, Plan& plan) {
  if (source.timecode.empty()) return;
  // A fragmented MP4's header is written before its timecode track has a sample.
  const bool is_held =
      IsMatroskaFamily(plan.container) || (IsQuickTimeFamily(plan.container) && !plan.live);
  if (is_held && !plan.IsClips()) {
    plan.timecode = MovedTimecode(source.timecode, video.source.frame_rate, plan.start_offset,
                                  video.frame_rate);
  }
  if (plan.timecode.empty()) WarnOfDropped("the video", {"timecode"}, plan);
}

// A mark such as "360 degrees" is true only of the whole picture.
bool ShowsWholePicture(const VideoPlan& video, const VariantPlan& variant) {
  const VideoInfo& source = video.source;
  if (!variant.rendition) return true;
  const Geometry& geometry = variant.rendition->geometry;
  const Layout layout = geometry.LayoutFor(source.shape);
  const Size shown = source.aperture ? source.aperture->size() : source.shape.size;
  // An odd last row or column is always left out.
  return !video.crop && layout.orientation.IsUpright() &&
         layout.target == Rect::Of(geometry.output().size) &&
         layout.source.width >= shown.width - 1 && layout.source.height >= shown.height - 1;
}

void PlanPictureInfo(const VideoPlan& video, VariantPlan& variant, Plan& plan) {
  const VideoInfo& source = video.source;
  const auto warn = [&](const char* what, const char* why) {
    plan.notes.Warn(Warning::kPictureInfoDropped, absl::StrCat(what, " was dropped", why));
  };
  constexpr const char* kNotHeld = ": this output cannot hold it";
  const bool holds_marks = plan.container == Container::kMp4 || IsMatroskaFamily(plan.container);
  const auto keep = [&](Marking marking, AVPacketSideDataType type, const char* what) {
    if (marking == Marking::kNone) return;
    if (marking == Marking::kRare || !holds_marks) {
      warn(what, kNotHeld);
    } else if (!ShowsWholePicture(video, variant)) {
      warn(what, ": the picture is cropped, turned or has bars");
    } else {
      variant.side_data.push_back(type);
    }
  };
  keep(source.extras.projection, AV_PKT_DATA_SPHERICAL, "the mark of 360-degree video");
  keep(source.extras.stereo, AV_PKT_DATA_STEREO3D, "the mark of 3D video");
  if (variant.rendition) {
    PlanDynamicHdr(video, *variant.rendition, plan);
    if (source.extras.transparency) warn("the picture's transparency", "");
    if (source.extras.stereo_in_bitstream) warn("what the video says of a second view (3D)", "");
    return;
  }
  if (source.aperture && !HoldsCrop(plan.container)) {
    warn("the container's crop", ", so a border shows: this output cannot hold it");
  }
  const bool cmaf = plan.package && !plan.package->ts_segments;
  if (source.extras.dolby_vision_record && !holds_marks && !cmaf) {
    warn("the mark of Dolby Vision", kNotHeld);
  }
  // VP8 and VP9 have it beside the video, in a way that only Matroska knows.
  if (source.extras.transparency && source.codec.starts_with("vp") &&
      !IsMatroskaFamily(plan.container)) {
    warn("the picture's transparency", kNotHeld);
  }
}

void PlanChapters(const SourceInfo& source, Plan& plan) {
  if (source.chapters.empty()) return;
  if (!RulesOf(plan.container).holds_chapters || plan.live || plan.IsClips()) {
    plan.notes.Warn(Warning::kChaptersDropped,
                    "the chapters were dropped: this output cannot hold them");
    return;
  }
  for (const auto& [time, title] : source.chapters) {
    const TimeRange kept{std::max(time.start - plan.origin, Micros(0)),
                         std::min(time.end - plan.origin, plan.end.value_or(Micros::max()))};
    if (time.start >= Micros(0) && kept.end > kept.start) plan.chapters.push_back({kept, title});
  }
}

}  // namespace

void PlanMetadata(const SourceInfo& source, Plan& plan) {
  PlanChapters(source, plan);
  plan.named_tags = !plan.keep_metadata && PrefersNamedTags(source.tags, plan.container);
  const auto fate_of = [&](const std::string& name) { return FateOfFileTag(name, plan); };
  WarnOfDropped("the file", TagsNotHeld(source.tags, fate_of, plan), plan);
  if (const std::optional<VideoPlan>& video = plan.video) {
    AccountForTrack(video->source.track, source.tracks[video->source.track], plan);
    PlanTimecode(source, *video, plan);
    if (video->source.extras.guessed_aspect) {
      plan.notes.Add(
          "the input does not say whether its size on screen includes the border that it crops; if "
          "the picture's shape is wrong, give --size with --fit stretch");
    }
    for (VariantPlan& variant :
         std::span(plan.variants).first(plan.variants.size() - (plan.sprites ? 1 : 0)))
      PlanPictureInfo(*video, variant, plan);
  } else if (!source.timecode.empty()) {
    WarnOfDropped("the file", {"timecode"}, plan);
  }
  for (const TrackPlan& track : plan.tracks) {
    AccountForTrack(track.track, source.Input(track.input).tracks[track.track], plan);
  }
}

}  // namespace transcoded::plan
