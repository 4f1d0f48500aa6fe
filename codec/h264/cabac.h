#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "codec/h264/cabac_tables.h"

namespace transcoded::h264 {

// The arithmetic coder (9.3.4 of the standard).
class CabacEncoder {
 public:
  // Appends to `bytes`.
  CabacEncoder(bool intra_slice, int slice_qp, std::vector<uint8_t>& bytes);

  void Encode(int context, bool bin) {
    const unsigned state = states_[context];
    const uint32_t unlikely_range = kUnlikelyRange[state >> 1][range_ >> 6 & 3];
    const uint32_t likely_range = range_ - unlikely_range;
    // The bins are as good as random, so a branch would often be mispredicted.
    const uint32_t unlikely = 0 - ((state ^ static_cast<unsigned>(bin)) & 1);
    low_ += likely_range & unlikely;
    range_ = likely_range ^ ((likely_range ^ unlikely_range) & unlikely);
    states_[context] = kNextState[state][bin ? 1 : 0];
    Renormalise();
  }

  // The low `count` bits, at most 16, each as likely to be 0 as 1.
  void Bypass(int count, uint32_t bits) {
    low_ = (low_ << count) + uint64_t{range_} * bits;
    bins_ += count;
    Shifted(count);
  }

  void ExpGolomb(int order, uint32_t value);

  // A true bin ends the code at a whole byte. Other bytes may follow, and then more bins.
  void Terminate(bool bin) {
    range_ -= 2;
    if (bin) return Flush();
    Renormalise();
  }

  int64_t bins() const { return bins_; }

 private:
  static constexpr uint32_t kFullRange = 510;
  // The standard drops the first bit.
  static constexpr int kNothingPending = -1;

  void Renormalise() {
    const int shift = std::countl_zero(range_) - 23;
    range_ <<= shift;
    low_ <<= shift;
    ++bins_;
    Shifted(shift);
  }
  void Shifted(int bits) {
    pending_bits_ += bits;
    if (pending_bits_ >= 32) WritePending();
  }
  void WritePending();
  void Flush();

  // Twice the state's index, plus the likelier bin. Bytes would alias the other members.
  std::array<uint16_t, kContexts> states_{};
  // The standard's ten bits, under `pending_bits_` more that are yet to be written, and a carry.
  uint64_t low_ = 0;
  uint32_t range_ = kFullRange;
  int pending_bits_ = kNothingPending;
  int64_t bins_ = 0;
  std::vector<uint8_t>& bytes_;
};

}  // namespace transcoded::h264
