#include "codec/live/video_task.h"

#include <poll.h>

#include <algorithm>
#include <deque>

#include "base/status_macros.h"
#include "codec/chain/picture_chain.h"
#include "codec/live/link.h"
#include "codec/media/byte_io.h"
#include "codec/plan/video_plan.h"

namespace transcoded::live {
namespace {

constexpr size_t kReadBytes = 256 << 10;
// No decoder holds more pictures back.
constexpr size_t kMostWaitingTimes = 32;
constexpr Micros kShortestStep = std::chrono::milliseconds(1);

absl::Status UnexpectedFromChannel() {
  return Error(kInternal, "a live channel sent something unexpected");
}

// The channel's plan, for the video that is arriving now.
absl::StatusOr<plan::Plan> PlanSequence(const BeginSequence& begin, plan::Request request,
                                        const plan::Limits& limits) {
  request.audio = {};
  plan::SourceInfo source{.tracks = {{plan::TrackKind::kVideo}}, .video = begin.planned};
  source.video->track = 0;
  ASSIGN_OR_RETURN(plan::Plan plan, plan::MakePlan(source, request, limits));
  ASSIGN_OR_RETURN(const plan::VideoPlan current, plan::PlanVideo(begin.current, request));
  if (!plan.video) return UnexpectedFromChannel();
  plan.video->source = current.source;
  plan.video->software_reason = current.software_reason;
  return plan;
}

// Tells which frames are keyframes in some rendition, whichever task makes it.
class KeyframeGrid {
 public:
  KeyframeGrid(const plan::Plan& plan, AVRational time_base) : time_base_(time_base) {
    for (const plan::VariantPlan& variant : plan.variants) {
      if (variant.rendition && variant.rendition->keyframe_interval) {
        intervals_.push_back(*variant.rendition->keyframe_interval);
      }
    }
  }

  bool HasLineBetween(int64_t earlier, int64_t later) const {
    return std::any_of(intervals_.begin(), intervals_.end(), [&](Micros interval) {
      return IntervalAt(ToMicros(earlier, time_base_), interval) !=
             IntervalAt(ToMicros(later, time_base_), interval);
    });
  }

 private:
  AVRational time_base_;
  std::vector<Micros> intervals_;
};

// Feeds one sequence of a channel's video to the picture chain. The channel has made the clock
// steady, and says how much of the work on each picture there is time for.
class LiveSequence final : private chain::FrameClock, private chain::DropPolicy {
 public:
  using Reply = std::function<absl::Status(decltype(LinkMessage::body))>;

  LiveSequence(plan::Plan plan, plan::VideoPlan video, const graphics::Images& images, Reply reply)
      : plan_(std::move(plan)),
        video_(std::move(video)),
        images_(images),
        reply_(std::move(reply)),
        grid_(plan_, video_.time_base) {}

  absl::Status Open(const BeginSequence& begin, const plan::Limits& limits,
                    const chain::StagePlacement& placement, media::ProgressTracker& tracker) {
    written_until_ = begin.written_until;
    std::vector<const plan::RenditionPlan*> renditions;
    for (const int variant : begin.variants) {
      if (variant < 0 || variant >= std::ssize(plan_.variants)) return UnexpectedFromChannel();
      const std::optional<plan::RenditionPlan>& rendition = plan_.variants[variant].rendition;
      if (!rendition) return UnexpectedFromChannel();
      renditions.push_back(&*rendition);
    }
    ASSIGN_OR_RETURN(stages_, chain::StageFactory::Create({video_, renditions, /*live=*/true,
                                                           limits, placement, tracker, notes_}));
    chain::FrameClock& clock = *this;
    chain::DropPolicy& drop_policy = *this;
    chain_ = std::make_unique<chain::PictureChain>(video_, video_.time_base, *stages_, clock,
                                                   drop_policy);

    AVStream& stream = *media::Allocated(avformat_new_stream(format_.get(), nullptr));
    stream.time_base = video_.time_base;
    RETURN_IF_ERROR(media::CheckAv(avcodec_parameters_copy(stream.codecpar, begin.parameters.get()),
                                   "describing the video"));
    RETURN_IF_ERROR(chain_->OpenDecoder(stream));

    chain::Selection selection{.time_base = video_.time_base, .rate = video_.constant_rate};
    if (plan_.end) selection.end = ToTicks(*plan_.end, video_.time_base);
    chain::PictureChain::Branch& branch =
        chain_->AddOutput(video_, selection, [&tracker](const stage::Frame& /*frame*/) {
          tracker.CountFrame();
          return absl::OkStatus();
        });
    for (size_t i = 0; i < renditions.size(); ++i) {
      RETURN_IF_ERROR(AddRendition(branch, begin.variants[i], *renditions[i]));
    }
    return absl::OkStatus();
  }

