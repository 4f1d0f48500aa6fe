#pragma once

#include <deque>
#include <limits>
#include <memory>

#include "tests/sim_driver/cuda/driver.h"
#include "tests/sim_driver/cuda/stream.h"
#include "tests/sim_driver/host_kernels.h"

// Device memory and pinned host memory. Everything here needs the driver mutex.

namespace transcoded::sim {

struct Range {
  uint64_t begin = 0;
  uint64_t end = 0;

  bool Overlaps(const Range& other) const { return begin < other.end && other.begin < end; }
  bool Contains(const Range& other) const { return begin <= other.begin && other.end <= end; }
};

// The time for which NVENC has a range mapped. No write may be issued in it.
struct EncoderHold {
  Range range;
  Tick from = 0;
  Tick until = std::numeric_limits<Tick>::max();
};

// A device address points into pages that the host cannot touch; the bytes are kept elsewhere.
class Allocation : public Resource {
 public:
  static constexpr const char* kKind = "allocation";

  // Null when the GPU is full. It lives until Free.
  static std::shared_ptr<Allocation> OnDevice(const std::shared_ptr<Context>& context,
                                              size_t bytes);
  static std::shared_ptr<Allocation> Pinned(const std::shared_ptr<Context>& context, size_t bytes);
  // The live allocation that holds `address`, or null.
  static std::shared_ptr<Allocation> At(uint64_t address);

  void Free();

  const Range& range() const { return range_; }
  bool pinned() const { return pinned_; }
  // How many pieces of work have written to it.
  uint64_t writes() const { return writes_; }

  // The bytes of `range`, for running work. Logs a violation if that races with other work.
  uint8_t* Touch(const Work& work, const Range& range, Access access);

  std::shared_ptr<EncoderHold> HoldForEncoder(const Range& range);

  // Set on a decoder's output surfaces, which the program does not own.
  bool driver_owned = false;
  bool unmapped = false;
  int encoder_registrations = 0;

 private:
  struct PastAccess {
    Range range;
    Access access;
    const char* call;
    const void* stream;
    Tick issued;
    Tick completed;
  };

  void MakeBytes(size_t size);
  void CheckOrder(const Work& work, const Range& range, Access access);

  Range range_;
  bool pinned_ = false;
  uint64_t writes_ = 0;
  std::optional<Claim> claim_;
  std::unique_ptr<uint8_t[]> bytes_;
  std::deque<PastAccess> history_;
  std::vector<std::shared_ptr<EncoderHold>> holds_;
};

bool IsDeviceAddress(uint64_t address);

// The allocation that holds all of `range` and that `user` may use; null after a violation.
std::shared_ptr<Allocation> FindDeviceMemory(const Context& user, const Range& range);

}  // namespace transcoded::sim
