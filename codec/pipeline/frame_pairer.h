#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "codec/pipeline/pair_timing.h"
#include "codec/pipeline/part_range.h"
#include "codec/pipeline/reference_video.h"
#include "codec/pipeline/track.h"

namespace transcoded::pipeline {

// Scores each frame of a video against the reference frame that is on screen when it begins. Tools
// that round times or change the frame rate may have taken a neighbour, so where the two videos'
// times differ those are tried too. A part cannot know what its neighbours would choose, so there
// it fails with kCannotSplit instead. Its times count from the main input's start. Used by one
// thread.
class FramePairer {
 public:
  // How the reference is laid against the video.
  struct Alignment {
    // From the video's time to the reference's. Unset makes the first frames belong together.
    std::optional<Micros> shift;
    plan::DeinterlaceMode deinterlace = plan::DeinterlaceMode::kFrame;
    // Its odd last row or column was scaled in, and not left out.
    bool keeps_odd_edge = false;
    // Frames with the same number belong together, whatever their times.
    bool by_order = false;
  };

  // `first` is when the task's first frame begins. What it is given by reference must outlive it.
  static absl::StatusOr<std::unique_ptr<FramePairer>> Open(const OutputContext& context,
                                                           chain::StageFactory& stages,
                                                           const PartRange* range,
                                                           const PairTiming& timing, Micros first,
                                                           Alignment alignment);

  Micros shift() const { return shift_; }
  bool IsReferenceInterlaced() const { return reference_->IsInterlaced(); }

  // Fails with kNotComparable once the reference has long ended.
  absl::Status Add(const stage::Frame& frame, TimeRange shown);
  absl::Status Drain() { return scorer_->Drain(features_); }
  // Those of the frames so far, in order. The latest may be missing until it is drained.
  std::vector<score::Features>& features() { return features_; }

  // After the task's last frame. Fails with kNotComparable if the reference goes on for long.
  absl::Status Finish();
  void AddNotes(plan::Notes& notes) const;

 private:
  struct Reference : ReferenceVideo::TimedFrame {
    int64_t number = 0;
  };
  // The reference frame that is taken unless its error is over `allowance` times another's.
  struct Expectation {
    Micros start{0};
    double allowance = 1;
  };
  struct Match {
    int64_t number = 0;
    // It multiplies the error.
    double penalty = 1;
    stage::Frame prepared;
  };

  FramePairer(const OutputContext& context, chain::StageFactory& stages, const PartRange* range,
              const PairTiming& timing, const Alignment& alignment);
  absl::Status CheckPartIsInStep(bool in_step) const;
  Micros ToReferenceTime(Micros time) const;
  absl::Status MoveReferenceTo(Micros time);
  absl::Status TakeNext();
  Expectation ExpectationFor(Micros own_start, Micros start) const;
  absl::Status Search(const stage::Frame& frame, Micros until, const Expectation& expected);
  absl::Status KeepMostAlike(std::vector<Match>& tried, std::vector<score::Features>& measured);
  stage::Conversion ReferenceConversion(const stage::Frame& frame, bool keep_format) const;
  absl::StatusOr<stage::Frame> Prepare(const Reference& reference, bool keep_format);
  // Gives the scorer the pair. Returns the reference as it was given.
  absl::StatusOr<stage::Frame> Measure(const stage::Frame& frame, const Reference& reference,
                                       std::vector<score::Features>& finished);
  void Accept(int64_t number, stage::Frame prepared);

  const plan::Plan& plan_;
  const plan::VideoPlan& video_;
  const plan::RenditionPlan& picture_;
  plan::VideoPlan reference_plan_;
  const plan::RenditionPlan& reference_picture_;
  const PartRange* range_;
  const PairTiming& timing_;
  const Alignment alignment_;
  std::unique_ptr<stage::Converter> reference_converter_;
  std::unique_ptr<stage::Converter> distorted_converter_;
  std::unique_ptr<ReferenceVideo> reference_;
  std::unique_ptr<score::Scorer> scorer_;
  Micros shift_{0};
  // These two are on the reference's clock.
  Micros reached_{0};
  std::optional<Micros> next_time_;
  // The latest frames of the reference, oldest first. Never empty once it is open.
  std::deque<Reference> recent_;
  // The reference of the frame before: its number, and its picture as it was scored.
  std::optional<int64_t> matched_;
  std::optional<stage::Frame> previous_;
  bool lacks_frames_ = false;
  bool outlasts_reference_ = false;
  std::vector<score::Features> features_;
};

}  // namespace transcoded::pipeline
