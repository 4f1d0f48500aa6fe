#pragma once

#include <functional>
#include <memory>

#include "absl/status/status.h"
#include "codec/media/embedded_data.h"
#include "codec/plan/color.h"
#include "codec/stage/picture.h"

namespace transcoded::plan {
struct Piece;
}  // namespace transcoded::plan

namespace transcoded::stage {

// What travels with a decoded picture.
struct FrameInfo {
  int64_t pts = AV_NOPTS_VALUE;
  // Zero when not known.
  int64_t duration = 0;
  // Set once an output has selected it: its own time, which at a constant rate `pts` is not.
  int64_t source_pts = AV_NOPTS_VALUE;
  // It stands in for pictures that should have come after it, and never did.
  bool stands_in = false;
  // Zero when the picture does not say.
  AVRational pixel_aspect{0, 1};
  plan::Color color;
  bool interlaced = false;
  bool top_field_first = true;
  // The decoder had to guess at part of it.
  bool damaged = false;
  // Set only for an output that is cut by shot.
  bool begins_shot = false;
  media::Captions captions;
  media::DynamicHdr dynamic_hdr;
  // Set in an output that is joined from pieces. It belongs to a plan.
  const plan::Piece* piece = nullptr;
};

// A picture on the host or on a GPU, in pooled memory. Nothing writes to a frame once it has been
// passed on. It stays on its task's thread, and must not outlive the task's stages.
class Frame {
 public:
  enum class Place { kHost, kDevice };

  Frame(const Picture& picture, Place place, std::shared_ptr<const void> memory)
      : picture_(picture), place_(place), memory_(std::move(memory)) {}
  Frame(Frame&&) = default;
  Frame& operator=(Frame&&) = default;

  // Another handle to the same pixels.
  Frame Share() const { return *this; }

  const Picture& picture() const { return picture_; }
  bool on_device() const { return place_ == Place::kDevice; }
  FrameInfo& info() { return info_; }
  const FrameInfo& info() const { return info_; }

 private:
  Frame(const Frame&) = default;

  Picture picture_;
  Place place_;
  std::shared_ptr<const void> memory_;
  FrameInfo info_;
};

using FrameSink = std::function<absl::Status(Frame)>;

}  // namespace transcoded::stage
