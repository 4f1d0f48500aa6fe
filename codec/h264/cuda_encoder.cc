#include "codec/h264/cuda_encoder.h"

#include <algorithm>

#include "codec/h264/headers.h"
#include "codec/h264/lookahead.h"
#include "codec/h264/picture_coder.h"
#include "codec/h264/rate_control.h"
#include "codec/stage/decode_times.h"
#include "codec/stage/video_parameters.h"

namespace transcoded::h264 {
namespace {

// A round takes every picture whose references have been started. With a steady pyramid that is one
// group's P-frame, the middle B-frame of the group before, and the other two of the group before
// that. So many are left waiting in between.
constexpr size_t kMostWaitingPictures = 5;

class CudaEncoder final : public stage::Encoder {
 public:
  CudaEncoder(nvidia::GpuQueue& gpu_queue, const plan::EncoderSettings& settings,
              const StreamFormat& format, ReconstructionSink on_reconstruction)
      : gpu_(gpu_queue.gpu()),
        settings_(settings),
        format_(format),
        parameter_sets_(ParameterSets(settings, format)),
        parameters_(stage::DescribeVideo(settings, format.reorder_delay(), parameter_sets_)),
        decode_times_(settings, format.reorder_delay()),
        rate_control_(settings_, format_),
        coder_(gpu_queue, settings_, format_, std::move(on_reconstruction)),
        lookahead_(gpu_queue, settings_, format_) {}

  absl::Status Open() {
    RETURN_IF_ERROR(coder_.Open());
    return lookahead_.Open();
  }

  std::string name() const override { return "cuda"; }
  AVPixelFormat input_format() const override { return AV_PIX_FMT_NV12; }
  const AVCodecParameters& parameters() const override { return *parameters_; }

  absl::Status Encode(const stage::Frame& frame, Timing timing,
                      const media::PacketSink& sink) override {
    RETURN_IF_ERROR(gpu_.CheckCudaEncoderIsOn(plan::NameOf(plan::VideoCodec::kH264)));
    const stage::Picture& picture = frame.picture();
    if (!frame.on_device() || picture.format != input_format() || picture.size != settings_.size ||
        picture.pitch[0] != picture.pitch[1]) {
      return Error(kInternal, "the CUDA encoder was given a frame that it was not opened for");
    }
    RETURN_IF_ERROR(lookahead_.Add(frame, timing));
    decode_times_.Add(timing.pts);
    return CodeGroups(sink);
  }

  absl::Status Collect(Wait wait, const media::PacketSink& sink) override {
    return Advance(0, wait == Wait::kForAll ? 0 : 1, sink);
  }

  absl::Status Flush(const media::PacketSink& sink) override {
    RETURN_IF_ERROR(lookahead_.End());
    RETURN_IF_ERROR(CodeGroups(sink));
    return Advance(0, 0, sink);
  }

 private:
  absl::Status CodeGroups(const media::PacketSink& sink) {
    while (true) {
      ASSIGN_OR_RETURN(const Lookahead::Group group, lookahead_.Take());
      if (group.empty()) return absl::OkStatus();
      for (const PicturePtr& picture : group) Enlist(picture);
      RETURN_IF_ERROR(StartRound());
      // The host writes one round's slices while the GPU codes the next.
      RETURN_IF_ERROR(Advance(kMostWaitingPictures, 1, sink));
    }
  }

  // Gives a picture its place in the order of decoding.
  void Enlist(const PicturePtr& picture) {
    if (picture->kind == PictureKind::kIdr) {
      next_frame_num_ = 0;
      last_keyframe_ = picture->number;
      // Two IDR pictures in a row must differ in this. The time tells those of two parts apart.
      picture->idr_id = static_cast<int>(2 * (std::abs(picture->pts) % 251) + picture->number % 2);
    }
    picture->frame_num = next_frame_num_;
    if (picture->is_reference()) ++next_frame_num_;
    picture->order_count = static_cast<int>(2 * (picture->number - last_keyframe_));
    picture->dts = decode_times_.Next();
    const int64_t ticks = picture->dts - std::exchange(last_dts_, picture->dts);
    if (picture->number > 0)
      picture->seconds = static_cast<double>(ticks) * av_q2d(settings_.time_base);
    unsent_.push_back(picture);
  }

