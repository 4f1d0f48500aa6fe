#pragma once

#include <cstdint>
#include <optional>

#include "base/quality_scale.h"

namespace transcoded::jobs {

// Finds the best quality at which a file fits a size, from the sizes of whole encodes. Only the
// latest encode is ever accepted, so no other need be kept. Pure.
class SizeSearch {
 public:
  enum class Verdict { kAccept, kEncodeAgain, kCannotFit };

  SizeSearch(int64_t limit, const QualityScale& scale, double first_quality);

  // For the next encode.
  double quality() const { return quality_; }
  // Takes the size that this quality gave.
  Verdict Record(int64_t bytes);

 private:
  struct Encode {
    double quality = 0;
    // The logarithm of its size over the size to aim at.
    double excess = 0;
  };

  double NextQuality(const Encode& latest) const;

  int64_t limit_;
  QualityScale scale_;
  double quality_;
  int encodes_ = 0;
  std::optional<Encode> previous_;
  // The nearest on each side.
  std::optional<Encode> too_large_;
  std::optional<Encode> fitting_;
};

}  // namespace transcoded::jobs
