#pragma once

#include <bitset>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "server/daemon/schedule/work.h"

namespace transcoded::schedule {

inline constexpr int kMaxEncodes = 64;

// Which stages of a task run on a GPU's engines.
struct Route {
  bool nvdec = false;
  std::bitset<kMaxEncodes> nvenc;  // By position in Work::encodes.
  int slowest_nvenc_preset = kSlowestNvencPreset;

  int sessions() const { return static_cast<int>(nvenc.count()); }
  int hardware_stages() const { return sessions() + (nvdec ? 1 : 0); }
};

bool CanEncode(const VideoStage& stage, const Card& card);

// Gives the engines every stage that they can do, up to `max_sessions` encodes.
Route ChooseRoute(const Work& work, const Card& decoder, const Card& encoder, int max_sessions);

// Why a stage runs in software, to follow a device's name: "has no NVENC".
std::string WhyNotNvdec(const VideoStage& stage, const Card& card);
std::string WhyNotNvenc(const VideoStage& stage, const Card& card);

}  // namespace transcoded::schedule
