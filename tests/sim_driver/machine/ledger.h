#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

// What all processes with one SIM_LOG hold, kept in a file that they share. A process that dies
// holds nothing. The functions are thread-safe.

namespace transcoded::sim {

enum class Asset { kMemoryBytes, kContexts, kDecoders, kEncoders };
enum class Engine { kDecoder, kEncoder };
using Clock = std::chrono::steady_clock;

// An amount of an asset, given back by the destructor. Thread-compatible.
class Claim {
 public:
  // Empty when the GPU's memory or the GeForce session cap would be exceeded.
  static std::optional<Claim> Take(int gpu, Asset asset, int64_t amount);

  Claim(Claim&& other) noexcept;
  Claim& operator=(Claim&& other) noexcept;
  ~Claim();

 private:
  Claim(int gpu, Asset asset, int64_t amount) : gpu_(gpu), asset_(asset), amount_(amount) {}

  int gpu_;
  Asset asset_;
  int64_t amount_;
};

// The sum over live processes, without the load that faults describe.
int64_t Held(int gpu, Asset asset);

// Adds one to the machine-wide counter of that name, and returns the new count.
int64_t CountOccurrence(std::string_view name);

// Books the first free engine for work that takes `seconds` at the card's own speed and starts no
// sooner than `after`. Returns when it ends.
Clock::time_point BookEngine(int gpu, Engine engine, double seconds, Clock::time_point after);
int BusyEnginePercent(int gpu, Engine engine);

}  // namespace transcoded::sim
