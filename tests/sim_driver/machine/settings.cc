#include "tests/sim_driver/machine/settings.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

namespace transcoded::sim {
namespace {

constexpr Card kCards[] = {
    {"t4", "Tesla T4", 75, 40, 15 << 10, 2, 1, false, false, false, 771, 1316, 670},
    {"l4", "NVIDIA L4", 89, 58, 22 << 10, 4, 2, true, true, false, 903, 1641, 885},
    {"h100", "NVIDIA H100 80GB HBM3", 90, 132, 79 << 10, 7, 0, false, false, false, 771, 1316, 0},
    {"rtx3060", "NVIDIA GeForce RTX 3060", 86, 28, 12 << 10, 1, 1, true, false, true, 748, 1415,
     790},
    {"rtx4070", "NVIDIA GeForce RTX 4070", 89, 46, 12 << 10, 1, 1, true, true, true, 903, 1641,
     885},
};

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// A variable holds one number for all GPUs, or one for each.
double Number(const char* name, double fallback, size_t gpu = 0) {
  const std::vector<std::string> values = Split(Variable(name), ", ");
  if (values.empty()) return fallback;
  if (values.size() == 1) return ParseNumber(values[0]);
  if (gpu >= values.size()) Die(std::string(name) + " has fewer values than SIM_GPUS");
  return ParseNumber(values[gpu]);
}

Gpu MakeGpu(const std::string& key, uint8_t number) {
  const Card* card = std::ranges::find(kCards, key, &Card::key);
  if (card == std::end(kCards)) Die("SIM_GPUS names an unknown card: " + key);
  char text[48];
  std::snprintf(text, sizeof text, "GPU-513000%02x-0000-4000-8000-0000000000%02x", number, number);
  return {
      .card = *card,
      .memory_bytes =
          static_cast<int64_t>(Number("SIM_MEMORY_MB", card->memory_mb, number) * kMebibyte),
      .speed = Number("SIM_SPEED", 0, number),
      .uuid = {0x51, 0x30, 0, number, 0, 0, 0x40, 0, 0x80, 0, 0, 0, 0, 0, 0, number},
      .uuid_text = text,
  };
}

Settings ReadSettings() {
  Settings settings{
      .log_path = Variable("SIM_LOG"),
      .faults = Variable("SIM_FAULTS"),
      .session_cap = static_cast<int>(Number("SIM_SESSION_CAP", 8)),
      .peer_access = Number("SIM_PEER_ACCESS", 1) != 0,
      .nvml_reversed = Number("SIM_NVML_REVERSED", 0) != 0,
  };
  for (const std::string& key : Split(Variable("SIM_GPUS"), ", ")) {
    if (settings.gpus.size() == kMaxGpus) Die("SIM_GPUS names too many cards");
    settings.gpus.push_back(MakeGpu(key, settings.gpus.size()));
  }
  return settings;
}

}  // namespace

const Settings& GetSettings() {
  // Like all the simulator's state it is never destroyed: programs call the driver as they exit.
  static const auto* settings = new Settings(ReadSettings());
  return *settings;
}

std::vector<std::string> Split(std::string_view text, std::string_view separators) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of(separators), text.size());
    if (end > 0) parts.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

double ParseNumber(const std::string& text) {
  char* end = nullptr;
  const double value = std::strtod(text.c_str(), &end);
  if (text.empty() || *end != '\0') Die("not a number: " + text);
  return value;
}

void Die(const std::string& message) {
  std::fprintf(stderr, "simulated driver: %s\n", message.c_str());
  std::abort();
}

}  // namespace transcoded::sim
