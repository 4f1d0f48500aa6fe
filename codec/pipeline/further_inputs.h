#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>

#include "codec/graphics/image.h"
#include "codec/media/demuxer.h"

namespace transcoded::pipeline {

// By name. They are borrowed.
using NamedBytes = std::map<std::string, media::ByteSource*>;

// Those of the requests' overlays. A failure names its input.
absl::StatusOr<graphics::Images> ReadImages(std::span<const plan::Request> requests,
                                            const NamedBytes& files);

// A job's inputs other than the main one, each read as what its requests take it for. Used by one
// thread.
class FurtherInputs {
 public:
  // Adds to `source` what planning must know of them. A failure names its input.
  static absl::StatusOr<FurtherInputs> Open(std::span<const plan::Request> requests,
                                            const NamedBytes& files, const plan::Limits& limits,
                                            media::Demuxer::Probing probing,
                                            plan::SourceInfo& source);

  // Of video, sound or subtitles, at its beginning. None stays open, since there may be hundreds.
  absl::StatusOr<std::unique_ptr<media::Demuxer>> OpenDemuxer(const std::string& name) const;
  const graphics::Images& images() const { return images_; }

 private:
  struct Input {
    media::ByteSource* bytes = nullptr;
    // Set for subtitles, and then `bytes` is `text`.
    std::optional<plan::SubtitleFile> subtitles;
    std::unique_ptr<media::ByteSource> text;
  };

  absl::Status Add(const std::string& name, const plan::SubtitleFile* subtitles,
                   const NamedBytes& files, plan::SourceInfo& source);

  plan::Limits limits_;
  media::Demuxer::Probing probing_{};
  std::map<std::string, Input> inputs_;
  graphics::Images images_;
};

}  // namespace transcoded::pipeline
