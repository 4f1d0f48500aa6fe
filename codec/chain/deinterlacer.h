#pragma once

#include <memory>
#include <optional>

#include "codec/chain/filter.h"
#include "codec/plan/request.h"
#include "codec/stage/stages.h"

namespace transcoded::chain {

// One field of an interlaced frame, and the frames around it. Those have the same size and format,
// or are null.
struct Field {
  const stage::Frame* previous = nullptr;
  const stage::Frame* current = nullptr;
  const stage::Frame* next = nullptr;
  bool second = false;
};

// A whole frame from that field.
absl::StatusOr<stage::Frame> DeinterlaceField(stage::Converter& converter, const Field& field);

// Makes interlaced frames progressive, and lets the others through. An interlaced frame waits for
// the one after it.
class Deinterlacer final : public Filter {
 public:
  Deinterlacer(plan::DeinterlaceMode mode, std::unique_ptr<stage::Converter> converter,
               stage::FrameSink sink)
      : mode_(mode), converter_(std::move(converter)), sink_(std::move(sink)) {}

  absl::Status Push(stage::Frame frame) override;
  absl::Status Flush() override;

 private:
  absl::Status EmitWaiting(const stage::Frame* next);

  plan::DeinterlaceMode mode_;
  std::unique_ptr<stage::Converter> converter_;
  stage::FrameSink sink_;
  std::optional<stage::Frame> previous_;
  std::optional<stage::Frame> waiting_;
};

}  // namespace transcoded::chain
