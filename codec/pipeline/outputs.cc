#include "codec/pipeline/outputs.h"

#include <algorithm>

#include "base/status_macros.h"

namespace transcoded {

Outputs::Outputs(const Plan& plan, std::unique_ptr<OutputWriter> writer, ProgressTracker& tracker,
                 std::optional<Micros> progress_from)
    : writer_(std::move(writer)),
      tracker_(tracker),
      progress_from_(progress_from),
      headers_(plan.outputs.size()),
      ends_(plan.outputs.size()) {
  for (const OutputPlan& output : plan.outputs) files_.push_back({output.file_name});
}

int Outputs::AddTrack(size_t output, const TrackHeader& header) {
  if (header.parameters->codec_type == AVMEDIA_TYPE_VIDEO) {
    files_[output].encoder = header.encoder;
    files_[output].size = {header.parameters->width, header.parameters->height};
  }
  headers_[output].push_back(header);
  ends_[output].emplace_back(0);
  return static_cast<int>(headers_[output].size()) - 1;
}

int Outputs::AddTrackToAll(const TrackHeader& header) {
  int track = 0;
  for (size_t output = 0; output < headers_.size(); ++output) track = AddTrack(output, header);
  return track;
}

absl::Status Outputs::Open() { return writer_->Open(headers_); }

absl::Status Outputs::Write(size_t output, int track, PacketPtr packet) {
  const Micros end = ToMicros(packet->pts + packet->duration, time_base(track));
  reached_ = std::max(reached_, end);
  ends_[output][track] = std::max(ends_[output][track], end);
  // The first track is the video where there is one, and that is what takes the time.
  if (track == 0 && progress_from_) {
    tracker_.SetPosition(std::max(end - *progress_from_, tracker_.position()));
  }
  return writer_->Write(output, track, std::move(packet));
}

Micros Outputs::reached(int track) const {
  Micros least = Micros::max();
  for (const std::vector<Micros>& ends : ends_) least = std::min(least, ends[track]);
  return least;
}

absl::Status Outputs::WriteToAll(int track, const AVPacket& packet) {
  for (size_t output = 0; output < headers_.size(); ++output) {
    RETURN_IF_ERROR(Write(output, track, ClonePacket(packet)));
  }
  return absl::OkStatus();
}

absl::Status Outputs::Finish(Report& report) {
  RETURN_IF_ERROR(writer_->Finish());
  for (size_t output = 0; output < files_.size(); ++output) {
    files_[output].bytes = writer_->size(output);
  }
  report.files = files_;
  report.duration = reached_;
  return absl::OkStatus();
}

}  // namespace transcoded
