#include "codec/shots/shot_detector.h"

#include <algorithm>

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
// The least Distance that is usual between unrelated pictures.
constexpr float kUnrelated = 0.45F;
constexpr int kShortestShot = 4;

constexpr int kLongestFlash = 10;
constexpr int kMostFlashTries = 12;
constexpr float kLeastFlash = 8;
// The Distance up to which the pictures on the two sides of a flash show one scene.
constexpr float kSameScene = 0.36F;

// A fade is judged by the contrast that the picture reaches in this time.
constexpr int kFadeReach = 16;
// A blank of up to this length belongs to the transition, and is no shot.
constexpr int kLongestBlank = 8;
constexpr float kBlankContrast = 3;
constexpr float kBlack = 16;
constexpr float kMidGrey = 128;
constexpr float kWhite = 235;

constexpr int kDissolveHalves[] = {2, 4, 6, 9, 14, 20};
constexpr int kDissolveMargin = 6;
constexpr int kDissolveSpacing = 24;
constexpr float kLeastDissolveScore = 0.13F;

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

// How far the frame is from plain black or white. A fade scales it, even for a flat colour.
float ShotDetector::Presence(int64_t frame) {
  const float level = Brightness(frame);
  return Contrast(frame) + std::max(std::min(level - kBlack, kWhite - level), 0.0F) / 5;
}

float ShotDetector::PeakPresence(int64_t from, int64_t to) {
  float peak = 0;
  for (int64_t frame = from; frame <= to; ++frame) peak = std::max(peak, Presence(frame));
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
         PeakPresence(0, frame - 1) < PeakPresence(frame, frame + kFadeReach) / 4;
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
  const float contrast = std::max(Contrast(frame - 1), Contrast(frame));
  if (step < 0.7F * contrast + kLeastStep &&
      !stands_out([&](int64_t other) { return 1.2F * At(other).step > step; })) {
    return false;
  }
  // The last step into a fade's black takes all that is left of the picture.
  if ((IsBlank(frame - 1) || IsBlank(frame)) &&
      PeakPresence(frame - 1, frame) < 0.4F * (Presence(frame) < Presence(frame - 1)
                                                   ? PeakPresence(frame - kNeighbours, frame)
                                                   : PeakPresence(frame, frame + kNeighbours))) {
    return false;
  }
  // A menu, a caption or scrolling text changes only a part of the picture.
  if (Change(frame) < kUnrelated && UnchangedShare(At(frame - 1).picture, At(frame).picture) > 0.5F)
    return false;
  const float margin = Change(frame) - kLeastJump;
  const float washed_out = 0.4F * std::min(Contrast(frame - 1), Contrast(frame));
  return margin > 0 && stands_out([&](int64_t other) {
           return std::min(Contrast(other - 1), Contrast(other)) >= washed_out &&
                  kJumpRatio * Change(other) > margin;
         });
}

// The frame is brighter than others on both its sides, and those show one scene.
bool ShotDetector::IsLit(int64_t frame) {
  const float dimmer = Brightness(frame) - kLeastFlash;
  int tried = 0;
  for (int length = 2; length <= kLongestFlash + 1; ++length) {
    for (int64_t before = std::max<int64_t>(frame - length + 1, 0); before < frame; ++before) {
      const int64_t after = before + length;
      if (after >= end() || std::max(Brightness(before), Brightness(after)) > dimmer) continue;
      // A moving scene has moved on meanwhile.
      const float motion = std::min({Change(before), Change(after + 1), kSameScene / 2});
      if (DistanceOf(before, after) < kSameScene + motion / 2) return true;
      if (++tried == kMostFlashTries) return false;
    }
  }
  return false;
}

// For a jump: it leads into or out of a flash, or a few stray frames.
bool ShotDetector::IsFlash(int64_t frame) {
  if (IsLit(Brightness(frame) > Brightness(frame - 1) ? frame : frame - 1)) return true;
  const float limit = std::min(kSameScene, Change(frame) / 2);
  for (int length = 1; length < kShortestShot; ++length) {
    if (DistanceOf(frame - 1, frame + length) < limit ||
        DistanceOf(frame - 1 - length, frame) < limit)
      return true;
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
  const float low = Presence(frame - 1);
  if (Presence(frame) <= low) return false;
  const float peak = PeakPresence(frame, frame + kFadeReach);
  if (peak < kBlankContrast || low > 0.25F * peak) return false;
  for (int64_t next = frame; next < frame + 4 && Presence(next - 1) < 0.6F * peak; ++next) {
    if (Presence(next) < Presence(next - 1) + 0.005F * peak || IsJump(next)) return false;
  }
  // A pan from a bare wall or sky gains contrast too, but stays as bright.
  if (Brightness(frame - 1) > kMidGrey &&
      Brightness(frame - 1) - Brightness(frame + 3) < 0.5F * (Presence(frame + 3) - low))
    return false;
  return Presence(frame) < 0.75F * peak && Presence(frame + kFadeReach / 2) > low + 0.15F * peak;
}

bool ShotDetector::EndsFade(int64_t frame) {
  if (!IsEmerging(frame) || FollowsBlankOpening(frame)) return false;
  // The nearest frames on each side that are clear of the fade.
  const float clear_after = 0.6F * PeakPresence(frame, frame + kFadeReach);
  const float clear = std::min(0.6F * PeakPresence(frame - kFadeReach, frame), clear_after);
  int64_t before = frame - 1;
  int64_t after = frame;
  while (before > frame - kFadeReach &&
         Presence(before) < std::max(clear, 2 * Presence(frame - 1) + 1))
    --before;
  while (after < frame + kFadeReach && Presence(after) < clear_after) ++after;
  for (int64_t earlier = before + 1; earlier < frame; ++earlier) {
    if (IsEmerging(earlier) || (earlier >= frame - kLongestBlank && IsCut(earlier))) return false;
  }
  // A flash can die away slowly, but it comes at once, and leaves the scene as it was.
  if (Brightness(frame - 1) > kMidGrey)
    return frame - before > kLongestBlank / 2 + 1 || !IsLit(frame - 1);
  return after - before > kShortestShot || DistanceOf(before, after) >= kSameScene;
}

// Zero unless the frame is an even mix of two different scenes, which lie that far on each side.
float ShotDetector::ScoreDissolve(int64_t frame, int half_length) {
  const int64_t from = frame - half_length;
  const int64_t to = frame + half_length;
  if (from < 0 || to >= end()) return 0;
  const Thumbnail& first = At(from).picture;
  const Thumbnail& last = At(to).picture;
  // This rules out most frames at no cost.
  const auto variance = [&](int64_t at) { return Contrast(at) * Contrast(at); };
  if (variance(frame) > 0.47F * (variance(from) + variance(to))) return 0;
  const float difference = Difference(first, last);
  if (difference < 2 * kLeastStep) return 0;
  // The change is under way at this very frame.
  if (Difference(At(frame - 2).picture, At(frame + 2).picture) * static_cast<float>(half_length) <
      difference)
    return 0;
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
  const float score = Distance(first, last) * (0.5F - mix.error);
  return score < kLeastDissolveScore ? 0 : score;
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
    if (IsDissolvePeak(earlier) || (earlier >= frame - kFadeReach && EndsFade(earlier)))
      return false;
  }
  for (int64_t near = frame - kDissolveMargin; near <= frame + kDissolveMargin; ++near) {
    if (IsCut(near) || EndsFade(near)) return false;
  }
  return true;
}

}  // namespace transcoded::shots
