#include "codec/chain/field_weaver.h"

#include <map>

#include "base/status_macros.h"
#include "codec/media/frame_header_parser.h"
#include "codec/media/packet_filter.h"

namespace transcoded::chain {
namespace {

// Far more than a decoder holds; the rest are of pictures that it has passed over.
constexpr size_t kMostRemembered = 256;

class FieldWeaver final : public stage::Decoder {
 public:
  FieldWeaver(std::unique_ptr<stage::Decoder> inner, media::ElementaryStreamFilter filter,
              std::unique_ptr<stage::Converter> converter,
              std::function<absl::StatusOr<stage::Frame>(stage::Frame)> bring)
      : inner_(std::move(inner)),
        filter_(std::move(filter)),
        converter_(std::move(converter)),
        bring_(std::move(bring)) {}

  std::string name() const override { return inner_->name(); }
  int64_t damaged_packets() const override { return inner_->damaged_packets(); }

  absl::Status Decode(const AVPacket* packet, const stage::FrameSink& sink) override {
    if (packet != nullptr) RETURN_IF_ERROR(Read(*packet));
    RETURN_IF_ERROR(
        inner_->Decode(packet, [&](stage::Frame frame) { return Take(std::move(frame), sink); }));
    return packet != nullptr ? absl::OkStatus() : Emit(nullptr, sink);
  }

 private:
  absl::Status Read(const AVPacket& packet) {
    ASSIGN_OR_RETURN(const media::PacketPtr bare, filter_.Apply(packet));
    if (!bare) return absl::OkStatus();
    const media::CodedPicture coded = reader_.Read(*bare);
    if (!coded.shows_picture) return absl::OkStatus();
    // A keyframe begins a frame.
    if (coded.begins_gop) leading_ = coded.lone_field;
    if (packet.pts == AV_NOPTS_VALUE) return absl::OkStatus();
    if (parities_.size() == kMostRemembered) parities_.erase(parities_.begin());
    parities_[packet.pts] = coded.lone_field;
    return absl::OkStatus();
  }

  // Unset for a whole frame. Without timestamps, fields are taken to alternate.
  std::optional<media::Parity> ParityOf(const stage::Frame& frame) {
    if (const auto known = parities_.extract(frame.info().pts)) return known.mapped();
    if (!held_ || !leading_) return leading_;
    return held_parity_ == media::Parity::kTop ? media::Parity::kBottom : media::Parity::kTop;
  }

  absl::Status Take(stage::Frame decoded, const stage::FrameSink& sink) {
    const std::optional<media::Parity> parity = ParityOf(decoded);
    // Chroma rows must alternate as the luma rows do.
    if (!parity || decoded.picture().size.height % decoded.picture().Subsampling().height != 0) {
      RETURN_IF_ERROR(Emit(nullptr, sink));
      return sink(std::move(decoded));
    }
    ASSIGN_OR_RETURN(stage::Frame field, bring_(std::move(decoded)));
    if (held_ && held_parity_ != parity && held_parity_ == leading_.value_or(held_parity_) &&
        held_->picture().size == field.picture().size &&
        held_->picture().format == field.picture().format) {
      return Emit(&field, sink);
    }
    RETURN_IF_ERROR(Emit(nullptr, sink));
    held_ = std::move(field);
    held_parity_ = *parity;
    return absl::OkStatus();
  }

  // A field that has no partner fills both halves.
  absl::Status Emit(const stage::Frame* second, const stage::FrameSink& sink) {
    if (!held_) return absl::OkStatus();
    const stage::Frame first = *std::exchange(held_, std::nullopt);
    const bool top_first = held_parity_ == media::Parity::kTop;
    const stage::Picture& other = (second != nullptr ? *second : first).picture();
    ASSIGN_OR_RETURN(stage::Frame frame, top_first ? converter_->Weave(first.picture(), other)
                                                   : converter_->Weave(other, first.picture()));
    stage::FrameInfo& info = frame.info() = first.info();
    info.interlaced = true;
    info.top_field_first = top_first;
    if (second != nullptr) {
      const stage::FrameInfo& later = second->info();
      info.duration += later.duration;
      info.damaged = info.damaged || later.damaged;
      info.captions.insert(info.captions.end(), later.captions.begin(), later.captions.end());
    }
    return sink(std::move(frame));
  }

  std::unique_ptr<stage::Decoder> inner_;
  media::ElementaryStreamFilter filter_;
  media::FrameHeaderParser reader_{AV_CODEC_ID_HEVC};
  std::unique_ptr<stage::Converter> converter_;
  std::function<absl::StatusOr<stage::Frame>(stage::Frame)> bring_;
  // By presentation time, of the pictures that are still in the decoder.
  std::map<int64_t, std::optional<media::Parity>> parities_;
  // Of each frame's first field; unset while the video is coded as frames.
  std::optional<media::Parity> leading_;
  std::optional<stage::Frame> held_;
  media::Parity held_parity_ = media::Parity::kTop;
};

}  // namespace

absl::StatusOr<std::unique_ptr<stage::Decoder>> WithFieldsWoven(
    std::unique_ptr<stage::Decoder> inner, const AVCodecParameters& video,
    std::unique_ptr<stage::Converter> converter,
    std::function<absl::StatusOr<stage::Frame>(stage::Frame)> bring) {
  ASSIGN_OR_RETURN(media::ElementaryStreamFilter filter,
                   media::ElementaryStreamFilter::Create(video));
  return std::make_unique<FieldWeaver>(std::move(inner), std::move(filter), std::move(converter),
                                       std::move(bring));
}

}  // namespace transcoded::chain
