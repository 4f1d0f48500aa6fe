#include "codec/plan/score_plan.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "codec/plan/measurement.h"
#include "codec/plan/shot_plan.h"
#include "codec/plan/video_plan.h"

namespace transcoded::plan {
namespace {

// VMAF halves a picture four times.
constexpr int kLeastScoredSide = 33;

int64_t AreaOf(Size size) { return int64_t{size.width} * size.height; }

absl::Status CheckScoredSize(Size size, Reason reason) {
  if (std::min(size.width, size.height) >= kLeastScoredSide) return absl::OkStatus();
  return Error(reason, absl::StrFormat("%dx%d is too small for VMAF, which needs %d pixels a side",
                                       size.width, size.height, kLeastScoredSide));
}

double ShapeOf(const VideoInfo& video) {
  const Size stored = video.aperture ? video.aperture->size() : video.shape.size;
  const double shape = av_q2d(video.shape.pixel_aspect) * stored.width / stored.height;
  return video.orientation.transpose ? 1 / shape : shape;
}

bool HasSquarePixels(const VideoInfo& video) {
  return av_cmp_q(video.shape.pixel_aspect, {1, 1}) == 0;
}

const char* DynamicRangeOf(const Color& color) {
  if (!color.IsHdr()) return "SDR";
  return color.transfer == AVCOL_TRC_SMPTE2084 ? "HDR (PQ)" : "HDR (HLG)";
}

absl::StatusOr<Size> ComparedSize(const VideoInfo& reference, const VideoInfo& video,
                                  Notes& notes) {
  // A small picture's shape is off by more, for having even sides.
  constexpr double kShapeTolerance = 0.03;
  const Size one = reference.ShownSize();
  const Size two = video.ShownSize();
  // The reference's odd last row or column was left out, and is no reason to scale.
  const bool trimmed = IsWithoutOddEdge(two, one);
  const double mismatch =
      one == two || trimmed ? 0 : std::abs(ShapeOf(video) / ShapeOf(reference) - 1);
  const Size apart{std::abs(one.width - two.width), std::abs(one.height - two.height)};
  // Nobody scales by so little, as from 1080 lines to 1088, and it would move every detail.
  const bool nearly_same_size = std::max(apart.width, apart.height) >= 2 &&
                                apart.width <= kShapeTolerance * one.width &&
                                apart.height <= kShapeTolerance * one.height;
  if (nearly_same_size && std::min(apart.width, apart.height) == 0 && HasSquarePixels(reference) &&
      HasSquarePixels(video)) {
    return Error(kNotComparable,
                 absl::StrFormat("the shapes differ: the reference is %dx%d, and the video %dx%d, "
                                 "as if it was cropped or padded. Do the same to the reference",
                                 one.width, one.height, two.width, two.height));
  }
  if (mismatch > kShapeTolerance) {
    return Error(
        kNotComparable,
        absl::StrFormat("the shapes differ: the reference is %dx%d (%.2f:1), and the video "
                        "is %dx%d (%.2f:1)",
                        one.width, one.height, ShapeOf(reference), two.width, two.height,
                        ShapeOf(video)));
  }
  const int shortest = std::min({one.width, one.height, two.width, two.height});
  // Rounding a side to an even number moves it by a pixel.
  if (nearly_same_size || mismatch * shortest > 1.5) {
    notes.Add(
        "the sizes or shapes differ a little, and one picture was stretched to the other: if it "
        "was cropped or padded instead, the scores are too low");
  }
  const Size size = trimmed || AreaOf(two) > AreaOf(one) ? two : one;
  RETURN_IF_ERROR(CheckScoredSize(size, kNotComparable));
  return size;
}

// The pictures at that size, in their own colours.
absl::StatusOr<RenditionPlan> PlanComparedPicture(const VideoPlan& video, Size size,
                                                  const Limits& limits) {
  const VideoInfo& source = video.source;
  ASSIGN_OR_RETURN(RenditionPlan picture,
                   PlanRendition(video, /*live=*/false, {}, Container::kScores, limits));
  ASSIGN_OR_RETURN(picture.geometry,
                   Geometry::Create(source.shape, source.orientation, std::nullopt, size,
                                    Fit::kStretch, source.aperture, /*any_size=*/true));
  picture.encoder.codec = VideoCodec::kThumbnail;
  picture.encoder.size = size;
  picture.encoder.color = source.color;
  picture.software_encoder = NameOf(VideoCodec::kThumbnail);
  return picture;
}

absl::Status CheckComparisonSettings(const Request& request) {
  if (request.reference.empty()) return Error(kInvalidSpec, "scores need a reference");
  if (request.crop || request.rotate != 0 || !request.pieces.empty()) {
    return Error(kInvalidSpec,
                 "scores cannot have a crop, a rotation or pieces: give --score to the job that "
                 "makes the video");
  }
  return CheckOnlyMeasures(request, "scores");
}

}  // namespace

bool IsWithoutOddEdge(Size even, Size odd) {
  return even != odd && even == Size{odd.width / 2 * 2, odd.height / 2 * 2};
}

Size ScoredSize(const VideoInfo& source, const RenditionPlan& rendition) {
  const Layout layout = rendition.geometry.LayoutFor(source.shape);
  const Size kept = layout.orientation.Turn(layout.source.size());
  const Size frame = rendition.encoder.size;
  const auto enlarged = [](int side, int from, int to) {
    return static_cast<int>(int64_t{side} * to / from / 2 * 2);
  };
  const Size whole{enlarged(frame.width, layout.target.width, kept.width),
                   enlarged(frame.height, layout.target.height, kept.height)};
  return AreaOf(whole) > AreaOf(frame) ? whole : frame;
}

absl::Status PlanScores(const Request& request, Plan& plan) {
  if (request.score && (plan.live || !plan.video || plan.IsImages() || request.CopiesVideo())) {
    return Error(kInvalidSpec, plan.live ? "a live stream cannot be scored"
                                         : "only video that is encoded can be scored");
  }
  for (VariantPlan& variant : plan.variants) {
    std::optional<RenditionPlan>& rendition = variant.rendition;
    if (!rendition || !plan.video || IsImageCodec(rendition->encoder.codec)) continue;
    rendition->scored = rendition->scored || request.score;
    if (rendition->scored)
      RETURN_IF_ERROR(CheckScoredSize(ScoredSize(plan.video->source, *rendition), kInvalidSpec));
  }
  return absl::OkStatus();
}

absl::Status PlanComparison(const SourceInfo& source, const Request& request,
                            const std::string& file_name, const Limits& limits, Plan& plan) {
  RETURN_IF_ERROR(CheckComparisonSettings(request));
  const std::optional<VideoInfo>& reference = source.Input(request.reference).video;
  if (!reference) return Error(kNotComparable, "the reference has no video");
  if (!source.video) return Error(kNotComparable, "the input to be scored has no video");
  if (const std::string own = DynamicRangeOf(source.video->color);
      own != DynamicRangeOf(reference->color)) {
    return Error(kNotComparable, absl::StrFormat("the reference is %s, and the video is %s",
                                                 DynamicRangeOf(reference->color), own));
  }
  ASSIGN_OR_RETURN(const Size size, ComparedSize(*reference, *source.video, plan.notes));
  ASSIGN_OR_RETURN(VideoPlan video, PlanVideo(*source.video, request));
  video.decoded = true;
  ASSIGN_OR_RETURN(RenditionPlan picture, PlanComparedPicture(video, size, limits));

  ComparisonPlan comparison{request.reference};
  ASSIGN_OR_RETURN(comparison.video, PlanVideo(*reference, request));
  ASSIGN_OR_RETURN(comparison.picture, PlanComparedPicture(comparison.video, size, limits));
  ASSIGN_OR_RETURN(comparison.thumbnails, PlanShotThumbnails(comparison.video, limits));
  ASSIGN_OR_RETURN(comparison.video_thumbnails, PlanShotThumbnails(video, limits));
  Color& color = comparison.picture.encoder.color;
  color.full_range = picture.encoder.color.full_range;
  // A matrix that is only assumed from the size would change with a scaling that left it alone.
  if (reference->color.matrix != AVCOL_SPC_UNSPECIFIED &&
      source.video->color.matrix != AVCOL_SPC_UNSPECIFIED) {
    color.matrix = picture.encoder.color.matrix;
  }
  if (const Size odd = reference->ShownSize();
      odd != size && size == Size{odd.width + odd.width % 2, odd.height + odd.height % 2}) {
    plan.notes.Add(
        "the reference's odd size was enlarged to the video's: if the video was padded instead, "
        "the scores are too low, and the reference must be padded alike");
  }
  if (color.IsHdr())
    plan.notes.Add(
        "VMAF was trained on SDR, so these scores only rank one HDR encode against another");
  plan.variants.push_back({file_name, std::move(picture)});
  plan.video = std::move(video);
  plan.comparison = std::move(comparison);
  return absl::OkStatus();
}

void KeepScoredFieldsWoven(Plan& plan) {
  if (plan.comparison && plan.video && plan.video->deinterlace == DeinterlaceMode::kFrame)
    plan.video->deinterlace = DeinterlaceMode::kOff;
}

}  // namespace transcoded::plan
