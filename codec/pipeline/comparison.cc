#include "codec/pipeline/comparison.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/errors.h"
#include "codec/pipeline/frame_pairer.h"
#include "codec/pipeline/frame_times.h"
#include "codec/pipeline/offset_finder.h"
#include "codec/plan/score_plan.h"
#include "codec/stage/video_parameters.h"

namespace transcoded::pipeline {
namespace {

// An alignment loses a frame when its error there is so many times the least.
constexpr double kLosingError = 1.05;
// The likeliest is allowed more against an earlier picture, since a poor encode lags behind.
constexpr double kLosingErrorOfLikeliest = 1.25;
// It is given up when it has lost so many more frames than another.
constexpr int kDecisiveLosses = 24;
// Nothing is written while several are left, so after so many frames the best one is taken.
constexpr size_t kMostUndecidedFrames = 3000;
// To score a short stretch, so much more of the files is read for its times at most.
constexpr Micros kLongestExtraRead = std::chrono::minutes(10);

// Where the files leave open how the reference lies against the video, each alignment is scored
// until the pictures have shown which one is right. Only a whole task does that, since parts might
// not agree.
class Comparison final : public chain::Filter {
 public:
  Comparison(const OutputContext& context, chain::StageFactory& stages, const PartRange* range)
      : context_(context),
        plan_(context.plan.comparison.value()),
        video_(context.plan.video.value()),
        stages_(stages),
        range_(range),
        parameters_(
            stage::DescribeVideo(context.plan.variants.front().rendition.value().encoder, 0, {})) {
    context.output.AddTrack(0, {parameters_.get(), video_.time_base,
                                &context.demuxer.stream(video_.source.track), video_.frame_rate});
  }

  // A frame waits for the next, because at an uneven rate its stated duration may be another's.
  absl::Status Push(stage::Frame frame) override {
    const int64_t pts = frame.info().pts;
    if (!held_) RETURN_IF_ERROR(Begin(frame.info()));
    const std::optional<stage::Frame> earlier = std::exchange(held_, std::move(frame));
    return earlier ? Score(*earlier, pts) : absl::OkStatus();
  }

  absl::Status Flush() override {
    const std::optional<stage::Frame> last = std::exchange(held_, std::nullopt);
    if (!last) return absl::OkStatus();
    const std::optional<int64_t> cut = range_ != nullptr ? range_->end : std::nullopt;
    RETURN_IF_ERROR(Score(*last, cut ? av_rescale_q(*cut, range_->time_base, video_.time_base)
                                     : last->info().pts + last->info().duration));
    RETURN_IF_ERROR(KeepBestCandidate());
    RETURN_IF_ERROR(WriteFinished());
    const Candidate& chosen = candidates_.front();
    RETURN_IF_ERROR(DoubtInPart(chosen.pairer->Finish()));
    chosen.pairer->AddNotes(context_.notes);
    for (const std::string& note : chosen.notes) context_.notes.Add(note);
    if (chosen.deinterlaces && chosen.pairer->IsReferenceInterlaced()) {
      if (range_ != nullptr) return Error(kCannotSplit, "some of the reference is interlaced");
      context_.notes.Add("the reference was deinterlaced to match the video");
    }
    return absl::OkStatus();
  }

 private:
  struct Candidate {
    std::unique_ptr<FramePairer> pairer;
    // What the client is told if it is chosen.
    std::vector<std::string> notes;
    // It chose to, where the reference is interlaced.
    bool deinterlaces = false;
    int losses = 0;
  };

  Micros TimeOf(int64_t pts) const {
    return context_.plan.start_offset + ToMicros(pts, video_.time_base);
  }

  // By its input's name, which is empty for the task's own.
  const plan::VideoPlan& VideoOf(const std::string& name) const {
    return name.empty() ? video_ : plan_.video;
  }

  bool BeginsMidway() const { return range_ != nullptr && range_->begin; }

