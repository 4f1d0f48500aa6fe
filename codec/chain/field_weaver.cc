#include "codec/chain/field_weaver.h"

#include <map>

#include "base/status_macros.h"
#include "codec/media/packet_filter.h"
#include "codec/media/picture_reader.h"

namespace transcoded {
namespace {

// Far more than a decoder holds; the rest are of pictures that it has passed over.
constexpr size_t kMostRemembered = 256;

class FieldWeaver final : public Decoder {
 public:
  FieldWeaver(std::unique_ptr<Decoder> inner, ElementaryStreamFilter filter,
              std::unique_ptr<Converter> converter,
              std::function<absl::StatusOr<Frame>(Frame)> bring)
      : inner_(std::move(inner)),
        filter_(std::move(filter)),
        converter_(std::move(converter)),
        bring_(std::move(bring)) {}

  std::string name() const override { return inner_->name(); }
  int64_t damaged_packets() const override { return inner_->damaged_packets(); }

  absl::Status Decode(const AVPacket* packet, const FrameSink& sink) override {
    if (packet != nullptr) RETURN_IF_ERROR(Read(*packet));
    RETURN_IF_ERROR(
        inner_->Decode(packet, [&](Frame frame) { return Take(std::move(frame), sink); }));
    return packet != nullptr ? absl::OkStatus() : Emit(nullptr, sink);
  }

 private:
  absl::Status Read(const AVPacket& packet) {
    ASSIGN_OR_RETURN(const PacketPtr bare, filter_.Apply(packet));
    if (!bare) return absl::OkStatus();
    const CodedPicture coded = reader_.Read(*bare);
    if (!coded.shows_picture) return absl::OkStatus();
    // A keyframe begins a frame.
    if (coded.begins_gop) leading_ = coded.lone_field;
    if (packet.pts == AV_NOPTS_VALUE) return absl::OkStatus();
    if (parities_.size() == kMostRemembered) parities_.erase(parities_.begin());
    parities_[packet.pts] = coded.lone_field;
    return absl::OkStatus();
  }

  // Unset for a whole frame. Without timestamps, fields are taken to alternate.
  std::optional<Parity> ParityOf(const Frame& frame) {
    if (const auto known = parities_.extract(frame.info().pts)) return known.mapped();
    if (!held_ || !leading_) return leading_;
    return held_parity_ == Parity::kTop ? Parity::kBottom : Parity::kTop;
  }

  absl::Status Take(Frame decoded, const FrameSink& sink) {
    const std::optional<Parity> parity = ParityOf(decoded);
    // Chroma rows must alternate as the luma rows do.
    if (!parity || decoded.picture().size.height % decoded.picture().Subsampling().height != 0) {
      RETURN_IF_ERROR(Emit(nullptr, sink));
      return sink(std::move(decoded));
    }
    ASSIGN_OR_RETURN(Frame field, bring_(std::move(decoded)));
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
  absl::Status Emit(const Frame* second, const FrameSink& sink) {
    if (!held_) return absl::OkStatus();
    const Frame first = *std::exchange(held_, std::nullopt);
    const bool top_first = held_parity_ == Parity::kTop;
    const Picture& other = (second != nullptr ? *second : first).picture();
    ASSIGN_OR_RETURN(Frame frame, top_first ? converter_->Weave(first.picture(), other)
                                            : converter_->Weave(other, first.picture()));
    FrameInfo& info = frame.info() = first.info();
    info.interlaced = true;
    info.top_field_first = top_first;
    if (second != nullptr) {
      const FrameInfo& later = second->info();
      info.duration += later.duration;
      info.damaged = info.damaged || later.damaged;
      info.captions.insert(info.captions.end(), later.captions.begin(), later.captions.end());
    }
    return sink(std::move(frame));
  }

  std::unique_ptr<Decoder> inner_;
  ElementaryStreamFilter filter_;
  PictureReader reader_{AV_CODEC_ID_HEVC};
  std::unique_ptr<Converter> converter_;
  std::function<absl::StatusOr<Frame>(Frame)> bring_;
  // By presentation time, of the pictures that are still in the decoder.
  std::map<int64_t, std::optional<Parity>> parities_;
  // Of each frame's first field; unset while the video is coded as frames.
  std::optional<Parity> leading_;
  std::optional<Frame> held_;
  Parity held_parity_ = Parity::kTop;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Decoder>> WithFieldsWoven(
    std::unique_ptr<Decoder> inner, const AVCodecParameters& video,
    std::unique_ptr<Converter> converter, std::function<absl::StatusOr<Frame>(Frame)> bring) {
  ASSIGN_OR_RETURN(ElementaryStreamFilter filter, ElementaryStreamFilter::Create(video));
  return std::make_unique<FieldWeaver>(std::move(inner), std::move(filter), std::move(converter),
                                       std::move(bring));
}

}  // namespace transcoded
