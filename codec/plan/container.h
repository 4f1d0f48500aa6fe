#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "codec/plan/request.h"

namespace transcoded::plan {

// What a container can hold. Codecs go by FFmpeg's names.
struct ContainerRules {
  using Codecs = std::vector<std::string_view>;

  Container container;
  const char* label;
  // Null for stills, HLS and DASH.
  const char* muxer = nullptr;
  // The first is the usual one.
  std::vector<std::string_view> extensions;
  // Empty means any.
  Codecs video;
  // What players accept; copied by default.
  Codecs usual_audio;
  // What the format can also hold; copied only on request.
  Codecs other_audio;
  // libavcodec's, for audio that is encoded in no named codec.
  std::string_view audio_encoder = "aac";
  Codecs subtitles;
  // The codec to which other text subtitles are converted; empty when it holds no text.
  std::string_view text_subtitle;
  bool holds_chapters = true;
  // Parameter sets go in the header, not before each keyframe.
  bool global_header = true;

  bool HoldsVideo(std::string_view codec) const;
  bool HoldsAudio(std::string_view codec) const;
  bool PlayersAcceptAudio(std::string_view codec) const;
  bool HoldsSubtitle(std::string_view codec) const;
};

const ContainerRules& RulesOf(Container container);

// The requested container, or the one that the output's extension names, in any letter case.
absl::StatusOr<Container> ChooseContainer(const Request& request);

// Whether the container, or a name such as "talk.m4a", asks for audio alone.
bool NamesAudioFile(const Request& request, Container container);

}  // namespace transcoded::plan