  absl::Status Begin(const stage::FrameInfo& first) {
    PairTiming::Video own{video_.frame_rate};
    PairTiming::Video other{plan_.video.frame_rate};
    if (NeedsFrameTimes()) {
      ASSIGN_OR_RETURN(own.times, FrameTimesOf(""));
      ASSIGN_OR_RETURN(other.times, FrameTimesOf(plan_.input));
    }
    timing_ = std::make_unique<PairTiming>(std::move(own), std::move(other));
    std::optional<Micros> shift;
    if (BeginsMidway() || context_.plan.start_offset > Micros(0)) {
      ASSIGN_OR_RETURN(const Micros own_first, FirstFrameTimeOf(""));
      ASSIGN_OR_RETURN(const Micros other_first, FirstFrameTimeOf(plan_.input));
      shift = other_first - own_first;
    }
    if (timing_->DriftsApart())
      RETURN_IF_ERROR(AddCandidates(first, {.shift = shift, .by_order = true}, {}));
    RETURN_IF_ERROR(AddCandidates(first, {.shift = shift}, {}));
    const Micros by_first_frames = candidates_.front().pairer->shift();
    if (timing_->same_count() || (range_ != nullptr && !ChecksEndsForParts()))
      return absl::OkStatus();
    Micros by_pictures = by_first_frames;
    if (context_.demuxer.seekable()) {
      ASSIGN_OR_RETURN(by_pictures, FindShiftByPictures(context_, stages_, *timing_,
                                                        TimeOf(first.pts), by_first_frames));
    }
    Micros likeliest = by_first_frames;
    // Both would mostly find the same frames, so that neither could win.
    if (by_pictures > likeliest && by_pictures - likeliest <= timing_->MovedByRate()) {
      likeliest = by_pictures;
      candidates_.clear();
      RETURN_IF_ERROR(AddCandidates(first, {.shift = likeliest}, {}));
    }
    for (const Micros other_shift : timing_->OtherShifts(likeliest, by_pictures)) {
      const double offset = ToSeconds(other_shift - by_first_frames);
      RETURN_IF_ERROR(
          AddCandidates(first, {.shift = other_shift},
                        {absl::StrFormat("the video begins %.3f s %s the reference's first frame",
                                         std::abs(offset), offset < 0 ? "before" : "after")}));
    }
    return absl::OkStatus();
  }

  // Parts that are all in step show that both files have the same frames, if they reach the ends.
  bool ChecksEndsForParts() const { return !BeginsMidway() && context_.plan.end; }

  bool NeedsFrameTimes() const {
    if (!context_.demuxer.seekable() || (range_ != nullptr && !ChecksEndsForParts())) return false;
    const plan::Plan& plan = context_.plan;
    const Micros whole = context_.input->source.duration.value_or(Micros(0));
    return (plan.end ? whole - *plan.end : plan.start_offset) <= kLongestExtraRead;
  }

  absl::StatusOr<std::vector<Micros>> FrameTimesOf(const std::string& name) const {
    ASSIGN_OR_RETURN(const std::unique_ptr<media::Demuxer> demuxer,
                     context_.input->OpenAgain(name));
    ASSIGN_OR_RETURN(std::vector<Micros> times,
                     FrameTimes(*demuxer, context_.input->source.Input(name), context_.tracker));
    if (!VideoOf(name).source.has_timestamps) {
      ASSIGN_OR_RETURN(const Micros first, FirstFrameTimeOf(name));
      for (Micros& time : times) time += first;
    }
    return times;
  }

  absl::Status AddCandidates(const stage::FrameInfo& first, FramePairer::Alignment alignment,
                             const std::vector<std::string>& notes) {
    RETURN_IF_ERROR(AddEachDeinterlacing(first, alignment, notes));
    const plan::VideoInfo& reference = plan_.video.source;
    if (reference.aperture ||
        !plan::IsWithoutOddEdge(plan_.picture.encoder.size, reference.ShownSize()))
      return absl::OkStatus();
    alignment.keeps_odd_edge = true;
    return AddEachDeinterlacing(first, alignment, notes);
  }

