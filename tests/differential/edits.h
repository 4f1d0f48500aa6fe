#pragma once

// Changes to an encoder's stream, and checks that it has what it was made for.

#include "codec/self_test/test_stream.h"

namespace transcoded::test {

// As a recording that begins mid-stream does.
void DropFirstGop(TestStream& stream);

void HideSomeVp8Frames(TestStream& stream);
void RequireHiddenVp8Frames(TestStream& stream);

void RequireVp9SuperframesAndRepeats(TestStream& stream);
// Gives each hidden frame a packet of its own.
void SplitVp9Superframes(TestStream& stream);
// Shows each hidden frame at once as well, from inside a superframe.
void RepeatInsideVp9Superframes(TestStream& stream);
// After every third frame, shows one of the references again.
void ShowVp9ReferencesAgain(TestStream& stream);

void RequireAv1Repeats(TestStream& stream);

// Sets repeat_first_field on every second picture.
void AddMpeg2Pulldown(TestStream& stream);

// As DivX does: the first of a run of B-frames joins the packet before it, and an uncoded frame
// follows the run.
void PackMpeg4BFrames(TestStream& stream);
void RequirePackedBFrames(TestStream& stream);
// Makes some P-frames uncoded, as encoders do when nothing moves.
void UncodeSomeMpeg4Frames(TestStream& stream);

}  // namespace transcoded::test
