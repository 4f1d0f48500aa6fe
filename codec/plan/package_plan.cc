#include "codec/plan/package_plan.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "base/errors.h"
#include "base/package_name.h"
#include "base/status_macros.h"

namespace transcoded::plan {
namespace {

using std::chrono::seconds;

constexpr Micros kFileSegment = seconds(4);
constexpr Micros kLiveSegment = seconds(2);
constexpr Micros kShortestSegment = std::chrono::milliseconds(500);
constexpr Micros kLongestSegment = seconds(60);
// Players keep three parts behind the edge.
constexpr Micros kUsualPart = std::chrono::milliseconds(320);
constexpr Micros kUsualWindow = seconds(30);
constexpr Micros kLongestWindow = std::chrono::hours(24);
// Each part has all the playlists written again, and fetched again by every player.
constexpr int kMostLowLatencySegments = 1800;
// Players start this far from a live playlist's end.
constexpr int kLeastWindowSegments = 3;

absl::StatusOr<Micros> ChooseSegmentDuration(const Request& request) {
  const std::optional<Micros> interval = request.renditions.front().keyframe_interval;
  for (const RenditionRequest& rendition : request.renditions) {
    if (rendition.keyframe_interval != interval) {
      return Error(kInvalidSpec, "the renditions of HLS and DASH must share a keyframe interval");
    }
  }
  const Micros usual = request.live ? kLiveSegment : kFileSegment;
  const bool own_interval = interval && *interval > Micros(0);
  const Micros duration = request.packaging.segment_duration.value_or(
      own_interval ? *interval * std::max<int64_t>(usual / *interval, 1) : usual);
  if (duration < kShortestSegment || duration > kLongestSegment) {
    return Error(kInvalidSpec, "a segment must last from 0.5 to 60 s");
  }
  if (own_interval && duration % *interval != Micros(0)) {
    return Error(kInvalidSpec, "a segment must last a whole number of keyframe intervals");
  }
  return duration;
}

absl::StatusOr<std::optional<Micros>> ChooseWindow(const Request& request, Micros segment) {
  const PackagingRequest& wanted = request.packaging;
  if (!request.live) {
    if (wanted.window) return Error(kInvalidSpec, "only a live output has a window");
    return std::nullopt;
  }
  if (wanted.poster) return Error(kInvalidSpec, "a live output cannot have a poster");
  if (wanted.iframe_playlists || request.sprite_interval)
    return Error(kInvalidSpec, "a live output cannot have sprites or I-frame playlists");
  const Micros window = wanted.window.value_or(kUsualWindow);
  if (window <= Micros(0) || window > kLongestWindow) {
    return Error(kInvalidSpec, "the window must be above zero, and at most 24 hours");
  }
  if (wanted.low_latency && window > kMostLowLatencySegments * segment) {
    return Error(kInvalidSpec, "a low-latency window can hold at most 1800 segments");
  }
  return std::max(window, kLeastWindowSegments * segment);
}

absl::StatusOr<std::optional<Micros>> ChoosePartDuration(const Request& request,
                                                         std::optional<AVRational> frame_rate,
                                                         Micros segment) {
  if (!request.packaging.low_latency) return std::nullopt;
  if (!request.live) return Error(kInvalidSpec, "only a live output can be low-latency HLS");
  if (request.packaging.ts_segments) {
    return Error(kInvalidSpec, "low-latency HLS needs CMAF segments, not TS");
  }
  if (!frame_rate) return kUsualPart;
  const int64_t frames = av_rescale_q_rnd((kUsualPart - kRoundingSlack).count(), kMicrosTimeBase,
                                          av_inv_q(*frame_rate), AV_ROUND_UP);
  return std::min(ToMicros(frames, av_inv_q(*frame_rate)), segment);
}

}  // namespace

absl::StatusOr<PackagePlan> PlanPackage(const std::string& name, Container container,
                                        std::optional<AVRational> frame_rate, Request& request) {
  const PackagingRequest& wanted = request.packaging;
  const bool dash = container == Container::kDash;
  if (wanted.ts_segments && dash) return Error(kInvalidSpec, "DASH cannot have TS segments");
  if (wanted.poster && !frame_rate) return Error(kBadInput, "the input has no video for a poster");
  for (const RenditionRequest& rendition : request.renditions) {
    if (rendition.codec == VideoCodec::kCopy && request.renditions.size() > 1) {
      return Error(kInvalidSpec,
                   "copied video keeps its keyframes, which no other rendition's match");
    }
  }
  if (!absl::EndsWithIgnoreCase(name, dash ? ".mpd" : ".m3u8")) {
    return Error(kInvalidSpec, "name an HLS playlist .m3u8, and a DASH manifest .mpd");
  }
  const std::string stem(StemOf(name));
  PackagePlan package{.prefix = MemberPrefix(name),
                      .playlist = dash ? stem + ".m3u8" : name,
                      .manifest = dash                 ? name
                                  : wanted.ts_segments ? ""
                                                       : stem + ".mpd",
                      .poster = wanted.poster ? stem + "-poster.jpg" : "",
                      .ts_segments = wanted.ts_segments,
                      .iframe_playlists = wanted.iframe_playlists};

  // At 29.97 and its kin, this makes every segment the same number of frames.
  const auto in_frames = [&](Micros time) {
    return frame_rate && frame_rate->den == 1001 ? time + time / 1000 : time;
  };
  ASSIGN_OR_RETURN(const Micros duration, ChooseSegmentDuration(request));
  const Micros interval = request.renditions.front().keyframe_interval.value_or(duration);
  package.segment_duration =
      interval > Micros(0) ? duration / interval * in_frames(interval) : duration;
  for (RenditionRequest& rendition : request.renditions) {
    if (rendition.codec != VideoCodec::kCopy) rendition.keyframe_interval = in_frames(interval);
  }
  ASSIGN_OR_RETURN(package.window, ChooseWindow(request, package.segment_duration));
  ASSIGN_OR_RETURN(package.part_duration,
                   ChoosePartDuration(request, frame_rate, package.segment_duration));
  return package;
}

Request PosterRequest(const Plan& plan, Request request) {
  RenditionRequest picture;
  int largest = 0;
  for (size_t i = 0; i < plan.variants.size(); ++i) {
    const std::optional<RenditionPlan>& rendition = plan.variants[i].rendition;
    if (!rendition || rendition->encoder.size.height <= largest) continue;
    largest = rendition->encoder.size.height;
    picture = {.size = request.renditions[i].size, .fit = request.renditions[i].fit};
  }
  // It keeps whatever the request says of the source and its pictures.
  request.output_name = plan.package ? plan.package->poster : "";
  request.container = Container::kJpeg;
  request.renditions = {picture};
  request.ladder.reset();
  request.packaging = {};
  request.audio = {};
  request.subtitles.languages.clear();
  request.subtitles.files.clear();
  request.fade = Micros(0);
  request.sprite_interval.reset();
  request.frame_rate = 0;
  request.strict = false;
  return request;
}

}  // namespace transcoded::plan
