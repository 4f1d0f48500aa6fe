#include <algorithm>
#include <deque>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "codec/pipeline/deinterlacer.h"
#include "codec/pipeline/frame_selector.h"
#include "codec/pipeline/rendition.h"
#include "codec/pipeline/stage_factory.h"
#include "codec/pipeline/track.h"

namespace transcoded {
namespace {

constexpr Micros kLongestFrame = std::chrono::seconds(10);
// H.264 and HEVC reorder no further than this.
constexpr int kMostReordering = 16;

// A picture's path: decode, give it its time, deinterlace, select; then for each rendition convert,
// encode and mux. Outputs that copy the video take the packets as they come.
class VideoTrack final : public Track {
 public:
  VideoTrack(const TaskContext& task, const VideoPlan& video, StageFactory& stages)
      : task_(task),
        video_(video),
        stream_(task.demuxer.stream(video.source.track)),
        stages_(stages),
        frame_ticks_(av_rescale_q(1, av_inv_q(video.source.frame_rate), video.time_base)),
        frame_clock_(task.timeline, video.time_base, frame_ticks_),
        packet_clock_(task.timeline, video.time_base, frame_ticks_),
        selector_(video.time_base, task.plan.end, video.constant_rate,
                  [this](Frame frame) { return Encode(frame); }),
        deinterlacer_(video.deinterlace, stages.MakeConverter(),
                      [this](Frame frame) { return selector_.Push(std::move(frame)); }) {}

  absl::Status Open() {
    if (video_.decoded) {
      ASSIGN_OR_RETURN(decoder_, stages_.OpenDecoder(stream_, task_.limits));
    }
    for (size_t output = 0; output < task_.plan.outputs.size(); ++output) {
      const std::optional<RenditionPlan>& plan = task_.plan.outputs[output].rendition;
      if (plan) RETURN_IF_ERROR(AddRendition(output, *plan));
      if (!plan) RETURN_IF_ERROR(AddCopy(output));
    }
    return absl::OkStatus();
  }

  absl::Status Process(AVPacket& packet) override {
    if (!copies_.empty()) RETURN_IF_ERROR(Copy(packet));
    return decoder_ && !IsComplete() ? Decode(&packet) : absl::OkStatus();
  }

  bool IsComplete() const override { return selector_.IsComplete(); }

