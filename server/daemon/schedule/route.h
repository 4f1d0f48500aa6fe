#pragma once

#include <bitset>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "server/daemon/schedule/work.h"

namespace transcoded::schedule {

inline constexpr int kMaxEncodes = 64;

// The encoder of each of a work's encodes, by position. Those past the end are in software.
struct Encoders {
  std::bitset<kMaxEncodes> nvenc;
  std::bitset<kMaxEncodes> cuda;

  EncoderKind operator[](size_t i) const {
    if (i >= kMaxEncodes) return EncoderKind::kSoftware;
    return nvenc[i] ? EncoderKind::kNvenc : cuda[i] ? EncoderKind::kCuda : EncoderKind::kSoftware;
  }
  void Set(size_t i, EncoderKind kind) {
    if (i >= kMaxEncodes) return;
    nvenc[i] = kind == EncoderKind::kNvenc;
    cuda[i] = kind == EncoderKind::kCuda;
  }
  bool operator==(const Encoders&) const = default;
};

// Which stages of a task run on a GPU.
struct Route {
  bool nvdec = false;
  Encoders encoders;
  int slowest_nvenc_preset = kSlowestNvencPreset;

  int sessions() const { return static_cast<int>(encoders.nvenc.count()); }
  int gpu_encodes() const { return static_cast<int>((encoders.nvenc | encoders.cuda).count()); }
  int hardware_stages() const { return gpu_encodes() + (nvdec ? 1 : 0); }
};

// When an encode goes to the CUDA encoder.
enum class CudaUse { kNever, kAfterNvenc, kBeforeNvenc };

// For the stage's codec, whatever its settings.
bool HasCudaEncoder(const VideoStage& stage, const Card& card);

// Keeps off the CUDA cores those of the `used` encodes that were there unasked. False if none was.
bool RuleOutCuda(const Encoders& used, absl::string_view reason, Work& work);

// Whether the card has that encoder for the stage, and the client has named no other.
bool CanEncode(const VideoStage& stage, const Card& card, EncoderKind kind);

// Gives the GPU every stage that it can do, with up to `max_sessions` encodes on NVENC.
Route ChooseRoute(const Work& work, const Card& decoder, const Card& encoder, int max_sessions,
                  CudaUse cuda = CudaUse::kAfterNvenc);

// Why a stage runs in software, to follow a device's name: "has no NVENC".
std::string WhyNotNvdec(const VideoStage& stage, const Card& card);
std::string WhyNotNvenc(const VideoStage& stage, const Card& card);

}  // namespace transcoded::schedule
