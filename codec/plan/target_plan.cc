#include "codec/plan/target_plan.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/errors.h"
#include "base/status_macros.h"

namespace transcoded::plan {
namespace {

// A stretch's packets wait in memory. The encoders would make a keyframe at this length anyway.
constexpr int kStretchFrames = EncoderSettings().gop_frames;
// For a stated frame rate that is extreme, or wrong.
constexpr Micros kLeastFullStretch = std::chrono::seconds(4);
constexpr Micros kMostFullStretch = std::chrono::seconds(60);
// What lies between keyframes that are further apart may be too much to hold.
constexpr Micros kLongestKeptInterval = std::chrono::seconds(20);

// A rung must score this much more than the one below, which must take at most this share of its
// bytes.
constexpr double kLeastRungGain = 1;
constexpr double kMostRungShare = 0.9;

// Above it, SVT-AV1's slow presets write another sequence header, and a track has only one.
constexpr double kWorstSlowAv1Quality = 57;

bool WantsTarget(const RenditionRequest& wanted) { return wanted.target_vmaf.has_value(); }

bool EncodesVideo(const Plan& plan) {
  const Container container = plan.container;
  return plan.video && (IsQuickTimeFamily(container) || IsMatroskaFamily(container) ||
                        container == Container::kTs || IsPackage(container));
}

// What neither a target nor a size can be given to. Null if nothing is in the way.
const char* WhatIsUnfit(const Request& request, const Plan& plan) {
  const std::pair<bool, const char*> conflicts[] = {
      {request.live, "a live stream, which is encoded only once"},
      {plan.IsImages(), "stills or an animation"},
      {!EncodesVideo(plan), "an output that has no encoded video"},
      {request.CopiesVideo(), "copied video: choose a codec"},
      {std::ranges::any_of(request.renditions, NamesConstantQp), "video with a constant QP"},
      {std::ranges::any_of(plan.variants,
                           [](const VariantPlan& variant) {
                             return variant.rendition &&
                                    variant.rendition->encoder.rate.bitrate != 0;
                           }),
       "video with an average bitrate, though it can have a maximum"}};
  for (const auto& [conflict, what] : conflicts) {
    if (conflict) return what;
  }
  return nullptr;
}

absl::Status PlanMaxSize(const Request& request, Plan& plan) {
  if (request.max_size < 0) return Error(kInvalidSpec, "the maximum size cannot be negative");
  const char* unfit = WhatIsUnfit(request, plan);
  if (unfit == nullptr && (plan.package || plan.variants.size() > 1 || plan.IsClips()))
    unfit = "an output of several files, such as a ladder or clips";
  if (unfit != nullptr)
    return Error(kInvalidSpec, absl::StrCat("a maximum size cannot be given to ", unfit));
  plan.max_size = request.max_size;
  return absl::OkStatus();
}

absl::Status CheckTarget(const Request& request, const Plan& plan) {
  if (const char* unfit = WhatIsUnfit(request, plan))
    return Error(kInvalidSpec, absl::StrCat("a target VMAF cannot be given to ", unfit));
  for (const RenditionRequest& wanted : request.renditions) {
    if (!wanted.target_vmaf)
      return Error(kInvalidSpec, "all of an output's renditions need a target VMAF, if one has it");
    if (!(*wanted.target_vmaf >= 1 && *wanted.target_vmaf <= 100))
      return Error(kInvalidSpec, "the target VMAF must be from 1 to 100");
  }
  return absl::OkStatus();
}

Micros FullStretchOf(const Plan& plan) {
  return std::clamp(ToMicros(kStretchFrames, av_inv_q(plan.video.value().frame_rate)),
                    kLeastFullStretch, kMostFullStretch);
}

// One microsecond if there is none.
Micros KeyframeIntervalOf(const Plan& plan) {
  Micros interval(1);
  for (const VariantPlan& variant : plan.variants) {
    if (variant.rendition)
      interval = std::max(interval, variant.rendition->keyframe_interval.value_or(interval));
  }
  return interval;
}

bool AddsKeyframes(const Plan& plan) {
  return KeyframeIntervalOf(plan) > std::max(FullStretchOf(plan), kLongestKeptInterval);
}

// The rungs are in order of size, from the largest.
void LinkRungs(Plan& plan) {
  std::map<VideoCodec, size_t> smallest;
  for (size_t variant = 0; variant < plan.variants.size(); ++variant) {
    std::optional<RenditionPlan>& rung = plan.variants[variant].rendition;
    if (!rung || !rung->target) continue;
    if (const auto above = smallest.find(rung->encoder.codec); above != smallest.end())
      rung->target->rung_above = above->second;
    smallest[rung->encoder.codec] = variant;
  }
}

// For each codec, the variants that a player of it chooses among.
std::map<size_t, std::vector<size_t>> LaddersByTopRung(const Plan& plan) {
  std::map<size_t, std::vector<size_t>> ladders;
  std::vector<size_t> top(plan.variants.size());
  for (size_t variant = 0; variant < plan.variants.size(); ++variant) {
    const std::optional<RenditionPlan>& rung = plan.variants[variant].rendition;
    if (!rung || !rung->target) continue;
    top[variant] = rung->target->rung_above ? top[*rung->target->rung_above] : variant;
    ladders[top[variant]].push_back(variant);
  }
  return ladders;
}

bool ServesAsWell(const VideoTotals& cheaper, const VideoTotals& dearer) {
  return cheaper.missed_frames == 0 || (cheaper.missed_frames <= dearer.missed_frames &&
                                        cheaper.vmaf() > dearer.vmaf() - kLeastRungGain);
}

std::string DescribeRung(const VariantPlan& variant, const VideoTotals& totals) {
  const Size size = variant.rendition.value().encoder.size;
  return absl::StrFormat("%dp rung (VMAF %.1f, %d kB)", std::min(size.width, size.height),
                         totals.vmaf(), totals.bytes / 1000);
}

}  // namespace

absl::Status PlanTargets(const Request& request, Plan& plan) {
  if (request.max_size != 0) RETURN_IF_ERROR(PlanMaxSize(request, plan));
  if (std::ranges::none_of(request.renditions, WantsTarget)) return absl::OkStatus();
  RETURN_IF_ERROR(CheckTarget(request, plan));
  if (request.ladder) LinkRungs(plan);
  if (AddsKeyframes(plan))
    plan.notes.Add("a target VMAF may add keyframes between those that are so far apart");
  return absl::OkStatus();
}

bool HasTarget(const Plan& plan) {
  return std::ranges::any_of(plan.variants, [](const VariantPlan& variant) {
    return variant.rendition && variant.rendition->target;
  });
}

QualityScale ScaleOfStretches(const EncoderSettings& settings) {
  QualityScale scale = QualityScaleOf(NameOf(settings.codec)).ForTarget();
  if (settings.codec == VideoCodec::kAv1 && settings.preset >= Preset::kSlow)
    scale.worst = kWorstSlowAv1Quality;
  return scale;
}

std::vector<Stretch> PlanStretches(const Plan& plan, TimeRange range,
                                   std::span<const Micros> cuts) {
  const Micros grid = AddsKeyframes(plan) ? Micros(1) : KeyframeIntervalOf(plan);
  const Micros full = std::max(FullStretchOf(plan) / grid * grid, grid);

  std::vector<Stretch> stretches{{range.start}};
  const auto fill_until = [&](Micros end) {
    while (stretches.back().begin + full + kShortestStretch <= end)
      stretches.push_back({stretches.back().begin + full, /*same_shot=*/true});
  };
  for (const Micros cut : cuts) {
    const Micros begin = (cut + grid / 2) / grid * grid;
    if (begin + kShortestStretch > range.end) break;
    fill_until(begin);
    if (begin >= stretches.back().begin + kShortestStretch) stretches.push_back({begin});
  }
  fill_until(range.end);
  return stretches;
}

void VideoTotals::Add(const VideoTotals& more) {
  bytes += more.bytes;
  frames += more.frames;
  missed_frames += more.missed_frames;
  vmaf_sum += more.vmaf_sum;
}

std::vector<bool> DropNeedlessRungs(std::span<const VideoTotals> totals, Plan& plan) {
  std::vector<bool> kept(plan.variants.size(), true);
  const auto drop = [&](size_t rung, size_t other) {
    kept[rung] = false;
    plan.notes.Add(absl::StrCat("the ", DescribeRung(plan.variants[rung], totals[rung]),
                                " was left out: it adds nothing to the ",
                                DescribeRung(plan.variants[other], totals[other])));
  };
  for (auto& [top, rungs] : LaddersByTopRung(plan)) {
    std::ranges::stable_sort(rungs, {}, [&](size_t rung) { return totals[rung].bytes; });
    size_t below = rungs.front();
    for (const size_t rung : std::span(rungs).subspan(1)) {
      if (ServesAsWell(totals[below], totals[rung])) {
        drop(rung, below);
        continue;
      }
      if (totals[below].bytes > kMostRungShare * totals[rung].bytes) drop(below, rung);
      below = rung;
    }
  }
  std::vector<VariantPlan> all = std::exchange(plan.variants, {});
  for (size_t variant = 0; variant < all.size(); ++variant) {
    if (kept[variant]) plan.variants.push_back(std::move(all[variant]));
  }
  return kept;
}

void TellOfMiss(const QualitySearch& search, const Plan& plan, size_t variant, Notes& notes) {
  const RenditionPlan& rendition = plan.variants[variant].rendition.value();
  const QualityTarget& target = rendition.target.value();
  // A lower rung is there for those who cannot have the best.
  if (target.rung_above) return;
  // Every part has the same words, so that they are told once.
  if (search.overshot()) {
    notes.Add(
        absl::StrFormat("%s is well over a VMAF of %g in some or all of its shots: no "
                        "cheaper quality that was tried comes close to that",
                        plan.variants[variant].file_name, target.vmaf));
  }
  if (search.reached()) return;
  const EncoderSettings& encoder = rendition.encoder;
  notes.Warn(Warning::kTargetMissed,
             absl::StrFormat("%s stays below a VMAF of %g in some or all of its shots: no quality "
                             "was found to reach that at %dx%d%s",
                             plan.variants[variant].file_name, target.vmaf, encoder.size.width,
                             encoder.size.height,
                             encoder.rate.max_bitrate != 0 ? " within its maximum bitrate" : ""));
}

}  // namespace transcoded::plan
