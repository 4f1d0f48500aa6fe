#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "codec/pipeline/deinterlacer.h"
#include "codec/pipeline/frame_selector.h"
#include "codec/pipeline/frame_tally.h"
#include "codec/pipeline/packet_thinner.h"
#include "codec/pipeline/rendition.h"
#include "codec/pipeline/stage_factory.h"
#include "codec/pipeline/stretch.h"
#include "codec/pipeline/track.h"
#include "codec/pipeline/video_copy.h"

namespace transcoded {
namespace {

Selection SelectionOf(const Plan& plan, const VideoPlan& video, const Stretch* stretch) {
  Selection selection{.time_base = video.time_base, .rate = video.constant_rate};
  if (plan.end) selection.end = ToTicks(*plan.end, video.time_base);
  // Stills are numbered from the first instant, even where the video starts later than the sound.
  if (IsStills(plan.container)) selection.begin = 0;
  if (stretch != nullptr && stretch->begin) selection.begin = stretch->begin;
  if (stretch != nullptr && stretch->end) selection.end = stretch->end;
  return selection;
}

// A picture's path: decode, give it its time, deinterlace, select; then for each rendition convert,
// encode and mux.
class VideoTrack final : public Track {
 public:
  VideoTrack(const TaskContext& task, const VideoPlan& video, StageFactory& stages,
             const Stretch* stretch)
      : task_(task),
        video_(video),
        stream_(task.demuxer.stream(video.source.track)),
        stages_(stages),
        clock_(task.timeline, video.time_base,
               av_rescale_q(1, av_inv_q(video.source.frame_rate), video.time_base)),
        copy_(task, video, VideoCopy::Headers::kInline),
        codec_(stream_.codecpar->codec_id),
        tally_(codec_),
        selector_(SelectionOf(task.plan, video, stretch),
                  [this](const Frame& frame) { return Encode(frame); }),
        deinterlacer_(video.deinterlace, stages.MakeConverter(),
                      [this](Frame frame) { return selector_.Push(std::move(frame)); }),
        may_be_empty_(stretch != nullptr && stretch->begin) {
    if (stretch != nullptr) guard_.emplace(*stretch, task.plan, video);
  }

  absl::Status Open() {
    if (video_.decoded) {
      ASSIGN_OR_RETURN(decoder_, stages_.OpenDecoder(stream_, task_.limits));
    }
    // Deinterlacing needs each frame's neighbours.
    if (guard_ && video_.sparse && stream_.codecpar->field_order <= AV_FIELD_PROGRESSIVE) {
      ASSIGN_OR_RETURN(auto filter, ElementaryStreamFilter::Create(*stream_.codecpar));
      thinner_.emplace(stream_.codecpar->codec_id, std::move(filter), *guard_, selector_,
                       [this](const AVPacket& packet) { return Decode(&packet); });
    }
    for (size_t output = 0; output < task_.plan.outputs.size(); ++output) {
      const std::optional<RenditionPlan>& plan = task_.plan.outputs[output].rendition;
      RETURN_IF_ERROR(plan ? AddRendition(output, *plan) : copy_.AddOutput(output));
    }
    return absl::OkStatus();
  }

  absl::Status Process(AVPacket& packet) override {
    RETURN_IF_ERROR(copy_.Copy(packet));
    if (guard_) RETURN_IF_ERROR(guard_->AdmitPacket(packet));
    if (!decoder_ || IsComplete()) return absl::OkStatus();
    if (const AVStream& carrier = task_.demuxer.CarrierOf(packet);
        carrier.codecpar->codec_id != codec_) {
      RETURN_IF_ERROR(ChangeDecoder(carrier));
    }
    return thinner_ ? thinner_->Push(packet) : Decode(&packet);
  }

  bool IsComplete() const override {
    return selector_.IsComplete() || (guard_ && guard_->IsComplete());
  }

