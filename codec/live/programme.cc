#include "codec/live/programme.h"

#include "base/status_macros.h"

namespace transcoded {
namespace {

constexpr const char* kDoing = "describing the source";

absl::Status CopyStream(const AVStream& from, AVFormatContext& format) {
  AVStream& to = *Allocated(avformat_new_stream(&format, nullptr));
  to.time_base = from.time_base;
  to.disposition = from.disposition;
  RETURN_IF_ERROR(CheckAv(avcodec_parameters_copy(to.codecpar, from.codecpar), kDoing));
  for (const auto type : StreamSideDataTypes(from)) {
    const Bytes data = StreamSideData(from, type);
    if (!data.empty() && StreamSideData(to, type).empty()) AddStreamSideData(to, type, data);
  }
  return CheckAv(av_dict_copy(&to.metadata, from.metadata, 0), kDoing);
}

}  // namespace

absl::StatusOr<std::unique_ptr<const Programme>> Programme::Create(
    Planned planned, const AVFormatContext& source, const std::vector<TrackHeader>& tracks) {
  std::unique_ptr<Programme> programme(new Programme(std::move(planned)));
  AVFormatContext& copy = *programme->source_;
  RETURN_IF_ERROR(CheckAv(av_dict_copy(&copy.metadata, source.metadata, 0), kDoing));
  for (const AVStream* stream : std::span(source.streams, source.nb_streams)) {
    RETURN_IF_ERROR(CopyStream(*stream, copy));
  }
  for (TrackHeader track : tracks) {
    ASSIGN_OR_RETURN(programme->parameters_.emplace_back(), CopyParameters(*track.parameters));
    track.parameters = programme->parameters_.back().get();
    track.source = copy.streams[track.source->index];
    programme->tracks_.push_back(std::move(track));
  }
  return programme;
}

std::vector<int> Programme::EncodedOutputs() const {
  std::vector<int> outputs;
  for (int output = 0; output < std::ssize(plan().outputs); ++output) {
    if (plan().outputs[output].rendition) outputs.push_back(output);
  }
  return outputs;
}

}  // namespace transcoded