  absl::Status Finish(Report& report) override {
    for (const size_t output : copies_) {
      report.files[output].encoder = "copy";
      report.files[output].size = video_.source.shape.size;
    }
    if (!decoder_) return absl::OkStatus();
    RETURN_IF_ERROR(Decode(nullptr));
    RETURN_IF_ERROR(deinterlacer_.Flush());
    RETURN_IF_ERROR(selector_.Flush());
    if (task_.monitor.frames() == 0) return NothingToShow();
    for (const auto& [output, rendition] : renditions_) {
      RETURN_IF_ERROR(rendition->Flush());
      const AVCodecParameters& parameters = rendition->encoder().parameters();
      report.files[output].encoder = rendition->encoder().name();
      report.files[output].size = {parameters.width, parameters.height};
    }
    report.decoder = decoder_->name();
    report.converter = stages_.converter_name();
    if (decoder_->damaged_packets() > 0) {
      task_.notes.Add(absl::StrFormat("the video is damaged: %d pictures are flawed or missing",
                                      decoder_->damaged_packets()));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status AddRendition(size_t output, const RenditionPlan& plan) {
    ASSIGN_OR_RETURN(std::unique_ptr<Encoder> encoder,
                     stages_.OpenEncoder(plan, renditions_.size()));
    const int track = task_.outputs.AddTrack(
        output, {&encoder->parameters(), video_.time_base, &stream_, video_.frame_rate, plan.hdr});
    const auto write = [this, output, track](PacketPtr packet) {
      return task_.outputs.Write(output, track, std::move(packet));
    };
    renditions_.emplace_back(
        output, std::make_unique<Rendition>(video_.source, plan, stages_.MakeConverter(),
                                            std::move(encoder), write));
    return absl::OkStatus();
  }

  absl::Status AddCopy(size_t output) {
    if (!copied_parameters_) {
      ASSIGN_OR_RETURN(copied_parameters_, CopyParameters(*stream_.codecpar));
      copied_parameters_->sample_aspect_ratio = video_.source.shape.pixel_aspect;
    }
    task_.outputs.AddTrack(output, {copied_parameters_.get(), video_.time_base, &stream_,
                                    video_.source.frame_rate, video_.source.hdr, true});
    copies_.push_back(output);
    return absl::OkStatus();
  }

  absl::Status Decode(const AVPacket* packet) {
    return decoder_->Decode(packet, [this](Frame frame) { return Admit(std::move(frame)); });
  }

  absl::Status Admit(Frame decoded) {
    if (IsComplete()) return absl::OkStatus();
    RETURN_IF_ERROR(CheckPictureSize(decoded.picture().size, task_.limits));
    any_picture_ = true;
    FrameInfo& info = decoded.info();
    info.pts = frame_clock_.PlaceInOrder(Rescale(info.pts));
    info.duration = CredibleDuration(info.duration, frame_clock_);
    ASSIGN_OR_RETURN(Frame frame, stages_.BringToConverter(std::move(decoded)));
    return deinterlacer_.Push(std::move(frame));
  }

  absl::Status Encode(const Frame& frame) {
    RETURN_IF_ERROR(task_.monitor.Step());
    for (const auto& [output, rendition] : renditions_) RETURN_IF_ERROR(rendition->Encode(frame));
    task_.monitor.CountFrame();
    return absl::OkStatus();
  }

  absl::Status Copy(const AVPacket& packet) {
    // What comes before the first keyframe cannot be decoded.
    copy_started_ = copy_started_ || IsKeyframe(packet);
    if (!copy_started_) return absl::OkStatus();
    const int64_t pts = Rescale(packet.pts);
    int64_t dts = Rescale(packet.dts);
    // Matroska has no DTS, and libavformat can only work one out once the reordering has begun.
    if (dts == AV_NOPTS_VALUE && pts != AV_NOPTS_VALUE && copied_packets_ < kMostReordering) {
      if (copied_packets_ == 0) first_dts_ = pts - stream_.codecpar->video_delay * frame_ticks_;
      dts = first_dts_ + copied_packets_ * frame_ticks_;
    }
    const PacketPtr copy = ClonePacket(packet);
    copy->dts = packet_clock_.PlaceInOrder(dts);
    const bool both = pts != AV_NOPTS_VALUE && dts != AV_NOPTS_VALUE;
    const int64_t longest = ToTicks(kLongestFrame, video_.time_base);
    copy->pts = copy->dts + (both ? av_clip64(av_sat_sub64(pts, dts), 0, 2 * longest) : 0);
    copy->duration = CredibleDuration(packet.duration, packet_clock_);
    ++copied_packets_;
    if (!decoder_ && (packet.flags & AV_PKT_FLAG_DISCARD) == 0) task_.monitor.CountFrame();
    for (const size_t output : copies_) {
      RETURN_IF_ERROR(task_.outputs.Write(output, 0, ClonePacket(*copy)));
    }
    return absl::OkStatus();
  }

  int64_t Rescale(int64_t stamp) const {
    return stamp == AV_NOPTS_VALUE ? stamp
                                   : av_rescale_q(stamp, stream_.time_base, video_.time_base);
  }

  // Only the last frame's matters much: it decides where the video ends.
  int64_t CredibleDuration(int64_t stated, const TrackClock& clock) const {
    const int64_t duration = video_.source.has_timestamps ? Rescale(stated) : 0;
    const bool credible = duration > 0 && duration < ToTicks(kLongestFrame, video_.time_base);
    return credible ? duration : clock.step();
  }

  absl::Status NothingToShow() const {
    if (any_picture_ || task_.plan.skip > Micros(0)) {
      return Error(kInvalidSpec, "the video has no frame within the chosen start and duration");
    }
    return Error(kBadInput, "no picture of the video can be decoded");
  }

  TaskContext task_;
  const VideoPlan& video_;
  const AVStream& stream_;
  StageFactory& stages_;
  int64_t frame_ticks_;
  TrackClock frame_clock_;
  TrackClock packet_clock_;

  std::unique_ptr<Decoder> decoder_;
  std::vector<std::pair<size_t, std::unique_ptr<Rendition>>> renditions_;
  FrameSelector selector_;
  Deinterlacer deinterlacer_;
  bool any_picture_ = false;

  std::vector<size_t> copies_;
  ParametersPtr copied_parameters_;
  bool copy_started_ = false;
  int64_t copied_packets_ = 0;
  int64_t first_dts_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Track>> OpenVideoTrack(const TaskContext& task,
                                                      const VideoPlan& video,
                                                      StageFactory& stages) {
  auto track = std::make_unique<VideoTrack>(task, video, stages);
  RETURN_IF_ERROR(track->Open());
  return track;
}

}  // namespace transcoded