  absl::Status AddEachDeinterlacing(const stage::FrameInfo& first, FramePairer::Alignment alignment,
                                    const std::vector<std::string>& notes) {
    using Mode = plan::DeinterlaceMode;
    const auto add = [&](Mode mode) -> absl::Status {
      if (range_ != nullptr && !candidates_.empty())
        return Error(kCannotSplit, "only the pictures can show how the two videos are aligned");
      alignment.deinterlace = mode;
      ASSIGN_OR_RETURN(
          std::unique_ptr<FramePairer> pairer,
          FramePairer::Open(context_, stages_, range_, *timing_, TimeOf(first.pts), alignment));
      candidates_.push_back({std::move(pairer), notes});
      return absl::OkStatus();
    };
    // The user chose, or else the video shares its deinterlacer with other outputs.
    if (plan_.video.deinterlace != Mode::kFrame ||
        (video_.deinterlace != Mode::kOff && first.interlaced))
      return add(plan_.video.deinterlace);
    // Only the frames say reliably whether a video is interlaced, but parts see different ones.
    if (video_.source.interlaced || (range_ == nullptr && first.interlaced)) {
      RETURN_IF_ERROR(add(Mode::kOff));
      candidates_.back().notes.emplace_back(
          "the video is interlaced, and was scored with its fields woven");
      return absl::OkStatus();
    }
    const bool field_rate = av_q2d(video_.frame_rate) > 1.5 * av_q2d(plan_.video.frame_rate);
    RETURN_IF_ERROR(add(field_rate ? Mode::kField : Mode::kFrame));
    candidates_.back().deinterlaces = true;
    if (!candidates_.back().pairer->IsReferenceInterlaced()) return absl::OkStatus();
    // Many tools encode the woven fields, and call them progressive. That is the likelier, because
    // a poor encode of them is about as like the deinterlaced picture.
    RETURN_IF_ERROR(add(Mode::kOff));
    if (!field_rate) std::iter_swap(candidates_.end() - 1, candidates_.end() - 2);
    return absl::OkStatus();
  }

  // Where the files' starts differ, a whole task may find an alignment at which the lengths agree.
  absl::Status DoubtInPart(absl::Status status) const {
    const bool has_other = std::chrono::abs(candidates_.front().pairer->shift()) > kPairingSlack;
    if (range_ == nullptr || !has_other || !Is(status, kNotComparable)) return status;
    return Error(kCannotSplit, "the video and its reference do not end together");
  }

  absl::StatusOr<Micros> FirstFrameTimeOf(const std::string& name) const {
    ASSIGN_OR_RETURN(std::unique_ptr<media::Demuxer> demuxer, context_.input->OpenAgain(name));
    const plan::SourceInfo& source = context_.input->source.Input(name);
    std::optional<Micros> time;
    if (VideoOf(name).source.has_timestamps) {
      ASSIGN_OR_RETURN(time, FirstFrameTime(*demuxer, source, context_.limits, context_.tracker));
    } else {
      // The chain's clock makes the times up, and in AVI it begins after the decoder's delay.
      ASSIGN_OR_RETURN(const std::unique_ptr<ReferenceVideo> video,
                       ReferenceVideo::Open(std::move(demuxer), source, VideoOf(name), stages_,
                                            Micros(0), /*of_part=*/false));
      ASSIGN_OR_RETURN(time, video->NextTime());
    }
    if (time) return *time;
    return Error(range_ != nullptr ? kCannotSplit : kNotComparable,
                 "a video's first frame has no time, so it can be scored only from its beginning");
  }

