// Main profile, with macroblocks that are either skipped or hold their samples as they are.

#include "tests/differential/bit_writer.h"
#include "tests/differential/synthesis.h"

namespace transcoded::test {
namespace {

constexpr int kColumns = kSynthesisedSize.width / 16;
constexpr int kRowsOfAField = kSynthesisedSize.height / 32;

enum class FieldCoding { kFrame, kTopField, kBottomField };

void WriteParameterSets(std::vector<uint8_t>& bytes) {
  BitWriter sequence(0x67);
  sequence.Put(8, 77).Put(8, 0).Put(8, 30).Golomb(0);
  // frame_num and the order count take 8 bits each. There are two reference frames.
  sequence.Golomb(4).Golomb(0).Golomb(4).Golomb(2).Flag(false);
  sequence.Golomb(kColumns - 1).Golomb(kRowsOfAField - 1).Code("0 0 1 0");
  // The VUI: 25 frames a second, of which one is reordered.
  sequence.Code("1 0000 1").Put(32, 1).Put(32, 50).Code("1 000 1 1");
  sequence.Golomb(0).Golomb(0).Golomb(15).Golomb(15).Golomb(1).Golomb(3).AppendEscapedTo(bytes);
  // All is zero.
  BitWriter(0x68).Code("1 1 0 0 1 1 1 0 00 1 1 1 0 0 0").AppendEscapedTo(bytes);
}

class H264Writer {
 public:
  H264Writer(bool top_first, int frame_period)
      : top_first_(top_first), frame_period_(frame_period) {}

  std::vector<uint8_t> Write(ScriptedFrame frame) {
    std::vector<uint8_t> bytes;
    BitWriter(0x09).Put(3, 7).AppendEscapedTo(bytes);
    if (frame.type == 'I') {
      WriteParameterSets(bytes);
      frame_num_ = 0;
      count_origin_ = frame.number;
    }
    if (frame.type == 'R' || frame.number % frame_period_ == frame_period_ - 1) {
      WriteSlice(frame, FieldCoding::kFrame, false, bytes);
    } else {
      WriteSlice(frame, top_first_ ? FieldCoding::kTopField : FieldCoding::kBottomField, false,
                 bytes);
      WriteSlice(frame, top_first_ ? FieldCoding::kBottomField : FieldCoding::kTopField, true,
                 bytes);
    }
    if (frame.type == 'R') {
      frame_num_ = 0;
      count_origin_ = frame.number;
    }
    if (frame.type != 'b') ++frame_num_;
    return bytes;
  }

 private:
  void WriteSlice(ScriptedFrame frame, FieldCoding structure, bool second,
                  std::vector<uint8_t>& bytes) const {
    const bool idr = frame.type == 'I' && !second;
    const bool b = frame.type == 'b';
    const bool whole = structure == FieldCoding::kFrame;
    BitWriter slice(idr ? 0x65 : b ? 0x01 : 0x41);
    slice.Golomb(0).Golomb(idr ? 2 : b ? 1 : 0).Golomb(0).Put(8, frame_num_).Flag(!whole);
    if (!whole) slice.Flag(structure == FieldCoding::kBottomField);
    if (idr) slice.Golomb(frame.number);
    slice.Put(8, 2 * (frame.number - count_origin_) + (second ? 1 : 0));
    // The lists of references are left as they are.
    slice.Code(idr ? "" : b ? "1 0 0 0" : "0 0");
    // Their marking: `R` has memory management operation 5.
    slice.Code(idr ? "00" : b ? "" : frame.type == 'R' ? "1 00110 1" : "0");
    slice.Golomb(0);

    const int skipped = idr ? 0 : kColumns * (1 + frame.number % 4);
    for (int block = skipped; block < kColumns * kRowsOfAField * (whole ? 2 : 1); ++block) {
      if (!idr) slice.Golomb(block == skipped ? skipped : 0);
      // I_PCM.
      slice.Golomb(idr ? 25 : b ? 48 : 30).Align();
      for (int sample = 0; sample < 384; ++sample) {
        slice.Put(8, 40 + (sample / 4 + block + 7 * frame.number + (second ? 3 : 0)) % 160);
      }
    }
    slice.AppendEscapedTo(bytes);
  }

  bool top_first_;
  int frame_period_;
  int frame_num_ = 0;
  int count_origin_ = 0;
};

}  // namespace

self_test::TestStream H264Fields(std::string_view script, bool top_first, int frame_period) {
  H264Writer writer(top_first, frame_period);
  return Synthesise(AV_CODEC_ID_H264, script,
                    [&](ScriptedFrame frame) { return writer.Write(frame); });
}

}  // namespace transcoded::test
