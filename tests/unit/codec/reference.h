#pragma once

// What the kernels should give, in double precision and with no table or shortcut. Nothing here
// uses codec/pixel's arithmetic, and nothing is rounded.

#include "codec/stage/conversion.h"
#include "tests/unit/codec/image.h"

namespace transcoded::test {

// Crops, scales to 4:2:0, maps colours, turns, and adds bars.
Image ReferenceConvert(const Image& source, const stage::Conversion& conversion);

// The whole picture at the time of one of `current`'s fields.
Image ReferenceDeinterlace(const Image& previous, const Image& current, const Image& next,
                           bool top_field_first, bool second_field);

// SMPTE ST 2084's signal, from 0 to 1.
double PqOfNits(double nits);

}  // namespace transcoded::test
