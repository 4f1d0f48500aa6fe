#include <algorithm>
#include <deque>
#include <future>

#include "base/status_macros.h"
#include "codec/software/host_frames.h"
#include "codec/software/scaler.h"
#include "codec/software/software_stages.h"

namespace transcoded::software {
namespace {

// The plan asks for the colours that each format takes for granted: full-range BT.601 for JPEG,
// and limited-range BT.601 for WebP, and for swscale to turn into PNG's RGB.
absl::StatusOr<media::CodecContextPtr> OpenStillCodec(const plan::EncoderSettings& settings) {
  const bool webp = settings.codec == plan::VideoCodec::kWebp;
  ASSIGN_OR_RETURN(media::CodecContextPtr context,
                   media::NewEncoder(webp ? "libwebp" : plan::NameOf(settings.codec)));
  context->width = settings.size.width;
  context->height = settings.size.height;
  context->sample_aspect_ratio = {1, 1};
  context->time_base = settings.time_base;
  context->color_range = AVCOL_RANGE_JPEG;
  context->pix_fmt =
      settings.codec == plan::VideoCodec::kPng ? AV_PIX_FMT_RGB24 : AV_PIX_FMT_YUV420P;
  // From JPEG's scale, 1 to 31, to WebP's 100 to 10.
  if (webp) context->global_quality = (103 - 3 * settings.rate.software_quality) * FF_QP2LAMBDA;
  if (settings.codec == plan::VideoCodec::kJpeg) {
    context->pix_fmt = AV_PIX_FMT_YUVJ420P;
    context->flags |= AV_CODEC_FLAG_QSCALE;
    context->qmin = 1;
    context->global_quality = settings.rate.software_quality * FF_QP2LAMBDA;
  }
  RETURN_IF_ERROR(
      media::CheckAv(avcodec_open2(context.get(), nullptr, nullptr), "opening the still encoder"));
  return context;
}

// Encodes one still at a time, on any thread.
struct StillCodec {
  absl::StatusOr<media::PacketPtr> Encode(stage::Picture picture, int64_t pts) {
    std::optional<stage::Frame> converted;
    if (context->pix_fmt == AV_PIX_FMT_RGB24) {
      ASSIGN_OR_RETURN(converted, rgb.Allocate(AV_PIX_FMT_RGB24, picture.size));
      RETURN_IF_ERROR(to_rgb.Scale(picture, converted.value().picture()));
      picture = converted.value().picture();
    }
    // It has no buffer, so libavcodec copies the pixels and cannot hold on to the task's memory.
    const media::AvFramePtr input = media::NewAvFrame();
    for (int plane = 0; plane < picture.PlaneCount(); ++plane) {
      input->data[plane] = picture.Pointers()[plane];
      input->linesize[plane] = picture.pitch[plane];
    }
    input->width = picture.size.width;
    input->height = picture.size.height;
    input->format = context->pix_fmt;
    input->color_range = AVCOL_RANGE_JPEG;
    input->quality = context->global_quality;
    input->pts = pts;
    media::PacketPtr still;
    RETURN_IF_ERROR(media::EncodeFrame(*context, input.get(), [&](media::PacketPtr packet) {
      still = std::move(packet);
      return absl::OkStatus();
    }));
    if (!still) return Error(kOutputMismatch, "the still encoder gave nothing for a frame");
    return still;
  }

  media::CodecContextPtr context;
  HostFramePool rgb;
  Scaler to_rgb;
};

// Stills do not depend on each other, so each has a thread of its own. A frame is released on the
// task's thread, as its pool requires.
class StillEncoder final : public stage::Encoder {
 public:
  StillEncoder(const plan::EncoderSettings& settings, int threads, media::ParametersPtr parameters)
      : settings_(settings), codecs_(threads), parameters_(std::move(parameters)) {}

  std::string name() const override {
    // Thumbnails in JPEG's range end up on its sheets.
    if (settings_.codec == plan::VideoCodec::kThumbnail && settings_.color.full_range)
      return "mjpeg";
    return settings_.codec == plan::VideoCodec::kWebp ? "libwebp" : plan::NameOf(settings_.codec);
  }
  AVPixelFormat input_format() const override { return AV_PIX_FMT_YUV420P; }
  const AVCodecParameters& parameters() const override { return *parameters_; }

  absl::Status Encode(const stage::Frame& frame, Timing timing,
                      const media::PacketSink& sink) override {
    RETURN_IF_ERROR(DeliverUntil(codecs_.size() - 1, sink));
    StillCodec& codec = codecs_[started_++ % codecs_.size()];
    if (!codec.context) {
      ASSIGN_OR_RETURN(codec.context, OpenStillCodec(settings_));
    }
    // When the host has no thread to give, the still is encoded on this one, once it is needed.
    // So is a thumbnail, which takes less time to copy than a thread takes to start.
    const std::launch policy = settings_.codec == plan::VideoCodec::kThumbnail
                                   ? std::launch::deferred
                                   : std::launch::async | std::launch::deferred;
    running_.push_back({frame.Share(), std::async(policy, &StillCodec::Encode, &codec,
                                                  frame.picture(), timing.pts)});
    return absl::OkStatus();
  }

  absl::Status Flush(const media::PacketSink& sink) override { return DeliverUntil(0, sink); }

 private:
  struct Running {
    stage::Frame frame;
    // After the frame, because destroying it waits for its thread.
    std::future<absl::StatusOr<media::PacketPtr>> still;
  };

  // A still is a bounded amount of computing, so the wait needs no deadline of its own.
  absl::Status DeliverUntil(size_t still_running, const media::PacketSink& sink) {
    while (running_.size() > still_running) {
      absl::StatusOr<media::PacketPtr> still = running_.front().still.get();
      running_.pop_front();
      RETURN_IF_ERROR(still.status());
      RETURN_IF_ERROR(sink(*std::move(still)));
    }
    return absl::OkStatus();
  }

  plan::EncoderSettings settings_;
  // Used in turn, and opened at their first use.
  std::deque<StillCodec> codecs_;
  media::ParametersPtr parameters_;
  size_t started_ = 0;
  std::deque<Running> running_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<stage::Encoder>> OpenStillEncoder(
    const plan::EncoderSettings& settings, int threads) {
  // Each thread holds a few copies of a picture, and more would only wait for the decoder.
  constexpr int kMostStillThreads = 16;
  ASSIGN_OR_RETURN(const media::CodecContextPtr context, OpenStillCodec(settings));
  ASSIGN_OR_RETURN(media::ParametersPtr parameters, media::ParametersOf(*context));
  return std::make_unique<StillEncoder>(settings, std::min(threads, kMostStillThreads),
                                        std::move(parameters));
}

}  // namespace transcoded::software
