#include "codec/pipeline/comparison.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/errors.h"
#include "codec/chain/conversions.h"
#include "codec/pipeline/reference_video.h"
#include "codec/stage/video_parameters.h"

namespace transcoded::pipeline {
namespace {

// Each file may have rounded its times to milliseconds, and so may each one's first frame.
constexpr Micros kPairingSlack = std::chrono::milliseconds(2);
// One video may go on for so long after the other.
constexpr Micros kLongestOverhang = std::chrono::milliseconds(500);

// A frame is scored against the reference frame that is on screen when it begins. Tools that change
// the frame rate may take a later one, so any that begin in the first half of its time are tried
// too, and the most alike counts.
class Comparison final : public chain::Filter {
 public:
  Comparison(const OutputContext& context, chain::StageFactory& stages, const PartRange* range)
      : context_(context),
        plan_(context.plan.comparison.value()),
        video_(context.plan.video.value()),
        picture_(context.plan.variants.front().rendition.value()),
        stages_(stages),
        range_(range),
        reference_converter_(stages.MakeConverter()),
        distorted_converter_(stages.MakeConverter()),
        parameters_(stage::DescribeVideo(picture_.encoder, 0, {})) {
    context.output.AddTrack(0, {parameters_.get(), video_.time_base,
                                &context.demuxer.stream(video_.source.track), video_.frame_rate});
  }

  absl::Status Push(stage::Frame frame) override {
    const stage::FrameInfo& info = frame.info();
    const Micros time = context_.plan.start_offset + ToMicros(info.pts, video_.time_base);
    const Micros length = ToMicros(info.duration, video_.time_base);
    if (!reference_) RETURN_IF_ERROR(Begin(time, length));
    const TimeRange shown{time + shift_, time + shift_ + length};
    reached_ = shown.end;
    RETURN_IF_ERROR(MoveReferenceTo(shown.start));
    if (!next_time_ && shown.start > current_.value().shown.end + kLongestOverhang)
      return DifferentLengths("reference", current_->shown.end - shift_);

    unwritten_.emplace_back(info.pts, info.duration);
    const auto has_rival = [&] {
      return next_time_ && *next_time_ < shown.start + length / 2 - kPairingSlack;
    };
    if (!has_rival()) {
      ASSIGN_OR_RETURN(previous_, Add(frame, features_));
      return WriteFinished();
    }
    RETURN_IF_ERROR(scorer_->Drain(features_));
    std::optional<Match> best;
    RETURN_IF_ERROR(Try(frame, best));
    while (has_rival()) {
      RETURN_IF_ERROR(TakeNext());
      RETURN_IF_ERROR(Try(frame, best));
    }
    features_.push_back(best.value().features);
    previous_ = std::move(best.value().reference);
    return WriteFinished();
  }

  absl::Status Flush() override {
    if (!reference_) return absl::OkStatus();
    RETURN_IF_ERROR(scorer_->Drain(features_));
    RETURN_IF_ERROR(WriteFinished());
    if (range_ == nullptr || !range_->end) RETURN_IF_ERROR(CheckReferenceEnds());
    if (references_ > context_.output.report().frames) {
      context_.notes.Add(
          "the video lacks some of the reference's frames, and only those that it has are scored");
    }
    if (reference_->IsDamaged())
      context_.notes.Warn(plan::Warning::kInputDamaged, "the reference is damaged");
    return absl::OkStatus();
  }

 private:
  struct Match {
    score::Features features;
    stage::Frame reference;
  };

  // The two videos' first frames belong together, wherever their sound begins.
  absl::Status Begin(Micros time, Micros length) {
    const ProbedInput& input = *context_.input;
    const bool midway = range_ != nullptr && range_->begin;
    const bool from_top = !midway && context_.plan.start_offset == Micros(0);
    if (!from_top) {
      ASSIGN_OR_RETURN(const Micros own, FirstFrameTimeOf(""));
      ASSIGN_OR_RETURN(const Micros other, FirstFrameTimeOf(plan_.input));
      shift_ = other - own;
    }
    const Micros before = time + shift_ - length;
    ASSIGN_OR_RETURN(std::unique_ptr<media::Demuxer> demuxer, input.OpenAgain(plan_.input));
    ASSIGN_OR_RETURN(
        reference_, ReferenceVideo::Open(std::move(demuxer), input.source.Input(plan_.input),
                                         plan_.video, stages_, from_top ? Micros(0) : before,
                                         range_ != nullptr));
    ASSIGN_OR_RETURN(scorer_, stages_.MakeScorer(picture_.encoder.size));
    ASSIGN_OR_RETURN(next_time_, reference_->NextTime());
    if (!next_time_) return Error(kBadInput, "no picture of the reference can be decoded");
    if (from_top) shift_ = *next_time_ - time;
    // A part measures its first frame's motion from where the part before left off.
    RETURN_IF_ERROR(MoveReferenceTo(midway ? before : time + shift_));
    references_ = midway ? 0 : 1;
    if (!midway) return absl::OkStatus();
    ASSIGN_OR_RETURN(previous_, PrepareReference(/*keep_format=*/false));
    return absl::OkStatus();
  }

  absl::StatusOr<Micros> FirstFrameTimeOf(const std::string& name) const {
    ASSIGN_OR_RETURN(const std::unique_ptr<media::Demuxer> demuxer, context_.input->OpenAgain(name));
    ASSIGN_OR_RETURN(const std::optional<Micros> time,
                     FirstFrameTime(*demuxer, context_.input->source.Input(name), context_.limits,
                                    context_.tracker));
    if (time) return *time;
    return Error(range_ != nullptr ? kCannotSplit : kNotComparable,
                 "a video's first frame has no time, so it can be scored only from its beginning");
  }

