#pragma once

// Changes to an encoder's stream, and checks that it has what it was made for.

#include "codec/self_test/test_stream.h"

namespace transcoded::test {

// As a recording that begins mid-stream does.
void DropFirstGop(self_test::TestStream& stream);

void HideSomeVp8Frames(self_test::TestStream& stream);
void RequireHiddenVp8Frames(self_test::TestStream& stream);

void RequireVp9SuperframesAndRepeats(self_test::TestStream& stream);
// Gives each hidden frame a packet of its own.
void SplitVp9Superframes(self_test::TestStream& stream);
// Shows each hidden frame at once as well, from inside a superframe.
void RepeatInsideVp9Superframes(self_test::TestStream& stream);
// After every third frame, shows one of the references again.
void ShowVp9ReferencesAgain(self_test::TestStream& stream);

void RequireAv1Repeats(self_test::TestStream& stream);

// Sets repeat_first_field on every second picture.
void AddMpeg2Pulldown(self_test::TestStream& stream);

// As DivX does: the first of a run of B-frames joins the packet before it, and an uncoded frame
// follows the run.
void PackMpeg4BFrames(self_test::TestStream& stream);
void RequirePackedBFrames(self_test::TestStream& stream);
// Makes some P-frames uncoded, as encoders do when nothing moves.
void UncodeSomeMpeg4Frames(self_test::TestStream& stream);

}  // namespace transcoded::test
