// Advanced profile. Pictures are intra with flat blocks, or skipped.

#include "tests/differential/bit_writer.h"
#include "tests/differential/synthesis.h"

namespace transcoded::test {
namespace {

std::vector<uint8_t> SequenceAndEntryPoint() {
  const auto [width, height] = kSynthesisedSize;
  std::vector<uint8_t> bytes;
  BitWriter sequence(0x0F);
  sequence.Code("11 010 01 111 11111 0")
      .Put(12, width / 2 - 1)
      .Put(12, height / 2 - 1)
      .Code("0000 1 0");
  // How it is displayed: at its own size, and 25 frames a second.
  sequence.Flag(true).Put(14, width - 1).Put(14, height - 1).Code("0 1 0").Put(8, 2).Put(4, 1);
  sequence.Code("0 0").AppendEscapedTo(bytes);
  // Closed, and with no tools.
  BitWriter(0x0E).Code("0 1").Put(14, 0).AppendEscapedTo(bytes);
  return bytes;
}

void WriteFrame(ScriptedFrame frame, std::vector<uint8_t>& bytes) {
  BitWriter picture(0x0D);
  if (frame.type == 'P') return picture.Code("1111").AppendEscapedTo(bytes);
  // Quantiser 8. Each macroblock says for itself that it has no AC prediction.
  picture.Code(frame.type == 'I' ? "110" : "1110").Flag(false).Put(5, 8).Code("0 0 0000 0 0 0");
  for (int block = 0; block < kSynthesisedSize.width * kSynthesisedSize.height / 256; ++block) {
    picture.Code("1 0");
    // Some begin three steps above or below their prediction.
    const int period = frame.number + 2;
    if (block % period == 0) picture.Code("0000 1").Flag(block / period % 2 == 0);
    picture.Code(block % period == 0 ? "1 1 1" : "1 1 1 1").Code("00 00");
  }
  picture.AppendEscapedTo(bytes);
}

}  // namespace

self_test::TestStream Vc1(std::string_view script, bool start_codes) {
  constexpr int kStartCodeBytes = 4;
  std::vector<uint8_t> header = SequenceAndEntryPoint();
  self_test::TestStream stream = Synthesise(AV_CODEC_ID_VC1, script, [&](ScriptedFrame frame) {
    std::vector<uint8_t> bytes;
    if (frame.type == 'I' && start_codes) bytes = header;
    WriteFrame(frame, bytes);
    if (!start_codes) bytes.erase(bytes.begin(), bytes.begin() + kStartCodeBytes);
    return bytes;
  });
  // WMV's binding byte.
  if (!start_codes) header.insert(header.begin(), 0x25);
  media::SetExtradata(*stream.parameters, header);
  return stream;
}

}  // namespace transcoded::test
