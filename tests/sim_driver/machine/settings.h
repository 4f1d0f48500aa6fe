#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace transcoded::sim {

inline constexpr int kNoGpu = -1;
inline constexpr int kMaxGpus = 64;
inline constexpr int64_t kMebibyte = 1 << 20;

// A model of GPU. Speeds are 1080p frames a second on one engine.
struct Card {
  std::string_view key;
  const char* name;
  int compute_capability;  // 89 is 8.9.
  int multiprocessors;
  int64_t memory_mb;
  int decoders;
  int encoders;
  bool decodes_av1;
  bool encodes_av1;
  bool geforce;
  double h264_decode_fps;
  double hevc_decode_fps;
  double p1_encode_fps;
};

struct Gpu {
  Card card;
  int64_t memory_bytes;
  double speed;  // 0 when engines take no time.
  std::array<uint8_t, 16> uuid;
  std::string uuid_text;
};

// What the SIM_ variables say. Immutable, so thread-safe.
struct Settings {
  std::vector<Gpu> gpus;
  std::string log_path;
  std::string faults;
  int session_cap;
  bool peer_access;
  bool nvml_reversed;
};

// Reads the environment on first use. A setting that makes no sense ends the process.
const Settings& GetSettings();
inline const Gpu& GetGpu(int gpu) { return GetSettings().gpus[gpu]; }

// The parts of `text` that are not empty.
std::vector<std::string> Split(std::string_view text, std::string_view separators);
// Ends the process unless `text` is a number.
double ParseNumber(const std::string& text);
// For a mistake in a test's set-up, or a failure of the simulator itself.
[[noreturn]] void Die(const std::string& message);

}  // namespace transcoded::sim
