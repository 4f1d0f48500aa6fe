#include "codec/media/vp9.h"

#include "codec/media/bit_reader.h"

namespace transcoded::media {
namespace {

constexpr uint32_t kFrameMarker = 2;
constexpr uint32_t kSyncCode = 0x498342;
constexpr uint32_t kRgb = 7;

void SkipColorConfig(uint32_t profile, BitReader& bits) {
  if (profile >= 2) bits.Skip(1);
  const bool names_subsampling = profile % 2 == 1;
  if (bits.Read(3) == kRgb) {
    bits.Skip(names_subsampling ? 1 : 0);
  } else {
    bits.Skip(names_subsampling ? 4 : 1);
  }
}

}  // namespace

std::vector<Bytes> SplitVp9Superframe(Bytes packet) {
  if (packet.empty()) return {};
  // The index ends the packet, and has the same marker byte at both of its ends.
  const uint8_t marker = packet.back();
  const size_t count = (marker & 7) + 1;
  const size_t size_bytes = (marker >> 3 & 3) + 1;
  const size_t index_bytes = 2 + count * size_bytes;
  if ((marker & 0xE0) != 0xC0 || packet.size() < index_bytes ||
      packet[packet.size() - index_bytes] != marker) {
    return {packet};
  }
  const Bytes sizes = packet.last(index_bytes).subspan(1);
  Bytes rest = packet.first(packet.size() - index_bytes);
  std::vector<Bytes> frames;
  for (size_t frame = 0; frame < count; ++frame) {
    size_t size = 0;
    for (size_t i = 0; i < size_bytes; ++i) size |= size_t{sizes[frame * size_bytes + i]} << 8 * i;
    if (size == 0 || size > rest.size()) return {};
    frames.push_back(rest.first(size));
    rest = rest.subspan(size);
  }
  return frames;
}

std::optional<Vp9Header> ReadVp9Header(Bytes frame) {
  BitReader bits(frame);
  if (bits.Read(2) != kFrameMarker) return std::nullopt;
  uint32_t profile = bits.Read(1);
  profile |= bits.Read(1) << 1;
  if (profile == 3) bits.Skip(1);
  Vp9Header header;
  if (bits.Flag()) {
    header = {.existing_slot = bits.Read(3), .shown = true};
    return bits.ok() ? std::optional(header) : std::nullopt;
  }
  header.keyframe = !bits.Flag();
  header.shown = bits.Flag();
  const bool error_resilient = bits.Flag();
  const bool intra_only = !header.keyframe && !header.shown && bits.Flag();
  if (!header.keyframe && !error_resilient) bits.Skip(2);
  if ((header.keyframe || intra_only) && bits.Read(24) != kSyncCode) return std::nullopt;
  if (intra_only && profile > 0) SkipColorConfig(profile, bits);
  header.refreshed_slots =
      header.keyframe ? (1U << kVp9ReferenceSlots) - 1 : bits.Read(kVp9ReferenceSlots);
  return bits.ok() ? std::optional(header) : std::nullopt;
}

}  // namespace transcoded::media