  absl::Status Process(const SourcePicture& picture) {
    effort_ = picture.effort;
    RETURN_IF_ERROR(effort_ == Effort::kNone ? StandIn(*picture.packet) : Decode(*picture.packet));
    return reply_(PictureTaken{std::exchange(dropped_, 0)});
  }

  absl::Status Collect() { return chain_->Collect(stage::Encoder::Wait::kForAll); }

  absl::Status Finish() {
    RETURN_IF_ERROR(chain_->Decode(nullptr));
    RETURN_IF_ERROR(chain_->Flush());
    const stage::Decoder& decoder = chain_->decoder();
    return reply_(SequenceEnded{dropped_, decoder.name(), stages_->converter_name(), notes_.lines(),
                                decoder.damaged_packets()});
  }

 private:
  absl::Status AddRendition(chain::PictureChain::Branch& branch, int variant,
                            const plan::RenditionPlan& plan) {
    const auto send = [this, variant](media::PacketPtr packet) {
      return reply_(
          EncodedPicture{variant, std::move(packet), renditions_[variant]->AwaitsBFrame()});
    };
    ASSIGN_OR_RETURN(renditions_[variant], branch.AddRendition(plan, {&images_}, notes_, send));
    const stage::Encoder& encoder = renditions_[variant]->encoder();
    ASSIGN_OR_RETURN(media::ParametersPtr parameters, media::CopyParameters(encoder.parameters()));
    return reply_(EncoderOpened{variant, encoder.name(), std::move(parameters)});
  }

  absl::Status Decode(const AVPacket& packet) {
    if (!video_.source.has_timestamps) times_.push_back(packet.pts);
    if (times_.size() > kMostWaitingTimes) times_.pop_front();
    return chain_->Decode(&packet);
  }

  absl::Status StandIn(const AVPacket& packet) {
    RETURN_IF_ERROR(stages_->tracker().Step());
    skipped_until_ = std::max(skipped_until_, packet.pts);
    if (!last_pts_ || packet.pts <= *last_pts_) {
      CountDrop(packet.pts);
      return absl::OkStatus();
    }
    last_pts_ = packet.pts;
    return chain_->RepeatLastFrame(packet.pts);
  }

  absl::StatusOr<bool> Stamp(stage::FrameInfo& info) override {
    if (chain_->IsComplete()) return false;
    // The channel numbered such packets as they came, and pictures come out in another order.
    if (!times_.empty()) {
      info.pts = times_.front();
      times_.pop_front();
    }
    if (info.pts != AV_NOPTS_VALUE && info.pts <= skipped_until_) {
      CountDrop(info.pts);
      return false;
    }
    if (info.duration <= 0) {
      info.duration = av_rescale_q(1, av_inv_q(video_.source.frame_rate), video_.time_base);
    }
    if (info.pts == AV_NOPTS_VALUE) info.pts = last_pts_ ? *last_pts_ + info.duration : 0;
    if (last_pts_ && info.pts <= *last_pts_) {
      info.pts = *last_pts_ + ToTicks(kShortestStep, video_.time_base);
    }
    last_pts_ = info.pts;
    return true;
  }

  bool Keeps(const stage::FrameInfo& info) override {
    if (written_until_ && info.pts <= *written_until_) return false;
    // Keeping the keyframes keeps a ladder's segments aligned, and of the promised length.
    if (effort_ != Effort::kFull && written_until_ &&
        !grid_.HasLineBetween(*written_until_, info.pts)) {
      CountDrop(info.pts);
      return false;
    }
    written_until_ = info.pts;
    return true;
  }

  void CountDrop(int64_t pts) {
    if (pts >= 0 && !chain_->IsComplete()) ++dropped_;
  }