  absl::Status MoveReferenceTo(Micros time) {
    while (next_time_ && (!current_ || *next_time_ <= time + kPairingSlack))
      RETURN_IF_ERROR(TakeNext());
    return absl::OkStatus();
  }

  absl::Status TakeNext() {
    current_ = reference_->Take();
    ++references_;
    ASSIGN_OR_RETURN(next_time_, reference_->NextTime());
    return absl::OkStatus();
  }

  static stage::Conversion ConversionFor(const stage::Frame& frame, const plan::VideoInfo& source,
                                         const plan::RenditionPlan& picture, bool keep_format) {
    stage::Conversion conversion = chain::ConversionOf(
        frame, source, picture,
        keep_format ? frame.picture().format : chain::FormatForScoring(frame.picture()));
    conversion.interpolation = pixel::Interpolation::kBicubic;
    return conversion;
  }

  absl::StatusOr<stage::Frame> PrepareReference(bool keep_format) {
    const stage::Frame& frame = current_.value().frame;
    return reference_converter_->Convert(
        frame, ConversionFor(frame, plan_.video.source, plan_.picture, keep_format));
  }

  // Gives the scorer the frame and the current reference. Returns that reference as it was given.
  absl::StatusOr<stage::Frame> Add(const stage::Frame& frame,
                                   std::vector<score::Features>& finished) {
    const stage::Frame& original = current_.value().frame;
    // Chroma keeps its resolution unless either picture has to be converted.
    const bool as_they_are =
        frame.picture().Subsampling() == original.picture().Subsampling() &&
        !ConversionFor(frame, video_.source, picture_, true).Changes(frame.picture()) &&
        !ConversionFor(original, plan_.video.source, plan_.picture, true).Changes(original.picture());
    ASSIGN_OR_RETURN(stage::Frame reference, PrepareReference(as_they_are));
    ASSIGN_OR_RETURN(stage::Frame distorted,
                     distorted_converter_->Convert(
                         frame, ConversionFor(frame, video_.source, picture_, as_they_are)));
    RETURN_IF_ERROR(scorer_->Add(
        {reference.Share(), std::move(distorted), (previous_ ? *previous_ : reference).Share()},
        finished));
    return reference;
  }

  absl::Status Try(const stage::Frame& frame, std::optional<Match>& best) {
    std::vector<score::Features> measured;
    ASSIGN_OR_RETURN(stage::Frame reference, Add(frame, measured));
    RETURN_IF_ERROR(scorer_->Drain(measured));
    if (!best || measured.front().luma_error < best->features.luma_error)
      best.emplace(measured.front(), std::move(reference));
    return absl::OkStatus();
  }

  absl::Status WriteFinished() {
    for (const score::Features& features : std::exchange(features_, {})) {
      ASSIGN_OR_RETURN(media::PacketPtr packet,
                       media::PacketOf({reinterpret_cast<const uint8_t*>(&features), sizeof features}));
      std::tie(packet->pts, packet->duration) = unwritten_.front();
      unwritten_.pop_front();
      packet->dts = packet->pts;
      packet->flags |= AV_PKT_FLAG_KEY;
      RETURN_IF_ERROR(context_.output.Write(0, 0, std::move(packet)));
    }
    return absl::OkStatus();
  }

  absl::Status CheckReferenceEnds() {
    const plan::Plan& plan = context_.plan;
    const Micros wanted =
        plan.end ? plan.start_offset + *plan.end + shift_ - kPairingSlack : Micros::max();
    while (next_time_ && *next_time_ < wanted) {
      if (*next_time_ > reached_ + kLongestOverhang)
        return DifferentLengths("video", reached_ - shift_);
      RETURN_IF_ERROR(TakeNext());
    }
    return absl::OkStatus();
  }

  static absl::Status DifferentLengths(const char* shorter, Micros end) {
    return Error(kNotComparable,
                 absl::StrFormat("the lengths differ: the %s ends after %.2f s, and the other goes "
                                 "on. Give an end to compare only what both have",
                                 shorter, ToSeconds(end)));
  }

  OutputContext context_;
  const plan::ComparisonPlan& plan_;
  const plan::VideoPlan& video_;
  const plan::RenditionPlan& picture_;
  chain::StageFactory& stages_;
  const PartRange* range_;
  std::unique_ptr<stage::Converter> reference_converter_;
  std::unique_ptr<stage::Converter> distorted_converter_;
  media::ParametersPtr parameters_;
  // Both are opened at the first frame.
  std::unique_ptr<ReferenceVideo> reference_;
  std::unique_ptr<score::Scorer> scorer_;
  // From the main input's time to the reference's, on which the other times here are.
  Micros shift_{0};
  Micros reached_{0};
  std::optional<ReferenceVideo::TimedFrame> current_;
  std::optional<Micros> next_time_;
  // The reference's frames so far, in the time that the task scores.
  int64_t references_ = 0;
  // The reference of the frame before, as it was scored.
  std::optional<stage::Frame> previous_;
  // The PTS and the duration of each frame whose features are still to be written.
  std::deque<std::pair<int64_t, int64_t>> unwritten_;
  std::vector<score::Features> features_;
};

}  // namespace

std::unique_ptr<chain::Filter> MakeComparison(const OutputContext& context,
                                              chain::StageFactory& stages, const PartRange* range) {
  return std::make_unique<Comparison>(context, stages, range);
}

}  // namespace transcoded::pipeline
