#include "codec/pipeline/frame_pairer.h"

#include <utility>

#include "absl/strings/str_format.h"
#include "base/errors.h"
#include "codec/chain/conversions.h"

namespace transcoded::pipeline {
namespace {

// Where FFmpeg's -r lowers the frame rate, it shows each picture up to so many frames late.
constexpr int kMostFramesLate = 2;
constexpr size_t kMostRecentFrames = 16;
constexpr size_t kMostTriedAtOnce = 8;
// A poor encode of a calm scene can be a little more like a neighbour than like its own frame.
constexpr double kAllowance = 1.25;
// Videos that have as many frames nearly always have the same ones.
constexpr double kAllowanceByOrder = 2;

stage::Conversion ConversionFor(const stage::Frame& frame, const plan::VideoInfo& source,
                                const plan::RenditionPlan& picture, bool keep_format) {
  stage::Conversion conversion = chain::ConversionOf(
      frame, source, picture,
      keep_format ? frame.picture().format : chain::FormatForScoring(frame.picture()));
  conversion.interpolation = pixel::Interpolation::kBicubic;
  return conversion;
}

absl::Status DifferentLengths(const char* shorter, Micros end) {
  return Error(
      kNotComparable,
      absl::StrFormat("the lengths differ: the %s ends after %.2f s, and the other goes "
                      "on. If they begin together, give an end to compare only what both have",
                      shorter, ToSeconds(end)));
}

}  // namespace

FramePairer::FramePairer(const OutputContext& context, chain::StageFactory& stages,
                         const PartRange* range, const PairTiming& timing,
                         const Alignment& alignment)
    : plan_(context.plan),
      video_(plan_.video.value()),
      picture_(plan_.variants.front().rendition.value()),
      reference_plan_(plan_.comparison.value().video),
      reference_picture_(plan_.comparison.value().picture),
      range_(range),
      timing_(timing),
      alignment_(alignment),
      reference_converter_(stages.MakeConverter()),
      distorted_converter_(stages.MakeConverter()) {
  reference_plan_.deinterlace = alignment.deinterlace;
}

absl::StatusOr<std::unique_ptr<FramePairer>> FramePairer::Open(const OutputContext& context,
                                                               chain::StageFactory& stages,
                                                               const PartRange* range,
                                                               const PairTiming& timing,
                                                               Micros first, Alignment alignment) {
  std::unique_ptr<FramePairer> self(new FramePairer(context, stages, range, timing, alignment));
  const std::string& name = context.plan.comparison.value().input;
  self->shift_ = alignment.shift.value_or(Micros(0));
  const Micros lead =
      kMostFramesLate * std::max(timing.step(), timing.reference_step()) + 2 * kPairingSlack;
  const Micros from = alignment.shift ? self->ToReferenceTime(first) - lead : Micros(0);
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
  RETURN_IF_ERROR(self->MoveReferenceTo(first + self->shift_ - 2 * kPairingSlack));
  ASSIGN_OR_RETURN(self->previous_, self->Prepare(self->recent_.back(), /*keep_format=*/false));
  self->matched_ = self->recent_.back().number;
  return self;
}

Micros FramePairer::ToReferenceTime(Micros time) const {
  // The first part may know the frames' times, but must not pair otherwise than the rest.
  if (range_ != nullptr) return time + shift_;
  return (alignment_.by_order ? timing_.ByOrder(time).value_or(time) : timing_.Restore(time)) +
         shift_;
}

absl::Status FramePairer::Add(const stage::Frame& frame, TimeRange shown) {
  const Micros start = ToReferenceTime(shown.start);
  reached_ = std::max(start, ToReferenceTime(shown.end));
  // How far a tool may have moved a picture goes by the longer frames.
  const Micros length = std::max(reached_ - start, timing_.reference_step());
  RETURN_IF_ERROR(MoveReferenceTo(start));
  if (const Micros end = recent_.back().shown.end; !next_time_) {
    if (start > end + kLongestOverhang) return DifferentLengths("reference", end - shift_);
    outlasts_reference_ =
        start > end + (timing_.HasSameRate() ? length / 2 : kMostFramesLate * length);
  }
  while (recent_.size() > 1 &&
         (recent_.front().number < matched_ ||
          recent_[1].shown.start < start - kMostFramesLate * length - kPairingSlack)) {
    recent_.pop_front();
  }
  // Rounding moves a frame by up to half its time, and that of the frames which set the shift adds
  // to it. At a lower rate, looking so far would cost many more tries.
  const Micros until = start + length * (timing_.HasSameRate() ? 5 : 3) / 4 - kPairingSlack;
  const Reference& on_screen = recent_.back();
  const bool begins_alike = std::chrono::abs(start - on_screen.shown.start) <= kPairingSlack;
  // After a gap in one file, times that agree belong to different frames.
  const std::optional<Micros> by_order = timing_.ByOrder(shown.start);
  const bool in_order = !by_order || std::chrono::abs(*by_order + shift_ - start) <= kPairingSlack;
  const bool follows = begins_alike && in_order && (!matched_ || *matched_ + 1 == on_screen.number);
  const bool ends_alike = !next_time_ || std::chrono::abs(*next_time_ - reached_) <= kPairingSlack;
  const bool has_rival = recent_.size() > 1 || (next_time_ && *next_time_ < until);
  if (range_ != nullptr) {
    // Past the reference's end, it is still to be seen whether the lengths differ by too much.
    RETURN_IF_ERROR(CheckPartIsInStep(follows || !next_time_));
    outlasts_reference_ = outlasts_reference_ || !follows;
  } else if (has_rival && !(follows && ends_alike)) {
    return Search(frame, until, ExpectationFor(shown.start, start));
  }
  ASSIGN_OR_RETURN(stage::Frame prepared, Measure(frame, recent_.back(), features_));
  Accept(recent_.back().number, std::move(prepared));
  return absl::OkStatus();
}

absl::Status FramePairer::CheckPartIsInStep(bool in_step) const {
  if (in_step) return absl::OkStatus();
  return Error(kCannotSplit, "the video's frames do not have the reference's times");
}

FramePairer::Expectation FramePairer::ExpectationFor(Micros own_start, Micros start) const {
  if (const std::optional<Micros> by_order = timing_.ByOrder(own_start))
    return {*by_order + shift_, kAllowanceByOrder};
  Micros on_screen = recent_.front().shown.start;
  std::optional<Micros> following = matched_ == recent_.back().number ? next_time_ : std::nullopt;
  for (const Reference& reference : recent_) {
    if (reference.shown.start <= start + kPairingSlack) on_screen = reference.shown.start;
    if (matched_ == reference.number - 1) following = reference.shown.start;
  }
  const bool by_time =
      !timing_.HasSameRate() || std::chrono::abs(start - on_screen) <= kPairingSlack;
  return {by_time ? on_screen : following.value_or(on_screen), kAllowance};
}

// Takes the most alike of the recent frames, and of those that begin before `until`.
absl::Status FramePairer::Search(const stage::Frame& frame, Micros until,
                                 const Expectation& expected) {
  RETURN_IF_ERROR(Drain());
  std::vector<Match> tried;
  std::vector<score::Features> measured;
  const auto consider = [&](const Reference& reference) -> absl::Status {
    ASSIGN_OR_RETURN(stage::Frame prepared, Measure(frame, reference, measured));
    const bool is_expected =
        std::chrono::abs(reference.shown.start - expected.start) <= kPairingSlack;
    tried.push_back({reference.number, is_expected ? 1 : expected.allowance, std::move(prepared)});
    return tried.size() < kMostTriedAtOnce ? absl::OkStatus() : KeepMostAlike(tried, measured);
  };
  for (const Reference& reference : recent_) RETURN_IF_ERROR(consider(reference));
  while (next_time_ && *next_time_ < until) {
    RETURN_IF_ERROR(TakeNext());
    RETURN_IF_ERROR(consider(recent_.back()));
  }
  RETURN_IF_ERROR(KeepMostAlike(tried, measured));
  features_.push_back(measured.front());
  Accept(tried.front().number, std::move(tried.front().prepared));
  return absl::OkStatus();
}

// Leaves one of `tried`, and its features in `measured`.
absl::Status FramePairer::KeepMostAlike(std::vector<Match>& tried,
                                        std::vector<score::Features>& measured) {
  RETURN_IF_ERROR(scorer_->Drain(measured));
  const auto rank_of = [&](size_t i) {
    return std::pair(measured[i].luma_error * tried[i].penalty, tried[i].penalty);
  };
  size_t best = 0;
  for (size_t i = 1; i < tried.size(); ++i) best = rank_of(i) < rank_of(best) ? i : best;
  Match match = std::move(tried[best]);
  tried.clear();
  tried.push_back(std::move(match));
  measured = {measured[best]};
  return absl::OkStatus();
}

void FramePairer::Accept(int64_t number, stage::Frame prepared) {
  lacks_frames_ = lacks_frames_ || (matched_ && number > *matched_ + 1);
  matched_ = number;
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

stage::Conversion FramePairer::ReferenceConversion(const stage::Frame& frame,
                                                   bool keep_format) const {
  stage::Conversion conversion =
      ConversionFor(frame, reference_plan_.source, reference_picture_, keep_format);
  if (alignment_.keeps_odd_edge) conversion.layout.source = plan::Rect::Of(frame.picture().size);
  return conversion;
}

absl::StatusOr<stage::Frame> FramePairer::Prepare(const Reference& reference, bool keep_format) {
  return reference_converter_->Convert(reference.frame,
                                       ReferenceConversion(reference.frame, keep_format));
}

absl::StatusOr<stage::Frame> FramePairer::Measure(const stage::Frame& frame,
                                                  const Reference& reference,
                                                  std::vector<score::Features>& finished) {
  const stage::Picture& original = reference.frame.picture();
  // Chroma keeps its resolution unless either picture has to be converted.
  const bool as_they_are =
      frame.picture().Subsampling() == original.Subsampling() &&
      !ConversionFor(frame, video_.source, picture_, true).Changes(frame.picture()) &&
      !ReferenceConversion(reference.frame, true).Changes(original);
  ASSIGN_OR_RETURN(stage::Frame prepared, Prepare(reference, as_they_are));
  ASSIGN_OR_RETURN(stage::Frame distorted,
                   distorted_converter_->Convert(
                       frame, ConversionFor(frame, video_.source, picture_, as_they_are)));
  RETURN_IF_ERROR(scorer_->Add(
      {prepared.Share(), std::move(distorted), (previous_ ? *previous_ : prepared).Share()},
      finished));
  return prepared;
}

absl::Status FramePairer::Finish() {
  if (range_ != nullptr && range_->end) {
    return CheckPartIsInStep(!outlasts_reference_ &&
                             (!next_time_ || *next_time_ >= reached_ - 2 * kPairingSlack));
  }
  const Micros wanted =
      plan_.end ? plan_.start_offset + *plan_.end + shift_ - kPairingSlack : Micros::max();
  while (next_time_ && *next_time_ < wanted) {
    if (*next_time_ > reached_ + kLongestOverhang)
      return DifferentLengths("video", reached_ - shift_);
    RETURN_IF_ERROR(TakeNext());
  }
  const Reference& last = recent_.back();
  // Rounding may have moved the last frame across an end that was asked for.
  const bool ends_early = last.number > matched_ && last.shown.start < wanted - timing_.step() / 2;
  lacks_frames_ = lacks_frames_ || ends_early;
  // Frames that are over or missing at the end may have been so from the beginning.
  return CheckPartIsInStep(range_ == nullptr || !(ends_early || outlasts_reference_));
}

void FramePairer::AddNotes(plan::Notes& notes) const {
  if (lacks_frames_) {
    notes.Add(
        "the video lacks some of the reference's frames, and only those that it has are scored");
  }
  if (timing_.step() * kMostFramesLate > timing_.reference_step() * int64_t{kMostRecentFrames}) {
    notes.Add(
        "the video's frame rate is far lower than the reference's, so if it shows its pictures "
        "late, as FFmpeg's -r does, the scores are too low");
  }
  if (outlasts_reference_)
    notes.Add("the video outlasts the reference, and its end is scored against the last frame");
  if (reference_->IsDamaged()) notes.Warn(plan::Warning::kInputDamaged, "the reference is damaged");
}

}  // namespace transcoded::pipeline
