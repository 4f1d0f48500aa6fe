#pragma once

// Each macroblock's QP, and what errors and bits cost at that QP.

#include "codec/h264/kernels/jobs.h"
#include "codec/h264/kernels/tuning.h"

namespace transcoded::h264 {

// In 256ths, of a value above zero.
TRANSCODED_PIXEL int Log2(uint32_t value) {
  const int whole = BitLength(value) - 1;
  const int fraction = static_cast<int>(value << (31 - whole) >> 23 & 0xff);
  return whole * 256 + fraction + (fraction * (256 - fraction) * 88 >> 16);
}

// Of a power in 256ths, which is from 0 to 30.
TRANSCODED_PIXEL int Exp2(int power) {
  const int fraction = power & 0xff;
  const int64_t mantissa = 65536 + fraction * (168 * 256 + fraction * 88) / 256;
  return static_cast<int>(mantissa << (power >> 8) >> 16);
}

// In 256ths: how much more an error counts in a macroblock with this offset.
TRANSCODED_PIXEL int WeightOf(int qp_offset) { return Exp2(8 * 256 - qp_offset / 6); }

// The intra cost by that weight.
TRANSCODED_PIXEL uint32_t OwnWorth(const MacroblockEstimate& estimate) {
  return (estimate.intra_cost * WeightOf(estimate.adaptive_offset) >> 8) + 1;
}

TRANSCODED_PIXEL uint32_t TotalWorth(const MacroblockEstimate& estimate) {
  return OwnWorth(estimate) + estimate.saves_b_frames + estimate.saves_p_frames;
}

// In 256ths, and up to kMostPricingQp.
TRANSCODED_PIXEL int PricingQp(const CodingJob& job, int macroblock) {
  const MacroblockEstimate& estimate = job.source.estimates()[macroblock];
  const int doublings = Log2(TotalWorth(estimate)) - Log2(OwnWorth(estimate));
  return Clamp(job.qp + estimate.adaptive_offset - (doublings * job.propagation_strength >> 8), 0,
               kMostPricingQp * kQpUnit);
}

TRANSCODED_PIXEL int RoundQp(int pricing_qp) {
  return Min((pricing_qp + kQpUnit / 2) / kQpUnit, kMostQp);
}

// What a bit costs beside a SATD.
TRANSCODED_PIXEL int SatdPerBit(int pricing_qp) { return Exp2(pricing_qp / 6 + kLogSatdPerBit); }

// In 65536ths: what a squared error of one costs beside bits.
TRANSCODED_PIXEL int CostPerError(int pricing_qp) {
  return Exp2(Max(kLogCostPerError - pricing_qp / 3, 0));
}

// About what CABAC takes for the difference, in whole bits.
TRANSCODED_PIXEL int VectorBits(Vector vector, Vector predicted) {
  return 2 * (BitLength(Abs(vector.x - predicted.x)) + BitLength(Abs(vector.y - predicted.y)) + 1);
}

}  // namespace transcoded::h264
