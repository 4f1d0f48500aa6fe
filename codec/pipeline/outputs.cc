#include "codec/pipeline/outputs.h"

#include <algorithm>

#include "base/status_macros.h"

namespace transcoded {

int Outputs::AddTrack(size_t output, const TrackHeader& header) {
  headers_[output].push_back(header);
  return static_cast<int>(headers_[output].size()) - 1;
}

int Outputs::AddTrackToAll(const TrackHeader& header) {
  int track = 0;
  for (size_t output = 0; output < headers_.size(); ++output) track = AddTrack(output, header);
  return track;
}

absl::Status Outputs::Open(Destination& destination, const AVFormatContext& source) {
  for (size_t output = 0; output < headers_.size(); ++output) {
    ASSIGN_OR_RETURN(std::unique_ptr<ByteSink> sink,
                     destination.Create(plan_.outputs[output].file_name));
    ASSIGN_OR_RETURN(muxers_.emplace_back(),
                     Muxer::Open(std::move(sink), plan_, source, headers_[output]));
  }
  return absl::OkStatus();
}

absl::Status Outputs::Write(size_t output, int track, PacketPtr packet) {
  const Micros end = ToMicros(packet->pts + packet->duration, headers_[output][track].time_base);
  reached_ = std::max(reached_, end);
  // The first track is the video where there is one, and that is what takes the time.
  if (track == 0) monitor_.SetPosition(std::max(end, monitor_.position()));
  return muxers_[output]->Write(track, std::move(packet));
}

absl::Status Outputs::WriteToAll(int track, const AVPacket& packet) {
  for (size_t output = 0; output < muxers_.size(); ++output) {
    RETURN_IF_ERROR(Write(output, track, ClonePacket(packet)));
  }
  return absl::OkStatus();
}

absl::Status Outputs::Finish() {
  for (const std::unique_ptr<Muxer>& muxer : muxers_) RETURN_IF_ERROR(muxer->Finish());
  return absl::OkStatus();
}

}  // namespace transcoded
