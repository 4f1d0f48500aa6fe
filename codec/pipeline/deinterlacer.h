#pragma once

#include <memory>
#include <optional>

#include "codec/plan/request.h"
#include "codec/stage/stages.h"

namespace transcoded {

// Makes interlaced frames progressive, and lets the others through. An interlaced frame waits for
// the one after it.
class Deinterlacer {
 public:
  Deinterlacer(DeinterlaceMode mode, std::unique_ptr<Converter> converter, FrameSink sink)
      : mode_(mode), converter_(std::move(converter)), sink_(std::move(sink)) {}

  absl::Status Push(Frame frame);
  absl::Status Flush();

 private:
  absl::Status EmitWaiting(const Frame* next);

  DeinterlaceMode mode_;
  std::unique_ptr<Converter> converter_;
  FrameSink sink_;
  std::optional<Frame> previous_;
  std::optional<Frame> waiting_;
};

}  // namespace transcoded
