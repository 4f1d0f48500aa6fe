#include "codec/h264/cabac.h"

#include <algorithm>

namespace transcoded::h264 {

CabacEncoder::CabacEncoder(bool intra_slice, int slice_qp, std::vector<uint8_t>& bytes)
    : bytes_(bytes) {
  for (int context = 0; context < kContexts; ++context) {
    const auto [slope, offset] = (intra_slice ? kIntraContexts : kInterContexts)[context];
    const int state = std::clamp((slope * slice_qp >> 4) + offset, 1, 126);
    states_[context] = state <= 63 ? 2 * (63 - state) : 2 * (state - 64) + 1;
  }
}

void CabacEncoder::ExpGolomb(int order, uint32_t value) {
  for (; value >= 1U << order; ++order) {
    Bypass(1, 1);
    value -= 1U << order;
  }
  Bypass(1, 0);
  Bypass(order, value);
}

void CabacEncoder::WritePending() {
  // The interval never leaves [0, 1), so a carry stops within the code's own bytes.
  if (low_ >> (pending_bits_ + 10) != 0) {
    for (auto byte = bytes_.rbegin(); ++*byte == 0;) ++byte;
  }
  for (; pending_bits_ >= 8; pending_bits_ -= 8) {
    bytes_.push_back(static_cast<uint8_t>(low_ >> (pending_bits_ + 2)));
  }
  low_ &= (uint64_t{1} << (pending_bits_ + 10)) - 1;
}

void CabacEncoder::Flush() {
  // All ten bits are written, and the last is set: at the end of a slice it is the stop bit.
  const int padding = -(pending_bits_ + 10) & 7;
  low_ = ((low_ + range_) | 1) << (10 + padding);
  pending_bits_ += 10 + padding;
  WritePending();
  ++bins_;
  range_ = kFullRange;
  pending_bits_ = kNothingPending;
}

}  // namespace transcoded::h264
