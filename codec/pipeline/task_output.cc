#include "codec/pipeline/task_output.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "codec/media/source_time.h"
#include "codec/plan/frames_plan.h"

namespace transcoded::pipeline {

TaskOutput::TaskOutput(const plan::Plan& plan, std::unique_ptr<media::OutputWriter> writer)
    : plan_(plan),
      writer_(std::move(writer)),
      headers_(plan.variants.size()),
      ends_(plan.variants.size()) {
  for (const plan::VariantPlan& variant : plan.variants)
    report_.files.push_back({variant.file_name});
}

void TaskOutput::ReportProgressTo(media::ProgressTracker& tracker, std::optional<Micros> from) {
  tracker_ = &tracker;
  progress_from_ = from;
}

void TaskOutput::CountFrame() {
  ++report_.frames;
  if (tracker_ != nullptr) tracker_->CountFrame();
}

int TaskOutput::AddTrack(size_t variant, const media::TrackHeader& header) {
  if (header.parameters->codec_type == AVMEDIA_TYPE_VIDEO) {
    has_video_ = true;
    report_.files[variant].encoder = header.encoder;
    report_.files[variant].size = {header.parameters->width, header.parameters->height};
  }
  headers_[variant].push_back(header);
  ends_[variant].emplace_back(0);
  last_begins_.resize(std::max(last_begins_.size(), ends_[variant].size()));
  return static_cast<int>(headers_[variant].size()) - 1;
}

int TaskOutput::AddTrackToAll(const media::TrackHeader& header) {
  int track = 0;
  for (size_t variant = 0; variant < headers_.size(); ++variant) track = AddTrack(variant, header);
  return track;
}

absl::Status TaskOutput::Open() { return writer_->Open(headers_); }

absl::Status TaskOutput::Write(size_t variant, int track, media::PacketPtr packet) {
  if (track > 0 || !has_video_) other_bytes_ += packet->size;
  if (plan_.max_size != 0 && other_bytes_ > plan_.max_size) {
    return Error(kInvalidSpec,
                 absl::StrFormat("%s cannot fit in %d bytes: its audio alone takes more. Lower the "
                                 "audio bitrate or the duration, or leave the audio out",
                                 plan_.variants[variant].file_name, plan_.max_size));
  }
  const Micros end = ToMicros(packet->pts + packet->duration, time_base(track));
  reached_ = std::max(reached_, end);
  ends_[variant][track] = std::max(ends_[variant][track], end);
  last_begins_[track] = std::max(last_begins_[track], ToMicros(packet->pts, time_base(track)));
  // The first track is the video where there is one, and that is what takes the time.
  if (track == 0 && progress_from_) {
    tracker_->SetPosition(std::max(end - *progress_from_, tracker_->position()));
  }
  if (plan_.ListsFrameTimes()) {
    std::vector<Micros>& times = report_.files[variant].frame_times;
    if (std::ssize(times) == plan::kMostListedFrames) return plan::TooManyFrames();
    const std::optional<Micros> time = media::SourceTimeOf(*packet);
    if (!time) return Error(kOutputMismatch, "a frame has lost its time");
    times.push_back(*time);
  }
  return writer_->Write(variant, track, std::move(packet));
}

Micros TaskOutput::reached(int track) const {
  Micros least = Micros::max();
  // A package's last thumbnail may lie long before its end.
  const size_t variants = ends_.size() - (plan_.package && plan_.sprites ? 1 : 0);
  for (size_t variant = 0; variant < variants; ++variant)
    least = std::min(least, ends_[variant][track]);
  return least;
}

absl::Status TaskOutput::WriteToAll(int track, const AVPacket& packet) {
  for (size_t variant = 0; variant < headers_.size(); ++variant) {
    RETURN_IF_ERROR(Write(variant, track, media::ClonePacket(packet)));
  }
  return absl::OkStatus();
}

absl::Status TaskOutput::Finish() {
  RETURN_IF_ERROR(writer_->Finish());
  for (size_t variant = 0; variant < report_.files.size(); ++variant) {
    report_.files[variant].bytes = writer_->size(variant);
  }
  report_.files.front().clips = writer_->clips();
  report_.duration = reached_;
  return absl::OkStatus();
}

}  // namespace transcoded::pipeline
