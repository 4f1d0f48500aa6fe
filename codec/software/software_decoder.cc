#include <algorithm>
#include <map>

#include "base/status_macros.h"
#include "codec/media/demuxer.h"
#include "codec/media/describe_video.h"
#include "codec/media/dynamic_hdr_reader.h"
#include "codec/software/concealment.h"
#include "codec/software/host_frames.h"
#include "codec/software/scaler.h"
#include "codec/software/software_stages.h"

namespace transcoded::software {
namespace {

constexpr int kMostThreads = 16;
// Far more than a decoder holds back. Frames that are never shown leave theirs behind.
constexpr size_t kMostWaitingMetadata = 512;
constexpr int64_t kTimeOfDiscarded = AV_NOPTS_VALUE + 1;

// The JPEG formats differ from the others only in range, which travels in Color.
AVPixelFormat WithoutRange(AVPixelFormat format) {
  switch (format) {
    case AV_PIX_FMT_YUVJ420P:
      return AV_PIX_FMT_YUV420P;
    case AV_PIX_FMT_YUVJ422P:
      return AV_PIX_FMT_YUV422P;
    case AV_PIX_FMT_YUVJ440P:
      return AV_PIX_FMT_YUV440P;
    case AV_PIX_FMT_YUVJ444P:
      return AV_PIX_FMT_YUV444P;
    case AV_PIX_FMT_YUVJ411P:
      return AV_PIX_FMT_YUV411P;
    default:
      return format;
  }
}

stage::FrameInfo InfoOf(const AVFrame& frame) {
  stage::FrameInfo info{.pts = frame.best_effort_timestamp,
                        .duration = media::DurationOf(frame),
                        .pixel_aspect = frame.sample_aspect_ratio,
                        .color = media::ColorOf(frame),
                        .interlaced = media::IsInterlaced(frame),
                        .top_field_first = media::IsTopFieldFirst(frame),
                        .damaged = IsDamaged(frame)};
  if (const AVFrameSideData* captions = av_frame_get_side_data(&frame, AV_FRAME_DATA_A53_CC)) {
    info.captions.assign(captions->data, captions->data + captions->size / 3 * 3);
  }
  return info;
}

class SoftwareDecoder final : public stage::Decoder {
 public:
  SoftwareDecoder(media::CodecContextPtr context, const AVCodecParameters& video,
                  const plan::Limits& limits)
      : context_(std::move(context)), limits_(limits), hdr_reader_(video) {}

  std::string name() const override { return context_->codec->name; }
  int64_t damaged_packets() const override { return damaged_packets_; }

  absl::Status Decode(const AVPacket* packet, const stage::FrameSink& sink) override {
    const media::PacketPtr marked = packet == nullptr ? nullptr
                                    : context_->codec_id == AV_CODEC_ID_HEVC
                                        ? KeepDynamicHdr(*packet)
                                        : TakeOverDiscarding(*packet);
    if (marked) packet = marked.get();
    int result = avcodec_send_packet(context_.get(), packet);
    if (result == AVERROR(EAGAIN)) {
      RETURN_IF_ERROR(Drain(sink));
      result = avcodec_send_packet(context_.get(), packet);
    }
    if (result < 0) RETURN_IF_ERROR(CountDamage());
    return Drain(sink);
  }

 private:
  // libavcodec gives HDR10+ only parsed, and before FFmpeg 6.1 cannot write it again.
  media::PacketPtr KeepDynamicHdr(const AVPacket& packet) {
    media::PacketPtr numbered = media::ClonePacket(packet);
    media::NumberPacket(*context_, *numbered, ++packets_);
    if (media::DynamicHdr found = hdr_reader_.Read(packet); !found.empty())
      dynamic_hdr_[packets_] = std::move(found);
    if (dynamic_hdr_.size() > kMostWaitingMetadata) dynamic_hdr_.erase(dynamic_hdr_.begin());
    return numbered;
  }

  // libavcodec keeps the flag with the picture that a packet decodes, but VP9 and AV1 may show that
  // in another packet. A time goes with the showing, so a time marks the frames to discard.
  media::PacketPtr TakeOverDiscarding(const AVPacket& packet) const {
    const AVCodecID codec = context_->codec_id;
    if ((codec != AV_CODEC_ID_VP9 && codec != AV_CODEC_ID_AV1) ||
        (packet.flags & AV_PKT_FLAG_DISCARD) == 0) {
      return nullptr;
    }
    media::PacketPtr marked = media::ClonePacket(packet);
    marked->flags &= ~AV_PKT_FLAG_DISCARD;
    marked->pts = marked->dts = kTimeOfDiscarded;
    return marked;
  }

