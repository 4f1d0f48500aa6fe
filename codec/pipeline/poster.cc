#include "codec/pipeline/poster.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "codec/pipeline/output_writer.h"
#include "codec/pipeline/poster_score.h"

namespace transcoded::pipeline {
namespace {

using std::chrono::milliseconds;

constexpr int kSamples = 16;
// With fewer keyframes than this to choose from, it looks at the whole video.
constexpr int kFewestKeyframes = 4;
constexpr int kSampleWidth = 320;

class SampleWriter final : public media::OutputWriter {
 public:
  SampleWriter(Micros offset, std::vector<PosterCandidate>& candidates)
      : offset_(offset), candidates_(candidates) {}

  absl::Status Open(const media::VariantHeaders& headers) override {
    const media::TrackHeader& video = headers.front().front();
    size_ = {video.parameters->width, video.parameters->height};
    time_base_ = video.time_base;
    return absl::OkStatus();
  }
  absl::Status Write(size_t /*variant*/, int /*track*/, media::PacketPtr packet) override {
    candidates_.push_back(DescribeCandidate(offset_ + ToMicros(packet->pts, time_base_),
                                            media::BytesOf(*packet), size_));
    return absl::OkStatus();
  }
  absl::Status Finish() override { return absl::OkStatus(); }
  int64_t size(size_t /*variant*/) const override { return 0; }

 private:
  Micros offset_;
  std::vector<PosterCandidate>& candidates_;
  plan::Size size_;
  AVRational time_base_{};
};

// Times are on the output's clock.
class PosterSearch {
 public:
  PosterSearch(ExtraPass pass, const plan::Request& still)
      : pass_(std::move(pass)),
        thumbnails_{
            .container = plan::Container::kVtt,
            .renditions = {{.size = {kSampleWidth, kSampleWidth}, .fit = plan::Fit::kStretch}},
            .start = still.start,
            .duration = still.duration,
            .crop = still.crop,
            .deinterlace = still.deinterlace,
            .rotate = still.rotate,
            .sprite_interval = std::chrono::seconds(1),
            .pieces = still.pieces} {
    // In software, so that every device makes the same choice.
    pass_.placement = {.cpu_threads = pass_.placement.cpu_threads};
  }

  absl::StatusOr<PosterCandidate> Run() {
    ASSIGN_OR_RETURN(const plan::Plan whole,
                     plan::MakePlan(pass_.input.source, thumbnails_, pass_.limits));
    const Micros slot = whole.expected_duration.value_or(Micros::max()) / kSamples;
    if (whole.expected_duration && whole.pieces.empty())
      RETURN_IF_ERROR(SampleKeyframes(whole, slot));
    if (std::ranges::count(candidates_, false, &PosterCandidate::blank) < kFewestKeyframes) {
      candidates_.clear();
      const Micros interval =
          std::clamp(std::chrono::floor<milliseconds>(slot), milliseconds(100), milliseconds(500));
      RETURN_IF_ERROR(Sample(Micros(0), thumbnails_.duration, interval));
    }
    return BestPoster(candidates_);
  }

 private:
  // They cost one picture each, and are the sharpest.
  absl::Status SampleKeyframes(const plan::Plan& whole, Micros slot) {
    const plan::VideoInfo& video = whole.video.value().source;
    if (!video.has_timestamps) return absl::OkStatus();
    ASSIGN_OR_RETURN(const std::unique_ptr<media::Demuxer> scout, pass_.input.demuxer->OpenAgain());
    if (scout->index() == nullptr) RETURN_IF_ERROR(scout->DistrustRestartingClock());
    Micros latest(-1);
    for (int sample = 0; sample < kSamples; ++sample) {
      const Micros aim = slot * sample + slot / 2;
      RETURN_IF_ERROR(scout->SeekBefore(video.track, whole.origin + aim, Micros(0)));
      ASSIGN_OR_RETURN(const AVPacket* keyframe, scout->PeekKeyframe(video.track));
      if (keyframe == nullptr || keyframe->pts == AV_NOPTS_VALUE) continue;
      const Micros time = ToMicros(keyframe->pts, video.time_base) - whole.origin;
      if (time <= latest || time > aim) continue;
      latest = time;
      const absl::Status sampled = Sample(time, milliseconds(1), std::chrono::seconds(1));
      // A keyframe that cannot be decoded is no candidate.
      if (!Is(sampled, kInvalidSpec) && !Is(sampled, kBadInput)) RETURN_IF_ERROR(sampled);
    }
    return absl::OkStatus();
  }

  absl::Status Sample(Micros from, std::optional<Micros> duration, Micros interval) {
    plan::Request request = thumbnails_;
    request.start += from;
    request.duration = duration;
    request.sprite_interval = interval;
    ASSIGN_OR_RETURN(const plan::Plan plan,
                     plan::MakePlan(pass_.input.source, request, pass_.limits));
    return pass_.Run(plan, std::make_unique<SampleWriter>(from, candidates_)).status();
  }

  ExtraPass pass_;
  plan::Request thumbnails_;
  std::vector<PosterCandidate> candidates_;
};

}  // namespace

absl::StatusOr<Report> MakeChosenStill(const ExtraPass& pass, plan::Request request,
                                       media::Destination& destination) {
  plan::Notes notes;
  std::optional<Micros> time = std::exchange(request.poster, std::nullopt).value().time;
  if (!time) {
    ASSIGN_OR_RETURN(const PosterCandidate best, PosterSearch(pass, request).Run());
    time = best.time;
    notes.Add(absl::StrFormat("the poster is the picture at %.3f s%s", ToSeconds(best.time),
                              best.blank ? ", which is as blank as all that were seen" : ""));
  }
  request.start += *time;
  request.starts_on_shown_frame = true;
  if (request.duration) *request.duration -= *time;
  for (plan::Overlay& overlay : request.overlays)
    overlay.shown = {overlay.shown.start - *time, overlay.shown.end - *time};
  ASSIGN_OR_RETURN(const plan::Plan plan, plan::MakePlan(pass.input.source, request, pass.limits));
  ASSIGN_OR_RETURN(Report report,
                   pass.Run(plan, MakeFileWriter(plan, destination, pass.input.demuxer->format())));
  report.notes.AddAll(plan.notes);
  report.notes.AddAll(notes);
  if (plan.strict) RETURN_IF_ERROR(report.notes.CheckNothingIsLost());
  return report;
}

}  // namespace transcoded::pipeline
