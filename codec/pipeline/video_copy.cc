#include "codec/pipeline/video_copy.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace transcoded::pipeline {
namespace {

// An edit that ends leaves hidden packets up to the next keyframe. Only the first few can be ones
// that a shown picture refers to.
constexpr int kMostHiddenPackets = 256;

AVRational PacketRateOf(const plan::VideoInfo& video) {
  return av_mul_q(video.frame_rate, {video.coded_as_fields ? 2 : 1, 1});
}

// As where a download has a hole. A muxer would write it, and it would be counted as a frame.
bool IsBlankPicture(AVCodecID codec, const AVPacket& packet) {
  return (codec == AV_CODEC_ID_H264 || codec == AV_CODEC_ID_HEVC) &&
         std::ranges::all_of(media::BytesOf(packet), [](uint8_t byte) { return byte == 0; });
}

// The last of an input that is cut short. Its lengths run past its end, so no decoder takes it and
// it cannot be given start codes. The demuxer reports it as damage.
bool IsPartialPicture(const AVCodecParameters& video, const AVPacket& packet) {
  return (video.codec_id == AV_CODEC_ID_H264 || video.codec_id == AV_CODEC_ID_HEVC) &&
         media::LengthBytes(video) > 0 && media::IsCorrupt(packet);
}

}  // namespace

VideoCopy::VideoCopy(const OutputContext& context, media::Demuxer& demuxer,
                     const plan::VideoPlan& video, Headers headers)
    : context_(context),
      demuxer_(demuxer),
      video_(video),
      stream_(demuxer.stream(video.source.track)),
      frame_ticks_(av_rescale_q(1, av_inv_q(PacketRateOf(video.source)), video.time_base)),
      clock_(context.timeline, video.time_base, frame_ticks_),
      dts_repair_(demuxer, video, frame_ticks_),
      codec_(stream_.codecpar->codec_id) {
  if (headers == Headers::kInline) inline_headers_.emplace(*stream_.codecpar);
}

absl::Status VideoCopy::AddVariant(size_t variant) {
  if (!parameters_) {
    ASSIGN_OR_RETURN(parameters_, media::CopyParameters(*stream_.codecpar));
    parameters_->sample_aspect_ratio = video_.source.shape.pixel_aspect;
    // The source's own may be one that the decoder has already made, or that makes no sense.
    media::SetContainerCrop(
        *parameters_, video_.source.shape.size,
        plan::HoldsCrop(context_.plan.container) ? video_.source.aperture : std::nullopt);
  }
  context_.output.AddTrack(
      variant, {parameters_.get(), video_.time_base, &stream_, PacketRateOf(video_.source),
                video_.source.hdr, media::kCopiedVideo,
                demuxer_.StructureOf(stream_.index).several_descriptions});
  variants_.push_back(variant);
  return absl::OkStatus();
}

absl::Status VideoCopy::Copy(const AVPacket& packet) {
  if (IsPartialPicture(*stream_.codecpar, packet)) return absl::OkStatus();
  const bool blank = IsBlankPicture(codec_, packet);
  if (blank) {
    context_.notes.Warn(plan::Warning::kInputDamaged,
                        "the video is damaged: pictures that hold only zeros were left out");
  }
  // What comes before the first keyframe cannot be decoded.
  if (!began_ && !media::IsKeyframe(packet)) return absl::OkStatus();
  if (demuxer_.CarrierOf(packet).codecpar->codec_id != codec_) {
    return Error(kBadInput, "the video changes its codec, so it cannot be copied");
  }
  ASSIGN_OR_RETURN(media::PacketPtr complete,
                   inline_headers_ ? inline_headers_->Apply(packet) : media::ClonePacket(packet));
  if (blank) return absl::OkStatus();
  any_shown_ = any_shown_ || !media::IsHidden(packet);
  if (any_shown_ && media::IsHidden(packet)) {
    if (std::ssize(hidden_) < kMostHiddenPackets) hidden_.push_back(std::move(complete));
    return absl::OkStatus();
  }
  for (const media::PacketPtr& reference : std::exchange(hidden_, {}))
    RETURN_IF_ERROR(Write(*reference));
  return Write(*complete);
}

absl::Status VideoCopy::Flush() {
  clock_.End();
  return WritePlaced();
}

absl::Status VideoCopy::Finish() {
  RETURN_IF_ERROR(Flush());
  if (unhidden_frames_ > 0) {
    context_.notes.Warn(
        plan::Warning::kEditsIgnored,
        absl::StrCat("the copy shows ", unhidden_frames_,
                     " frames that the input's edit list hides, as others need them"));
  }
  if (video_.decoded || context_.output.report().frames > 0) return absl::OkStatus();
  return Error(kBadInput, "no picture of the video can be decoded");
}

absl::Status VideoCopy::Write(const AVPacket& packet) {
  // An MP4's own edit list hides what comes before zero.
  const plan::Plan& plan = context_.plan;
  const bool edits =
      plan::IsQuickTimeFamily(plan.container) || (plan.package && !plan.package->ts_segments);
  if (media::IsHidden(packet) &&
      !(edits && Rescale(packet.pts) < ToTicks(plan.origin, video_.time_base))) {
    ++unhidden_frames_;
  }
  media::PacketPtr copy = media::ClonePacket(packet);
  copy->pts = Rescale(packet.pts);
  copy->dts = Rescale(packet.dts);
  copy->duration = Rescale(packet.duration);
  ASSIGN_OR_RETURN(copy->dts, dts_repair_.Next(*copy));
  clock_.Add(std::move(copy));
  began_ = true;
  return WritePlaced();
}

absl::Status VideoCopy::WritePlaced() {
  while (const media::PacketPtr packet = clock_.Take()) {
    if (!video_.decoded && !media::IsHidden(*packet)) context_.output.CountFrame();
    for (const size_t variant : variants_) {
      RETURN_IF_ERROR(context_.output.Write(variant, 0, media::ClonePacket(*packet)));
    }
  }
  return absl::OkStatus();
}

int64_t VideoCopy::Rescale(int64_t stamp) const {
  return media::RescaleStamp(stamp, stream_.time_base, video_.time_base);
}

absl::Status OpenCopiedVideo(const OutputContext& context, media::Demuxer& demuxer,
                             Tracks& tracks) {
  const plan::Plan& plan = context.plan;
  std::unique_ptr<VideoCopy> copy;
  for (size_t variant = 0; plan.video && variant < plan.variants.size(); ++variant) {
    if (plan.variants[variant].rendition) continue;
    if (!copy)
      copy =
          std::make_unique<VideoCopy>(context, demuxer, *plan.video, VideoCopy::Headers::kInline);
    RETURN_IF_ERROR(copy->AddVariant(variant));
  }
  if (copy && plan.video) tracks.emplace(plan.video->source.track, std::move(copy));
  return absl::OkStatus();
}

}  // namespace transcoded::pipeline
