#include "codec/pipeline/video_track.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "codec/pipeline/frame_counter.h"
#include "codec/pipeline/packet_thinner.h"
#include "codec/pipeline/video_outputs.h"

namespace transcoded::pipeline {
namespace {

// Feeds a file's video to the picture chain, as its clock, and accounts for what comes out.
class VideoTrack final : public Track, private chain::FrameClock {
 public:
  VideoTrack(std::unique_ptr<VideoOutputs> outputs, const PartRange* range)
      : outputs_(std::move(outputs)),
        context_(outputs_->all().front().context),
        video_(outputs_->all().front().video),
        stream_(context_.demuxer.stream(video_.source.track)),
        clock_(context_.timeline, video_.decoded_time_base,
               av_rescale_q(1, av_inv_q(video_.source.frame_rate), video_.decoded_time_base)),
        codec_(stream_.codecpar->codec_id),
        counter_(codec_),
        may_be_empty_(range != nullptr && range->begin && !range->stands_alone) {
    if (range != nullptr && !range->stands_alone) guard_.emplace(*range, context_.plan, video_);
  }

  absl::Status Open(const chain::StagePlacement& placement, const PartRange* range) {
    RETURN_IF_ERROR(outputs_->Open(placement, *this));
    chain_ = &outputs_->chain();
    RETURN_IF_ERROR(chain_->OpenDecoder(stream_));
    RETURN_IF_ERROR(outputs_->AddRenditions(range));

    const bool can_skip_frames = std::ranges::all_of(
        outputs_->all(), [](const auto& one) { return one.video.can_skip_frames; });
    // Deinterlacing needs each frame's neighbours.
    if (guard_ && can_skip_frames && stream_.codecpar->field_order <= AV_FIELD_PROGRESSIVE) {
      ASSIGN_OR_RETURN(auto filter, media::ElementaryStreamFilter::Create(*stream_.codecpar));
      const auto is_needed = [this, &guard = *guard_](int64_t from, int64_t until) {
        return chain_->NeedsFrameShown(guard.TimeOf(from), guard.TimeOf(until));
      };
      thinner_.emplace(
          codec_, std::move(filter), is_needed,
          [this](const AVPacket& packet) { return Decode(packet); },
          [this] { return ChangeDecoder(stream_); });
    }
    return absl::OkStatus();
  }

  absl::Status Process(AVPacket& packet) override {
    if (guard_) RETURN_IF_ERROR(guard_->AdmitPacket(packet));
    if (IsComplete()) return absl::OkStatus();
    if (const AVStream& carrier = context_.demuxer.CarrierOf(packet);
        carrier.codecpar->codec_id != codec_) {
      RETURN_IF_ERROR(ChangeDecoder(carrier));
    }
    return thinner_ ? thinner_->Push(packet) : Decode(packet);
  }

  bool IsComplete() const override {
    return chain_->IsComplete() || (guard_ && guard_->IsComplete());
  }

  absl::Status Finish() override {
    if (thinner_) RETURN_IF_ERROR(thinner_->Flush());
    RETURN_IF_ERROR(DrainDecoder());
    RETURN_IF_ERROR(chain_->Flush());
    // At a constant rate, the last frame can come long before the next part's keyframe is read.
    const bool ended_early =
        chain_->IsComplete() && std::ranges::all_of(outputs_->all(), [](const auto& one) {
          return one.video.constant_rate.has_value();
        });
    if (guard_ && !ended_early) RETURN_IF_ERROR(guard_->Finish(!thinner_));
    for (const VideoOutputs::Output& output : outputs_->all()) {
      // The first of a few frames may lie well into the video. They are counted after the join.
      if (guard_ && output.video.spread) continue;
      if (output.context.output.report().frames == 0 && !may_be_empty_) return NoFrame();
    }
    outputs_->Report();
    return absl::OkStatus();
  }

 private:
  absl::Status Decode(const AVPacket& packet) {
    counter_.AddPacket(packet);
    return chain_->Decode(&packet);
  }

  absl::Status DrainDecoder() {
    RETURN_IF_ERROR(chain_->Decode(nullptr));
    // A thinned video lacks references on purpose.
    outputs_->AccountFor(chain_->decoder(), thinner_ ? 0 : counter_.missing_frames());
    return absl::OkStatus();
  }

  // A broadcast can change its codec along with its table.
  absl::Status ChangeDecoder(const AVStream& carrier) {
    RETURN_IF_ERROR(DrainDecoder());
    codec_ = carrier.codecpar->codec_id;
    counter_ = FrameCounter(codec_);
    if (const char* name = avcodec_get_name(codec_); name != video_.source.codec) {
      outputs_->notes().Add(
          absl::StrCat("partly decoded in software: the video changes its codec to ", name));
    }
    return chain_->OpenDecoder(carrier);
  }

  absl::StatusOr<bool> Stamp(stage::FrameInfo& info) override {
    counter_.AddFrame(info);
    if (chain_->IsComplete()) return false;
    any_picture_ = true;
    const auto rescale = [&](int64_t stamp) {
      return media::RescaleStamp(stamp, stream_.time_base, video_.decoded_time_base);
    };
    if (guard_) {
      const bool interlaced = info.interlaced || video_.source.container_says_top_field_first;
      if (info.pts == AV_NOPTS_VALUE || (thinner_ && interlaced)) {
        return Error(kCannotSplit, "the video's frames cannot be taken one by one");
      }
      info.pts = guard_->TimeOf(info.pts);
      RETURN_IF_ERROR(guard_->AdmitFrame(info.pts, info.damaged));
    } else {
      info.pts = clock_.PlaceInOrder(rescale(info.pts));
    }
    info.duration = clock_.CredibleDuration(
        info.pts, video_.source.has_timestamps ? rescale(info.duration) : 0);
    return true;
  }

  absl::Status NoFrame() const {
    if (guard_) return Error(kCannotSplit, "the first part is empty");
    if (any_picture_ || context_.plan.start_offset > Micros(0)) {
      return Error(kInvalidSpec, "the video has no frame within the chosen start and duration");
    }
    return Error(kBadInput, "no picture of the video can be decoded");
  }

  std::unique_ptr<VideoOutputs> outputs_;
  // The first output's, for what all of them share.
  const OutputContext& context_;
  const plan::VideoPlan& video_;
  const AVStream& stream_;
  media::TrackClock clock_;
  // Set for a part, and then used in place of the clock.
  std::optional<PartGuard> guard_;
  // That of the outputs.
  chain::PictureChain* chain_ = nullptr;
  std::optional<PacketThinner> thinner_;
  // These two change with the decoder.
  AVCodecID codec_;
  FrameCounter counter_;
  bool may_be_empty_;
  bool any_picture_ = false;
};

}  // namespace

absl::Status OpenDecodedVideo(std::span<const OutputContext> outputs,
                              const chain::StagePlacement& placement, const PartRange* range,
                              Tracks& tracks) {
  auto decoded = std::make_unique<VideoOutputs>(outputs);
  if (decoded->all().empty()) return absl::OkStatus();
  const int number = decoded->all().front().video.source.track;
  auto track = std::make_unique<VideoTrack>(std::move(decoded), range);
  RETURN_IF_ERROR(track->Open(placement, range));
  tracks.emplace(number, std::move(track));
  return absl::OkStatus();
}

}  // namespace transcoded::pipeline
