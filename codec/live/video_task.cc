#include "codec/live/video_task.h"

#include <poll.h>

#include <algorithm>
#include <deque>

#include "base/status_macros.h"
#include "codec/live/link.h"
#include "codec/media/byte_io.h"
#include "codec/media/demuxer.h"
#include "codec/pipeline/deinterlacer.h"
#include "codec/pipeline/frame_selector.h"
#include "codec/pipeline/rendition.h"
#include "codec/pipeline/stage_factory.h"
#include "codec/plan/video_plan.h"

namespace transcoded {
namespace {

constexpr size_t kReadBytes = 256 << 10;
// No decoder holds more pictures back.
constexpr size_t kMostWaitingTimes = 32;
constexpr Micros kShortestStep = std::chrono::milliseconds(1);

absl::Status UnexpectedFromChannel() {
  return Error(kInternal, "a live channel sent something unexpected");
}

// The channel's plan, for the video that is arriving now.
absl::StatusOr<Plan> PlanTake(const BeginTake& begin, Request request, const Limits& limits) {
  request.audio = {};
  SourceInfo source{.tracks = {{TrackKind::kVideo}}, .video = begin.planned};
  source.video->track = 0;
  ASSIGN_OR_RETURN(Plan plan, MakePlan(source, request, limits));
  ASSIGN_OR_RETURN(const VideoPlan current, PlanVideo(begin.current, request));
  if (!plan.video) return UnexpectedFromChannel();
  plan.video->source = current.source;
  plan.video->software_only = current.software_only;
  return plan;
}

// Tells which frames are keyframes in some rendition, whichever task makes it.
class KeyframeGrid {
 public:
  KeyframeGrid(const Plan& plan, AVRational time_base) : time_base_(time_base) {
    for (const OutputPlan& output : plan.outputs) {
      if (output.rendition && output.rendition->keyframe_interval) {
        intervals_.push_back(*output.rendition->keyframe_interval);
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

// A picture's path, as in a file's video track, but on a clock that the channel has made steady.
class VideoTake {
 public:
  using Reply = std::function<absl::Status(decltype(LinkMessage::body))>;

  VideoTake(Plan plan, const VideoPlan& video, const Limits& limits, ProgressTracker& tracker,
            Reply reply)
      : plan_(std::move(plan)),
        video_(video),
        limits_(limits),
        tracker_(tracker),
        reply_(std::move(reply)),
        grid_(plan_, video_.time_base) {}

  absl::Status Open(const BeginTake& begin, const StagePlacement& placement) {
    written_until_ = begin.written_until;
    std::vector<OutputPlan> own;
    for (const int output : begin.outputs) {
      if (output < 0 || output >= std::ssize(plan_.outputs)) return UnexpectedFromChannel();
      own.push_back(plan_.outputs[output]);
    }
    plan_.outputs = std::move(own);
    ASSIGN_OR_RETURN(stages_, StageFactory::Create(plan_, placement, tracker_, notes_));

    AVStream& stream = *Allocated(avformat_new_stream(format_.get(), nullptr));
    stream.time_base = video_.time_base;
    RETURN_IF_ERROR(CheckAv(avcodec_parameters_copy(stream.codecpar, begin.parameters.get()),
                            "describing the video"));
    ASSIGN_OR_RETURN(decoder_, stages_->OpenDecoder(stream, limits_));
    for (const int output : begin.outputs) RETURN_IF_ERROR(AddRendition(output));

    Selection selection{.time_base = video_.time_base, .rate = video_.constant_rate};
    if (plan_.end) selection.end = ToTicks(*plan_.end, video_.time_base);
    selector_ = std::make_unique<FrameSelector>(
        selection, [this](const Frame& frame) { return Encode(frame); });
    deinterlacer_ = std::make_unique<Deinterlacer>(
        video_.deinterlace, stages_->MakeConverter(),
        [this](Frame frame) { return selector_->Push(std::move(frame)); });
    return absl::OkStatus();
  }

  absl::Status Process(const SourcePicture& picture) {
    RETURN_IF_ERROR(tracker_.Step());
    effort_ = picture.effort;
    RETURN_IF_ERROR(effort_ == Effort::kNone ? StandIn(*picture.packet) : Decode(*picture.packet));
    return reply_(PictureTaken{std::exchange(dropped_, 0)});
  }

  absl::Status Collect(Encoder::Wait wait) {
    for (const std::unique_ptr<Rendition>& one : renditions_) RETURN_IF_ERROR(one->Collect(wait));
    return absl::OkStatus();
  }

  absl::Status Finish() {
    RETURN_IF_ERROR(decoder_->Decode(nullptr, admit_));
    RETURN_IF_ERROR(deinterlacer_->Flush());
    RETURN_IF_ERROR(selector_->Flush());
    for (const std::unique_ptr<Rendition>& one : renditions_) RETURN_IF_ERROR(one->Flush());
    return reply_(TakeEnded{dropped_, decoder_->name(), stages_->converter_name(), notes_.lines(),
                            decoder_->damaged_packets()});
  }

 private:
  absl::Status AddRendition(int output) {
    const std::optional<RenditionPlan>& plan = plan_.outputs[renditions_.size()].rendition;
    if (!plan) return UnexpectedFromChannel();
    ASSIGN_OR_RETURN(std::unique_ptr<Encoder> encoder,
                     stages_->OpenEncoder(*plan, renditions_.size()));
    ASSIGN_OR_RETURN(ParametersPtr parameters, CopyParameters(encoder->parameters()));
    RETURN_IF_ERROR(reply_(EncoderOpened{output, encoder->name(), std::move(parameters)}));
    const auto send = [this, output, index = renditions_.size()](PacketPtr packet) {
      return reply_(EncodedPicture{output, std::move(packet), renditions_[index]->HasGap()});
    };
    renditions_.push_back(std::make_unique<Rendition>(
        video_.source, *plan, stages_->MakeConverter(), std::move(encoder), send));
    return absl::OkStatus();
  }

  absl::Status Decode(const AVPacket& packet) {
    if (!video_.source.has_timestamps) times_.push_back(packet.pts);
    if (times_.size() > kMostWaitingTimes) times_.pop_front();
    return decoder_->Decode(&packet, admit_);
  }

  absl::Status StandIn(const AVPacket& packet) {
    skipped_until_ = std::max(skipped_until_, packet.pts);
    if (!last_ || packet.pts <= last_->info().pts) return CountDrop(packet.pts);
    last_->info().pts = packet.pts;
    last_->info().captions.clear();
    return deinterlacer_->Push(last_->Share());
  }

  absl::Status Admit(Frame decoded) {
    if (selector_->IsComplete()) return absl::OkStatus();
    RETURN_IF_ERROR(CheckPictureSize(decoded.picture().size, limits_));
    FrameInfo& info = decoded.info();
    // The channel numbered such packets as they came, and pictures come out in another order.
    if (!times_.empty()) {
      info.pts = times_.front();
      times_.pop_front();
    }
    if (info.pts != AV_NOPTS_VALUE && info.pts <= skipped_until_) return CountDrop(info.pts);
    if (info.duration <= 0) {
      info.duration = av_rescale_q(1, av_inv_q(video_.source.frame_rate), video_.time_base);
    }
    if (info.pts == AV_NOPTS_VALUE) info.pts = last_ ? last_->info().pts + info.duration : 0;
    if (last_ && info.pts <= last_->info().pts) {
      info.pts = last_->info().pts + ToTicks(kShortestStep, video_.time_base);
    }
    ASSIGN_OR_RETURN(Frame frame, stages_->BringToConverter(std::move(decoded)));
    last_ = frame.Share();
    return deinterlacer_->Push(std::move(frame));
  }

  absl::Status Encode(const Frame& frame) {
    RETURN_IF_ERROR(tracker_.Step());
    const int64_t pts = frame.info().pts;
    if (written_until_ && pts <= *written_until_) return absl::OkStatus();
    // Keeping the keyframes keeps a ladder's segments aligned, and of the promised length.
    if (effort_ != Effort::kFull && written_until_ && !grid_.HasLineBetween(*written_until_, pts)) {
      return CountDrop(pts);
    }
    written_until_ = pts;
    // Every rendition is given the frame before any is waited for, so that all engines work at
    // once.
    for (const std::unique_ptr<Rendition>& one : renditions_) RETURN_IF_ERROR(one->Encode(frame));
    tracker_.CountFrame();
    return Collect(Encoder::Wait::kForAllButNewest);
  }

  absl::Status CountDrop(int64_t pts) {
    if (pts >= 0 && !selector_->IsComplete()) ++dropped_;
    return absl::OkStatus();
  }

  Plan plan_;
  VideoPlan video_;
  const Limits& limits_;
  ProgressTracker& tracker_;
  Reply reply_;
  KeyframeGrid grid_;
  Notes notes_;
  // Only to own the stream that the decoder is opened for.
  std::unique_ptr<AVFormatContext, FreeByValue<avformat_free_context>> format_{
      Allocated(avformat_alloc_context())};
  std::unique_ptr<StageFactory> stages_;
  std::unique_ptr<Decoder> decoder_;
  std::vector<std::unique_ptr<Rendition>> renditions_;
  std::unique_ptr<FrameSelector> selector_;
  std::unique_ptr<Deinterlacer> deinterlacer_;
  const FrameSink admit_ = [this](Frame frame) { return Admit(std::move(frame)); };
  std::optional<Frame> last_;
  std::deque<int64_t> times_;
  std::optional<int64_t> written_until_;
  int64_t skipped_until_ = INT64_MIN;
  Effort effort_ = Effort::kFull;
  int dropped_ = 0;
};

class LiveVideoTask {
 public:
  LiveVideoTask(ByteSink& sink, const Request& request, const Limits& limits,
                const StagePlacement& placement, ProgressTracker& tracker)
      : sink_(sink), request_(request), limits_(limits), placement_(placement), tracker_(tracker) {}

  // `source` reads from `socket`.
  absl::Status Run(ByteSource& source, int socket) {
    LinkReader reader;
    std::vector<uint8_t> buffer(kReadBytes);
    for (;;) {
      ASSIGN_OR_RETURN(const std::optional<LinkMessage> message, reader.Next());
      if (message) {
        RETURN_IF_ERROR(Handle(*message));
        continue;
      }
      // With a picture waiting, decoding it goes on while the encoders finish the last.
      if (pollfd input{socket, POLLIN}; take_ && poll(&input, 1, 0) <= 0) {
        RETURN_IF_ERROR(take_->Collect(Encoder::Wait::kForAll));
      }
      const size_t count = source.Read(0, buffer).value_or(0);
      if (count == 0) return tracker_.Step();
      reader.Add(Bytes(buffer).first(count));
    }
  }

 private:
  absl::Status Handle(const LinkMessage& message) {
    if (const auto* begin = std::get_if<BeginTake>(&message.body)) {
      return Begin(message.take, *begin);
    }
    if (!take_) return UnexpectedFromChannel();
    if (const auto* picture = std::get_if<SourcePicture>(&message.body)) {
      return take_->Process(*picture);
    }
    return std::exchange(take_, nullptr)->Finish();
  }

  absl::Status Begin(int number, const BeginTake& begin) {
    // Its sessions are needed again.
    take_.reset();
    ASSIGN_OR_RETURN(const Plan plan, PlanTake(begin, request_, limits_));
    if (!plan.video) return UnexpectedFromChannel();
    take_ = std::make_unique<VideoTake>(plan, *plan.video, limits_, tracker_,
                                        [this, number](decltype(LinkMessage::body) body) {
                                          std::vector<uint8_t> bytes;
                                          AppendMessage({number, std::move(body)}, bytes);
                                          return sink_.Write(0, bytes);
                                        });
    return take_->Open(begin, placement_);
  }

  ByteSink& sink_;
  const Request& request_;
  const Limits& limits_;
  const StagePlacement& placement_;
  ProgressTracker& tracker_;
  std::unique_ptr<VideoTake> take_;
};

}  // namespace

absl::Status RunLiveVideoTask(int socket, const Request& request, const Limits& limits,
                              const StagePlacement& placement, ProgressTracker& tracker) {
  ASSIGN_OR_RETURN(const std::unique_ptr<ByteSource> source, SourceOfDescriptor(socket, tracker));
  ASSIGN_OR_RETURN(const auto destination, DestinationOfDescriptor(socket, tracker));
  ASSIGN_OR_RETURN(const std::unique_ptr<ByteSink> sink, destination->Create(""));
  const absl::Status status =
      LiveVideoTask(*sink, request, limits, placement, tracker).Run(*source, socket);
  // A broken link means that the channel has ended, and it will say why.
  return Is(status, kOutputFailed) ? absl::OkStatus() : status;
}

}  // namespace transcoded