  // Starts and finishes rounds until no more than so many pictures wait, and so many rounds run.
  absl::Status Advance(size_t waiting, size_t running, const media::PacketSink& sink) {
    while (true) {
      const bool backlog = std::cmp_greater(
          std::ranges::count_if(unsent_, [](const PicturePtr& picture) { return !picture->qp; }),
          waiting);
      if (backlog && coder_.rounds() < 2) {
        RETURN_IF_ERROR(StartRound());
      } else if (coder_.rounds() > running) {
        RETURN_IF_ERROR(FinishRound(sink));
      } else {
        return absl::OkStatus();
      }
    }
  }

  absl::Status StartRound() {
    std::vector<PicturePtr> round;
    std::vector<const Picture*> outlook;
    for (const PicturePtr& picture : unsent_) {
      outlook.push_back(picture.get());
      const bool ready = std::ranges::all_of(picture->references, [](const PicturePtr& reference) {
        return reference->qp.has_value();
      });
      if (!picture->qp && ready && round.size() < kBatch) round.push_back(picture);
    }
    for (const Lookahead::Group& group : lookahead_.groups()) {
      for (const PicturePtr& picture : group) outlook.push_back(picture.get());
    }
    for (const PicturePtr& picture : round) {
      rate_control_.Assign(*picture, {outlook, lookahead_.ended()});
    }
    return coder_.StartRound(round, rate_control_.propagation_strength());
  }

  absl::Status FinishRound(const media::PacketSink& sink) {
    ASSIGN_OR_RETURN(const std::vector<PicturePtr> finished, coder_.FinishRound());
    for (const PicturePtr& picture : finished) {
      if (picture->kind == PictureKind::kIdr && !settings_.global_header) {
        picture->bytes.insert(picture->bytes.begin(), parameter_sets_.begin(),
                              parameter_sets_.end());
      }
      rate_control_.Learn(*picture);
    }
    while (!unsent_.empty() && !unsent_.front()->bytes.empty()) {
      Picture& picture = *unsent_.front();
      if (!rate_control_.Fits(picture)) {
        if (const std::optional<double> qp = rate_control_.QpToFit(picture)) return CodeAgain(*qp);
        // A live stream is better late than ended.
        if (!settings_.low_latency) {
          return Error(kInvalidSpec,
                       "the maximum bitrate is too low for video of this size and frame rate");
        }
      }
      if (rate_control_.UpsetsAverage(picture)) return CodeAgain(*picture.qp + 1);
      RETURN_IF_ERROR(Send(picture, sink));
      unsent_.pop_front();
    }
    return absl::OkStatus();
  }

  // The first unsent picture is too large. Those after it may depend on it.
  absl::Status CodeAgain(double least_qp) {
    unsent_.front()->least_qp = least_qp;
    for (const PicturePtr& picture : unsent_) {
      picture->qp.reset();
      picture->bytes.clear();
    }
    return coder_.Abandon();
  }

  absl::Status Send(Picture& picture, const media::PacketSink& sink) {
    if (const size_t filler = rate_control_.Send(picture)) AppendFiller(filler, picture.bytes);
    ASSIGN_OR_RETURN(media::PacketPtr packet, media::PacketOf(picture.bytes));
    packet->pts = picture.pts;
    packet->dts = picture.dts;
    if (picture.kind == PictureKind::kIdr) packet->flags |= AV_PKT_FLAG_KEY;
    if (!picture.is_reference()) packet->flags |= AV_PKT_FLAG_DISPOSABLE;
    picture.references.clear();
    return sink(std::move(packet));
  }

  const nvidia::CudaGpu& gpu_;
  const plan::EncoderSettings settings_;
  const StreamFormat format_;
  const std::vector<uint8_t> parameter_sets_;
  const media::ParametersPtr parameters_;
  stage::DecodeTimes decode_times_;
  RateControl rate_control_;
  // Before all that holds pictures, since it owns their memory.
  PictureCoder coder_;
  Lookahead lookahead_;
  // In the order of decoding: waiting, being coded, or coded ahead of their turn.
  std::deque<PicturePtr> unsent_;
  int next_frame_num_ = 0;
  int64_t last_keyframe_ = 0;
  int64_t last_dts_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<stage::Encoder>> OpenCudaEncoder(
    nvidia::GpuQueue& gpu_queue, const plan::EncoderSettings& settings,
    ReconstructionSink on_reconstruction) {
  ASSIGN_OR_RETURN(const StreamFormat format, StreamFormat::For(settings));
  auto encoder =
      std::make_unique<CudaEncoder>(gpu_queue, settings, format, std::move(on_reconstruction));
  RETURN_IF_ERROR(encoder->Open());
  return encoder;
}

}  // namespace transcoded::h264
