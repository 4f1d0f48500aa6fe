#include "codec/channel/slate.h"

#include <algorithm>
#include <cmath>

#include "base/status_macros.h"
#include "codec/package/silence.h"

extern "C" {
#include <libavutil/imgutils.h>
#include <libswscale/swscale.h>
}

namespace transcoded::channel {
namespace {

constexpr const char* kMakingSlate = "making the slate";
// The video can start again only at a keyframe, and a longer loop takes longer to make.
constexpr int kSlateGopFrames = 8;

// As large as it fits, in the middle.
absl::Status DrawSlate(const graphics::Image& image, AVRational pixel_aspect, AVFrame& frame) {
  const double wide = image.size.width / av_q2d(pixel_aspect);
  const double scale = std::min(frame.width / wide, 1.0 * frame.height / image.size.height);
  const int width = std::clamp(static_cast<int>(std::lround(wide * scale)) & ~1, 2, frame.width);
  const int height =
      std::clamp(static_cast<int>(std::lround(image.size.height * scale)) & ~1, 2, frame.height);
  const std::unique_ptr<SwsContext, media::FreeByValue<sws_freeContext>> scaler(
      sws_getContext(image.size.width, image.size.height, AV_PIX_FMT_RGBA64, width, height,
                     AV_PIX_FMT_YUV420P, SWS_LANCZOS, nullptr, nullptr, nullptr));
  if (!scaler) return Error(kInvalidSpec, "the slate's image cannot be scaled");
  // swscale writes past the end of a row, so it cannot draw into a part of the frame.
  const media::AvFramePtr scaled = media::NewAvFrame();
  scaled->format = AV_PIX_FMT_YUV420P;
  scaled->width = width;
  scaled->height = height;
  RETURN_IF_ERROR(media::CheckAv(av_frame_get_buffer(scaled.get(), 0), kMakingSlate));
  const uint8_t* pixels[4] = {reinterpret_cast<const uint8_t*>(image.pixels.data())};
  const int strides[4] = {image.size.width * static_cast<int>(sizeof(graphics::Image::Pixel))};
  RETURN_IF_ERROR(media::CheckAv(sws_scale(scaler.get(), pixels, strides, 0, image.size.height,
                                           scaled->data, scaled->linesize),
                                 kMakingSlate));
  for (int plane = 0; plane < 3; ++plane) {
    const int shift = plane > 0 ? 1 : 0;
    const ptrdiff_t x = ((frame.width - width) / 4 * 2) >> shift;
    const ptrdiff_t y = ((frame.height - height) / 4 * 2) >> shift;
    av_image_copy_plane(frame.data[plane] + y * frame.linesize[plane] + x, frame.linesize[plane],
                        scaled->data[plane], scaled->linesize[plane], width >> shift,
                        height >> shift);
  }
  return absl::OkStatus();
}

absl::StatusOr<media::AvFramePtr> SlatePicture(plan::Shape shape,
                                               const std::optional<graphics::Image>& image) {
  media::AvFramePtr frame = media::NewAvFrame();
  frame->format = AV_PIX_FMT_YUV420P;
  frame->width = shape.size.width;
  frame->height = shape.size.height;
  RETURN_IF_ERROR(media::CheckAv(av_frame_get_buffer(frame.get(), 0), kMakingSlate));
  const ptrdiff_t strides[4] = {frame->linesize[0], frame->linesize[1], frame->linesize[2]};
  RETURN_IF_ERROR(media::CheckAv(av_image_fill_black(frame->data, strides, AV_PIX_FMT_YUV420P,
                                                     AVCOL_RANGE_MPEG, frame->width, frame->height),
                                 kMakingSlate));
  if (image) RETURN_IF_ERROR(DrawSlate(*image, shape.pixel_aspect, *frame));
  return frame;
}

}  // namespace

absl::StatusOr<Slate> Slate::Create(const ChannelPlan& channel_plan,
                                    const std::optional<graphics::Image>& image) {
  const plan::Plan& ingest = channel_plan.layout().ingest;
  Slate slate;
  if (ingest.video) RETURN_IF_ERROR(slate.AddPicture(*ingest.video, image));
  int track = ingest.video ? 1 : 0;
  for (const plan::TrackPlan& plan : ingest.tracks) {
    if (HasSilenceFor(plan))
      RETURN_IF_ERROR(slate.AddSilence(track, *channel_plan.tracks()[track].parameters));
    ++track;
  }
  return slate;
}

absl::Status Slate::AddPicture(const plan::VideoPlan& planned,
                               const std::optional<graphics::Image>& image) {
  plan::Shape shape = planned.source.shape;
  shape.size = {(shape.size.width + 1) & ~1, (shape.size.height + 1) & ~1};
  // swscale converts with the matrix of BT.601.
  const plan::VideoInfo info{.codec = "h264",
                             .software_decoder = "h264",
                             .pixel_format = "yuv420p",
                             .shape = shape,
                             .color = {AVCOL_PRI_BT709, AVCOL_TRC_BT709, AVCOL_SPC_SMPTE170M},
                             .frame_rate = planned.source.frame_rate,
                             .time_base = planned.time_base};
  ASSIGN_OR_RETURN(const media::CodecContextPtr encoder, media::NewEncoder("libx264"));
  encoder->width = shape.size.width;
  encoder->height = shape.size.height;
  encoder->sample_aspect_ratio = shape.pixel_aspect;
  encoder->pix_fmt = AV_PIX_FMT_YUV420P;
  encoder->color_primaries = info.color.primaries;
  encoder->color_trc = info.color.transfer;
  encoder->colorspace = info.color.matrix;
  encoder->color_range = AVCOL_RANGE_MPEG;
  encoder->time_base = av_inv_q(info.frame_rate);
  encoder->thread_count = 1;
  media::Options options;
  options.Set("preset", "ultrafast");
  options.Set("tune", "zerolatency");
  options.Set("qp", 16);
  RETURN_IF_ERROR(
      media::CheckAv(avcodec_open2(encoder.get(), nullptr, options.address()), kMakingSlate));

  Loop& loop = loops_.emplace_back(Loop{0, planned.time_base, av_inv_q(info.frame_rate)});
  const media::PacketSink keep = [&loop](media::PacketPtr packet) {
    loop.packets.push_back(std::move(packet));
    return absl::OkStatus();
  };
  ASSIGN_OR_RETURN(const media::AvFramePtr frame, SlatePicture(shape, image));
  for (frame->pts = 0; frame->pts < kSlateGopFrames; ++frame->pts)
    RETURN_IF_ERROR(media::EncodeFrame(*encoder, frame.get(), keep));
  RETURN_IF_ERROR(media::EncodeFrame(*encoder, nullptr, keep));
  if (loop.packets.empty()) return Error(kInternal, "the slate has no picture");
  ASSIGN_OR_RETURN(media::ParametersPtr parameters, media::ParametersOf(*encoder));
  video_ = std::make_shared<SourceVideo>(SourceVideo{info, std::move(parameters)});
  return absl::OkStatus();
}

absl::Status Slate::AddSilence(int track, const AVCodecParameters& audio) {
  ASSIGN_OR_RETURN(media::PacketPtr packet, package::SilentPacket(audio));
  const auto samples = static_cast<int>(packet->duration);
  loops_.push_back({track, {1, audio.sample_rate}, {samples, audio.sample_rate}});
  loops_.back().packets.push_back(std::move(packet));
  return absl::OkStatus();
}

void Slate::Begin(int track, Micros time) {
  for (Loop& loop : loops_) {
    if (loop.track != track) continue;
    loop.start = ToTicks(time, loop.time_base);
    loop.given = 0;
  }
}

std::optional<IngestItem> Slate::Next(Micros until, std::optional<int> track) {
  Loop* next = nullptr;
  for (Loop& loop : loops_) {
    if (loop.track != track.value_or(loop.track) || loop.TimeAt(loop.given + 1) > until) continue;
    if (next == nullptr || loop.TimeAt(loop.given) < next->TimeAt(next->given)) next = &loop;
  }
  if (next == nullptr) return std::nullopt;
  const int64_t number = next->given++;
  media::PacketPtr packet = media::ClonePacket(*next->packets[number % std::ssize(next->packets)]);
  packet->pts = packet->dts = next->TicksAt(number);
  packet->duration = next->TicksAt(number + 1) - packet->pts;
  const bool picture = video_ && next->track == 0;
  return IngestItem{
      .kind = picture ? IngestItem::Kind::kPicture : IngestItem::Kind::kAudioOrSubtitle,
      .track = next->track,
      .packet = std::move(packet),
      .time = next->TimeAt(number)};
}

}  // namespace transcoded::channel
