#include "codec/jpeg/huffman_code.h"

#include <algorithm>

namespace transcoded::jpeg {
namespace {

constexpr int kLongestWord = 16;

// The depth of each leaf in Huffman's tree, for weights in rising order. Joined nodes are made in
// rising order too, so the lightest node is always first among the leaves or among those.
std::vector<int> DepthsOf(std::vector<uint64_t> weights) {
  const size_t leaves = weights.size();
  std::vector<size_t> parents(2 * leaves - 1);
  size_t next_leaf = 0;
  size_t next_joined = leaves;
  const auto take_lightest = [&] {
    const bool leaf = next_leaf < leaves &&
                      (next_joined == weights.size() || weights[next_leaf] <= weights[next_joined]);
    const size_t node = leaf ? next_leaf++ : next_joined++;
    parents[node] = weights.size();
    return weights[node];
  };
  while (weights.size() < parents.size()) {
    const uint64_t first = take_lightest();
    weights.push_back(first + take_lightest());
  }
  std::vector<int> depths(parents.size());
  for (size_t node = parents.size() - 1; node-- > 0;) depths[node] = depths[parents[node]] + 1;
  depths.resize(leaves);
  return depths;
}

}  // namespace

HuffmanCode HuffmanCode::For(const SymbolCounts& counts) {
  std::vector<uint8_t> symbols;
  for (size_t symbol = 0; symbol < counts.size(); ++symbol) {
    if (counts[symbol] > 0) symbols.push_back(symbol);
  }
  std::ranges::stable_sort(symbols, {}, [&](uint8_t symbol) { return counts[symbol]; });
  // The first leaf has no symbol, and takes the word that is all ones.
  std::vector<uint64_t> weights = {1};
  for (const uint8_t symbol : symbols) weights.push_back(counts[symbol]);
  std::vector<int> depths = DepthsOf(weights);
  while (depths.front() > kLongestWord) {
    // Only the rarest symbols change, so this costs next to nothing.
    const uint64_t least = 2 * weights.front();
    for (uint64_t& weight : weights) weight = std::max(weight, least);
    depths = DepthsOf(weights);
  }

  HuffmanCode code{.table = std::vector<uint8_t>(kLongestWord)};
  uint32_t bits = 0;
  int length = 0;
  for (size_t i = symbols.size(); i-- > 0;) {
    bits <<= depths[i + 1] - length;
    length = depths[i + 1];
    code.words[symbols[i]] = {static_cast<uint16_t>(bits++), static_cast<uint16_t>(length)};
    ++code.table[length - 1];
    code.table.push_back(symbols[i]);
  }
  return code;
}

}  // namespace transcoded::jpeg
