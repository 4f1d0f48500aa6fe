#include "codec/media/scte35.h"

#include <algorithm>

#include "codec/media/bit_reader.h"

namespace transcoded::media {
namespace {

constexpr uint32_t kSpliceTableId = 0xFC;
constexpr uint32_t kSpliceInsert = 5;
constexpr uint32_t kTimeSignal = 6;
constexpr uint32_t kSegmentationDescriptor = 2;
constexpr uint32_t kCueIdentifier = 0x43554549;
constexpr AVRational kSpliceTimeBase{1, 90000};
// Of a break, an advertisement, a placement opportunity and a block of advertisements. Each is
// ended by the next number.
constexpr uint32_t kStartsOfBreaks[] = {0x22, 0x30, 0x32, 0x34, 0x36, 0x44, 0x46};

int64_t ReadLongField(BitReader& bits, int count) {
  const int64_t high = bits.Read(count - 32);
  return high << 32 | bits.Read(32);
}

std::optional<int64_t> ReadSpliceTime(BitReader& bits) {
  const bool specified = bits.Flag();
  bits.Skip(specified ? 6 : 7);
  return specified ? std::optional(ReadLongField(bits, 33)) : std::nullopt;
}

void ReadSpliceInsert(BitReader& bits, SpliceMessage& message) {
  message.cue.event_id = bits.Read(32);
  message.cancels = bits.Flag();
  bits.Skip(7);
  if (message.cancels) return;
  message.cue.kind = bits.Flag() ? SpliceCue::Kind::kOut : SpliceCue::Kind::kIn;
  const bool whole_programme = bits.Flag();
  const bool has_duration = bits.Flag();
  const bool immediate = bits.Flag();
  bits.Skip(4);
  for (uint32_t times = whole_programme ? 1 : bits.Read(8); times > 0; --times) {
    if (!whole_programme) bits.Skip(8);
    const std::optional<int64_t> pts = immediate ? std::nullopt : ReadSpliceTime(bits);
    if (!message.pts) message.pts = pts;
  }
  if (!has_duration) return;
  message.returns_by_itself = bits.Flag();
  bits.Skip(6);
  message.cue.duration = ToMicros(ReadLongField(bits, 33), kSpliceTimeBase);
}

void ReadSegmentation(BitReader bits, SpliceMessage& message) {
  if (bits.Read(32) != kCueIdentifier) return;
  message.cue.event_id = bits.Read(32);
  message.cancels = bits.Flag();
  bits.Skip(7);
  if (message.cancels) return;
  const bool whole_programme = bits.Flag();
  const bool has_duration = bits.Flag();
  bits.Skip(6);
  if (!whole_programme) bits.Skip(size_t{48} * bits.Read(8));
  message.cue.duration.reset();
  if (has_duration) message.cue.duration = ToMicros(ReadLongField(bits, 40), kSpliceTimeBase);
  bits.Skip(8);
  bits.Skip(size_t{8} * bits.Read(8));
  const uint32_t type = bits.Read(8);
  if (std::ranges::count(kStartsOfBreaks, type) > 0) message.cue.kind = SpliceCue::Kind::kOut;
  if (std::ranges::count(kStartsOfBreaks, type - 1) > 0) message.cue.kind = SpliceCue::Kind::kIn;
}

// The first descriptor that begins or ends a break tells what the signal means.
void ReadTimeSignal(BitReader& bits, SpliceMessage& message) {
  message.pts = ReadSpliceTime(bits);
  const size_t length = size_t{8} * bits.Read(16);
  for (const size_t end = bits.position() + length; bits.ok() && bits.position() < end;) {
    const uint32_t tag = bits.Read(8);
    const size_t size = size_t{8} * bits.Read(8);
    if (tag == kSegmentationDescriptor && message.cue.kind == SpliceCue::Kind::kOther)
      ReadSegmentation(bits, message);
    bits.Skip(size);
  }
}

}  // namespace

std::optional<SpliceMessage> ReadSpliceMessage(Bytes section) {
  BitReader bits(section);
  if (bits.Read(8) != kSpliceTableId) return std::nullopt;
  bits.Skip(4);
  const size_t size = 3 + bits.Read(12);
  bits.Skip(8);
  const bool encrypted = bits.Flag();
  bits.Skip(6);
  const int64_t adjustment = ReadLongField(bits, 33);
  bits.Skip(32);
  const uint32_t command = bits.Read(8);
  if (encrypted || size > section.size() || (command != kSpliceInsert && command != kTimeSignal))
    return std::nullopt;

  SpliceMessage message;
  (command == kSpliceInsert ? ReadSpliceInsert : ReadTimeSignal)(bits, message);
  if (bits.position() > size * 8) return std::nullopt;
  if (message.pts) message.pts = (*message.pts + adjustment) % (int64_t{1} << 33);
  message.cue.section.assign(section.begin(), section.begin() + static_cast<ptrdiff_t>(size));
  return message;
}

}  // namespace transcoded::media
