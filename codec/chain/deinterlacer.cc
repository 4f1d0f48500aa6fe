#include "codec/chain/deinterlacer.h"

#include "base/status_macros.h"
#include "codec/pixel/deinterlace.h"

namespace transcoded::chain {

absl::StatusOr<stage::Frame> DeinterlaceField(stage::Converter& converter, const Field& field) {
  const auto [previous, current, next, second] = field;
  const stage::Frame* neighbour = previous != nullptr ? previous : next != nullptr ? next : current;
  const auto components = [&](const stage::Frame* frame) {
    return (frame != nullptr ? frame : neighbour)->picture().Components();
  };
  const stage::Picture& woven = current->picture();
  ASSIGN_OR_RETURN(stage::Frame whole, converter.NewFrame(woven.format, woven.size));
  RETURN_IF_ERROR(converter.Run(
      pixel::Deinterlace{.previous = components(previous),
                         .current = components(current),
                         .next = components(next),
                         .target = whole.picture().Components(),
                         .kept_parity = current->info().top_field_first == second ? 1 : 0,
                         .second_field = second ? 1 : 0,
                         .has_neighbours = neighbour != current ? 1 : 0}));
  return whole;
}

absl::Status Deinterlacer::Push(stage::Frame frame) {
  RETURN_IF_ERROR(EmitWaiting(&frame));
  if (frame.info().interlaced && mode_ != plan::DeinterlaceMode::kOff) {
    waiting_ = std::move(frame);
    return absl::OkStatus();
  }
  // Holding on to a frame costs memory, so it is done only once a video has shown interlacing.
  if (previous_) previous_ = frame.Share();
  return sink_(std::move(frame));
}

absl::Status Deinterlacer::Flush() { return EmitWaiting(nullptr); }

absl::Status Deinterlacer::EmitWaiting(const stage::Frame* next) {
  if (!waiting_) return absl::OkStatus();
  stage::Frame current = *std::exchange(waiting_, std::nullopt);
  const auto if_alike = [&](const stage::Frame* other) {
    const bool alike = other != nullptr && other->picture().size == current.picture().size &&
                       other->picture().format == current.picture().format;
    return alike ? other : nullptr;
  };
  const stage::FrameInfo& woven = current.info();
  const int64_t half = (next != nullptr ? next->info().pts - woven.pts : woven.duration) / 2;
  const bool both_fields = mode_ == plan::DeinterlaceMode::kField && half > 0;
  for (int field = 0; field < (both_fields ? 2 : 1); ++field) {
    ASSIGN_OR_RETURN(stage::Frame whole,
                     DeinterlaceField(*converter_, {if_alike(previous_ ? &*previous_ : nullptr),
                                                    &current, if_alike(next), field == 1}));
    stage::FrameInfo& info = whole.info() = woven;
    info.interlaced = false;
    info.pts += field * half;
    if (both_fields) info.duration = half;
    if (field == 1) info.captions.clear();
    RETURN_IF_ERROR(sink_(std::move(whole)));
  }
  previous_ = std::move(current);
  return absl::OkStatus();
}

}  // namespace transcoded::chain
