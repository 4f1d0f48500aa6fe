#include "codec/chain/rendition.h"

#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "codec/chain/conversions.h"
#include "codec/chain/shot_marker.h"
#include "codec/media/dolby_vision.h"
#include "codec/media/source_time.h"

namespace transcoded::chain {

Rendition::Rendition(const plan::VideoInfo& source, const plan::RenditionPlan& plan,
                     std::unique_ptr<stage::Converter> converter,
                     std::unique_ptr<graphics::Compositor> compositor,
                     std::unique_ptr<stage::Encoder> encoder, plan::Notes& notes,
                     media::PacketSink sink)
    : source_(source),
      plan_(plan),
      converter_(std::move(converter)),
      compositor_(std::move(compositor)),
      encoder_(std::move(encoder)),
      notes_(notes),
      sink_(std::move(sink)),
      finish_packet_([this](media::PacketPtr packet) { return FinishPacket(std::move(packet)); }) {}

absl::Status Rendition::Encode(const stage::Frame& frame) {
  const stage::FrameInfo& info = frame.info();
  if (plan_.sample_interval && !BeginsInterval(info.pts, plan_.sample_interval))
    return absl::OkStatus();
  if (scorer_) RETURN_IF_ERROR(scorer_->AddSource(frame));
  const stage::Conversion conversion =
      ConversionOf(frame, source_, plan_, encoder_->input_format());
  ASSIGN_OR_RETURN(stage::Frame converted, converter_->Convert(frame, conversion));
  if (compositor_) {
    ASSIGN_OR_RETURN(converted, compositor_->Apply(std::move(converted),
                                                   /*shared=*/!conversion.Changes(frame.picture()),
                                                   info, *converter_));
  }
  if (plan_.encoder.codec == plan::VideoCodec::kVp9 && !info.captions.empty()) {
    notes_.Warn(plan::Warning::kTrackDropped,
                "the closed captions were dropped: VP9 cannot hold them");
  }
  in_flight_[info.pts] = {info.duration, info.captions, info.source_pts, info.begins_shot,
                          DynamicHdrFor(info.dynamic_hdr, conversion.layout)};
  const bool forced = std::exchange(forces_keyframe_, false) || info.begins_shot;
  const bool keyframe = BeginsInterval(info.pts, plan_.keyframe_interval) || forced;
  return encoder_->Encode(converted, {info.pts, keyframe}, finish_packet_);
}

absl::Status Rendition::Flush() {
  RETURN_IF_ERROR(encoder_->Flush(finish_packet_));
  if (in_flight_.empty()) return scorer_ ? scorer_->Finish() : absl::OkStatus();
  return Error(kOutputMismatch, absl::StrCat(encoder_->name(), " gave nothing for ",
                                             in_flight_.size(), " of its frames"));
}

// The plan has warned of what it saw in the first frame and does not keep.
media::DynamicHdr Rendition::DynamicHdrFor(const media::DynamicHdr& own,
                                           const plan::Layout& layout) {
  media::DynamicHdr kept;
  if (plan::IsImageCodec(plan_.encoder.codec)) return kept;
  const auto warn = [&](const char* kind) {
    notes_.Warn(plan::Warning::kPictureInfoDropped,
                absl::StrCat("some frames are without their dynamic HDR metadata (", kind, ")"));
  };
  // A video whose size changes can get bars that the plan did not foresee.
  const bool fills = layout.target == plan::Rect::Of(plan_.encoder.size);
  const bool in_place = layout.source == layout.target && layout.orientation.IsUpright();
  if (plan_.keeps_hdr10_plus && fills && (in_place || !media::HasWindows(own.hdr10_plus))) {
    kept.hdr10_plus = own.hdr10_plus;
  } else if (!own.hdr10_plus.empty() && (plan_.keeps_hdr10_plus || !source_.has_hdr10_plus)) {
    warn("HDR10+");
  }
  if (plan_.dolby_vision && fills) {
    kept.dolby_vision = media::FitRpu(own.dolby_vision, layout).value_or(std::vector<uint8_t>());
  }
  if (plan_.dolby_vision ? kept.dolby_vision.empty()
                         : !own.dolby_vision.empty() && !source_.has_dolby_vision) {
    warn("Dolby Vision");
  }
  return kept;
}

// Only one of the two intervals is ever set.
bool Rendition::BeginsInterval(int64_t pts, std::optional<Micros> length) {
  if (!length) return false;
  const int64_t interval = IntervalAt(ToMicros(pts, plan_.encoder.time_base), *length);
  return std::exchange(last_interval_, interval) != interval;
}

absl::Status Rendition::FinishPacket(media::PacketPtr packet) {
  InFlight frame;
  if (auto entry = in_flight_.extract(packet->pts)) frame = std::move(entry.mapped());
  packet->duration = frame.duration;
  if (scorer_) RETURN_IF_ERROR(scorer_->AddPacket(*packet));
  if (plan_.tells_source_times)
    media::SetSourceTime(*packet, ToMicros(frame.source_pts, plan_.encoder.time_base));
  if (frame.begins_shot) {
    if (!media::IsKeyframe(*packet))
      return Error(kOutputMismatch, encoder_->name() + " made no keyframe where a shot begins");
    packet->flags |= kPacketBeginsShot;
  }
  latest_pts_ = std::max(latest_pts_, packet->pts);
  const plan::HdrMetadata hdr = media::IsKeyframe(*packet) ? plan_.hdr : plan::HdrMetadata{};
  const plan::VideoCodec codec = plan_.encoder.codec;
  const bool can_embed = codec != plan::VideoCodec::kVp9 && !plan::IsImageCodec(codec);
  if (!can_embed ||
      (frame.captions.empty() && frame.dynamic_hdr.empty() && !hdr.mastering && !hdr.light))
    return sink_(std::move(packet));

  ASSIGN_OR_RETURN(media::PacketPtr enriched,
                   media::WithBytes(*packet, media::Embed(encoder_->parameters().codec_id,
                                                          media::BytesOf(*packet), frame.captions,
                                                          hdr, frame.dynamic_hdr)));
  return sink_(std::move(enriched));
}

}  // namespace transcoded::chain
