#include "codec/pipeline/piece_video.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "codec/pipeline/frame_counter.h"
#include "codec/plan/edit_plan.h"
#include "codec/plan/video_plan.h"

namespace transcoded::pipeline {
namespace {

constexpr Micros kLongestSilentFill = std::chrono::milliseconds(500);

// A chain of its own decodes, deinterlaces and brings the piece to the joined video's rate.
class DecodedPiece final : public Track, private chain::FrameClock {
 public:
  DecodedPiece(const OutputContext& context, const plan::Piece& piece, plan::VideoPlan video,
               FrameRange frames, VideoOutputs& outputs)
      : context_(context),
        piece_(piece),
        video_(std::move(video)),
        outputs_(outputs),
        joined_(outputs.all().front().video),
        period_(av_inv_q(joined_.source.frame_rate)),
        stream_(context.demuxer.stream(video_.source.track)),
        clock_(context.timeline, video_.time_base,
               av_rescale_q(1, av_inv_q(video_.source.frame_rate), video_.time_base)),
        counter_(stream_.codecpar->codec_id),
        chain_(video_, video_.time_base, outputs.stages(), *this),
        frames_(frames) {}

  absl::Status Open() {
    const int64_t first = plan::FrameFrom(piece_.at, joined_.source.frame_rate);
    // Each instant takes the frame that is nearest, so that uneven timestamps repeat or drop none.
    const Micros half_frame =
        std::min(ToMicros(1, period_), ToMicros(1, av_inv_q(video_.frame_rate))) / 2;
    shift_ = ToTicks(ToMicros(first, period_) - piece_.at + half_frame, video_.time_base);
    const auto time_of = [&](int64_t frame) {
      return av_rescale_q(frame - first, period_, video_.time_base);
    };
    chain_.AddOutput(
        video_,
        {video_.time_base, time_of(frames_.begin), time_of(frames_.end), joined_.source.frame_rate},
        std::bind_front(&DecodedPiece::PassOn, this));
    return chain_.OpenDecoder(stream_);
  }

  absl::Status Process(AVPacket& packet) override {
    if (IsComplete()) return absl::OkStatus();
    if (context_.demuxer.CarrierOf(packet).codecpar->codec_id != stream_.codecpar->codec_id) {
      return Error(kBadInput,
                   "the video changes its codec, so it cannot be cut: transcode it first");
    }
    counter_.AddPacket(packet);
    return chain_.Decode(&packet);
  }

  bool IsComplete() const override { return chain_.IsComplete(); }

  absl::Status Finish() override {
    const bool stopped_early = IsComplete();
    RETURN_IF_ERROR(chain_.Decode(nullptr));
    RETURN_IF_ERROR(chain_.Flush());
    // Where reading stops, the frames that are shown later lack some of their packets.
    outputs_.AccountFor(chain_.decoder(), stopped_early ? 0 : counter_.missing_frames());
    if (!last_) return Error(kBadInput, "no picture of the piece can be decoded");
    if (const Micros missing = ToMicros(frames_.end - frames_.begin, period_);
        missing > kLongestSilentFill) {
      context_.notes.Warn(
          plan::Warning::kInputCutShort,
          absl::StrFormat("a piece lacks its last %.1f s, so its last picture is held",
                          ToSeconds(missing)));
    }
    last_->info().captions.clear();
    while (frames_.begin < frames_.end) RETURN_IF_ERROR(PassOn(last_.value().Share()));
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<bool> Stamp(stage::FrameInfo& info) override {
    counter_.AddFrame(info);
    if (IsComplete()) return false;
    const auto rescale = [&](int64_t stamp) {
      return media::RescaleStamp(stamp, stream_.time_base, video_.time_base);
    };
    const int64_t time = clock_.PlaceInOrder(rescale(info.pts));
    if (context_.timeline.leaps > 0 &&
        ToMicros(time, video_.time_base) < piece_.length - kRoundingSlack) {
      return Error(kBadInput,
                   "the clock leaps within a piece or just before it, so it cannot be cut: "
                   "transcode it first");
    }
    info.duration = clock_.CredibleDuration(time, rescale(info.duration));
    info.pts = time - shift_;
    return true;
  }

  absl::Status PassOn(stage::Frame frame) {
    if (frames_.begin == frames_.end) return absl::OkStatus();
    stage::FrameInfo& info = frame.info();
    info.piece = &piece_;
    info.pts = av_rescale_q(frames_.begin++, period_, joined_.decoded_time_base);
    info.duration = av_rescale_q(1, period_, joined_.decoded_time_base);
    last_ = std::move(frame);
    return outputs_.chain().PushToOutputs(*last_);
  }

  OutputContext context_;
  const plan::Piece& piece_;
  plan::VideoPlan video_;
  VideoOutputs& outputs_;
  const plan::VideoPlan& joined_;
  AVRational period_;
  const AVStream& stream_;
  media::TrackClock clock_;
  FrameCounter counter_;
  chain::PictureChain chain_;
  // Those that are still to be given.
  FrameRange frames_;
  int64_t shift_ = 0;
  std::optional<stage::Frame> last_;
};

class CopiedPiece final : public Track {
 public:
  CopiedPiece(const OutputContext& context, const plan::Piece& piece, CopiedPieces& output)
      : context_(context), piece_(piece), output_(output) {}

