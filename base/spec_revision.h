#pragma once

#include <algorithm>

#include "base/errors.h"
#include "transcode/v1/service.pb.h"

namespace transcoded {

// See ListDevicesResponse. Raised when a request gains a field that must not be ignored.
inline constexpr int kSpecRevision = 5;

// The least revision that a daemon must know to run these rightly.
inline int RevisionOf(const transcode::v1::TranscodeSpec& spec) {
  namespace v1 = transcode::v1;
  if (spec.has_retention() || spec.packaging().low_latency()) return 5;
  if (spec.crop_auto() || spec.clip_by_shot() || spec.frame_count() != 0 || spec.score() ||
      !spec.reference().empty() || spec.max_size_bytes() != 0 || spec.keep_metadata() ||
      spec.only_if_smaller() || !spec.skip_codecs().empty() ||
      spec.container() >= v1::CONTAINER_NPY ||
      std::ranges::any_of(spec.renditions(), &v1::Rendition::has_target_vmaf)) {
    return 4;
  }
  const auto is_vp9 = [](const auto& video) { return video.codec() == v1::VIDEO_CODEC_VP9; };
  const v1::AudioSpec& audio = spec.audio();
  if (spec.has_end() || spec.rotate() != 0 || spec.has_subtitles() || spec.has_poster_time() ||
      spec.poster_auto() || spec.has_sprite_interval() || spec.has_clip_duration() ||
      !spec.pieces().empty() || spec.has_fade() || spec.packaging().iframe_playlists() ||
      !spec.overlays().empty() || !audio.input().empty() || !audio.languages().empty() ||
      audio.sample_rate() != 0 || audio.loudness() != 0 || spec.container() >= v1::CONTAINER_MP3 ||
      std::ranges::any_of(spec.renditions(), is_vp9) ||
      std::ranges::any_of(spec.ladder().rungs(), is_vp9)) {
    return 3;
  }
  const auto is_tuned = [](const v1::Rendition& video) {
    return video.encoder() != v1::ENCODER_UNSPECIFIED || !video.tune().empty();
  };
  return spec.strict() || spec.program() != 0 || !audio.groups().empty() ||
                 std::ranges::any_of(spec.renditions(), is_tuned)
             ? 1
             : 0;
}

inline int RevisionOf(const transcode::v1::TranscodeStart& start) {
  int revision = std::max(RevisionOf(start.spec()), start.inputs().empty() ? 0 : 3);
  for (const auto& output : start.also())
    revision = std::max({revision, 2, RevisionOf(output.spec())});
  return revision;
}

inline absl::Status DaemonTooOld() {
  return Error(kInvalidSpec,
               "the daemon is too old for this request, and would ignore part of it: upgrade it");
}

}  // namespace transcoded
