#pragma once

#include <array>
#include <span>

#include "codec/h264/picture.h"
#include "codec/h264/stream_format.h"

namespace transcoded::h264 {

// Chooses each picture's QP, before its macroblocks' offsets, and follows the decoder's buffer.
class RateControl {
 public:
  // Every picture whose packet has not left yet, as far as its kind is known, in the order of
  // decoding. Some are being coded already.
  struct Outlook {
    std::span<const Picture* const> pictures;
    bool reaches_end = false;
  };

  RateControl(const plan::EncoderSettings& settings, const StreamFormat& format);

  // In 256ths. See CodingJob.
  int propagation_strength() const;

  // Gives a picture its QP, just before it is coded.
  void Assign(Picture& picture, const Outlook& outlook);

  // For each picture that has been coded, as soon as it has.
  void Learn(const Picture& picture);

  // The rest are for the next picture in the order of decoding.
  // It is so much larger than expected that it is better coded again, with what that has taught.
  bool UpsetsAverage(const Picture& picture) const;
  bool Fits(const Picture& picture) const;
  // For one that does not fit. Unset if it can be made no smaller.
  std::optional<double> QpToFit(const Picture& picture) const;
  // Returns the bytes of filler that a constant bitrate needs after it.
  size_t Send(const Picture& picture);

 private:
  // A ratio of two sums, in which older terms count for less.
  struct Trend {
    double amount = 0;
    double basis = 0;

    double ratio() const { return amount / basis; }
    void Add(double decay, double more_amount, double more_basis) {
      amount = decay * amount + more_amount;
      basis = decay * basis + more_basis;
    }
  };

  double OffsetOf(PictureKind kind) const;
  double ComplexityOf(const Picture& picture) const;
  // At a base QP of zero.
  double Load(const Picture& picture) const;
  // Its true or likely size if it is being coded, or else its size at that base QP.
  double BitsOf(const Picture& picture, double base_qp) const;
  double SecondsOf(const Picture& picture) const;
  double RoomFor(const Picture& picture, double fullness) const;
  double ChooseQp(const Picture& picture, const Outlook& outlook);
  double QpForQuality(const Picture& picture);
  double QpForAverage(const Outlook& outlook) const;
  bool BufferHolds(const Outlook& outlook, double base_qp) const;

  const plan::EncoderSettings& settings_;
  const plan::RateControl& rate_;
  const StreamFormat& format_;
  // By kind, at a QP of zero.
  std::array<Trend, kPictureKinds> bits_per_complexity_;
  // Bits a second at a base QP of zero: of all pictures, and of the last few that were predicted.
  Trend load_;
  Trend recent_load_;
  // What prediction leaves of a macroblock, in the last few P-frames.
  Trend recent_cost_;
  std::optional<double> last_qp_;
  double sent_bits_ = 0;
  double sent_seconds_ = 0;
  // In bits, after the last picture was taken out.
  double fullness_;
};

}  // namespace transcoded::h264
