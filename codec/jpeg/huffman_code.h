#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace transcoded::jpeg {

using SymbolCounts = std::array<uint32_t, 256>;

// A code that suits one picture, within JPEG's rules: none is over 16 bits, or all ones.
struct HuffmanCode {
  struct Word {
    uint16_t bits = 0;
    uint16_t length = 0;
  };

  // At least one symbol occurs.
  static HuffmanCode For(const SymbolCounts& counts);

  // By symbol.
  std::array<Word, 256> words{};
  // As a DHT segment has it: how many words there are of each length, and then their symbols.
  std::vector<uint8_t> table;
};

}  // namespace transcoded::jpeg
