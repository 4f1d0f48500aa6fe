#include "base/status_macros.h"
#include "codec/software/host_frames.h"
#include "codec/software/scaler.h"
#include "codec/software/software_stages.h"

namespace transcoded {
namespace {

// The plan asks for the colours that each format takes for granted: full-range BT.601 for JPEG,
// and limited-range BT.601 for swscale to turn into PNG's RGB.
class StillEncoder final : public Encoder {
 public:
  StillEncoder(CodecContextPtr context, ParametersPtr parameters)
      : context_(std::move(context)), parameters_(std::move(parameters)) {}

  std::string name() const override { return context_->codec->name; }
  AVPixelFormat input_format() const override { return AV_PIX_FMT_YUV420P; }
  const AVCodecParameters& parameters() const override { return *parameters_; }

  absl::Status Encode(const Frame& frame, Timing timing, const PacketSink& sink) override {
    Frame picture = frame.Share();
    if (context_->pix_fmt == AV_PIX_FMT_RGB24) {
      ASSIGN_OR_RETURN(picture, rgb_.Allocate(AV_PIX_FMT_RGB24, frame.picture().size));
      RETURN_IF_ERROR(to_rgb_.Scale(frame.picture(), picture.picture()));
    }
    const AvFramePtr input = ShareAsAvFrame(picture);
    input->format = context_->pix_fmt;
    input->color_range = AVCOL_RANGE_JPEG;
    input->quality = context_->global_quality;
    input->pts = timing.pts;
    return EncodeFrame(*context_, input.get(), sink);
  }

  absl::Status Flush(const PacketSink& sink) override {
    return EncodeFrame(*context_, nullptr, sink);
  }

 private:
  CodecContextPtr context_;
  ParametersPtr parameters_;
  HostFramePool rgb_;
  Scaler to_rgb_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Encoder>> OpenStillEncoder(const EncoderSettings& settings) {
  ASSIGN_OR_RETURN(CodecContextPtr context, NewEncoder(NameOf(settings.codec)));
  context->width = settings.size.width;
  context->height = settings.size.height;
  context->sample_aspect_ratio = {1, 1};
  context->time_base = settings.time_base;
  context->color_range = AVCOL_RANGE_JPEG;
  context->pix_fmt = AV_PIX_FMT_RGB24;
  if (settings.codec == VideoCodec::kJpeg) {
    context->pix_fmt = AV_PIX_FMT_YUVJ420P;
    context->flags |= AV_CODEC_FLAG_QSCALE;
    context->qmin = 1;
    context->global_quality = settings.rate.software_quality * FF_QP2LAMBDA;
  }
  RETURN_IF_ERROR(
      CheckAv(avcodec_open2(context.get(), nullptr, nullptr), "opening the still encoder"));
  ASSIGN_OR_RETURN(ParametersPtr parameters, ParametersOf(*context));
  return std::make_unique<StillEncoder>(std::move(context), std::move(parameters));
}

}  // namespace transcoded
