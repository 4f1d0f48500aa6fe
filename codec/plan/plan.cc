#include "codec/plan/plan.h"

#include <algorithm>
#include <climits>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/errors.h"
#include "base/name_pattern.h"
#include "base/package_name.h"
#include "base/status_macros.h"
#include "codec/plan/audio_plan.h"
#include "codec/plan/auto_crop.h"
#include "codec/plan/clip_plan.h"
#include "codec/plan/container.h"
#include "codec/plan/edit_plan.h"
#include "codec/plan/effects_plan.h"
#include "codec/plan/frames_plan.h"
#include "codec/plan/image_plan.h"
#include "codec/plan/ladder.h"
#include "codec/plan/library_plan.h"
#include "codec/plan/metadata_plan.h"
#include "codec/plan/package_plan.h"
#include "codec/plan/part_plan.h"
#include "codec/plan/score_plan.h"
#include "codec/plan/shot_plan.h"
#include "codec/plan/target_plan.h"
#include "codec/plan/track_plan.h"
#include "codec/plan/video_plan.h"

namespace transcoded::plan {
namespace {

absl::Status PlanTimes(const SourceInfo& source, const Request& request, Plan& plan) {
  if (request.start < Micros(0) || request.start > kLongestTime) {
    return Error(kInvalidSpec, "the start must be between zero and a year");
  }
  if (request.duration && (*request.duration <= Micros(0) || *request.duration > kLongestTime)) {
    return Error(kInvalidSpec, "the duration must be more than zero, and at most a year");
  }
  plan.start_offset = request.start;
  plan.origin = source.start + request.start;
  plan.end = plan.expected_duration = plan.picture_end = request.duration;
  if (!source.duration || request.live) return absl::OkStatus();

  const Micros remaining = *source.duration - request.start;
  if (remaining <= Micros(0)) {
    return Error(kInvalidSpec,
                 absl::StrFormat("the start, %.3f s, is past the input's end at %.3f s",
                                 ToSeconds(request.start), ToSeconds(*source.duration)));
  }
  plan.expected_duration = std::min(remaining, request.duration.value_or(remaining));
  const std::optional<Micros> stated =
      source.video ? source.tracks[source.video->track].end : std::nullopt;
  plan.picture_end = stated > plan.origin
                         ? std::min(plan.expected_duration,
                                    std::optional(stated.value_or(Micros(0)) - plan.origin))
                         : plan.expected_duration;
  return absl::OkStatus();
}

absl::StatusOr<std::string> OutputName(const Request& request, Container container) {
  const std::string& name = request.output_name;
  if (name.empty()) return "output." + std::string(RulesOf(container).extensions.front());
  if (name.find_first_of(std::string("/\0", 2)) != std::string::npos || name == "." ||
      name == "..") {
    return Error(kInvalidSpec, "the output's name must be a file name without a folder");
  }
  return name;
}

absl::StatusOr<std::vector<std::string>> LabelRenditions(const Request& request) {
  const auto allowed = [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '_'; };
  std::vector<std::string> labels;
  for (const RenditionRequest& rendition : request.renditions) {
    const std::string label =
        rendition.name.empty() ? std::to_string(labels.size() + 1) : rendition.name;
    if (label.size() > 64 || !std::all_of(label.begin(), label.end(), allowed)) {
      return Error(kInvalidSpec, "a rendition's name is up to 64 letters, digits, '-' and '_'");
    }
    if (std::count(labels.begin(), labels.end(), label) > 0) {
      return Error(kInvalidSpec, absl::StrCat("two renditions are named \"", label, "\""));
    }
    labels.push_back(label);
  }
  return labels;
}

absl::Status NameVariants(const std::string& name, const Request& request, Plan& plan) {
  if (!plan.package && request.renditions.size() == 1 && !(request.ladder && plan.video)) {
    plan.variants.push_back({name});
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const std::vector<std::string> labels, LabelRenditions(request));
  const std::string stem(StemOf(name));
  for (const std::string& label : labels) {
    if (!plan.package) {
      plan.variants.push_back({absl::StrCat(stem, "-", label, name.substr(stem.size()))});
      continue;
    }
    // The "v" keeps any rendition's name from being an audio or subtitle track's.
    const std::string member = plan.video ? "v" + label : TrackLabel(TrackKind::kAudio, 1);
    plan.variants.push_back(
        {.file_name = MediaPlaylistName(plan.package->prefix + member), .label = member});
  }
  return absl::OkStatus();
}

// Leaves the request with one rendition for each variant.
absl::Status ChooseRenditions(const Limits& limits, Request& request, Plan& plan) {
  if (request.ladder && plan.video) {
    ASSIGN_OR_RETURN(request.renditions, ExpandLadder(*plan.video, request, plan.notes));
  }
  if (request.renditions.empty() || (!plan.video && IsPackage(plan.container))) {
    request.renditions.resize(1);
  }
  if (std::ssize(request.renditions) > limits.max_renditions) {
    return Error(kInvalidSpec,
                 absl::StrFormat("%d renditions are more than max-renditions allows (%d)",
                                 request.renditions.size(), limits.max_renditions));
  }
  if (request.live && (request.renditions.size() > 1 || request.ladder) &&
      !IsPackage(plan.container)) {
    return Error(kInvalidSpec, "a live transcode makes one rendition, unless it is HLS or DASH");
  }
  return absl::OkStatus();
}

absl::Status PlanVariants(const SourceInfo& source, const std::string& name, Request request,
                          const Limits& limits, Plan& plan) {
  plan.audio_only = NamesAudioFile(request, plan.container);
  if (!source.video) {
    plan.notes.Add("the input has no video, so the output has only sound");
  } else if (plan.audio_only) {
    plan.notes.Add("the output has only sound, as its name asks");
  } else {
    ASSIGN_OR_RETURN(plan.video, PlanVideo(*source.video, request));
  }
  RETURN_IF_ERROR(ChooseRenditions(limits, request, plan));
  if (plan.clip_duration)
    RETURN_IF_ERROR(PutKeyframesAtCuts(*plan.clip_duration, request.renditions.front()));
  if (request.poster) request.packaging.poster = true;
  if (IsPackage(plan.container)) {
    const auto rate = plan.video ? std::optional(plan.video->frame_rate) : std::nullopt;
    ASSIGN_OR_RETURN(plan.package, PlanPackage(name, plan.container, rate, request));
  }
  RETURN_IF_ERROR(NameVariants(name, request, plan));
  for (size_t i = 0; plan.video && source.video && i < plan.variants.size(); ++i) {
    VariantPlan& variant = plan.variants[i];
    const RenditionRequest& wanted = request.renditions[i];
    if (wanted.codec == VideoCodec::kCopy) {
      RETURN_IF_ERROR(CheckCopy(*plan.video, source.tracks[source.video->track].structure, request,
                                wanted, plan.container));
      continue;
    }
    ASSIGN_OR_RETURN(variant.rendition,
                     PlanRendition(*plan.video, request.live, wanted, plan.container, limits));
    if (request.packaging.low_latency) variant.rendition.value().encoder.spare_delay_frames = 0;
    if (const RateControl& rate = variant.rendition.value().encoder.rate;
        wanted.bitrate > rate.bitrate && !wanted.level.empty()) {
      plan.notes.Add(absl::StrFormat("the bitrate was lowered to %d kbit/s, which level %s allows",
                                     rate.bitrate / 1000, wanted.level));
    }
    plan.video->decoded = true;
  }
  if (plan.clip_by_shot) RETURN_IF_ERROR(PlanShotMarks(limits, plan));
  if (request.packaging.poster) plan.poster = PosterRequest(plan, request);
  return request.sprite_interval ? AddSpritesToPackage(source, request, name, limits, plan)
                                 : absl::OkStatus();
}

// A rendition's name, a still's number or a draft's marks make a name longer than it was given.
absl::Status CheckNameLengths(const Plan& plan) {
  std::vector<std::string> names;
  for (const VariantPlan& variant : plan.variants) {
    const auto pattern = plan.numbered_stills || plan.IsClips()
                             ? NamePattern::Parse(variant.file_name)
                             : std::nullopt;
    names.push_back(pattern ? pattern->Name(plan.IsClips() ? kMostClips : 1) : variant.file_name);
  }
  if (const std::optional<PackagePlan>& package = plan.package) {
    names.insert(names.end(), {package->poster, "." + package->playlist + ".new"});
  }
  for (const std::string& name : names) {
    if (name.size() <= NAME_MAX) continue;
    return Error(kInvalidSpec,
                 absl::StrFormat("the output's name is %d bytes too long, with what is added to it",
                                 name.size() - NAME_MAX));
  }
  return absl::OkStatus();
}

absl::Status CheckSomethingIsLeft(const Request& request, const Plan& plan) {
  if (plan.video || !plan.tracks.empty()) return absl::OkStatus();
  if (request.audio.codec == AudioCodec::kNone) {
    return Error(kInvalidSpec, absl::StrCat(plan.audio_only ? "the output" : "the input",
                                            " has no video, so without audio nothing is left"));
  }
  return Error(kBadInput, absl::StrCat("the input has no ", plan.audio_only ? "" : "video or ",
                                       "sound that can be read"));
}

absl::Status PlanOutput(const SourceInfo& source, const Request& request, const Limits& limits,
                        Plan& plan) {
  ASSIGN_OR_RETURN(plan.container, ChooseContainer(request));
  RETURN_IF_ERROR(PlanTimes(source, request, plan));
  ASSIGN_OR_RETURN(const std::string name, OutputName(request, plan.container));
  if (request.clip_duration || request.clip_by_shot)
    RETURN_IF_ERROR(PlanClips(request, name, plan));
  if (IsStills(plan.container) || IsAnimation(plan.container) || plan.IsArray() ||
      (request.sprite_interval && !IsPackage(plan.container))) {
    RETURN_IF_ERROR(PlanImages(source, request, name, limits, plan));
    RETURN_IF_ERROR(PlanEffects(source, request, plan));
  } else if (plan.container == Container::kScores) {
    RETURN_IF_ERROR(PlanComparison(source, request, name, limits, plan));
  } else if (plan.container == Container::kShots) {
    RETURN_IF_ERROR(PlanShotList(source, request, name, limits, plan));
  } else if (IsSubtitleFile(plan.container)) {
    RETURN_IF_ERROR(PlanSubtitleFile(source, request, name, plan));
    RETURN_IF_ERROR(PlanEffects(source, request, plan));
  } else {
    RETURN_IF_ERROR(PlanVariants(source, name, request, limits, plan));
    RETURN_IF_ERROR(PlanAudio(source, request, plan));
    RETURN_IF_ERROR(CheckSomethingIsLeft(request, plan));
    RETURN_IF_ERROR(PlanEffects(source, request, plan));
    RETURN_IF_ERROR(PlanOtherTracks(source, request, plan));
    WarnOfUnusedTracks(source, request, plan);
    PlanMetadata(source, plan);
  }
  RETURN_IF_ERROR(PlanScores(request, plan));
  RETURN_IF_ERROR(CheckNameLengths(plan));
  WarnOfUnfollowed(source, request, plan);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Plan> MakePlan(const SourceInfo& source, const Request& request,
                              const Limits& limits) {
  if (request.crop_auto) {
    ASSIGN_OR_RETURN(const Request cropped, ResolveAutoCrop(source, request));
    return MakePlan(source, cropped, limits);
  }
  Plan plan;
  plan.live = request.live;
  plan.strict = request.strict;
  plan.keep_metadata = request.keep_metadata;
  ASSIGN_OR_RETURN(plan.skipped, ReasonToSkip(source, request));
  if (!plan.skipped.empty()) {
    ASSIGN_OR_RETURN(plan.container, ChooseContainer(request));
    ASSIGN_OR_RETURN(plan.variants.emplace_back().file_name, OutputName(request, plan.container));
    return plan;
  }
  if (plan.live && plan.strict) {
    return Error(kInvalidSpec,
                 "a live stream cannot be strict, as its output is gone before a loss is known");
  }
  RETURN_IF_ERROR(CheckEffects(request));
  if (request.pieces.empty()) {
    RETURN_IF_ERROR(PlanOutput(source, request, limits, plan));
  } else {
    Request of_joined = request;
    ASSIGN_OR_RETURN(const SourceInfo joined, PlanPieces(source, of_joined, plan));
    RETURN_IF_ERROR(PlanOutput(joined, of_joined, limits, plan));
  }
  RETURN_IF_ERROR(CheckLibraryOptions(request, plan));
  RETURN_IF_ERROR(PlanTargets(request, plan));
  if (plan.strict) RETURN_IF_ERROR(plan.notes.CheckNothingIsLost());
  plan.splittable = IsSplittable(source, plan);
  return plan;
}

absl::StatusOr<std::vector<Plan>> PlanJob(const SourceInfo& source,
                                          std::span<const Request> requests, const Limits& limits) {
  std::vector<Plan> plans;
  for (const Request& request : requests) {
    absl::StatusOr<Plan> plan = MakePlan(source, request, limits);
    if (!plan.ok()) {
      return requests.size() == 1 ? plan.status() : WhileDoing(request.output_name, plan.status());
    }
    plan->output = plans.size();
    plans.push_back(*std::move(plan));
  }
  for (size_t output = 0; output < requests.size(); ++output) {
    const std::optional<Request> poster = plans[output].poster;
    if (!poster) continue;
    ASSIGN_OR_RETURN(plans.emplace_back(), MakePlan(source, *poster, limits));
    plans.back().output = output;
  }
  if (plans.size() == 1) KeepScoredFieldsWoven(plans.front());
  RETURN_IF_ERROR(CheckCopiedPieces(plans));
  RETURN_IF_ERROR(CheckListedFrames(plans));
  if (!CanShareCuts(plans)) {
    for (Plan& plan : plans) plan.splittable = false;
  }
  return plans;
}

const char* NameOf(VideoCodec codec) {
  constexpr const char* kNames[] = {"h264", "hevc", "av1",  "copy",     "vp9",     "mjpeg",
                                    "png",  "gif",  "webp", "rawvideo", "rawvideo"};
  return kNames[static_cast<size_t>(codec)];
}

}  // namespace transcoded::plan
