#include "codec/pipeline/comparison.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/errors.h"
#include "codec/pipeline/frame_pairer.h"
#include "codec/stage/video_parameters.h"

namespace transcoded::pipeline {
namespace {

// An alignment loses a frame when its error there is so many times the least.
constexpr double kLosingError = 1.05;
// The likeliest is allowed more, since a poor encode of a calm scene lags behind its source.
constexpr double kLosingErrorOfLikeliest = 1.25;
// It is given up when it has lost so many more frames than another.
constexpr int kDecisiveLosses = 24;

// Where the files leave open how the reference lies against the video, each alignment is scored
// until the pictures have shown which one is right.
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
    ASSIGN_OR_RETURN(const size_t best, BestCandidate());
    std::swap(candidates_.front(), candidates_[best]);
    candidates_.resize(1);
    RETURN_IF_ERROR(WriteFinished());
    const Candidate& chosen = candidates_.front();
    if (!cut) RETURN_IF_ERROR(chosen.pairer->CheckReferenceEnds());
    chosen.pairer->AddNotes(context_.notes);
    for (const std::string& note : chosen.notes) context_.notes.Add(note);
    return absl::OkStatus();
  }

 private:
  struct Candidate {
    std::unique_ptr<FramePairer> pairer;
    // What the client is told if it is chosen.
    std::vector<std::string> notes;
    int losses = 0;
  };

  Micros TimeOf(int64_t pts) const {
    return context_.plan.start_offset + ToMicros(pts, video_.time_base);
  }

  absl::Status Begin(const stage::FrameInfo& first) {
    std::optional<Micros> shift;
    if ((range_ != nullptr && range_->begin) || context_.plan.start_offset > Micros(0)) {
      ASSIGN_OR_RETURN(const Micros own, FirstFrameTimeOf(""));
      ASSIGN_OR_RETURN(const Micros other, FirstFrameTimeOf(plan_.input));
      shift = other - own;
    }
    RETURN_IF_ERROR(AddCandidates(first, shift, {}));
    const Micros by_first_frames = candidates_.front().pairer->shift();
    for (const int64_t frames : OtherOffsets(by_first_frames)) {
      const Micros offset = ToMicros(frames, av_inv_q(video_.frame_rate));
      RETURN_IF_ERROR(AddCandidates(
          first, by_first_frames + offset,
          {absl::StrFormat("the video begins %.3f s %s the reference's first frame",
                           std::abs(ToSeconds(offset)), frames < 0 ? "before" : "after")}));
    }
    return absl::OkStatus();
  }

  // A tool may have dropped the first frames, or repeated one from where the sound begins. Then the
  // files' starts belong together, or the videos' ends. The results count the video's frames.
  std::vector<int64_t> OtherOffsets(Micros by_first_frames) const {
    std::vector<int64_t> offsets;
    const auto add = [&](Micros shift) {
      const int64_t frames = ToTicks(shift - by_first_frames, av_inv_q(video_.frame_rate));
      if (frames != 0 && std::ranges::count(offsets, frames) == 0) offsets.push_back(frames);
    };
    add(Micros(0));
    const std::optional<Micros> own = StatedEndOf("", video_);
    const std::optional<Micros> other = StatedEndOf(plan_.input, plan_.video);
    if (own && other && std::chrono::abs(*other - *own - by_first_frames) <= kLongestOverhang)
      add(*other - *own);
    return offsets;
  }

  std::optional<Micros> StatedEndOf(const std::string& name, const plan::VideoPlan& video) const {
    const plan::SourceInfo& source = context_.input->source.Input(name);
    const std::optional<Micros>& end = source.tracks[video.source.track].end;
    if (end) return *end - source.start;
    return source.tracks.size() == 1 ? source.duration : std::nullopt;
  }

  // Only the frames themselves say reliably whether a video is interlaced.
  absl::Status AddCandidates(const stage::FrameInfo& first, std::optional<Micros> shift,
                             const std::vector<std::string>& notes) {
    using Mode = plan::DeinterlaceMode;
    const auto add = [&](Mode mode) -> absl::Status {
      ASSIGN_OR_RETURN(
          std::unique_ptr<FramePairer> pairer,
          FramePairer::Open(context_, stages_, range_, TimeOf(first.pts), {shift, mode}));
      candidates_.push_back({std::move(pairer), notes});
      return absl::OkStatus();
    };
    if (plan_.video.deinterlace != Mode::kFrame) return add(plan_.video.deinterlace);
    if (first.interlaced) {
      RETURN_IF_ERROR(add(Mode::kOff));
      candidates_.back().notes.emplace_back(
          "the video is interlaced, and was scored with its fields woven");
      return absl::OkStatus();
    }
    const bool field_rate = av_q2d(video_.frame_rate) > 1.5 * av_q2d(plan_.video.frame_rate);
    RETURN_IF_ERROR(add(field_rate ? Mode::kField : Mode::kFrame));
    if (!candidates_.back().pairer->IsReferenceInterlaced()) return absl::OkStatus();
    candidates_.back().notes.emplace_back("the reference was deinterlaced to match the video");
    // Many tools encode the woven fields, and call them progressive.
    return add(Mode::kOff);
  }

  absl::StatusOr<Micros> FirstFrameTimeOf(const std::string& name) const {
    ASSIGN_OR_RETURN(const std::unique_ptr<media::Demuxer> demuxer,
                     context_.input->OpenAgain(name));
    ASSIGN_OR_RETURN(const std::optional<Micros> time,
                     FirstFrameTime(*demuxer, context_.input->source.Input(name), context_.limits,
                                    context_.tracker));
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
      if (best == i) return status;
      candidates_.erase(candidates_.begin() + static_cast<int>(i));
    }
    CountLosses();
    const int fewest = std::ranges::min_element(candidates_, {}, &Candidate::losses)->losses;
    std::erase_if(candidates_,
                  [&](const Candidate& one) { return one.losses >= fewest + kDecisiveLosses; });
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
      const double least = error_of(*std::ranges::min_element(candidates_, {}, error_of));
      for (double losing = kLosingErrorOfLikeliest; Candidate& one : candidates_)
        one.losses += error_of(one) > std::exchange(losing, kLosingError) * least ? 1 : 0;
    }
  }

  // The first of those that have lost the fewest frames so far.
  absl::StatusOr<size_t> BestCandidate() {
    for (Candidate& one : candidates_) RETURN_IF_ERROR(one.pairer->Drain());
    CountLosses();
    return std::ranges::min_element(candidates_, {}, &Candidate::losses) - candidates_.begin();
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
  // Opened at the first frame, the likeliest first. Nothing is written until only one is left.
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
