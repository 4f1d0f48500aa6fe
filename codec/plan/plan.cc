#include "codec/plan/plan.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "codec/plan/container.h"
#include "codec/plan/stills_plan.h"
#include "codec/plan/track_plan.h"
#include "codec/plan/video_plan.h"

namespace transcoded {
namespace {

constexpr Micros kLongestTime = std::chrono::hours(24 * 365);

absl::Status PlanTimes(const SourceInfo& source, const Request& request, Plan& plan) {
  if (request.start < Micros(0) || request.start > kLongestTime) {
    return Error(kInvalidSpec, "the start must be between zero and a year");
  }
  if (request.duration && (*request.duration <= Micros(0) || *request.duration > kLongestTime)) {
    return Error(kInvalidSpec, "the duration must be more than zero, and at most a year");
  }
  plan.skip = request.start;
  plan.origin = source.start + request.start;
  plan.end = plan.expected_duration = request.duration;
  if (!source.duration || request.live) return absl::OkStatus();

  const Micros remaining = *source.duration - request.start;
  if (remaining <= Micros(0)) {
    return Error(kInvalidSpec,
                 absl::StrFormat("the start, %.3f s, is past the input's end at %.3f s",
                                 ToSeconds(request.start), ToSeconds(*source.duration)));
  }
  plan.expected_duration = std::min(remaining, request.duration.value_or(remaining));
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> NameFiles(const Request& request, Container container) {
  const std::string name = request.output_name.empty()
                               ? "output." + std::string(RulesOf(container).extensions.front())
                               : request.output_name;
  if (name.find_first_of(std::string("/\0", 2)) != std::string::npos || name == "." ||
      name == "..") {
    return Error(kInvalidSpec, "the output's name must be a file name without a folder");
  }
  if (request.renditions.size() <= 1) return std::vector{name};

  const size_t dot = std::min(name.rfind('.'), name.size());
  const auto allowed = [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '_'; };
  std::vector<std::string> files;
  std::set<std::string> used;
  for (const RenditionRequest& rendition : request.renditions) {
    const std::string label =
        rendition.name.empty() ? std::to_string(files.size() + 1) : rendition.name;
    if (label.size() > 64 || !std::all_of(label.begin(), label.end(), allowed)) {
      return Error(kInvalidSpec, "a rendition's name is up to 64 letters, digits, '-' and '_'");
    }
    if (!used.insert(label).second) {
      return Error(kInvalidSpec, absl::StrCat("two renditions are named \"", label, "\""));
    }
    files.push_back(absl::StrCat(name.substr(0, dot), "-", label, name.substr(dot)));
  }
  return files;
}

absl::Status PlanOutputs(const SourceInfo& source, const Request& request, const Limits& limits,
                         Plan& plan) {
  if (std::ssize(request.renditions) > limits.max_renditions) {
    return Error(kInvalidSpec,
                 absl::StrFormat("%d renditions are more than max-renditions allows (%d)",
                                 request.renditions.size(), limits.max_renditions));
  }
  if (request.live && request.renditions.size() > 1) {
    return Error(kInvalidSpec, "a live transcode makes one rendition");
  }
  ASSIGN_OR_RETURN(const std::vector<std::string> files, NameFiles(request, plan.container));
  if (source.video) {
    ASSIGN_OR_RETURN(plan.video, PlanVideo(*source.video, request));
  } else {
    plan.notes.emplace_back("the input has no video, so the output has only sound");
  }
  for (size_t i = 0; i < files.size(); ++i) {
    OutputPlan& output = plan.outputs.emplace_back(OutputPlan{.file_name = files[i]});
    if (!plan.video) continue;
    const RenditionRequest wanted =
        request.renditions.empty() ? RenditionRequest{} : request.renditions[i];
    if (wanted.codec == VideoCodec::kCopy) {
      RETURN_IF_ERROR(CheckCopy(*source.video, request, wanted, plan.container));
      continue;
    }
    ASSIGN_OR_RETURN(output.rendition,
                     PlanRendition(*plan.video, request, wanted, plan.container, limits));
    plan.video->decoded = true;
  }
  if (plan.video && plan.video->decoded && plan.video->source.has_dynamic_hdr) {
    plan.notes.emplace_back("dynamic HDR metadata (Dolby Vision or HDR10+) was dropped");
  }
  return absl::OkStatus();
}

bool IsSplittable(const SourceInfo& source, const Plan& plan) {
  // Only an index shows that a time occurs once in the file.
  const bool indexed =
      absl::StartsWith(source.container, "mov") || absl::StartsWith(source.container, "matroska");
  if (!indexed || plan.live || !plan.expected_duration || !plan.video ||
      !plan.video->source.has_timestamps)
    return false;
  if (IsStills(plan.container)) return plan.numbered_stills && plan.video->constant_rate;
  // A part knows neither how full the last one left the rate buffer, nor the keyframe grid's phase.
  return std::all_of(plan.outputs.begin(), plan.outputs.end(), [](const OutputPlan& output) {
    return output.rendition && output.rendition->encoder.rate.max_bitrate == 0 &&
           !output.rendition->keyframe_interval;
  });
}

}  // namespace

absl::StatusOr<Plan> MakePlan(const SourceInfo& source, const Request& request,
                              const Limits& limits) {
  Plan plan;
  plan.live = request.live;
  ASSIGN_OR_RETURN(plan.container, ChooseContainer(request));
  RETURN_IF_ERROR(PlanTimes(source, request, plan));
  if (IsStills(plan.container)) {
    ASSIGN_OR_RETURN(const std::vector<std::string> files, NameFiles(request, plan.container));
    RETURN_IF_ERROR(PlanStills(source, request, files.front(), limits, plan));
  } else {
    RETURN_IF_ERROR(PlanOutputs(source, request, limits, plan));
    RETURN_IF_ERROR(PlanTracks(source, request, plan));
  }
  plan.splittable = IsSplittable(source, plan);
  return plan;
}

const char* NameOf(VideoCodec codec) {
  constexpr const char* kNames[] = {"h264", "hevc", "av1", "copy", "mjpeg", "png"};
  return kNames[static_cast<size_t>(codec)];
}

}  // namespace transcoded
