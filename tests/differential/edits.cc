#include "tests/differential/edits.h"

#include <algorithm>
#include <bit>
#include <functional>

#include "codec/media/bitstream.h"
#include "codec/media/vp9.h"
#include "tests/differential/bit_writer.h"
#include "tests/unit/codec/must.h"

namespace transcoded::test {
namespace {

constexpr uint8_t kMpeg4Picture = 0xB6;

void Require(const TestStream& stream, const char* what, const std::function<bool(Bytes)>& has) {
  if (std::ranges::none_of(stream.packets,
                           [&](const PacketPtr& packet) { return has(BytesOf(*packet)); })) {
    throw std::runtime_error(std::string("the encoder made no ") + what);
  }
}

Vp9Header HeaderOf(Bytes frame) { return ReadVp9Header(frame).value_or(Vp9Header{}); }

std::vector<uint8_t> Vp9Superframe(const std::vector<Bytes>& frames) {
  constexpr int kSizeBytes = 4;
  const auto marker = static_cast<uint8_t>(0xC0 | (kSizeBytes - 1) << 3 | (frames.size() - 1));
  std::vector<uint8_t> bytes;
  for (const Bytes frame : frames) bytes.insert(bytes.end(), frame.begin(), frame.end());
  bytes.push_back(marker);
  for (const Bytes frame : frames) {
    for (int i = 0; i < kSizeBytes; ++i) bytes.push_back(frame.size() >> 8 * i);
  }
  bytes.push_back(marker);
  return bytes;
}

// For a stream in which each packet shows a frame.
void Renumber(TestStream& stream) {
  int64_t time = 0;
  for (const PacketPtr& packet : stream.packets) packet->pts = packet->dts = time++;
}

// A P-frame that says only its time.
std::vector<uint8_t> UncodedMpeg4Frame(int64_t time) {
  std::vector<uint8_t> bytes;
  const int64_t tick = time % TestStream::kTimeBase.den;
  BitWriter(kMpeg4Picture).Code("01 0 1").Put(5, tick).Code("1 0 01111").AppendTo(bytes);
  return bytes;
}

// Adds DivX's name, whose last letter says so, before the encoder's own.
PacketPtr AnnouncePackedBFrames(const AVPacket& first) {
  using namespace std::string_view_literals;
  constexpr std::string_view kUserData = "\0\0\1\xB2"sv;
  std::string text(first.data, first.data + first.size);
  text.insert(text.find(kUserData), std::string(kUserData) + "DivX503b1393p");
  return Must(WithBytes(first, std::vector<uint8_t>(text.begin(), text.end())));
}

}  // namespace

void DropFirstGop(TestStream& stream) {
  std::vector<PacketPtr>& packets = stream.packets;
  packets.erase(packets.begin(),
                std::find_if(packets.begin() + 1, packets.end(),
                             [](const PacketPtr& packet) { return IsKeyframe(*packet); }));
}

void HideSomeVp8Frames(TestStream& stream) {
  for (size_t i = 3; i < stream.packets.size(); i += 4) {
    if (!IsKeyframe(*stream.packets[i])) Must(HideVp8Frame(*stream.packets[i]));
  }
}

void RequireHiddenVp8Frames(TestStream& stream) {
  Require(stream, "hidden frame", [](Bytes packet) { return (packet[0] & 0x10) == 0; });
}

void RequireVp9SuperframesAndRepeats(TestStream& stream) {
  Require(stream, "superframe", [](Bytes packet) { return SplitVp9Superframe(packet).size() > 1; });
  Require(stream, "repeat",
          [](Bytes packet) { return HeaderOf(packet).existing_slot.has_value(); });
}

void SplitVp9Superframes(TestStream& stream) {
  RequireVp9SuperframesAndRepeats(stream);
  for (const PacketPtr& packet : std::exchange(stream.packets, {})) {
    for (const Bytes frame : SplitVp9Superframe(BytesOf(*packet))) {
      stream.packets.push_back(Must(WithBytes(*packet, frame)));
    }
  }
}

void RepeatInsideVp9Superframes(TestStream& stream) {
  SplitVp9Superframes(stream);
  for (PacketPtr& packet : stream.packets) {
    const Vp9Header header = HeaderOf(BytesOf(*packet));
    if (header.shown) continue;
    const PacketPtr repeat =
        Must(Vp9ShowExistingFrame(std::countr_zero(header.refreshed_slots), 0));
    packet = Must(WithBytes(*packet, Vp9Superframe({BytesOf(*packet), BytesOf(*repeat)})));
  }
  Renumber(stream);
}

void ShowVp9ReferencesAgain(TestStream& stream) {
  int count = 0;
  for (PacketPtr& packet : std::exchange(stream.packets, {})) {
    stream.packets.push_back(std::move(packet));
    if (++count % 3 == 0) {
      stream.packets.push_back(Must(Vp9ShowExistingFrame(count % kVp9ReferenceSlots, 0)));
    }
  }
  Renumber(stream);
}

void RequireAv1Repeats(TestStream& stream) {
  Require(stream, "repeat", [](Bytes packet) {
    return std::ranges::any_of(SplitObus(packet), [](const Obu& unit) {
      return unit.type == Obu::kFrameHeader && (unit.payload[0] & 0x80) != 0;
    });
  });
}

void AddMpeg2Pulldown(TestStream& stream) {
  int64_t time = 0;
  for (const PacketPtr& packet : stream.packets) {
    const int64_t number = packet->pts;
    Must(CheckAv(av_packet_make_writable(packet.get()), "copying a packet"));
    for (const Bytes unit : SplitAtStartCodes(BytesOf(*packet))) {
      if (unit[0] != 0xB5) continue;
      uint8_t* extension = packet->data + (unit.data() - packet->data) + 1;
      // progressive_sequence; and top_field_first and repeat_first_field.
      if (extension[0] >> 4 == 1) extension[1] &= ~0x08;
      if (extension[0] >> 4 == 8)
        extension[3] |= (number % 4 % 3 == 0 ? 0x80 : 0) | (number % 2 == 0 ? 0x02 : 0);
    }
    packet->pts = number * 5 / 4;
    packet->dts = (time++ - 1) * 5 / 4;
  }
}

void PackMpeg4BFrames(TestStream& stream) {
  std::vector<PacketPtr>& packets = stream.packets;
  packets.front() = AnnouncePackedBFrames(*packets.front());
  for (auto anchor = packets.begin(); anchor != packets.end();) {
    const int64_t time = (*anchor)->pts;
    const auto next = std::find_if(anchor + 1, packets.end(),
                                   [&](const PacketPtr& packet) { return packet->pts > time; });
    if (next - anchor > 1) {
      PacketPtr& first_b = anchor[1];
      std::vector<uint8_t> both((*anchor)->data, (*anchor)->data + (*anchor)->size);
      std::ranges::copy(BytesOf(*first_b), std::back_inserter(both));
      *anchor = Must(WithBytes(**anchor, both));
      first_b = Must(WithBytes(*first_b, UncodedMpeg4Frame(time)));
      std::rotate(anchor + 1, anchor + 2, next);
    }
    anchor = next;
  }
  Renumber(stream);
  RequirePackedBFrames(stream);
}

void RequirePackedBFrames(TestStream& stream) {
  Require(stream, "packed B-frame", [](Bytes packet) {
    return std::ranges::count(SplitAtStartCodes(packet), kMpeg4Picture, &Bytes::front) > 1;
  });
}

void UncodeSomeMpeg4Frames(TestStream& stream) {
  for (PacketPtr& packet : stream.packets) {
    if (IsKeyframe(*packet) || packet->pts % 5 < 3) continue;
    // Later versions end such a stream with a repeat of its last picture, which no packet holds.
    if (LIBAVCODEC_VERSION_MAJOR > 59 && packet == stream.packets.back()) continue;
    packet = Must(WithBytes(*packet, UncodedMpeg4Frame(packet->pts)));
  }
}

}  // namespace transcoded::test
