#include "codec/chain/rendition.h"

#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "base/status_macros.h"

namespace transcoded {

Rendition::Rendition(const VideoInfo& source, const RenditionPlan& plan,
                     std::unique_ptr<Converter> converter, std::unique_ptr<Encoder> encoder,
                     PacketSink sink)
    : source_(source),
      plan_(plan),
      converter_(std::move(converter)),
      encoder_(std::move(encoder)),
      sink_(std::move(sink)),
      complete_([this](PacketPtr packet) { return Complete(std::move(packet)); }) {}

absl::Status Rendition::Encode(const Frame& frame) {
  const FrameInfo& info = frame.info();
  ASSIGN_OR_RETURN(const Frame converted, converter_->Convert(frame, ConversionFor(frame)));
  in_flight_[info.pts] = {info.duration,
                          IsStillCodec(plan_.encoder.codec) ? Captions() : info.captions};
  return encoder_->Encode(converted, {info.pts, IsKeyframeDue(info.pts)}, complete_);
}

absl::Status Rendition::Flush() {
  RETURN_IF_ERROR(encoder_->Flush(complete_));
  if (in_flight_.empty()) return absl::OkStatus();
  return Error(kOutputMismatch, absl::StrCat(encoder_->name(), " gave nothing for ",
                                             in_flight_.size(), " of its frames"));
}

Conversion Rendition::ConversionFor(const Frame& frame) const {
  const FrameInfo& info = frame.info();
  const bool own_aspect =
      !source_.container_sets_aspect && IsCrediblePixelAspect(info.pixel_aspect);
  const Shape shape{frame.picture().size,
                    own_aspect ? info.pixel_aspect : source_.shape.pixel_aspect};
  const Color color = ColorOfFrame(info.color, source_.color);
  return {.layout = plan_.geometry.LayoutFor(shape),
          .size = plan_.encoder.size,
          .format = encoder_->input_format(),
          .color = {.from = color,
                    .to = plan_.encoder.color,
                    .source_depth = frame.picture().BitDepth(),
                    .peak_nits = PeakNits(color, source_.hdr)}};
}

bool Rendition::IsKeyframeDue(int64_t pts) {
  if (!plan_.keyframe_interval) return false;
  const int64_t interval =
      IntervalAt(ToMicros(pts, plan_.encoder.time_base), *plan_.keyframe_interval);
  return std::exchange(last_keyframe_interval_, interval) != interval;
}

absl::Status Rendition::Complete(PacketPtr packet) {
  InFlight frame;
  if (auto entry = in_flight_.extract(packet->pts)) frame = std::move(entry.mapped());
  packet->duration = frame.duration;
  latest_pts_ = std::max(latest_pts_, packet->pts);
  const HdrMetadata hdr = IsKeyframe(*packet) ? plan_.hdr : HdrMetadata{};
  if (frame.captions.empty() && !hdr.mastering && !hdr.light) return sink_(std::move(packet));

  ASSIGN_OR_RETURN(PacketPtr enriched,
                   WithBytes(*packet, Embed(encoder_->parameters().codec_id, BytesOf(*packet),
                                            frame.captions, hdr)));
  return sink_(std::move(enriched));
}

}  // namespace transcoded
