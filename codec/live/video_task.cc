#include "codec/live/video_task.h"

#include <poll.h>

#include <algorithm>
#include <deque>

#include "base/status_macros.h"
#include "codec/chain/picture_chain.h"
#include "codec/live/link.h"
#include "codec/live/live_branch.h"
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

// The channel's layout, for the video that is arriving now.
absl::StatusOr<plan::ChannelLayout> PlanSequence(const BeginSequence& begin,
                                                 const std::vector<plan::Request>& requests,
                                                 const plan::Limits& limits) {
  ASSIGN_OR_RETURN(plan::ChannelLayout layout,
                   plan::PlanChannelVideo(begin.planned, requests, limits));
  ASSIGN_OR_RETURN(const plan::VideoPlan current, plan::PlanVideo(begin.current, {}));
  for (plan::ChannelLayout::Output& output : layout.outputs) {
    if (!output.plan.video) return UnexpectedFromChannel();
    output.plan.video->source = current.source;
    output.plan.video->software_reason = current.software_reason;
  }
  const auto is_encode = [&](int encode) {
    return encode >= 0 && encode < std::ssize(layout.encodes);
  };
  if (begin.encodes.empty() || !std::ranges::all_of(begin.encodes, is_encode) ||
      begin.written_until.size() != layout.branches.size()) {
    return UnexpectedFromChannel();
  }
  return layout;
}

// Feeds one sequence of a channel's video to the picture chain. The channel has made the clock
// steady, and says how much of the work on each picture there is time for.
class LiveSequence final : private chain::FrameClock {
 public:
  using Reply = std::function<absl::Status(decltype(LinkMessage::body))>;

  LiveSequence(plan::ChannelLayout layout, const graphics::Images& images, Reply reply)
      : layout_(std::move(layout)),
        video_(layout_.VideoOf(0)),
        time_base_(video_.decoded_time_base),
        images_(images),
        reply_(std::move(reply)) {}

  absl::Status Open(const BeginSequence& begin, const plan::Limits& limits,
                    const chain::StagePlacement& placement, media::ProgressTracker& tracker) {
    std::vector<const plan::RenditionPlan*> renditions;
    renditions.reserve(begin.encodes.size());
    for (const int encode : begin.encodes) renditions.push_back(&layout_.RenditionOf(encode));
    ASSIGN_OR_RETURN(stages_, chain::StageFactory::Create({video_, renditions, /*live=*/true,
                                                           limits, placement, tracker, notes_}));
    chain::FrameClock& clock = *this;
    chain_ = std::make_unique<chain::PictureChain>(video_, time_base_, *stages_, clock);

    AVStream& stream = *media::Allocated(avformat_new_stream(format_.get(), nullptr));
    stream.time_base = time_base_;
    RETURN_IF_ERROR(media::CheckAv(avcodec_parameters_copy(stream.codecpar, begin.parameters.get()),
                                   "describing the video"));
    RETURN_IF_ERROR(chain_->OpenDecoder(stream));

    for (const int encode : begin.encodes) {
      const int branch = layout_.encodes[encode].branch;
      if (!branches_.contains(branch)) AddBranch(branch, begin.written_until[branch]);
      RETURN_IF_ERROR(AddRendition(branches_.at(branch).chain_branch(), encode));
    }
    return absl::OkStatus();
  }

  void PutKeyframeAt(Micros time) {
    for (auto& [number, branch] : branches_) branch.PutKeyframeAt(time);
  }