  absl::Status Process(AVPacket& packet) override {
    if (complete_) return absl::OkStatus();
    if (packet.pts == AV_NOPTS_VALUE ||
        context_.demuxer.StructureOf(packet.stream_index).several_edits ||
        context_.demuxer.StructureOf(packet.stream_index).several_descriptions)
      return CannotCopy("has edits, or changes its format, or lacks timestamps");
    const AVRational time_base = context_.demuxer.stream(packet.stream_index).time_base;
    const Micros time = ToMicros(packet.pts, time_base) - context_.plan.origin;
    const bool keyframe = media::IsKeyframe(packet);
    begun_ = begun_ || (keyframe && time >= -kRoundingSlack);
    if (!begun_) return absl::OkStatus();
    // The packet after a keyframe shows whether any picture reaches back across it.
    const bool inside = time < piece_.length - kRoundingSlack;
    if (time < -kRoundingSlack || (closed_ && inside)) return CannotCopy("has open GOPs");
    complete_ = closed_;
    closed_ = closed_ || (keyframe && !inside);
    if (closed_ || media::IsHidden(packet)) return absl::OkStatus();

    const AVRational output_time_base = output_.video.time_base;
    media::PacketPtr copy = media::ClonePacket(packet);
    copy->pts = ToTicks(piece_.at + time, output_time_base);
    copy->duration = av_rescale_q(packet.duration, time_base, output_time_base);
    output_.times.Add(copy->pts);
    copy->dts = output_.times.Next();
    if (copy->dts > copy->pts)
      return CannotCopy("reorders its pictures further than the main input says");
    context_.timeline.frontier = std::max(context_.timeline.frontier.value_or(time), time);
    output_.context.output.CountFrame();
    return output_.context.output.Write(0, 0, std::move(copy));
  }

  bool IsComplete() const override { return complete_; }
  absl::Status Finish() override {
    return begun_ ? absl::OkStatus() : CannotCopy("has no keyframe there");
  }

 private:
  static absl::Status CannotCopy(const std::string& why) {
    return Error(kInvalidSpec, "the video " + why + ", so a copy cannot be cut: choose a codec");
  }

  OutputContext context_;
  const plan::Piece& piece_;
  CopiedPieces& output_;
  bool begun_ = false;
  // The keyframe after the piece has come.
  bool closed_ = false;
  bool complete_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Track>> OpenDecodedPiece(const OutputContext& context,
                                                        const plan::Piece& piece, FrameRange frames,
                                                        VideoOutputs& outputs) {
  ASSIGN_OR_RETURN(plan::VideoPlan video,
                   plan::PlanVideo(piece.video.value(),
                                   {.deinterlace = outputs.all().front().video.deinterlace}));
  auto reader = std::make_unique<DecodedPiece>(context, piece, std::move(video), frames, outputs);
  RETURN_IF_ERROR(reader->Open());
  return reader;
}

std::unique_ptr<Track> MakeCopiedPiece(const OutputContext& context, const plan::Piece& piece,
                                       CopiedPieces& output) {
  return std::make_unique<CopiedPiece>(context, piece, output);
}

}  // namespace transcoded::pipeline