  absl::Status Score(const stage::Frame& frame, int64_t end) {
    const int64_t pts = frame.info().pts;
    unwritten_.emplace_back(pts, end - pts);
    for (size_t i = 0; i < candidates_.size();) {
      const absl::Status status = candidates_[i].pairer->Add(frame, {TimeOf(pts), TimeOf(end)});
      if (status.ok()) {
        ++i;
        continue;
      }
      // A wrong alignment may run out of reference sooner than the right one.
      if (!Is(status, kNotComparable)) return status;
      ASSIGN_OR_RETURN(const size_t best, BestCandidate());
      if (best == i) return DoubtInPart(status);
      candidates_.erase(candidates_.begin() + static_cast<int>(i));
    }
    CountLosses();
    const int fewest = std::ranges::min_element(candidates_, {}, &Candidate::losses)->losses;
    std::erase_if(candidates_,
                  [&](const Candidate& one) { return one.losses >= fewest + kDecisiveLosses; });
    if (candidates_.size() > 1 && unwritten_.size() == kMostUndecidedFrames) {
      RETURN_IF_ERROR(KeepBestCandidate());
      context_.notes.Add(
          absl::StrFormat("the first %d frames do not show how the videos are aligned, so the "
                          "likeliest way was taken",
                          kMostUndecidedFrames));
    }
    return candidates_.size() == 1 ? WriteFinished() : absl::OkStatus();
  }

  // Over the frames that all the candidates have finished.
  void CountLosses() {
    const auto has_next = [&](const Candidate& one) {
      return judged_ < one.pairer->features().size();
    };
    const auto error_of = [&](const Candidate& one) {
      return one.pairer->features()[judged_].luma_error;
    };
    for (; candidates_.size() > 1 && std::ranges::all_of(candidates_, has_next); ++judged_) {
      const Candidate& winner = *std::ranges::min_element(candidates_, {}, error_of);
      const bool may_lag = winner.pairer->shift() <= candidates_.front().pairer->shift();
      for (double losing = may_lag ? kLosingErrorOfLikeliest : kLosingError;
           Candidate& one : candidates_)
        one.losses +=
            error_of(one) > std::exchange(losing, kLosingError) * error_of(winner) ? 1 : 0;
    }
  }

  // The first of those that have lost the fewest frames so far.
  absl::StatusOr<size_t> BestCandidate() {
    for (Candidate& one : candidates_) RETURN_IF_ERROR(one.pairer->Drain());
    CountLosses();
    return std::ranges::min_element(candidates_, {}, &Candidate::losses) - candidates_.begin();
  }

  absl::Status KeepBestCandidate() {
    ASSIGN_OR_RETURN(const size_t best, BestCandidate());
    std::swap(candidates_.front(), candidates_[best]);
    candidates_.resize(1);
    return absl::OkStatus();
  }

  absl::Status WriteFinished() {
    for (const score::Features& features :
         std::exchange(candidates_.front().pairer->features(), {})) {
      ASSIGN_OR_RETURN(
          media::PacketPtr packet,
          media::PacketOf({reinterpret_cast<const uint8_t*>(&features), sizeof features}));
      std::tie(packet->pts, packet->duration) = unwritten_.front();
      unwritten_.pop_front();
      packet->dts = packet->pts;
      packet->flags |= AV_PKT_FLAG_KEY;
      RETURN_IF_ERROR(context_.output.Write(0, 0, std::move(packet)));
    }
    return absl::OkStatus();
  }

  OutputContext context_;
  const plan::ComparisonPlan& plan_;
  const plan::VideoPlan& video_;
  chain::StageFactory& stages_;
  const PartRange* range_;
  media::ParametersPtr parameters_;
  std::optional<stage::Frame> held_;
  // Both are made at the first frame. The likeliest candidate comes first.
  std::unique_ptr<PairTiming> timing_;
  std::vector<Candidate> candidates_;
  size_t judged_ = 0;
  // The PTS and the duration of each frame whose features are still to be written.
  std::deque<std::pair<int64_t, int64_t>> unwritten_;
};

}  // namespace

std::unique_ptr<chain::Filter> MakeComparison(const OutputContext& context,
                                              chain::StageFactory& stages, const PartRange* range) {
  return std::make_unique<Comparison>(context, stages, range);
}

}  // namespace transcoded::pipeline