  absl::Status Drain(const stage::FrameSink& sink) {
    // Each of the decoder's threads may have one failure to report.
    for (int failures = 0; failures <= kMostThreads;) {
      media::AvFramePtr decoded = media::NewAvFrame();
      const int result = avcodec_receive_frame(context_.get(), decoded.get());
      if (result == AVERROR(EAGAIN) || result == AVERROR_EOF) break;
      if (result < 0) {
        ++failures;
        RETURN_IF_ERROR(CountDamage());
        continue;
      }
      if (decoded->pts == kTimeOfDiscarded) continue;
      stage::FrameInfo info = InfoOf(*decoded);
      if (auto kept = dynamic_hdr_.extract(media::PacketNumberOf(*decoded)))
        info.dynamic_hdr = std::move(kept.mapped());
      if (info.damaged) ++damaged_packets_;
      ASSIGN_OR_RETURN(stage::Frame frame, Adopt(std::move(decoded)));
      frame.info() = std::move(info);
      RETURN_IF_ERROR(sink(std::move(frame)));
    }
    return absl::OkStatus();
  }

  // Damage is skipped, but a picture that was refused for its size ends the job.
  absl::Status CountDamage() {
    ++damaged_packets_;
    return media::CheckPictureSize({context_->width, context_->height}, limits_);
  }

  absl::StatusOr<stage::Frame> Adopt(media::AvFramePtr decoded) {
    const AVPixelFormat format = WithoutRange(static_cast<AVPixelFormat>(decoded->format));
    decoded->format = format;
    stage::Picture picture{format, {decoded->width, decoded->height}};
    if (stage::Picture::IsAddressable(format)) {
      for (int plane = 0; plane < picture.PlaneCount(); ++plane) {
        picture.address[plane] = reinterpret_cast<uint64_t>(decoded->data[plane]);
        picture.pitch[plane] = decoded->linesize[plane];
      }
      return stage::Frame(picture, stage::Frame::Place::kHost, std::move(decoded));
    }
    const AVPixelFormat planar = picture.BitDepth() > 8 ? AV_PIX_FMT_YUV444P16 : AV_PIX_FMT_YUV444P;
    ASSIGN_OR_RETURN(stage::Frame frame, reformatted_.Allocate(planar, picture.size));
    RETURN_IF_ERROR(reformatter_.Scale(*decoded, frame.picture()));
    return frame;
  }

  media::CodecContextPtr context_;
  plan::Limits limits_;
  media::DynamicHdrReader hdr_reader_;
  // By the number of the packet.
  std::map<int64_t, media::DynamicHdr> dynamic_hdr_;
  int64_t packets_ = 0;
  Scaler reformatter_;
  HostFramePool reformatted_;
  int64_t damaged_packets_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<stage::Decoder>> OpenSoftwareDecoder(const AVStream& stream,
                                                                    const plan::Limits& limits,
                                                                    int threads, bool low_latency) {
  ASSIGN_OR_RETURN(media::CodecContextPtr context, media::NewDecoder(stream));
  context->max_pixels = media::MaxPixels(limits);
  context->thread_count = std::clamp(threads, 1, kMostThreads);
  // Each frame thread adds a frame of delay.
  if (low_latency) context->thread_type = FF_THREAD_SLICE;
  // H.264 need not state how far it reorders. libavcodec would find out by losing a frame; this
  // makes it allow for the most that the level permits.
  if (context->codec_id == AV_CODEC_ID_H264 && stream.codecpar->video_delay == 0 && !low_latency) {
    context->strict_std_compliance = FF_COMPLIANCE_STRICT;
  }
  // Otherwise a crop on the left is only applied as far as keeps the rows aligned.
  context->flags |= AV_CODEC_FLAG_UNALIGNED;
  if (context->codec_id == AV_CODEC_ID_HEVC) media::AllowPacketNumbers(*context);
  WatchForConcealment(*context);
  RETURN_IF_ERROR(media::CheckAv(avcodec_open2(context.get(), nullptr, nullptr),
                                 "opening the decoder", kBadInput));
  return std::make_unique<SoftwareDecoder>(std::move(context), *stream.codecpar, limits);
}

}  // namespace transcoded::software
