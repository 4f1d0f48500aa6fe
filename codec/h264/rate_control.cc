#include "codec/h264/rate_control.h"

#include <algorithm>
#include <cmath>

namespace transcoded::h264 {
namespace {

using Mode = plan::RateControl::Mode;

constexpr int kPropagationStrength = 5 * kQpUnit / 2;

// The QP is raised by what propagation is expected to take off: with no reach, and with one of 16
// frames. Both were fitted to x264's scale.
constexpr double kLeastPropagation = 5.4;
constexpr double kUsualPropagation = 8;

// Offsets may take a macroblock this far below its picture's QP.
constexpr double kMostQpOfPicture = kMostPricingQp + 30;
// An average that cannot be reached is not chased into sending noise exactly.
constexpr double kLeastAverageQp = 8;

// By kind: a first guess at the bits for each unit of complexity. It counts as much as a picture of
// so many bits to a macroblock, so pictures that are next to empty teach next to nothing.
constexpr double kFirstBitsPerComplexity[kPictureKinds] = {9, 7, 2.5, 1.2};
constexpr double kGuessBits = 0.25;
// What a picture takes at any QP.
constexpr double kHeaderBits = 96;
// What even a macroblock that is predicted perfectly is taken to cost.
constexpr double kLeastComplexity = 8;

// Shares of the buffer. A part of a split job must leave at least half to the next.
constexpr double kLeastFullness = 0.1;
constexpr double kSteadyFullness = 0.6;

// How much smaller a picture is at this QP than at zero.
double Shrinkage(double qp) { return std::exp2(-qp / 6); }

double BitsIn(const Picture& picture) { return 8.0 * static_cast<double>(picture.bytes.size()); }

double FirstFullness(const plan::RateControl& rate) {
  if (rate.initial_buffer_bits != 0) return static_cast<double>(rate.initial_buffer_bits);
  // A constant bitrate needs room above too, or it wastes bits on filler.
  return (rate.mode == Mode::kConstant ? 0.7 : 0.9) * static_cast<double>(rate.buffer_bits);
}

}  // namespace

RateControl::RateControl(const plan::EncoderSettings& settings, const StreamFormat& format)
    : settings_(settings), rate_(settings.rate), format_(format), fullness_(FirstFullness(rate_)) {}

int RateControl::propagation_strength() const {
  return format_.lookahead > 0 ? kPropagationStrength : 0;
}

double RateControl::OffsetOf(PictureKind kind) const {
  // Without a lookahead, only its kind tells how much depends on a picture.
  constexpr double kBlind[kPictureKinds] = {-3, 0, 1.5, 3};
  constexpr double kInformed[kPictureKinds] = {-2, 0, 0, 0};
  return (format_.lookahead > 0 ? kInformed : kBlind)[static_cast<size_t>(kind)];
}

double RateControl::ComplexityOf(const Picture& picture) const {
  return picture.complexity + kLeastComplexity * format_.grid.count();
}

double RateControl::Load(const Picture& picture) const {
  const auto kind = static_cast<size_t>(picture.kind);
  Trend trend = bits_per_complexity_[kind];
  const double guess_bits = kGuessBits * format_.grid.count() + kHeaderBits;
  trend.Add(1, guess_bits, guess_bits / kFirstBitsPerComplexity[kind]);
  return trend.ratio() * ComplexityOf(picture) * Shrinkage(OffsetOf(picture.kind));
}

double RateControl::BitsOf(const Picture& picture, double base_qp) const {
  if (!picture.bytes.empty()) return BitsIn(picture);
  const double offset = OffsetOf(picture.kind);
  return kHeaderBits +
         Load(picture) *
             Shrinkage(picture.qp.value_or(std::max(base_qp + offset, picture.least_qp)) - offset);
}

// Pictures that are still in the lookahead have no decoding time yet.
double RateControl::SecondsOf(const Picture& picture) const {
  return picture.seconds > 0 ? picture.seconds : av_q2d(av_inv_q(settings_.frame_rate));
}

double RateControl::RoomFor(const Picture& picture, double fullness) const {
  if (picture.number == 0) return fullness;
  return std::min(fullness + rate_.max_bitrate * SecondsOf(picture),
                  static_cast<double>(rate_.buffer_bits));
}

void RateControl::Assign(Picture& picture, const Outlook& outlook) {
  picture.qp = ChooseQp(picture, outlook);
  picture.expected_bits = BitsOf(picture, 0);
}

double RateControl::ChooseQp(const Picture& picture, const Outlook& outlook) {
  if (rate_.mode == Mode::kConstantQp)
    return std::max(*settings_.tuning.qp + OffsetOf(picture.kind), 0.0);
  double qp = rate_.mode == Mode::kQuality ? QpForQuality(picture) : QpForAverage(outlook);
  if (last_qp_ && !picture.scene_cut && (rate_.bitrate != 0 || rate_.max_bitrate != 0)) {
    // One picture's surprise is not worth a visible jump, but a large rise cannot wait.
    constexpr double kMostStep = 1.5;
    constexpr double kMostShortfall = 3;
    qp =
        std::clamp(qp, *last_qp_ - kMostStep, std::max(*last_qp_ + kMostStep, qp - kMostShortfall));
  }
  while (rate_.max_bitrate != 0 && qp < kMostQpOfPicture && !BufferHolds(outlook, qp)) qp += 0.25;
  last_qp_ = std::min<double>(qp, kMostQp + kUsualPropagation);
  return std::min(std::max(qp + OffsetOf(picture.kind), picture.least_qp), kMostQpOfPicture);
}

// On x264's scale, a frame gets a higher QP the shorter it is shown and the more it changes, since
// its errors are then harder to see. Propagation does the second for each macroblock.
double RateControl::QpForQuality(const Picture& picture) {
  constexpr double kQpPerDoubling = 2.4;
  constexpr double kTypicalCost = 85;  // Fitted to x264's results.
  const double frame_rate = std::clamp(av_q2d(settings_.frame_rate), 1.0, 100.0);
  const double qp = settings_.tuning.fine_quality.value_or(rate_.software_quality) +
                    kQpPerDoubling * std::log2(frame_rate / 25);
  if (format_.lookahead > 0) {
    // The fewer frames that can depend on a picture, the less it wins back.
    const int reach = std::min(format_.lookahead, settings_.gop_frames - 1);
    return qp +
           std::lerp(kLeastPropagation, kUsualPropagation, std::log2(1 + reach) / std::log2(17));
  }
  if (picture.kind == PictureKind::kP)
    recent_cost_.Add(0.5, picture.costs.inter, format_.grid.count());
  const double cost =
      recent_cost_.basis > 0 ? recent_cost_.ratio() + kLeastComplexity : kTypicalCost;
  return qp + kQpPerDoubling * std::log2(cost / kTypicalCost);
}

// The one QP at which the average comes right some seconds from now. The longer the video has been,
// the further off that may be, since a debt at its end then matters less.
double RateControl::QpForAverage(const Outlook& outlook) const {
  double settled_bits = sent_bits_;
  double seconds = 0;
  Trend open;
  for (const Picture* picture : outlook.pictures) {
    seconds += SecondsOf(*picture);
    if (picture->qp) {
      settled_bits += BitsOf(*picture, 0);
    } else {
      settled_bits += kHeaderBits;
      open.Add(1, Load(*picture), SecondsOf(*picture));
    }
  }
  const double furthest = rate_.mode == Mode::kConstant || settings_.low_latency ? 1.5 : 10;
  const double beyond = outlook.reaches_end ? 0 : std::min(0.5 + sent_seconds_ / 4, furthest);
  // A first keyframe on its own says little of the frames after it.
  constexpr double kLeastSeconds = 0.3;
  const double usual_load =
      (load_.amount + open.amount) / std::max(load_.basis + open.basis, kLeastSeconds);
  const double load = open.amount + beyond * usual_load;
  const double even_bits = rate_.bitrate * (open.basis + beyond);
  const double left_bits = rate_.bitrate * (sent_seconds_ + seconds + beyond) - settled_bits;
  const double bits = std::clamp(left_bits, even_bits / 3, even_bits * 2);
  return std::clamp(6 * std::log2(load / bits), kLeastAverageQp, kMostQpOfPicture);
}

// Whether the buffer never runs low, and is steady again at the end, if what is yet to be coded has
// this QP. Unless the video ends first, that end is half the buffer's length away.
bool RateControl::BufferHolds(const Outlook& outlook, double base_qp) const {
  const auto size = static_cast<double>(rate_.buffer_bits);
  double fullness = fullness_;
  double open_seconds = 0;
  for (const Picture* picture : outlook.pictures) {
    const double room = RoomFor(*picture, fullness);
    fullness = std::max(room - BitsOf(*picture, base_qp), 0.0);
    if (picture->qp) continue;
    if (fullness < std::min(kLeastFullness * size, room / 2)) return false;
    open_seconds += SecondsOf(*picture);
  }
  const double beyond = std::max(size / rate_.max_bitrate / 2 - open_seconds, 0.0);
  if (outlook.reaches_end) {
    // The last few pictures are not starved for what they cannot make up.
    return fullness + beyond * rate_.max_bitrate / 4 >= kSteadyFullness * size ||
           fullness >= fullness_ + 0.75 * open_seconds * rate_.max_bitrate;
  }
  const double load = recent_load_.basis > 0 ? recent_load_.ratio() : 0;
  const double gain = std::min(beyond * (rate_.max_bitrate - load * Shrinkage(base_qp)), size);
  // A buffer that is low may take longer to recover.
  const double reachable = fullness_ + (open_seconds + beyond) * rate_.max_bitrate / 2;
  return fullness + gain >= std::min(kSteadyFullness * size, reachable);
}

void RateControl::Learn(const Picture& picture) {
  bits_per_complexity_[static_cast<size_t>(picture.kind)].Add(
      0.6, std::max(BitsIn(picture) - kHeaderBits, 0.0),
      ComplexityOf(picture) * Shrinkage(*picture.qp));
  const double load = Load(picture);
  const double seconds = SecondsOf(picture);
  load_.Add(std::exp(-seconds / (rate_.mode == Mode::kConstant || settings_.low_latency ? 1 : 20)),
            load, seconds);
  if (picture.kind != PictureKind::kIdr) recent_load_.Add(0.85, load, seconds);
}

bool RateControl::UpsetsAverage(const Picture& picture) const {
  // Only once, since the second guess may be no better.
  return rate_.bitrate != 0 && picture.least_qp == 0 &&
         BitsIn(picture) > std::max(2.5 * picture.expected_bits, 0.3 * rate_.bitrate);
}

bool RateControl::Fits(const Picture& picture) const {
  return rate_.max_bitrate == 0 || BitsIn(picture) <= RoomFor(picture, fullness_);
}

std::optional<double> RateControl::QpToFit(const Picture& picture) const {
  if (*picture.qp >= kMostQpOfPicture) return std::nullopt;
  const double excess = BitsIn(picture) / std::max(RoomFor(picture, fullness_), 1.0);
  return std::min(*picture.qp + 3 + 6 * std::log2(excess), kMostQpOfPicture);
}

size_t RateControl::Send(const Picture& picture) {
  const double seconds = SecondsOf(picture);
  fullness_ = std::max(RoomFor(picture, fullness_) - BitsIn(picture), 0.0);
  // A gap before this picture says nothing of the next.
  const double next_seconds = std::min(seconds, av_q2d(av_inv_q(settings_.frame_rate)));
  // What would overflow the buffer before the next picture, but no more than is in it.
  const double overflow =
      std::min(fullness_ + rate_.max_bitrate * next_seconds - rate_.buffer_bits, fullness_);
  const double filler_bits =
      rate_.mode == Mode::kConstant && overflow >= 48 ? 8 * std::floor(overflow / 8) : 0;
  fullness_ -= filler_bits;
  sent_bits_ += BitsIn(picture) + filler_bits;
  sent_seconds_ += seconds;
  return static_cast<size_t>(filler_bits / 8);
}

}  // namespace transcoded::h264
