// Main profile, with macroblocks that are all intra and flat.

#include "tests/differential/bit_writer.h"
#include "tests/differential/synthesis.h"

namespace transcoded::test {
namespace {

// The standard's values of picture_structure.
enum Structure { kTopField = 1, kBottomField, kFrame };

void WriteSequenceAndGop(bool closed, std::vector<uint8_t>& bytes) {
  BitWriter header(0xB3);
  header.Put(12, kSynthesisedSize.width).Put(12, kSynthesisedSize.height).Put(4, 1).Put(4, 3);
  header.Put(18, 10000).Flag(true).Put(10, 112).Code("000").AppendTo(bytes);
  // Main level, interlaced, 4:2:0.
  BitWriter(0xB5).Put(4, 1).Put(8, 0x48).Code("0 01").Put(16, 0).Flag(true).Put(16, 0).AppendTo(
      bytes);
  BitWriter(0xB8).Put(12, 0).Flag(true).Put(12, 0).Flag(closed).Flag(false).AppendTo(bytes);
}

void WritePicture(ScriptedFrame frame, int place_in_gop, Structure structure, bool top_first,
                  std::vector<uint8_t>& bytes) {
  const int directions = frame.type == 'I' ? 0 : frame.type == 'P' ? 1 : 2;
  BitWriter header(0x00);
  header.Put(10, place_in_gop).Put(3, 1 + directions).Put(16, 0xFFFF);
  for (int i = 0; i < directions; ++i) header.Code("0 111");
  header.Flag(false).AppendTo(bytes);
  BitWriter extension(0xB5);
  extension.Put(4, 8).Put(8, directions > 0 ? 0x11 : 0xFF).Put(8, directions > 1 ? 0x11 : 0xFF);
  extension.Put(2, 0)
      .Put(2, structure)
      .Flag(structure == kFrame && top_first)
      .Put(9, 0)
      .AppendTo(bytes);

  for (int row = 0; row < kSynthesisedSize.height / (structure == kFrame ? 16 : 32); ++row) {
    BitWriter slice(1 + row);
    slice.Put(5, 8).Flag(false);
    for (int column = 0; column < kSynthesisedSize.width / 16; ++column) {
      slice.Code("1").Code(directions == 0 ? "1" : "0001 1").Code(structure == kFrame ? "0" : "");
      // The first block is 16 to 31 levels above or below the last, and the others follow it.
      const unsigned step = 16 + (frame.number * 5 + row + structure) % 16;
      const bool up = (column + frame.number / 16) % 2 == 0;
      slice.Code("1110").Put(5, up ? step : 31 - step).Code("10");
      slice.Code("100 10 100 10 100 10 00 10 00 10");
    }
    slice.AppendTo(bytes);
  }
}

}  // namespace

self_test::TestStream Mpeg2Fields(std::string_view script, bool top_first, int frame_period) {
  int written = 0;
  int gop_start = 0;
  return Synthesise(AV_CODEC_ID_MPEG2VIDEO, script, [&](ScriptedFrame frame) {
    std::vector<uint8_t> bytes;
    if (frame.type == 'I') {
      gop_start = written;
      WriteSequenceAndGop(frame.number == gop_start, bytes);
    }
    ++written;
    const auto write = [&](Structure structure) {
      WritePicture(frame, frame.number - gop_start, structure, top_first, bytes);
    };
    if (frame.number % frame_period == frame_period - 1) {
      write(kFrame);
    } else {
      write(top_first ? kTopField : kBottomField);
      write(top_first ? kBottomField : kTopField);
    }
    return bytes;
  });
}

}  // namespace transcoded::test
