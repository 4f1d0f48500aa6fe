#pragma once

#include <memory>
#include <optional>

#include "codec/chain/filter.h"
#include "codec/plan/request.h"
#include "codec/stage/stages.h"

namespace transcoded {

// One field of an interlaced frame, and the frames around it. Those have the same size and format,
// or are null.
struct Field {
  const Frame* previous = nullptr;
  const Frame* current = nullptr;
  const Frame* next = nullptr;
  bool second = false;
};

// A whole frame from that field.
absl::StatusOr<Frame> DeinterlaceField(Converter& converter, const Field& field);

// Makes interlaced frames progressive, and lets the others through. An interlaced frame waits for
// the one after it.
class Deinterlacer final : public Filter {
 public:
  Deinterlacer(DeinterlaceMode mode, std::unique_ptr<Converter> converter, FrameSink sink)
      : mode_(mode), converter_(std::move(converter)), sink_(std::move(sink)) {}

  absl::Status Push(Frame frame) override;
  absl::Status Flush() override;

 private:
  absl::Status EmitWaiting(const Frame* next);

  DeinterlaceMode mode_;
  std::unique_ptr<Converter> converter_;
  FrameSink sink_;
  std::optional<Frame> previous_;
  std::optional<Frame> waiting_;
};

}  // namespace transcoded
