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

void Require(const self_test::TestStream& stream, const char* what,
             const std::function<bool(media::Bytes)>& has) {
  if (std::ranges::none_of(stream.packets, [&](const media::PacketPtr& packet) {
        return has(media::BytesOf(*packet));
      })) {
    throw std::runtime_error(std::string("the encoder made no ") + what);
  }
}

media::Vp9Header HeaderOf(media::Bytes frame) {
  return media::ReadVp9Header(frame).value_or(media::Vp9Header{});
}

std::vector<uint8_t> Vp9Superframe(const std::vector<media::Bytes>& frames) {
  constexpr int kSizeBytes = 4;
  const auto marker = static_cast<uint8_t>(0xC0 | (kSizeBytes - 1) << 3 | (frames.size() - 1));
  std::vector<uint8_t> bytes;
  for (const media::Bytes frame : frames) bytes.insert(bytes.end(), frame.begin(), frame.end());
  bytes.push_back(marker);
  for (const media::Bytes frame : frames) {
    for (int i = 0; i < kSizeBytes; ++i) bytes.push_back(frame.size() >> 8 * i);
  }
  bytes.push_back(marker);
  return bytes;
}

// For a stream in which each packet shows a frame.
void Renumber(self_test::TestStream& stream) {
  int64_t time = 0;
  for (const media::PacketPtr& packet : stream.packets) packet->pts = packet->dts = time++;
}

// A P-frame that says only its time.
std::vector<uint8_t> UncodedMpeg4Frame(int64_t time) {
  std::vector<uint8_t> bytes;
  const int64_t tick = time % self_test::TestStream::kTimeBase.den;
  BitWriter(kMpeg4Picture).Code("01 0 1").Put(5, tick).Code("1 0 01111").AppendTo(bytes);
  return bytes;
}

// Adds DivX's name, whose last letter says so, before the encoder's own.
media::PacketPtr AnnouncePackedBFrames(const AVPacket& first) {
  using namespace std::string_view_literals;
  constexpr std::string_view kUserData = "\0\0\1\xB2"sv;
  std::string text(first.data, first.data + first.size);
  text.insert(text.find(kUserData), std::string(kUserData) + "DivX503b1393p");
  return Must(media::WithBytes(first, std::vector<uint8_t>(text.begin(), text.end())));
}

}  // namespace

void DropFirstGop(self_test::TestStream& stream) {
  std::vector<media::PacketPtr>& packets = stream.packets;
  packets.erase(packets.begin(), std::find_if(packets.begin() + 1, packets.end(),
                                              [](const media::PacketPtr& packet) {
                                                return media::IsKeyframe(*packet);
                                              }));
}

void HideSomeVp8Frames(self_test::TestStream& stream) {
  for (size_t i = 3; i < stream.packets.size(); i += 4) {
    if (!media::IsKeyframe(*stream.packets[i])) Must(self_test::HideVp8Frame(*stream.packets[i]));
  }
}

void RequireHiddenVp8Frames(self_test::TestStream& stream) {
  Require(stream, "hidden frame", [](media::Bytes packet) { return (packet[0] & 0x10) == 0; });
}

void RequireVp9SuperframesAndRepeats(self_test::TestStream& stream) {
  Require(stream, "superframe",
          [](media::Bytes packet) { return media::SplitVp9Superframe(packet).size() > 1; });
  Require(stream, "repeat",
          [](media::Bytes packet) { return HeaderOf(packet).existing_slot.has_value(); });
}

void SplitVp9Superframes(self_test::TestStream& stream) {
  RequireVp9SuperframesAndRepeats(stream);
  for (const media::PacketPtr& packet : std::exchange(stream.packets, {})) {
    for (const media::Bytes frame : media::SplitVp9Superframe(media::BytesOf(*packet))) {
      stream.packets.push_back(Must(media::WithBytes(*packet, frame)));
    }
  }
}

void RepeatInsideVp9Superframes(self_test::TestStream& stream) {
  SplitVp9Superframes(stream);
  for (media::PacketPtr& packet : stream.packets) {
    const media::Vp9Header header = HeaderOf(media::BytesOf(*packet));
    if (header.shown) continue;
    const media::PacketPtr repeat =
        Must(self_test::Vp9ShowExistingFrame(std::countr_zero(header.refreshed_slots), 0));
    packet = Must(media::WithBytes(
        *packet, Vp9Superframe({media::BytesOf(*packet), media::BytesOf(*repeat)})));
  }
  Renumber(stream);
}

void ShowVp9ReferencesAgain(self_test::TestStream& stream) {
  int count = 0;
  for (media::PacketPtr& packet : std::exchange(stream.packets, {})) {
    stream.packets.push_back(std::move(packet));
    if (++count % 3 == 0) {
      stream.packets.push_back(
          Must(self_test::Vp9ShowExistingFrame(count % media::kVp9ReferenceSlots, 0)));
    }
  }
  Renumber(stream);
}

void RequireAv1Repeats(self_test::TestStream& stream) {
  Require(stream, "repeat", [](media::Bytes packet) {
    return std::ranges::any_of(media::SplitObus(packet), [](const media::Obu& unit) {
      return unit.type == media::Obu::kFrameHeader && (unit.payload[0] & 0x80) != 0;
    });
  });
}

void AddMpeg2Pulldown(self_test::TestStream& stream) {
  int64_t time = 0;
  for (const media::PacketPtr& packet : stream.packets) {
    const int64_t number = packet->pts;
    Must(media::CheckAv(av_packet_make_writable(packet.get()), "copying a packet"));
    for (const media::Bytes unit : media::SplitAtStartCodes(media::BytesOf(*packet))) {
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

void PackMpeg4BFrames(self_test::TestStream& stream) {
  std::vector<media::PacketPtr>& packets = stream.packets;
  packets.front() = AnnouncePackedBFrames(*packets.front());
  for (auto anchor = packets.begin(); anchor != packets.end();) {
    const int64_t time = (*anchor)->pts;
    const auto next = std::find_if(anchor + 1, packets.end(), [&](const media::PacketPtr& packet) {
      return packet->pts > time;
    });
    if (next - anchor > 1) {
      media::PacketPtr& first_b = anchor[1];
      std::vector<uint8_t> both((*anchor)->data, (*anchor)->data + (*anchor)->size);
      std::ranges::copy(media::BytesOf(*first_b), std::back_inserter(both));
      *anchor = Must(media::WithBytes(**anchor, both));
      first_b = Must(media::WithBytes(*first_b, UncodedMpeg4Frame(time)));
      std::rotate(anchor + 1, anchor + 2, next);
    }
    anchor = next;
  }
  Renumber(stream);
  RequirePackedBFrames(stream);
}

void RequirePackedBFrames(self_test::TestStream& stream) {
  Require(stream, "packed B-frame", [](media::Bytes packet) {
    return std::ranges::count(media::SplitAtStartCodes(packet), kMpeg4Picture,
                              &media::Bytes::front) > 1;
  });
}

void UncodeSomeMpeg4Frames(self_test::TestStream& stream) {
  for (media::PacketPtr& packet : stream.packets) {
    if (media::IsKeyframe(*packet) || packet->pts % 5 < 3) continue;
    // Later versions end such a stream with a repeat of its last picture, which no packet holds.
    if (LIBAVCODEC_VERSION_MAJOR > 59 && packet == stream.packets.back()) continue;
    packet = Must(media::WithBytes(*packet, UncodedMpeg4Frame(packet->pts)));
  }
}

}  // namespace transcoded::test
