#include "codec/pipeline/offset_finder.h"

#include <algorithm>
#include <deque>
#include <span>

#include "absl/strings/str_format.h"
#include "base/errors.h"
#include "codec/chain/shot_marker.h"
#include "codec/pipeline/reference_video.h"

namespace transcoded::pipeline {
namespace {

constexpr Micros kLongestOffset = std::chrono::seconds(5);
constexpr Micros kShortestStep = std::chrono::milliseconds(4);
constexpr size_t kMostHeldThumbnails = 4096;
// It stops between these two, once every shift but the best one's neighbours has twice its error.
constexpr int kLeastFrames = 48;
constexpr int kMostFrames = 900;
// Another shift must have less than this share of the error of the one that was given.
constexpr double kClearlyBetter = 0.8;

// One input's thumbnails, decoded as far as they are asked for.
class Thumbnails {
 public:
  struct Timed {
    Micros start;
    shots::Thumbnail picture;
  };

  absl::Status Open(const OutputContext& context, chain::StageFactory& stages,
                    const std::string& name, const plan::VideoPlan& video,
                    const plan::RenditionPlan& thumbnails, Micros from) {
    ASSIGN_OR_RETURN(std::unique_ptr<media::Demuxer> demuxer, context.input->OpenAgain(name));
    ASSIGN_OR_RETURN(
        video_, ReferenceVideo::Open(std::move(demuxer), context.input->source.Input(name), video,
                                     stages, from, /*of_part=*/false));
    ASSIGN_OR_RETURN(std::unique_ptr<stage::Encoder> encoder,
                     stages.OpenEncoder(thumbnails, notes_));
    maker_ = std::make_unique<chain::Rendition>(
        video.source, thumbnails, stages.MakeConverter(), nullptr, std::move(encoder), notes_,
        [this](media::PacketPtr packet) {
          ASSIGN_OR_RETURN(const shots::Thumbnail picture, chain::ShotThumbnailOf(*packet));
          held_.push_back({starts_.front(), picture});
          starts_.pop_front();
          if (held_.size() > kMostHeldThumbnails) held_.pop_front();
          return absl::OkStatus();
        });
    return absl::OkStatus();
  }

  // Until a frame begins after `time`, or the video ends.
  absl::Status ReadPast(Micros time) {
    while (!ended_ && (held_.empty() || held_.back().start <= time)) {
      ASSIGN_OR_RETURN(const std::optional<Micros> next, video_->NextTime());
      ended_ = !next;
      if (!next) return maker_->Flush();
      starts_.push_back(*next);
      RETURN_IF_ERROR(maker_->Encode(video_->Take().frame));
    }
    return absl::OkStatus();
  }

  // The first that begins after `time`, or null.
  const Timed* After(Micros time) const {
    const auto found = std::ranges::upper_bound(held_, time, {}, &Timed::start);
    return found == held_.end() ? nullptr : &*found;
  }

  // The one on screen, or the nearest. Null only if there is none at all.
  const Timed* At(Micros time) const {
    if (held_.empty()) return nullptr;
    const auto after = std::ranges::upper_bound(held_, time, {}, &Timed::start);
    return after == held_.begin() ? &*after : &*std::prev(after);
  }

 private:
  plan::Notes notes_;
  std::unique_ptr<ReferenceVideo> video_;
  std::unique_ptr<chain::Rendition> maker_;
  // Of the frames whose thumbnails are still being made.
  std::deque<Micros> starts_;
  std::deque<Timed> held_;
  bool ended_ = false;
};

int64_t SquaredLumaError(const shots::Thumbnail& one, const shots::Thumbnail& other) {
  int sum = 0;
  for (int i = 0; i < shots::Thumbnail::kLumaBytes; ++i) {
    const int difference = one.planes()[i] - other.planes()[i];
    sum += difference * difference;
  }
  return sum;
}

int BestOf(std::span<const int64_t> errors) {
  return static_cast<int>(std::ranges::min_element(errors) - errors.begin());
}

// Whether all that are over `near` steps from the best have twice its error.
bool StandsOut(const std::vector<int64_t>& errors, int near) {
  const int best = BestOf(errors);
  for (int i = 0; i < std::ssize(errors); ++i) {
    if (std::abs(i - best) > near && errors[i] <= 2 * errors[best]) return false;
  }
  return true;
}

}  // namespace

absl::StatusOr<Micros> FindShiftByPictures(const OutputContext& context,
                                           chain::StageFactory& stages, const PairTiming& timing,
                                           Micros first, Micros shift) {
  const plan::Plan& plan = context.plan;
  const plan::ComparisonPlan& comparison = plan.comparison.value();
  const Micros step = std::max(timing.reference_step(), kShortestStep);
  // Only a look beyond it shows that a fit at the longest offset is the best.
  const int reach = static_cast<int>((kLongestOffset + kLongestOverhang) / step);
  // A rounded time still finds its own frame.
  const Micros slack = std::min(step, timing.step()) / 2;
  const auto shift_of = [&](int index) { return shift + (index - reach) * step; };

  Thumbnails video;
  Thumbnails reference;
  RETURN_IF_ERROR(video.Open(context, stages, "", plan.video.value(), comparison.video_thumbnails,
                             plan.start_offset > Micros(0) ? first : Micros(0)));
  RETURN_IF_ERROR(reference.Open(context, stages, comparison.input, comparison.video,
                                 comparison.thumbnails, first + shift_of(0)));
  std::vector<int64_t> errors(2 * reach + 1);
  Micros time = first - kPairingSlack;
  for (int frames = 0; frames < kMostFrames && (frames < kLeastFrames || !StandsOut(errors, 1));
       ++frames) {
    RETURN_IF_ERROR(video.ReadPast(time));
    const Thumbnails::Timed* own = video.After(time);
    if (own == nullptr || (plan.end && own->start >= plan.start_offset + *plan.end)) break;
    time = own->start;
    RETURN_IF_ERROR(reference.ReadPast(time + shift_of(2 * reach) + slack));
    for (int i = 0; i < std::ssize(errors); ++i) {
      if (const Thumbnails::Timed* other = reference.At(time + shift_of(i) + slack))
        errors[i] += SquaredLumaError(own->picture, other->picture);
    }
  }
  const int near = static_cast<int>(
      std::min<int64_t>(std::max(kLongestOverhang, timing.MovedByRate()) / step, reach));
  const int best = BestOf(errors);
  int near_best = reach - near + BestOf(std::span(errors).subspan(reach - near, 2 * near + 1));
  // At the edge, the errors are only falling towards a far shift.
  if (std::abs(near_best - reach) == near && near_best != best) near_best = reach;
  // A far shift may be a little better by chance, or as good because the video loops.
  if (2 * errors[best] >= errors[near_best])
    return errors[near_best] < kClearlyBetter * errors[reach] ? shift_of(near_best) : shift;
  const Micros offset = std::chrono::abs(shift_of(best) - shift);
  if (offset > kLongestOffset || !StandsOut(errors, static_cast<int>(kLongestOverhang / step))) {
    // The files' starts may belong together, which is out of reach here.
    if (std::chrono::abs(shift) > kLongestOffset) return shift;
    return Error(kNotComparable, "the video and its reference do not begin with the same picture");
  }
  if (first + shift_of(best) < -kLongestOverhang) {
    return Error(kNotComparable,
                 absl::StrFormat("the video begins %.2f s before its reference. Give a later start "
                                 "to compare only what both have",
                                 ToSeconds(-shift_of(best))));
  }
  return shift_of(best);
}

}  // namespace transcoded::pipeline