  absl::Status Finish(Report& report) override {
    copy_.Finish();
    if (!decoder_) return CheckAnyFrame();
    if (thinner_) RETURN_IF_ERROR(thinner_->Flush());
    RETURN_IF_ERROR(DrainDecoder());
    RETURN_IF_ERROR(deinterlacer_.Flush());
    RETURN_IF_ERROR(selector_.Flush());
    // A sparse selection can have its last frame long before the next part's keyframe is read.
    if (guard_ && !(video_.constant_rate && selector_.IsComplete())) {
      RETURN_IF_ERROR(guard_->Finish(!thinner_));
    }
    RETURN_IF_ERROR(CheckAnyFrame());
    for (const std::unique_ptr<Rendition>& rendition : renditions_)
      RETURN_IF_ERROR(rendition->Flush());
    report.decoder = absl::StrJoin(decoder_names_, "+");
    report.converter = stages_.converter_name();
    if (damaged_pictures_ > 0) {
      task_.notes.Warn(Warning::kInputDamaged,
                       absl::StrFormat("the video is damaged: %d pictures are flawed or missing",
                                       damaged_pictures_));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status AddRendition(size_t output, const RenditionPlan& plan) {
    ASSIGN_OR_RETURN(std::unique_ptr<Encoder> encoder,
                     stages_.OpenEncoder(plan, renditions_.size()));
    const int track =
        task_.outputs.AddTrack(output, {&encoder->parameters(), video_.time_base, &stream_,
                                        video_.frame_rate, plan.hdr, encoder->name()});
    const auto write = [this, output, track](PacketPtr packet) {
      return task_.outputs.Write(output, track, std::move(packet));
    };
    renditions_.push_back(std::make_unique<Rendition>(video_.source, plan, stages_.MakeConverter(),
                                                      std::move(encoder), write));
    return absl::OkStatus();
  }

  absl::Status Decode(const AVPacket* packet) {
    RETURN_IF_ERROR(task_.tracker.Step());
    if (packet != nullptr) tally_.AddPacket(*packet);
    return decoder_->Decode(packet, [this](Frame frame) { return Admit(std::move(frame)); });
  }

  absl::Status DrainDecoder() {
    RETURN_IF_ERROR(Decode(nullptr));
    // A thinned video lacks references on purpose.
    damaged_pictures_ +=
        std::max(decoder_->damaged_packets(), thinner_ ? 0 : tally_.missing_frames());
    if (std::ranges::count(decoder_names_, decoder_->name()) == 0) {
      decoder_names_.push_back(decoder_->name());
    }
    return absl::OkStatus();
  }

  // A broadcast can change its codec along with its table.
  absl::Status ChangeDecoder(const AVStream& carrier) {
    RETURN_IF_ERROR(DrainDecoder());
    codec_ = carrier.codecpar->codec_id;
    tally_ = FrameTally(codec_);
    ASSIGN_OR_RETURN(decoder_, stages_.OpenDecoder(carrier, task_.limits));
    if (const char* name = avcodec_get_name(codec_); name != video_.source.codec) {
      task_.notes.Add(
          absl::StrCat("partly decoded in software: the video changes its codec to ", name));
    }
    return absl::OkStatus();
  }

  absl::Status Admit(Frame decoded) {
    tally_.AddFrame(decoded.info());
    if (selector_.IsComplete()) return absl::OkStatus();
    RETURN_IF_ERROR(CheckPictureSize(decoded.picture().size, task_.limits));
    any_picture_ = true;
    if (const std::optional<bool>& top_first = video_.source.container_says_top_field_first) {
      decoded.info().interlaced = true;
      decoded.info().top_field_first = *top_first;
    }
    RETURN_IF_ERROR(SetTime(decoded.info()));
    ASSIGN_OR_RETURN(Frame frame, stages_.BringToConverter(std::move(decoded)));
    return deinterlacer_.Push(std::move(frame));
  }

  absl::Status SetTime(FrameInfo& info) {
    const auto rescale = [&](int64_t stamp) {
      return RescaleStamp(stamp, stream_.time_base, video_.time_base);
    };
    if (guard_) {
      if (info.pts == AV_NOPTS_VALUE || (thinner_ && info.interlaced)) {
        return Error(kCannotSplit, "the video's frames cannot be taken one by one");
      }
      info.pts = guard_->TimeOf(info.pts);
      RETURN_IF_ERROR(guard_->AdmitFrame(info.pts, info.damaged));
    } else {
      info.pts = clock_.PlaceInOrder(rescale(info.pts));
    }
    info.duration = clock_.CredibleDuration(
        info.pts, video_.source.has_timestamps ? rescale(info.duration) : 0);
    return absl::OkStatus();
  }

  absl::Status Encode(const Frame& frame) {
    RETURN_IF_ERROR(task_.tracker.Step());
    for (const std::unique_ptr<Rendition>& rendition : renditions_) {
      RETURN_IF_ERROR(rendition->Encode(frame));
    }
    task_.tracker.CountFrame();
    return absl::OkStatus();
  }

  absl::Status CheckAnyFrame() const {
    if (task_.tracker.frames() > 0 || may_be_empty_) return absl::OkStatus();
    if (guard_) return Error(kCannotSplit, "the first part is empty");
    if (any_picture_ || task_.plan.skip > Micros(0)) {
      return Error(kInvalidSpec, "the video has no frame within the chosen start and duration");
    }
    return Error(kBadInput, "no picture of the video can be decoded");
  }

  TaskContext task_;
  const VideoPlan& video_;
  const AVStream& stream_;
  StageFactory& stages_;
  TrackClock clock_;
  // Set for a part, and then used in place of the clock.
  std::optional<StretchGuard> guard_;
  VideoCopy copy_;
  // These three change together.
  AVCodecID codec_;
  FrameTally tally_;
  std::unique_ptr<Decoder> decoder_;
  // Of the decoders that have been drained.
  std::vector<std::string> decoder_names_;
  int64_t damaged_pictures_ = 0;
  std::vector<std::unique_ptr<Rendition>> renditions_;
  FrameSelector selector_;
  Deinterlacer deinterlacer_;
  std::optional<PacketThinner> thinner_;
  bool may_be_empty_;
  bool any_picture_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Track>> OpenVideoTrack(const TaskContext& task,
                                                      const VideoPlan& video, StageFactory& stages,
                                                      const Stretch* stretch) {
  auto track = std::make_unique<VideoTrack>(task, video, stages, stretch);
  RETURN_IF_ERROR(track->Open());
  return track;
}

}  // namespace transcoded
