#pragma once

// The transforms along one row or column, their scales and their scan orders (8.5 of the standard).

#include "codec/h264/kernels/warp.h"

namespace transcoded::h264 {

TRANSCODED_PIXEL void Forward4(int& a, int& b, int& c, int& d) {
  const int outer_sum = a + d;
  const int inner_sum = b + c;
  const int outer = a - d;
  const int inner = b - c;
  a = outer_sum + inner_sum;
  b = 2 * outer + inner;
  c = outer_sum - inner_sum;
  d = outer - 2 * inner;
}

TRANSCODED_PIXEL void Inverse4(int& a, int& b, int& c, int& d) {
  const int e0 = a + c;
  const int e1 = a - c;
  const int e2 = (b >> 1) - d;
  const int e3 = b + (d >> 1);
  a = e0 + e3;
  b = e1 + e2;
  c = e1 - e2;
  d = e0 - e3;
}

// The standard keeps every value of an inverse transform within 16 bits, and decoders count on it.
// No value that goes into a pass, or arises in it, is above 1.2 times its largest result.
template <int kCount>
TRANSCODED_PIXEL bool MayOverflow(const int (&results)[kCount]) {
  constexpr int kMostResult = 27'000;
  int largest = 0;
  TRANSCODED_UNROLL
  for (int i = 0; i < kCount; ++i) largest = Max(largest, Abs(results[i]));
  return largest > kMostResult;
}

// Its own inverse.
TRANSCODED_PIXEL void Hadamard4(int& a, int& b, int& c, int& d) {
  const int outer_sum = a + d;
  const int inner_sum = b + c;
  const int outer = a - d;
  const int inner = b - c;
  a = outer_sum + inner_sum;
  b = outer + inner;
  c = outer_sum - inner_sum;
  d = outer - inner;
}

template <void (&kTransform)(int&, int&, int&, int&)>
TRANSCODED_PIXEL void TransformRows(int (&v)[16]) {
  TRANSCODED_UNROLL
  for (int i = 0; i < 16; i += 4) kTransform(v[i], v[i + 1], v[i + 2], v[i + 3]);
}

template <void (&kTransform)(int&, int&, int&, int&)>
TRANSCODED_PIXEL void TransformColumns(int (&v)[16]) {
  TRANSCODED_UNROLL
  for (int i = 0; i < 4; ++i) kTransform(v[i], v[i + 4], v[i + 8], v[i + 12]);
}

template <void (&kTransform)(int&, int&, int&, int&)>
TRANSCODED_PIXEL void Transform4x4(int (&v)[16]) {
  TransformRows<kTransform>(v);
  TransformColumns<kTransform>(v);
}

// Its own inverse.
TRANSCODED_PIXEL void Hadamard2x2(int (&v)[4]) {
  const int top_sum = v[0] + v[1];
  const int top = v[0] - v[1];
  const int bottom_sum = v[2] + v[3];
  const int bottom = v[2] - v[3];
  v[0] = top_sum + bottom_sum;
  v[1] = top + bottom;
  v[2] = top_sum - bottom_sum;
  v[3] = top - bottom;
}

// The transpose of Inverse8.
TRANSCODED_PIXEL void Forward8(int (&v)[8]) {
  int s[4];
  int d[4];
  TRANSCODED_UNROLL
  for (int i = 0; i < 4; ++i) {
    s[i] = v[i] + v[7 - i];
    d[i] = v[i] - v[7 - i];
  }
  v[0] = s[0] + s[1] + s[2] + s[3];
  v[4] = s[0] - s[1] - s[2] + s[3];
  v[2] = (2 * (s[0] - s[3]) + (s[1] - s[2]) + 1) >> 1;
  v[6] = ((s[0] - s[3]) - 2 * (s[1] - s[2]) + 1) >> 1;
  v[1] = (12 * d[0] + 10 * d[1] + 6 * d[2] + 3 * d[3] + 4) >> 3;
  v[3] = (10 * d[0] - 3 * d[1] - 12 * d[2] - 6 * d[3] + 4) >> 3;
  v[5] = (6 * d[0] - 12 * d[1] + 3 * d[2] + 10 * d[3] + 4) >> 3;
  v[7] = (3 * d[0] - 6 * d[1] + 10 * d[2] - 12 * d[3] + 4) >> 3;
}

TRANSCODED_PIXEL void Inverse8(int (&v)[8]) {
  int even[4] = {v[0], v[2], v[4], v[6]};
  Inverse4(even[0], even[1], even[2], even[3]);
  const int e1 = -v[3] + v[5] - v[7] - (v[7] >> 1);
  const int e3 = v[1] + v[7] - v[3] - (v[3] >> 1);
  const int e5 = -v[1] + v[7] + v[5] + (v[5] >> 1);
  const int e7 = v[3] + v[5] + v[1] + (v[1] >> 1);
  const int odd[4] = {e7 - (e1 >> 2), (e3 >> 2) - e5, e3 + (e5 >> 2), e1 + (e7 >> 2)};
  TRANSCODED_UNROLL
  for (int i = 0; i < 4; ++i) {
    v[i] = even[i] + odd[i];
    v[7 - i] = even[i] - odd[i];
  }
}

// Where the `i`th coefficient of a 4x4 scan lies. It is meant for unrolled loops.
TRANSCODED_PIXEL int Zigzag4x4(int i) {
  constexpr int kOrder[16] = {0, 1, 4, 8, 5, 2, 3, 6, 9, 12, 13, 10, 7, 11, 14, 15};
  return kOrder[i];
}

// The scale of a 4x4 coefficient depends on how many of its two frequencies are odd.
TRANSCODED_PIXEL int OddFrequencies(int position) { return (position & 1) + (position >> 2 & 1); }

struct TransformTables {
  // By QP modulo 6. The multipliers are the reciprocals of the steps, with the basis's norm.
  uint8_t step_4x4[6][3];
  uint16_t multiplier_4x4[6][3];
  // Then by position.
  uint8_t step_8x8[6][64];
  uint16_t multiplier_8x8[6][64];
  uint8_t scan_index_8x8[64];
  uint8_t chroma_qp[52];
};

constexpr TransformTables MakeTransformTables() {
  constexpr int kSteps4x4[6][3] = {{10, 13, 16}, {11, 14, 18}, {13, 16, 20},
                                   {14, 18, 23}, {16, 20, 25}, {18, 23, 29}};
  constexpr int kSteps8x8[6][6] = {{20, 18, 32, 19, 25, 24}, {22, 19, 35, 21, 28, 26},
                                   {26, 23, 42, 24, 33, 31}, {28, 25, 45, 26, 35, 33},
                                   {32, 28, 51, 30, 40, 38}, {36, 32, 58, 34, 46, 43}};
  // By the two frequencies, modulo 4.
  constexpr int kStepColumn[4][4] = {{0, 3, 4, 3}, {3, 1, 5, 1}, {4, 5, 2, 5}, {3, 1, 5, 1}};
  constexpr double kSquaredNorm8[4] = {8, 578.0 / 64, 5, 578.0 / 64};
  constexpr int kNormProduct4[3] = {16, 20, 25};
  constexpr int kHighChromaQps[22] = {29, 30, 31, 32, 32, 33, 34, 34, 35, 35, 36,
                                      36, 37, 37, 37, 38, 38, 38, 39, 39, 39, 39};
  TransformTables tables{};
  for (int qp = 0; qp < 6; ++qp) {
    for (int odd = 0; odd < 3; ++odd) {
      tables.step_4x4[qp][odd] = kSteps4x4[qp][odd];
      tables.multiplier_4x4[qp][odd] = (1 << 21) / (kNormProduct4[odd] * kSteps4x4[qp][odd]);
    }
    for (int i = 0; i < 64; ++i) {
      const int step = kSteps8x8[qp][kStepColumn[i / 8 % 4][i % 4]];
      tables.step_8x8[qp][i] = step;
      tables.multiplier_8x8[qp][i] = static_cast<uint16_t>(
          (1 << 24) / (kSquaredNorm8[i / 8 % 4] * kSquaredNorm8[i % 4] * step));
    }
  }
  int next = 0;
  for (int diagonal = 0; diagonal < 15; ++diagonal) {
    for (int along = 0; along <= diagonal; ++along) {
      const int y = diagonal % 2 == 1 ? along : diagonal - along;
      if (y < 8 && diagonal - y < 8) tables.scan_index_8x8[8 * y + diagonal - y] = next++;
    }
  }
  for (int qp = 0; qp < 52; ++qp) tables.chroma_qp[qp] = qp < 30 ? qp : kHighChromaQps[qp - 30];
  return tables;
}

TRANSCODED_TABLE TransformTables kTransformTables = MakeTransformTables();

}  // namespace transcoded::h264
