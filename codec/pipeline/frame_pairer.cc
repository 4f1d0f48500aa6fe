#include "codec/pipeline/frame_pairer.h"

#include <utility>

#include "absl/strings/str_format.h"
#include "base/errors.h"
#include "codec/chain/conversions.h"

namespace transcoded::pipeline {
namespace {

// Each file may have rounded its times to milliseconds, and so may each one's first frame.
constexpr Micros kPairingSlack = std::chrono::milliseconds(2);
// Where FFmpeg's -r lowers the frame rate, it shows each picture up to so many frames late.
constexpr int kMostFramesLate = 2;
constexpr size_t kMostRecentFrames = 8;
// A poor encode of a calm scene can be a little more like a neighbour than like its own frame.
constexpr double kUnexpectedPenalty = 1.25;

stage::Conversion ConversionFor(const stage::Frame& frame, const plan::VideoInfo& source,
                                const plan::RenditionPlan& picture, bool keep_format) {
  stage::Conversion conversion = chain::ConversionOf(
      frame, source, picture,
      keep_format ? frame.picture().format : chain::FormatForScoring(frame.picture()));
  conversion.interpolation = pixel::Interpolation::kBicubic;
  return conversion;
}

absl::Status DifferentLengths(const char* shorter, Micros end) {
  return Error(kNotComparable,
               absl::StrFormat("the lengths differ: the %s ends after %.2f s, and the other goes "
                               "on. Give an end to compare only what both have",
                               shorter, ToSeconds(end)));
}

}  // namespace

FramePairer::FramePairer(const OutputContext& context, chain::StageFactory& stages,
                         plan::DeinterlaceMode deinterlace)
    : plan_(context.plan),
      video_(plan_.video.value()),
      picture_(plan_.variants.front().rendition.value()),
      reference_plan_(plan_.comparison.value().video),
      reference_picture_(plan_.comparison.value().picture),
      usual_length_(ToMicros(1, av_inv_q(video_.frame_rate))),
      sparse_(av_q2d(video_.frame_rate) < 0.97 * av_q2d(reference_plan_.frame_rate)),
      reference_converter_(stages.MakeConverter()),
      distorted_converter_(stages.MakeConverter()) {
  reference_plan_.deinterlace = deinterlace;
}

absl::StatusOr<std::unique_ptr<FramePairer>> FramePairer::Open(const OutputContext& context,
                                                               chain::StageFactory& stages,
                                                               const PartRange* range, Micros first,
                                                               Alignment alignment) {
  std::unique_ptr<FramePairer> self(new FramePairer(context, stages, alignment.deinterlace));
  const std::string& name = context.plan.comparison.value().input;
  const Micros length = self->usual_length_;
  const Micros from =
      alignment.shift ? first + *alignment.shift - kMostFramesLate * length : Micros(0);
  ASSIGN_OR_RETURN(std::unique_ptr<media::Demuxer> demuxer, context.input->OpenAgain(name));
  ASSIGN_OR_RETURN(self->reference_,
                   ReferenceVideo::Open(std::move(demuxer), context.input->source.Input(name),
                                        self->reference_plan_, stages, from, range != nullptr));
  ASSIGN_OR_RETURN(self->scorer_, stages.MakeScorer(self->picture_.encoder.size));
  ASSIGN_OR_RETURN(self->next_time_, self->reference_->NextTime());
  if (!self->next_time_) return Error(kBadInput, "no picture of the reference can be decoded");
  self->shift_ = alignment.shift.value_or(*self->next_time_ - first);
  RETURN_IF_ERROR(self->TakeNext());
  if (range == nullptr || !range->begin) return self;

  // A part measures its first frame's motion from where the part before left off.
  RETURN_IF_ERROR(
      self->MoveReferenceTo(first + self->shift_ - (self->sparse_ ? length : length / 2)));
  ASSIGN_OR_RETURN(self->previous_, self->Prepare(self->recent_.back(), /*keep_format=*/false));
  if (!self->sparse_) self->matched_ = self->recent_.back().number;
  return self;
}

absl::Status FramePairer::Add(const stage::Frame& frame, TimeRange shown) {
  const Micros start = shown.start + shift_;
  const Micros length = shown.end - shown.start;
  reached_ = start + length;
  RETURN_IF_ERROR(MoveReferenceTo(start));
  if (const Micros end = recent_.back().shown.end; !next_time_) {
    if (start > end + kLongestOverhang) return DifferentLengths("reference", end - shift_);
    outlasts_reference_ = start > end + (sparse_ ? kMostFramesLate * length : length / 2);
  }
  while (recent_.size() > 1 &&
         (recent_.front().number < earliest_ ||
          recent_[1].shown.start < start - kMostFramesLate * length - kPairingSlack)) {
    recent_.pop_front();
  }
  // Rounding moves a frame by up to half its time, and the first frames' rounding adds to that.
  const Micros until = start + length * 3 / 4 - kPairingSlack;
  const bool begins_alike = start - recent_.back().shown.start <= kPairingSlack;
  const bool in_step = begins_alike && matched_ == recent_.back().number - 1 && next_time_ &&
                       std::chrono::abs(*next_time_ - reached_) <= kPairingSlack;
  if (!in_step && (recent_.size() > 1 || (next_time_ && *next_time_ < until))) {
    const bool by_order = matched_ && !sparse_ && !begins_alike;
    return Search(frame, until, by_order ? *matched_ + 1 : recent_.back().number);
  }
  ASSIGN_OR_RETURN(stage::Frame prepared, Measure(frame, recent_.back(), features_));
  Accept(recent_.back().number, std::move(prepared));
  return absl::OkStatus();
}

// Takes the most alike of the recent frames, and of those that begin before `until`.
absl::Status FramePairer::Search(const stage::Frame& frame, Micros until, int64_t expected) {
  RETURN_IF_ERROR(Drain());
  std::optional<Match> best;
  const auto consider = [&](const Reference& reference) -> absl::Status {
    std::vector<score::Features> measured;
    ASSIGN_OR_RETURN(stage::Frame prepared, Measure(frame, reference, measured));
    RETURN_IF_ERROR(scorer_->Drain(measured));
    const bool is_expected = reference.number == expected;
    const double error = measured.front().luma_error * (is_expected ? 1 : kUnexpectedPenalty);
    if (!best || error < best->error || (error == best->error && is_expected))
      best = Match{error, reference.number, measured.front(), std::move(prepared)};
    return absl::OkStatus();
  };
  for (const Reference& reference : recent_) RETURN_IF_ERROR(consider(reference));
  while (next_time_ && *next_time_ < until) {
    RETURN_IF_ERROR(TakeNext());
    RETURN_IF_ERROR(consider(recent_.back()));
  }
  features_.push_back(best.value().features);
  Accept(best.value().number, std::move(best.value().prepared));
  return absl::OkStatus();
}

void FramePairer::Accept(int64_t number, stage::Frame prepared) {
  lacks_frames_ = lacks_frames_ || (matched_ && number > *matched_ + 1);
  matched_ = number;
  // At a lower rate the match may have been a twin of the right frame, and one too late.
  earliest_ = sparse_ ? number : number + 1;
  previous_ = std::move(prepared);
}

absl::Status FramePairer::MoveReferenceTo(Micros time) {
  while (next_time_ && *next_time_ <= time + kPairingSlack) RETURN_IF_ERROR(TakeNext());
  return absl::OkStatus();
}

absl::Status FramePairer::TakeNext() {
  const int64_t number = recent_.empty() ? 0 : recent_.back().number + 1;
  recent_.push_back({reference_->Take(), number});
  if (recent_.size() > kMostRecentFrames) recent_.pop_front();
  ASSIGN_OR_RETURN(next_time_, reference_->NextTime());
  return absl::OkStatus();
}

absl::StatusOr<stage::Frame> FramePairer::Prepare(const Reference& reference, bool keep_format) {
  return reference_converter_->Convert(
      reference.frame,
      ConversionFor(reference.frame, reference_plan_.source, reference_picture_, keep_format));
}

absl::StatusOr<stage::Frame> FramePairer::Measure(const stage::Frame& frame,
                                                  const Reference& reference,
                                                  std::vector<score::Features>& finished) {
  const stage::Picture& original = reference.frame.picture();
  // Chroma keeps its resolution unless either picture has to be converted.
  const bool as_they_are =
      frame.picture().Subsampling() == original.Subsampling() &&
      !ConversionFor(frame, video_.source, picture_, true).Changes(frame.picture()) &&
      !ConversionFor(reference.frame, reference_plan_.source, reference_picture_, true)
           .Changes(original);
  ASSIGN_OR_RETURN(stage::Frame prepared, Prepare(reference, as_they_are));
  ASSIGN_OR_RETURN(stage::Frame distorted,
                   distorted_converter_->Convert(
                       frame, ConversionFor(frame, video_.source, picture_, as_they_are)));
  RETURN_IF_ERROR(scorer_->Add(
      {prepared.Share(), std::move(distorted), (previous_ ? *previous_ : prepared).Share()},
      finished));
  return prepared;
}

absl::Status FramePairer::CheckReferenceEnds() {
  const Micros wanted =
      plan_.end ? plan_.start_offset + *plan_.end + shift_ - kPairingSlack : Micros::max();
  while (next_time_ && *next_time_ < wanted) {
    if (*next_time_ > reached_ + kLongestOverhang)
      return DifferentLengths("video", reached_ - shift_);
    RETURN_IF_ERROR(TakeNext());
  }
  const Reference& last = recent_.back();
  lacks_frames_ = lacks_frames_ || (last.number > matched_ && last.shown.start < wanted);
  return absl::OkStatus();
}

void FramePairer::AddNotes(plan::Notes& notes) const {
  if (lacks_frames_) {
    notes.Add(
        "the video lacks some of the reference's frames, and only those that it has are scored");
  }
  if (outlasts_reference_)
    notes.Add("the video outlasts the reference, and its end is scored against the last frame");
  if (reference_->IsDamaged()) notes.Warn(plan::Warning::kInputDamaged, "the reference is damaged");
}

}  // namespace transcoded::pipeline
