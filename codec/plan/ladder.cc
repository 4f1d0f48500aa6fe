#include "codec/plan/ladder.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "codec/plan/plan.h"

namespace transcoded::plan {
namespace {

constexpr int kUsualRungs[] = {2160, 1440, 1080, 720, 480, 360, 240};
constexpr size_t kMostUsualRungs = 6;
// A rung that is closer than this to the one above gives a player no real choice.
constexpr double kLeastStep = 0.8;

// The bits that a picture needs grow more slowly than its pixels.
constexpr double kBitsExponent = 0.75;
constexpr double kCapAt1080p30 = 9e6;
constexpr double kLeastRungBitrate = 100'000;

// The source as it is shown.
struct Picture {
  bool portrait = false;
  int short_side = 0;
  double aspect = 1;

  double PixelsAt(int rung) const { return 1.0 * rung * rung * std::max(aspect, 1 / aspect); }
};

absl::StatusOr<Picture> PictureOf(const VideoPlan& video) {
  const VideoInfo& source = video.source;
  ASSIGN_OR_RETURN(const Geometry geometry,
                   Geometry::Create(source.shape, source.orientation, video.crop, {}, Fit::kContain,
                                    source.aperture));
  const auto [size, pixel_aspect] = geometry.output();
  const double aspect = size.width * av_q2d(pixel_aspect) / size.height;
  return Picture{aspect < 1, aspect < 1 ? size.width : size.height, aspect};
}

std::vector<Rung> UsualRungs(int source) {
  std::vector<Rung> rungs{{std::min(source, kUsualRungs[0])}};
  for (const int size : kUsualRungs) {
    if (size <= rungs.back().size * kLeastStep && rungs.size() < kMostUsualRungs) {
      rungs.push_back({size});
    }
  }
  return rungs;
}

// The smallest of the rungs above the source takes its size, unless another has it already.
std::vector<Rung> WithoutEnlarging(std::vector<Rung> wanted, int source, Notes& notes) {
  std::stable_sort(wanted.begin(), wanted.end(),
                   [](const Rung& a, const Rung& b) { return a.size < b.size; });
  std::vector<Rung> rungs;
  for (Rung rung : wanted) {
    if (rung.size > source) {
      const bool taken = std::any_of(rungs.begin(), rungs.end(), [&](const Rung& other) {
        return other.size == source && other.codec == rung.codec;
      });
      notes.Add(absl::StrFormat("the %dp rung %s: the source is only %dp", rung.size,
                                taken ? "was left out" : "is smaller than asked", source));
      if (taken) continue;
      rung.size = source;
    }
    rungs.push_back(rung);
  }
  std::stable_sort(rungs.begin(), rungs.end(),
                   [](const Rung& a, const Rung& b) { return a.size > b.size; });
  return rungs;
}

int64_t Scaled(double bitrate, double pixel_ratio) {
  return std::llround(std::max(bitrate * std::pow(pixel_ratio, kBitsExponent),
                               std::min(bitrate, kLeastRungBitrate)));
}

// `common` holds the top rung's rates.
void ChooseRates(const Rung& rung, double pixels, double top_pixels, double frame_rate,
                 RenditionRequest& common) {
  if (common.bitrate) common.bitrate = Scaled(1.0 * *common.bitrate, pixels / top_pixels);
  common.max_bitrate = Scaled(1.0 * common.max_bitrate, pixels / top_pixels);
  if (rung.bitrate != 0) {
    common.quality.reset();
    common.bitrate = rung.bitrate;
  }
  // A player picks a rung by its peak, so a peak must not be far above the rest.
  if (common.max_bitrate != 0 || common.quality || NamesConstantQp(common)) return;
  common.max_bitrate = UsualCap(common.bitrate.value_or(0), pixels, frame_rate);
}

}  // namespace

int64_t UsualCap(int64_t bitrate, double pixels, double frame_rate) {
  if (bitrate != 0) return bitrate * 3 / 2;
  return Scaled(kCapAt1080p30 * std::sqrt(std::max(frame_rate / 30, 1.0)), pixels / (1920 * 1080));
}

absl::StatusOr<std::vector<RenditionRequest>> ExpandLadder(const VideoPlan& video,
                                                           const Request& request, Notes& notes) {
  const RenditionRequest common =
      request.renditions.empty() ? RenditionRequest{} : request.renditions.front();
  if (request.renditions.size() > 1 || common.size != Size{}) {
    return Error(kInvalidSpec, "a ladder chooses the sizes itself, so it cannot be given one");
  }
  std::vector<Rung> rungs = request.ladder.value_or(std::vector<Rung>{});
  for (const Rung& rung : rungs) {
    if (rung.size < 2) return Error(kInvalidSpec, "a rung must be at least 2 pixels");
  }
  ASSIGN_OR_RETURN(const Picture picture, PictureOf(video));
  rungs = rungs.empty() ? UsualRungs(picture.short_side)
                        : WithoutEnlarging(std::move(rungs), picture.short_side, notes);

  const double frame_rate = av_q2d(video.frame_rate);
  std::vector<RenditionRequest> renditions;
  for (const Rung& rung : rungs) {
    RenditionRequest rendition = common;
    if (rung.codec) rendition.codec = rung.codec;
    if (rendition.codec == VideoCodec::kCopy) {
      return Error(kInvalidSpec, "a ladder's rungs are encoded, not copied: choose a codec");
    }
    if (rung.size != picture.short_side) {
      (picture.portrait ? rendition.size.width : rendition.size.height) = rung.size;
    }
    ChooseRates(rung, picture.PixelsAt(rung.size), picture.PixelsAt(rungs.front().size), frame_rate,
                rendition);
    rendition.name = absl::StrCat(rung.size, "p");
    if (rung.codec) absl::StrAppend(&rendition.name, "-", NameOf(*rung.codec));
    const bool shares_size = std::count_if(rungs.begin(), rungs.end(), [&](const Rung& other) {
                               return other.size == rung.size && other.codec == rung.codec;
                             }) > 1;
    if (shares_size && rung.bitrate != 0) {
      absl::StrAppend(&rendition.name, "-", rung.bitrate / 1000, "k");
    }
    renditions.push_back(std::move(rendition));
  }
  return renditions;
}

}  // namespace transcoded::plan