  plan::Plan plan_;
  plan::VideoPlan video_;
  const graphics::Images& images_;
  Reply reply_;
  KeyframeGrid grid_;
  plan::Notes notes_;
  // Only to own the stream that the decoder is opened for.
  std::unique_ptr<AVFormatContext, media::FreeByValue<avformat_free_context>> format_{
      media::Allocated(avformat_alloc_context())};
  std::unique_ptr<chain::StageFactory> stages_;
  std::unique_ptr<chain::PictureChain> chain_;
  // The chain's, by variant.
  std::map<int, const chain::Rendition*> renditions_;
  std::optional<int64_t> last_pts_;
  std::deque<int64_t> times_;
  std::optional<int64_t> written_until_;
  int64_t skipped_until_ = INT64_MIN;
  Effort effort_ = Effort::kFull;
  int dropped_ = 0;
};

class LiveVideoTask {
 public:
  LiveVideoTask(media::ByteSink& sink, const plan::Request& request, const graphics::Images& images,
                const plan::Limits& limits, const chain::StagePlacement& placement,
                media::ProgressTracker& tracker)
      : sink_(sink),
        request_(request),
        images_(images),
        limits_(limits),
        placement_(placement),
        tracker_(tracker) {}

  // `source` reads from `socket`.
  absl::Status Run(media::ByteSource& source, int socket) {
    LinkReader reader;
    std::vector<uint8_t> buffer(kReadBytes);
    for (;;) {
      ASSIGN_OR_RETURN(const std::optional<LinkMessage> message, reader.Next());
      if (message) {
        RETURN_IF_ERROR(Handle(*message));
        continue;
      }
      // With a picture waiting, decoding it goes on while the encoders finish the last.
      if (pollfd input{socket, POLLIN}; sequence_ && poll(&input, 1, 0) <= 0) {
        RETURN_IF_ERROR(sequence_->Collect());
      }
      const size_t count = source.Read(0, buffer).value_or(0);
      if (count == 0) return tracker_.Step();
      reader.Add(media::Bytes(buffer).first(count));
    }
  }

 private:
  absl::Status Handle(const LinkMessage& message) {
    if (const auto* begin = std::get_if<BeginSequence>(&message.body)) {
      return Begin(message.sequence, *begin);
    }
    if (!sequence_) return UnexpectedFromChannel();
    if (const auto* picture = std::get_if<SourcePicture>(&message.body)) {
      return sequence_->Process(*picture);
    }
    return std::exchange(sequence_, nullptr)->Finish();
  }

  absl::Status Begin(int number, const BeginSequence& begin) {
    // Its sessions are needed again.
    sequence_.reset();
    ASSIGN_OR_RETURN(const plan::Plan plan, PlanSequence(begin, request_, limits_));
    if (!plan.video) return UnexpectedFromChannel();
    sequence_ = std::make_unique<LiveSequence>(plan, *plan.video, images_,
                                               [this, number](decltype(LinkMessage::body) body) {
                                                 std::vector<uint8_t> bytes;
                                                 AppendMessage({number, std::move(body)}, bytes);
                                                 return sink_.Write(0, bytes);
                                               });
    return sequence_->Open(begin, limits_, placement_, tracker_);
  }

  media::ByteSink& sink_;
  const plan::Request& request_;
  const graphics::Images& images_;
  const plan::Limits& limits_;
  const chain::StagePlacement& placement_;
  media::ProgressTracker& tracker_;
  std::unique_ptr<LiveSequence> sequence_;
};

}  // namespace

absl::Status RunLiveVideoTask(int socket, const plan::Request& request,
                              const graphics::Images& images, const plan::Limits& limits,
                              const chain::StagePlacement& placement,
                              media::ProgressTracker& tracker) {
  ASSIGN_OR_RETURN(const std::unique_ptr<media::ByteSource> source,
                   media::SourceOfDescriptor(socket, tracker));
  ASSIGN_OR_RETURN(const auto destination, media::DestinationOfDescriptor(socket, tracker));
  ASSIGN_OR_RETURN(const std::unique_ptr<media::ByteSink> sink, destination->Create(""));
  const absl::Status status =
      LiveVideoTask(*sink, request, images, limits, placement, tracker).Run(*source, socket);
  // A broken link means that the channel has ended, and it will say why.
  return Is(status, kOutputFailed) ? absl::OkStatus() : status;
}

}  // namespace transcoded::live
