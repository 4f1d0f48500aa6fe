#include "codec/pipeline/further_inputs.h"

#include <algorithm>

#include "base/status_macros.h"
#include "codec/media/probe.h"
#include "codec/media/subtitle_file.h"

namespace transcoded::pipeline {
namespace {

// Of all the overlays together, which every task holds.
constexpr size_t kMostOverlayPixels = size_t{32} << 20;

absl::StatusOr<media::ByteSource*> Find(const NamedBytes& files, const std::string& name) {
  const auto found = files.find(name);
  if (found == files.end())
    return Error(kInvalidSpec, "the request has no input named \"" + name + "\"");
  return found->second;
}

}  // namespace

absl::StatusOr<graphics::Images> ReadImages(std::span<const plan::Request> requests,
                                            const NamedBytes& files) {
  graphics::Images images;
  size_t pixels = 0;
  for (const plan::Request& request : requests) {
    for (const plan::Overlay& overlay : request.overlays) {
      if (images.contains(overlay.input)) continue;
      ASSIGN_OR_RETURN(media::ByteSource* const file, Find(files, overlay.input));
      absl::StatusOr<graphics::Image> image = graphics::ReadImage(*file);
      RETURN_IF_ERROR(WhileDoing(overlay.input, image.status()));
      pixels += image->pixels.size();
      if (pixels > kMostOverlayPixels)
        return Error(kInputOverLimit, "the overlays have more than 32 megapixels together");
      images.emplace(overlay.input, *std::move(image));
    }
  }
  return images;
}

absl::StatusOr<FurtherInputs> FurtherInputs::Open(std::span<const plan::Request> requests,
                                                  const NamedBytes& files,
                                                  const plan::Limits& limits,
                                                  media::Demuxer::Probing probing,
                                                  plan::SourceInfo& source) {
  FurtherInputs self;
  self.limits_ = limits;
  self.probing_ = probing;
  source.further.clear();
  ASSIGN_OR_RETURN(self.images_, ReadImages(requests, files));
  for (const plan::Request& request : requests) {
    for (const plan::SubtitleFile& file : request.subtitles.AllFiles())
      RETURN_IF_ERROR(self.Add(file.input, &file, files, source));
    for (const plan::PieceRequest& piece : request.pieces) {
      if (!piece.input.empty()) RETURN_IF_ERROR(self.Add(piece.input, nullptr, files, source));
    }
    if (!request.audio.input.empty())
      RETURN_IF_ERROR(self.Add(request.audio.input, nullptr, files, source));
    if (!request.reference.empty())
      RETURN_IF_ERROR(self.Add(request.reference, nullptr, files, source));
  }
  return self;
}

absl::Status FurtherInputs::Add(const std::string& name, const plan::SubtitleFile* subtitles,
                                const NamedBytes& files, plan::SourceInfo& source) {
  if (const auto known = inputs_.find(name); known != inputs_.end()) {
    const std::optional<plan::SubtitleFile>& first = known->second.subtitles;
    if (subtitles != nullptr ? first == *subtitles : !first) return absl::OkStatus();
    return Error(kInvalidSpec,
                 name + " is used in two different ways: list it twice among the inputs");
  }
  Input& input = inputs_[name];
  ASSIGN_OR_RETURN(input.bytes, Find(files, name));
  const auto probe = [&]() -> absl::Status {
    if (subtitles != nullptr) {
      input.subtitles = *subtitles;
      ASSIGN_OR_RETURN(input.text, media::ReadSubtitleFile(*input.bytes, subtitles->encoding));
      input.bytes = input.text.get();
    }
    ASSIGN_OR_RETURN(const std::unique_ptr<media::Demuxer> demuxer, OpenDemuxer(name));
    ASSIGN_OR_RETURN(const AVPacket* first, demuxer->Peek(0));
    if (subtitles != nullptr && first == nullptr)
      return Error(kBadInput, "it has no cue that can be read");
    const Micros first_cue =
        subtitles != nullptr ? ToMicros(first->pts, demuxer->stream(0).time_base) : Micros(0);
    ASSIGN_OR_RETURN(plan::SourceInfo info, media::Probe(*demuxer, limits_));
    info.name = name;
    info.first_cue = first_cue;
    // Its times are those of the main input, wherever its first cue lies.
    if (subtitles != nullptr) info.start = Micros(0);
    source.further.push_back(std::move(info));
    return absl::OkStatus();
  };
  return WhileDoing(name, probe());
}

absl::StatusOr<std::unique_ptr<media::Demuxer>> FurtherInputs::OpenDemuxer(
    const std::string& name) const {
  const Input& input = inputs_.at(name);
  ASSIGN_OR_RETURN(
      std::unique_ptr<media::Demuxer> demuxer,
      media::Demuxer::Open(*input.bytes, limits_,
                           input.subtitles ? media::Demuxer::Probing::kSubtitleFile : probing_));
  if (input.subtitles) {
    RETURN_IF_ERROR(demuxer->LabelSubtitles(input.subtitles->language, input.subtitles->forced));
  } else {
    RETURN_IF_ERROR(media::CorrectAudioDescriptions(*demuxer));
  }
  return demuxer;
}

}  // namespace transcoded::pipeline
