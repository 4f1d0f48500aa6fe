#pragma once

#include "tests/sim_driver/cuda/driver.h"

// Defines a function that FFmpeg's or GStreamer's loader insists on finding. Calling it is a
// violation.
#define SIM_NOT_SIMULATED(name)                                                   \
  extern "C" CUresult name() {                                                    \
    const CallScope call(#name);                                                  \
    return Refuse(kNotSupported, CurrentGpu(), "not_simulated", "this function"); \
  }
