#pragma once

#include <ffnvcodec/dynlink_cuda.h>

// The CUresult values that ffnvcodec leaves out.

namespace transcoded::sim {

inline constexpr auto kInvalidValue = static_cast<CUresult>(1);
inline constexpr auto kOutOfMemory = static_cast<CUresult>(2);
inline constexpr auto kNotInitialized = static_cast<CUresult>(3);
inline constexpr auto kNoDevice = static_cast<CUresult>(100);
inline constexpr auto kInvalidDevice = static_cast<CUresult>(101);
inline constexpr auto kInvalidImage = static_cast<CUresult>(200);
inline constexpr auto kInvalidContext = static_cast<CUresult>(201);
inline constexpr auto kMapFailed = static_cast<CUresult>(205);
inline constexpr auto kPeerAccessUnsupported = static_cast<CUresult>(217);
inline constexpr auto kInvalidHandle = static_cast<CUresult>(400);
inline constexpr auto kNotFound = static_cast<CUresult>(500);
inline constexpr auto kIllegalAddress = static_cast<CUresult>(700);
inline constexpr auto kPeerAccessAlreadyEnabled = static_cast<CUresult>(704);
inline constexpr auto kContextIsDestroyed = static_cast<CUresult>(709);
inline constexpr auto kNotSupported = static_cast<CUresult>(801);

}  // namespace transcoded::sim

// Returns a CUresult or NVENCSTATUS unless it is success, which is 0 in both.
#define SIM_TRY(expression)                                        \
  do {                                                             \
    if (const auto sim_failure = (expression); sim_failure != 0) { \
      return sim_failure;                                          \
    }                                                              \
  } while (false)
