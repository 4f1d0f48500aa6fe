#include "codec/pipeline/pair_timing.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace transcoded::pipeline {
namespace {

// The mean without pauses, of which one spoils the rate that a file states.
Micros StepOf(const std::vector<Micros>& times, AVRational stated_rate) {
  std::vector<Micros> steps;
  for (size_t i = 1; i < times.size(); ++i) {
    if (times[i] > times[i - 1]) steps.push_back(times[i] - times[i - 1]);
  }
  if (steps.empty()) return ToMicros(1, av_inv_q(stated_rate));
  const auto middle = steps.begin() + std::ssize(steps) / 2;
  std::ranges::nth_element(steps, middle);
  std::erase_if(steps, [longest = *middle * 5 / 2](Micros step) { return step > longest; });
  return std::reduce(steps.begin(), steps.end()) / std::ssize(steps);
}

bool IsEven(const std::vector<Micros>& times, Micros step) {
  return std::ranges::adjacent_find(times, [&](Micros one, Micros next) {
           return std::chrono::abs(next - one - step) > kPairingSlack;
         }) == times.end();
}

}  // namespace

PairTiming::PairTiming(Video video, Video reference)
    : times_(std::move(video.times)),
      reference_times_(std::move(reference.times)),
      step_(StepOf(times_, video.stated_rate)),
      reference_step_(StepOf(reference_times_, reference.stated_rate)),
      same_count_(!times_.empty() && times_.size() == reference_times_.size() &&
                  std::chrono::abs(DriftOf(times_.size() - 1)) <= kLongestOverhang),
      both_even_(IsEven(times_, step_) && IsEven(reference_times_, reference_step_)) {}

bool PairTiming::HasSameRate() const {
  return same_count_ || std::chrono::abs(step_ - reference_step_) < step_ * 3 / 100;
}

Micros PairTiming::DriftOf(size_t frame) const {
  return (reference_times_[frame] - reference_times_.front()) - (times_[frame] - times_.front());
}

std::optional<Micros> PairTiming::ByOrder(Micros time) const {
  if (!same_count_) return std::nullopt;
  const auto found = std::ranges::lower_bound(times_, time - kPairingSlack / 2);
  if (found == times_.end() || *found > time + kPairingSlack / 2) return std::nullopt;
  return time + DriftOf(found - times_.begin());
}

Micros PairTiming::Restore(Micros time) const {
  const std::optional<Micros> by_order = ByOrder(time);
  if (!by_order) return time;
  // First frames that are so close began together, and were rounded like the others.
  const Micros first = reference_times_.front() - times_.front();
  const Micros moved =
      *by_order - time + (std::chrono::abs(first) <= step_ / 2 ? first : Micros(0));
  // Any more may come of one frame that was dropped, and another that was repeated.
  return both_even_ || std::chrono::abs(moved) <= step_ / 2 ? *by_order : time;
}

bool PairTiming::DriftsApart() const {
  if (!same_count_ || both_even_) return false;
  for (size_t frame = 0; frame < times_.size(); ++frame) {
    // Tools delay a frame by more than they advance one.
    if (DriftOf(frame) > step_ || DriftOf(frame) < -2 * step_) return true;
  }
  return false;
}

Micros PairTiming::MovedByRate() const {
  return HasSameRate() ? Micros(0) : std::max(step_, reference_step_) * 5 / 2;
}

std::vector<Micros> PairTiming::OtherShifts(Micros by_first_frames, Micros by_pictures) const {
  std::vector<Micros> shifts;
  const auto add = [&](Micros shift, Micros least_offset) {
    const auto is_near = [&](Micros other) {
      return std::chrono::abs(shift - other) <= step_ * 3 / 4;
    };
    if (std::chrono::abs(shift - by_first_frames) > least_offset &&
        std::ranges::none_of(shifts, is_near))
      shifts.push_back(shift);
  };
  const Micros least = std::max(step_ * 3 / 4, MovedByRate());
  add(by_pictures, least);
  if (!times_.empty() && !reference_times_.empty()) {
    const Micros by_last_frames = reference_times_.back() - times_.back();
    if (std::chrono::abs(by_last_frames - by_first_frames) <= kLongestOverhang)
      add(by_last_frames, least);
  }
  const Micros by_files{0};
  add(by_files, step_ * 3 / 4);
  return shifts;
}

}  // namespace transcoded::pipeline