  absl::Status Process(const SourcePicture& picture) {
    for (auto& [number, branch] : branches_) branch.set_late(picture.effort != Effort::kFull);
    RETURN_IF_ERROR(picture.effort == Effort::kNone ? StandIn(*picture.packet)
                                                    : Decode(*picture.packet));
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
  void AddBranch(int number, std::optional<int64_t> written_until) {
    const plan::VideoPlan& video = layout_.VideoOf(number);
    chain::Selection selection{.time_base = video.time_base, .rate = video.constant_rate};
    if (const std::optional<Micros>& end = layout_.ingest.end)
      selection.end = ToTicks(*end, video.time_base);
    // Only one branch's frames are counted.
    const bool counts = branches_.empty();
    chain::PictureChain::Branch& branch =
        chain_->AddOutput(video, selection, [this, counts](const stage::Frame& /*frame*/) {
          if (counts) stages_->tracker().CountFrame();
          return absl::OkStatus();
        });
    branches_.try_emplace(number, layout_, number, branch, written_until,
                          [this, counts](int64_t pts) {
                            if (counts) CountDrop(pts);
                          });
  }

  absl::Status AddRendition(chain::PictureChain::Branch& branch, int encode) {
    const auto send = [this, encode](media::PacketPtr packet) {
      return reply_(EncodedPicture{encode, std::move(packet), renditions_[encode]->AwaitsBFrame()});
    };
    ASSIGN_OR_RETURN(renditions_[encode],
                     branch.AddRendition(layout_.RenditionOf(encode), {&images_}, notes_, send));
    const stage::Encoder& encoder = renditions_[encode]->encoder();
    ASSIGN_OR_RETURN(media::ParametersPtr parameters, media::CopyParameters(encoder.parameters()));
    return reply_(EncoderOpened{encode, encoder.name(), std::move(parameters)});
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
      info.duration = av_rescale_q(1, av_inv_q(video_.source.frame_rate), time_base_);
    }
    if (info.pts == AV_NOPTS_VALUE) info.pts = last_pts_ ? *last_pts_ + info.duration : 0;
    if (last_pts_ && info.pts <= *last_pts_) {
      info.pts = *last_pts_ + ToTicks(kShortestStep, time_base_);
    }
    last_pts_ = info.pts;
    return true;
  }

  void CountDrop(int64_t pts) {
    if (pts >= 0 && !chain_->IsComplete()) ++dropped_;
  }

  const plan::ChannelLayout layout_;
  // For what all branches share.
  const plan::VideoPlan& video_;
  const AVRational time_base_;
  const graphics::Images& images_;
  Reply reply_;
  plan::Notes notes_;
  // Only to own the stream that the decoder is opened for.
  std::unique_ptr<AVFormatContext, media::FreeByValue<avformat_free_context>> format_{
      media::Allocated(avformat_alloc_context())};
  std::unique_ptr<chain::StageFactory> stages_;
  std::unique_ptr<chain::PictureChain> chain_;
  std::map<int, LiveBranch> branches_;
  // The chain's, by encode.
  std::map<int, const chain::Rendition*> renditions_;
  std::optional<int64_t> last_pts_;
  std::deque<int64_t> times_;
  int64_t skipped_until_ = INT64_MIN;
  int dropped_ = 0;
};

class LiveVideoTask {
 public:
  LiveVideoTask(media::ByteSink& sink, const std::vector<plan::Request>& requests,
                const graphics::Images& images, const plan::Limits& limits,
                const chain::StagePlacement& placement, media::ProgressTracker& tracker)
      : sink_(sink),
        requests_(requests),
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
    if (const auto* keyframe = std::get_if<KeyframeAt>(&message.body)) {
      sequence_->PutKeyframeAt(keyframe->time);
      return absl::OkStatus();
    }
    return std::exchange(sequence_, nullptr)->Finish();
  }

  absl::Status Begin(int number, const BeginSequence& begin) {
    // Its sessions are needed again.
    sequence_.reset();
    ASSIGN_OR_RETURN(plan::ChannelLayout layout, PlanSequence(begin, requests_, limits_));
    sequence_ = std::make_unique<LiveSequence>(std::move(layout), images_,
                                               [this, number](decltype(LinkMessage::body) body) {
                                                 std::vector<uint8_t> bytes;
                                                 AppendMessage({number, std::move(body)}, bytes);
                                                 return sink_.Write(0, bytes);
                                               });
    return sequence_->Open(begin, limits_, placement_, tracker_);
  }

  media::ByteSink& sink_;
  const std::vector<plan::Request>& requests_;
  const graphics::Images& images_;
  const plan::Limits& limits_;
  const chain::StagePlacement& placement_;
  media::ProgressTracker& tracker_;
  std::unique_ptr<LiveSequence> sequence_;
};

}  // namespace

absl::Status RunLiveVideoTask(int socket, const std::vector<plan::Request>& requests,
                              const graphics::Images& images, const plan::Limits& limits,
                              const chain::StagePlacement& placement,
                              media::ProgressTracker& tracker) {
  ASSIGN_OR_RETURN(const std::unique_ptr<media::ByteSource> source,
                   media::SourceOfDescriptor(socket, tracker));
  ASSIGN_OR_RETURN(const auto destination, media::DestinationOfDescriptor(socket, tracker));
  ASSIGN_OR_RETURN(const std::unique_ptr<media::ByteSink> sink, destination->Create(""));
  const absl::Status status =
      LiveVideoTask(*sink, requests, images, limits, placement, tracker).Run(*source, socket);
  // A broken link means that the channel has ended, and it will say why.
  return Is(status, kOutputFailed) ? absl::OkStatus() : status;
}

}  // namespace transcoded::live
