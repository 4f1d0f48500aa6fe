#include "codec/jpeg/file_writer.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <span>
#include <utility>

#include "base/errors.h"
#include "codec/jpeg/huffman_code.h"

namespace transcoded::jpeg {
namespace {

using pixel::JpegToken;

// Luma's DC and AC, then chroma's.
constexpr int kCodes = 4;

enum Marker : uint8_t {
  kFrame = 0xc0,
  kCodeTable = 0xc4,
  kStart = 0xd8,
  kEnd = 0xd9,
  kScan = 0xda,
  kStepTable = 0xdb,
  kJfif = 0xe0
};

// Passes on each token in the order of the file, with the number of its code.
template <class Visit>
void ForEachToken(const pixel::JpegCoefficients& coefficients, Visit visit) {
  int last_dc[3] = {};
  int place = 0;
  for (const pixel::JpegBlock& block : std::span(coefficients.block_list(), coefficients.blocks)) {
    const int plane = std::max(place - 3, 0);
    const int dc_code = plane == 0 ? 0 : 2;
    visit(dc_code, pixel::MakeJpegToken(0, block.dc - std::exchange(last_dc[plane], block.dc)));
    for (const JpegToken token :
         std::span(coefficients.tokens() + block.first_token, block.tokens)) {
      visit(dc_code + 1, token);
    }
    if (++place == pixel::kBlocksPerJpegUnit) place = 0;
  }
}

uint8_t SymbolOf(JpegToken token) { return static_cast<uint8_t>(token.symbol); }

void AppendSegment(Marker marker, std::optional<uint8_t> table_number,
                   std::span<const uint8_t> body, std::vector<uint8_t>& file) {
  const size_t length = 2 + (table_number ? 1 : 0) + body.size();
  for (const size_t byte : {size_t{0xff}, size_t{marker}, length >> 8, length})
    file.push_back(byte);
  if (table_number) file.push_back(*table_number);
  file.insert(file.end(), body.begin(), body.end());
}

std::vector<uint8_t> Headers(plan::Size size, const Steps& steps,
                             const std::array<HuffmanCode, kCodes>& codes) {
  std::vector<uint8_t> file = {0xff, kStart};
  // Version 1.02, square pixels and no thumbnail.
  constexpr uint8_t kJfifHeader[] = {'J', 'F', 'I', 'F', 0, 1, 2, 0, 0, 1, 0, 1, 0, 0};
  AppendSegment(kJfif, {}, kJfifHeader, file);
  AppendSegment(kStepTable, 0, steps, file);
  for (int i = 0; i < kCodes; ++i)
    AppendSegment(kCodeTable, i % 2 * 16 + i / 2, codes[i].table, file);
  const auto high = [](int value) { return static_cast<uint8_t>(value >> 8); };
  const auto low = [](int value) { return static_cast<uint8_t>(value); };
  // After the depth and the size: each plane's number, sampling and table of steps.
  const uint8_t frame[] = {8,
                           high(size.height),
                           low(size.height),
                           high(size.width),
                           low(size.width),
                           3,
                           1,
                           0x22,
                           0,
                           2,
                           0x11,
                           0,
                           3,
                           0x11,
                           0};
  AppendSegment(kFrame, {}, frame, file);
  // Each plane's number and codes, and then all 64 coefficients in full.
  constexpr uint8_t kScanHeader[] = {3, 1, 0x00, 2, 0x11, 3, 0x11, 0, 63, 0};
  AppendSegment(kScan, {}, kScanHeader, file);
  return file;
}

// `bits` is how many there will be.
std::vector<uint8_t> PackTokens(const pixel::JpegCoefficients& coefficients,
                                const std::array<HuffmanCode, kCodes>& codes, size_t bits) {
  std::vector<uint8_t> packed(bits / 8 + sizeof(uint64_t));
  uint8_t* next = packed.data();
  uint64_t pending = 0;
  int pending_bits = 0;
  const auto put = [&](uint32_t value, int length) {
    pending = pending << length | value;
    pending_bits += length;
    // All eight bytes are stored each time, which is quicker than asking how many are ready.
    const uint64_t big_endian = __builtin_bswap64(pending << (64 - pending_bits));
    std::memcpy(next, &big_endian, sizeof big_endian);
    next += pending_bits / 8;
    pending_bits %= 8;
  };
  ForEachToken(coefficients, [&](int code, JpegToken token) {
    const HuffmanCode::Word word = codes[code].words[SymbolOf(token)];
    const int length = SymbolOf(token) % 16;
    put(uint32_t{word.bits} << length | token.bits, word.length + length);
  });
  if (pending_bits > 0) *next |= 0xff >> pending_bits;
  packed.resize((bits + 7) / 8);
  return packed;
}

}  // namespace

absl::StatusOr<std::vector<uint8_t>> WriteFile(plan::Size size, const Steps& steps,
                                               const pixel::JpegCoefficients& coefficients) {
  uint64_t tokens = 0;
  bool in_range = true;
  for (const pixel::JpegBlock& block : std::span(coefficients.block_list(), coefficients.blocks)) {
    tokens += block.tokens;
    in_range &= block.tokens > 0 &&
                uint64_t{block.first_token} + block.tokens <= coefficients.token_count();
  }
  if (!in_range || tokens != coefficients.token_count())
    return Error(kDeviceError, "the GPU did not finish a JPEG");

  std::array<SymbolCounts, kCodes> counts{};
  ForEachToken(coefficients, [&](int code, JpegToken token) { ++counts[code][SymbolOf(token)]; });
  std::array<HuffmanCode, kCodes> codes;
  size_t bits = 0;
  for (int i = 0; i < kCodes; ++i) {
    codes[i] = HuffmanCode::For(counts[i]);
    for (size_t symbol = 0; symbol < counts[i].size(); ++symbol) {
      bits += counts[i][symbol] * (codes[i].words[symbol].length + symbol % 16);
    }
  }
  std::vector<uint8_t> file = Headers(size, steps, codes);
  const std::vector<uint8_t> packed = PackTokens(coefficients, codes, bits);
  file.reserve(file.size() + packed.size() + packed.size() / 32);
  // A zero after 0xff tells it from a marker.
  for (auto from = packed.begin(); from != packed.end();) {
    const auto found = std::find(from, packed.end(), 0xff);
    file.insert(file.end(), from, found);
    if (found == packed.end()) break;
    file.push_back(0xff);
    file.push_back(0);
    from = found + 1;
  }
  file.push_back(0xff);
  file.push_back(kEnd);
  return file;
}

}  // namespace transcoded::jpeg
