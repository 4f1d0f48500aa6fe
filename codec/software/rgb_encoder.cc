#include <algorithm>
#include <array>
#include <cmath>

#include "base/status_macros.h"
#include "codec/pixel/color_tables.h"
#include "codec/software/host_frames.h"
#include "codec/software/scaler.h"
#include "codec/software/software_stages.h"
#include "codec/stage/video_parameters.h"

namespace transcoded::software {
namespace {

// From 8-bit YCbCr to one 8-bit component of RGB, in fixed point.
class RgbComponent {
 public:
  RgbComponent(pixel::Triple row, float offset)
      : luma_(Fixed(row.a * kSampleScale)),
        cb_(Fixed(row.b * kSampleScale)),
        cr_(Fixed(row.c * kSampleScale)),
        offset_(Fixed(offset) + (1 << (kFractionBits - 1))) {}

  uint8_t operator()(int luma, int cb, int cr) const {
    return std::clamp((luma * luma_ + cb * cb_ + cr * cr_ + offset_) >> kFractionBits, 0, 255);
  }

 private:
  static constexpr int kFractionBits = 16;
  // The kernels' matrices take samples on a 16-bit scale, and give values up to one.
  static constexpr float kSampleScale = 256;

  static int Fixed(double value) {
    return static_cast<int>(std::lround(value * (255 << kFractionBits)));
  }

  int luma_;
  int cb_;
  int cr_;
  int offset_;
};

void WriteRgb(const stage::Picture& picture, const pixel::Affine& matrix, uint8_t* rgb) {
  const RgbComponent red(matrix.row[0], matrix.offset.a);
  const RgbComponent green(matrix.row[1], matrix.offset.b);
  const RgbComponent blue(matrix.row[2], matrix.offset.c);
  const auto [width, height] = picture.size;
  for (ptrdiff_t y = 0; y < height; ++y) {
    const auto row = [&](int plane) {
      return picture.Pointers()[plane] + y * picture.pitch[plane];
    };
    const std::array<const uint8_t*, 3> rows{row(0), row(1), row(2)};
    for (int x = 0; x < width; ++x) {
      const int luma = rows[0][x];
      const int cb = rows[1][x];
      const int cr = rows[2][x];
      *rgb++ = red(luma, cb, cr);
      *rgb++ = green(luma, cb, cr);
      *rgb++ = blue(luma, cb, cr);
    }
  }
}

class RgbEncoder final : public stage::Encoder {
 public:
  explicit RgbEncoder(const plan::EncoderSettings& settings)
      : format_(settings.full_chroma ? AV_PIX_FMT_YUV444P : AV_PIX_FMT_YUV420P),
        to_rgb_(pixel::MakeColorTables({.from = settings.color, .to = settings.color}).map.to_rgb),
        parameters_(stage::DescribeVideo(settings, 0, {})) {
    parameters_->format = AV_PIX_FMT_RGB24;
  }

  std::string name() const override { return plan::NameOf(plan::VideoCodec::kRgb); }
  AVPixelFormat input_format() const override { return format_; }
  const AVCodecParameters& parameters() const override { return *parameters_; }

  absl::Status Encode(const stage::Frame& frame, Timing timing,
                      const media::PacketSink& sink) override {
    ASSIGN_OR_RETURN(const stage::Frame full, WithFullChroma(frame));
    const plan::Size size = full.picture().size;
    const int64_t bytes = int64_t{3} * size.width * size.height;
    if (bytes > INT32_MAX) return Error(kInvalidSpec, "an RGB frame cannot be over 2 GiB");
    media::PacketPtr packet = media::NewPacket();
    RETURN_IF_ERROR(media::CheckAv(av_new_packet(packet.get(), static_cast<int>(bytes)),
                                   "making room for an RGB frame", kNoCapacity));
    WriteRgb(full.picture(), to_rgb_, packet->data);
    packet->pts = packet->dts = timing.pts;
    packet->flags = AV_PKT_FLAG_KEY;
    return sink(std::move(packet));
  }

  absl::Status Flush(const media::PacketSink& /*sink*/) override { return absl::OkStatus(); }

 private:
  absl::StatusOr<stage::Frame> WithFullChroma(const stage::Frame& frame) {
    if (frame.picture().format == AV_PIX_FMT_YUV444P) return frame.Share();
    ASSIGN_OR_RETURN(stage::Frame full, pool_.Allocate(AV_PIX_FMT_YUV444P, frame.picture().size));
    RETURN_IF_ERROR(scaler_.Scale(frame.picture(), full.picture()));
    return full;
  }

  AVPixelFormat format_;
  pixel::Affine to_rgb_;
  media::ParametersPtr parameters_;
  HostFramePool pool_;
  Scaler scaler_;
};

}  // namespace

std::unique_ptr<stage::Encoder> MakeRgbEncoder(const plan::EncoderSettings& settings) {
  return std::make_unique<RgbEncoder>(settings);
}

}  // namespace transcoded::software
