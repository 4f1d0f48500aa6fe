#include "codec/shots/shot_detector.h"

#include <algorithm>
#include <cmath>

namespace transcoded::shots {
namespace {

// Lengths are in frames, and levels are those of 8-bit luma.

// A jump stands out among so many frames on each side. Two of them may be as high, for a flash or
// another cut. With more, it is how this video moves, as in a cartoon that holds each drawing.
constexpr int kNeighbours = 6;
constexpr int kMostRivals = 2;
constexpr float kLeastStep = 3;
// The Distance of a jump in a still scene, and how far it must outdo the changes in a moving one.
constexpr float kLeastJump = 0.17F;
constexpr float kJumpRatio = 1.3F;
constexpr int kShortestShot = 4;

constexpr int kLongestFlash = 10;
constexpr float kLeastFlash = 10;
// The Distance up to which the pictures on the two sides of a flash show one scene.
constexpr float kSameScene = 0.36F;

// A fade is judged by the contrast that the picture reaches in this time.
constexpr int kFadeReach = 16;
// A blank of up to this length belongs to the transition, and is no shot.
constexpr int kLongestBlank = 8;
constexpr float kBlankContrast = 3;

constexpr int kDissolveHalves[] = {2, 4, 6, 9, 14, 20};
constexpr int kDissolveMargin = 6;
constexpr int kDissolveSpacing = 24;

constexpr int kDissolveReach = std::ranges::max(kDissolveHalves) + 2 * kDissolveMargin;
static_assert(kDissolveReach <= kShotLookAhead);
static_assert(kDissolveSpacing + kDissolveReach <= kShotHistory);
static_assert(kLongestBlank + kLongestFlash + kNeighbours <= kShotLookAhead);
static_assert(3 * kFadeReach <= kShotHistory);

bool IsBlackOrWhite(float brightness) { return brightness < 40 || brightness > 205; }

}  // namespace

void ShotDetector::Add(const Thumbnail& frame) {
  for (; first_ < next_ - kShotHistory; ++first_) window_.pop_front();
  const float step = window_.empty() ? 0 : Difference(window_.back().picture, frame);
  window_.push_back({frame, step, std::nullopt, std::nullopt});
}

std::optional<bool> ShotDetector::Next() {
  if (next_ + (finished_ ? 0 : kShotLookAhead) >= end()) return std::nullopt;
  const int64_t frame = next_++;
  return frame > 0 && (IsCut(frame) || EndsFade(frame) || CentresDissolve(frame));
}

ShotDetector::Entry& ShotDetector::At(int64_t frame) {
  return window_[std::clamp(frame, first_, end() - 1) - first_];
}

float ShotDetector::PeakContrast(int64_t from, int64_t to) {
  float peak = 0;
  for (int64_t frame = from; frame <= to; ++frame) peak = std::max(peak, Contrast(frame));
  return peak;
}

float ShotDetector::Change(int64_t frame) {
  if (frame <= 0 || frame >= end()) return 0;
  std::optional<float>& change = At(frame).change;
  if (!change) change = DistanceOf(frame - 1, frame);
  return *change;
}

bool ShotDetector::IsBlank(int64_t frame) {
  return Contrast(frame) < kBlankContrast && IsBlackOrWhite(Brightness(frame));
}

// The video has shown next to nothing so far.
bool ShotDetector::FollowsBlankOpening(int64_t frame) {
  return frame <= 3 * kFadeReach &&
         PeakContrast(0, frame - 1) < PeakContrast(frame, frame + kFadeReach) / 4;
}

// The picture changes at once, and by much more than motion explains.
bool ShotDetector::IsJump(int64_t frame) {
  if (frame <= 0 || frame >= end()) return false;
  const float step = At(frame).step;
  if (step < kLeastStep) return false;
  const auto stands_out = [&](const auto& is_rival) {
    int rivals = 0;
    for (int64_t other = frame - kNeighbours; other <= frame + kNeighbours; ++other) {
      if (other != frame && other < end() && is_rival(other) && ++rivals > kMostRivals)
        return false;
    }
    return true;
  };
  // In a fast pan every step is as large as a cut's, so only the costly measure can tell.
  const float contrast = PeakContrast(frame - 1, frame);
  if (step < 0.7F * contrast + kLeastStep &&
      !stands_out([&](int64_t other) { return 1.2F * At(other).step > step; })) {
    return false;
  }
  // The last step into a fade's black takes all that is left of the picture.
  if ((IsBlank(frame - 1) || IsBlank(frame)) &&
      contrast < 0.4F * (IsBlank(frame) ? PeakContrast(frame - kNeighbours, frame)
                                        : PeakContrast(frame, frame + kNeighbours))) {
    return false;
  }
  const float margin = Change(frame) - kLeastJump;
  return margin > 0 &&
         stands_out([&](int64_t other) { return kJumpRatio * Change(other) > margin; });
}

// For a jump: the scene on one side of it is also there a moment later, or earlier, on the other.
bool ShotDetector::IsFlash(int64_t frame) {
  for (const int direction : {1, -1}) {
    const int64_t inside = direction > 0 ? frame : frame - 1;
    const int64_t outside = inside - direction;
    for (int length = 1; length <= kLongestFlash; ++length) {
      const int64_t beyond = inside + direction * length;
      if (beyond < 0 || beyond >= end()) break;
      const bool lit =
          Brightness(inside) > std::max(Brightness(outside), Brightness(beyond)) + kLeastFlash;
      if (!lit && length >= kShortestShot) continue;
      const float limit = lit ? kSameScene : std::min(kSameScene, Change(frame) / 2);
      if (DistanceOf(outside, beyond) < limit) return true;
    }
  }
  return false;
}

bool ShotDetector::IsCut(int64_t frame) {
  const auto parts_scenes = [&](int64_t at) { return IsJump(at) && !IsFlash(at); };
  if (!parts_scenes(frame)) return false;
  if (frame <= kLongestBlank && IsBlank(0) && IsBlank(frame - 1)) return false;
  // A short blank between two shots ends the first.
  for (int64_t later = frame + 1; later <= frame + kLongestBlank && IsBlank(later - 1); ++later) {
    if (!IsBlank(later) && parts_scenes(later)) return false;
  }
  if (IsBlank(frame - 1) && !IsBlank(frame)) return true;
  for (int64_t other = frame - kShortestShot + 1; other < frame + kShortestShot; ++other) {
    if (other == frame || !parts_scenes(other)) continue;
    if (IsBlank(other - 1) && !IsBlank(other)) return false;
    if (other < frame ? Change(other) >= Change(frame) : Change(other) > Change(frame))
      return false;
  }
  return true;
}

// The picture begins to come out of black or white, gradually.
bool ShotDetector::IsEmerging(int64_t frame) {
  if (frame <= 0 || !IsBlackOrWhite(Brightness(frame - 1))) return false;
  const float low = Contrast(frame - 1);
  if (Contrast(frame) <= low) return false;
  const float peak = PeakContrast(frame, frame + kFadeReach);
  if (peak < kBlankContrast || low > 0.25F * peak) return false;
  for (int64_t next = frame; next < frame + 4 && Contrast(next - 1) < 0.6F * peak; ++next) {
    if (Contrast(next) < Contrast(next - 1) + 0.005F * peak || IsJump(next)) return false;
  }
  return Contrast(frame) < 0.75F * peak && Contrast(frame + kFadeReach / 2) > low + 0.15F * peak;
}

bool ShotDetector::EndsFade(int64_t frame) {
  if (!IsEmerging(frame) || FollowsBlankOpening(frame)) return false;
  for (int64_t earlier = frame - kFadeReach; earlier < frame; ++earlier) {
    if (IsEmerging(earlier) || (earlier >= frame - kLongestBlank && IsCut(earlier))) return false;
  }
  // A flash can die away slowly, but it is soon over, and leaves the scene as it was.
  const float clear = 0.7F * std::min(PeakContrast(frame - kFadeReach, frame),
                                      PeakContrast(frame, frame + kFadeReach));
  int64_t before = frame - 1;
  int64_t after = frame;
  while (before > frame - kFadeReach && Contrast(before) < clear) --before;
  while (after < frame + kFadeReach && Contrast(after) < clear) ++after;
  const int longest = Brightness(frame - 1) > Brightness(after) ? kLongestFlash : kShortestShot;
  return after - before > longest || DistanceOf(before, after) >= kSameScene;
}

// Zero unless the frame is an even mix of two different scenes, which lie that far on each side.
float ShotDetector::ScoreDissolve(int64_t frame, int half_length) {
  const int64_t from = frame - half_length;
  const int64_t to = frame + half_length;
  if (from < 0 || to >= end()) return 0;
  const Thumbnail& first = At(from).picture;
  const Thumbnail& last = At(to).picture;
  if (Contrast(frame) > 0.97F * std::hypot(first.contrast(), last.contrast()) / std::sqrt(2.0F))
    return 0;
  const float difference = Difference(first, last);
  if (difference < 2 * kLeastStep) return 0;
  for (int64_t next = from + 1; next <= to; ++next) {
    if (At(next).step > 0.6F * difference) return 0;
  }
  const Mix mix = MeasureMix(first, At(frame).picture, last);
  if (mix.error > 0.36F || mix.contrast_loss < 0.6F) return 0;
  // Each half of a fade is such a mix too.
  const float faded = std::min(first.contrast(), last.contrast()) / 2;
  for (int64_t near = from - kDissolveMargin; near <= to + kDissolveMargin; ++near) {
    if (Contrast(near) < std::max(faded, kBlankContrast) && IsBlackOrWhite(Brightness(near)))
      return 0;
  }
  const float distance = Distance(first, last);
  return distance < 0.25F + 0.5F * mix.error ? 0 : distance * (0.5F - mix.error);
}

float ShotDetector::DissolveScore(int64_t frame) {
  if (frame <= 0 || frame >= end()) return 0;
  std::optional<float>& best = At(frame).dissolve_score;
  if (best) return *best;
  float score = 0;
  for (const int half : kDissolveHalves) score = std::max(score, ScoreDissolve(frame, half));
  return best.emplace(score);
}

bool ShotDetector::IsDissolvePeak(int64_t frame) {
  const float score = DissolveScore(frame);
  if (score <= 0) return false;
  for (int64_t other = frame - kDissolveMargin; other <= frame + kDissolveMargin; ++other) {
    if (DissolveScore(other) > score) return false;
  }
  return true;
}

bool ShotDetector::CentresDissolve(int64_t frame) {
  if (!IsDissolvePeak(frame)) return false;
  for (int64_t earlier = frame - kDissolveSpacing; earlier < frame; ++earlier) {
    if (IsDissolvePeak(earlier)) return false;
  }
  for (int64_t near = frame - kDissolveMargin; near <= frame + kDissolveMargin; ++near) {
    if (IsCut(near) || EndsFade(near)) return false;
  }
  return true;
}

}  // namespace transcoded::shots
