#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "server/daemon/schedule/work.h"

namespace transcoded::schedule {

inline constexpr int kMaxEncodes = 64;

// By position in Work::encodes.
using Encoders = std::array<EncoderKind, kMaxEncodes>;

inline int Count(const Encoders& encoders, EncoderKind kind) {
  return static_cast<int>(std::ranges::count(encoders, kind));
}

// Which stages of a task run on a GPU.
struct Route {
  bool nvdec = false;
  Encoders encoders{};
  int slowest_nvenc_preset = kSlowestNvencPreset;

  int sessions() const { return Count(encoders, EncoderKind::kNvenc); }
  int gpu_encodes() const { return kMaxEncodes - Count(encoders, EncoderKind::kSoftware); }
  int hardware_stages() const { return gpu_encodes() + (nvdec ? 1 : 0); }
};

// When an encode goes to the CUDA encoder.
enum class CudaUse { kNever, kAfterNvenc, kBeforeNvenc };

// Whether the card has that encoder for the stage, and the client has named no other.
bool CanEncode(const VideoStage& stage, const Card& card, EncoderKind kind);

// Gives the GPU every stage that it can do, with up to `max_sessions` encodes on NVENC.
Route ChooseRoute(const Work& work, const Card& decoder, const Card& encoder, int max_sessions,
                  CudaUse cuda = CudaUse::kAfterNvenc);

// Why a stage runs in software, to follow a device's name: "has no NVENC".
std::string WhyNotNvdec(const VideoStage& stage, const Card& card);
std::string WhyNotNvenc(const VideoStage& stage, const Card& card);

}  // namespace transcoded::schedule
