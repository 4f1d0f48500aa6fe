#include "server/common/codec_proto/from_proto.h"

#include "base/status_macros.h"

namespace transcoded::codec_proto {

absl::StatusOr<pipeline::JobDescription> JobOf(const OutputRequests& outputs,
                                               const plan::Limits& limits,
                                               const transcode::store::Analysis& analysis) {
  pipeline::JobDescription job{.limits = limits};
  for (const auto& output : outputs) {
    ASSIGN_OR_RETURN(job.requests.emplace_back(), plan::ParseSpec(output.spec(), output.name()));
  }
  if (!analysis.has_index()) return job;
  const auto& stored = analysis.index();
  plan::TsIndex& index = job.analysis.index.emplace();
  index.duration = Micros(stored.duration_us());
  index.leaps = stored.leaps();
  for (const auto& anchor : stored.anchors()) {
    index.anchors.push_back({anchor.track(), anchor.position(), anchor.stamp(), anchor.time()});
  }
  for (const auto& keyframe : stored.keyframes()) {
    index.keyframes.push_back({keyframe.position(), keyframe.time()});
  }
  return job;
}

pipeline::TaskScope ScopeOf(const transcode::worker::RunTask& task, media::Folder* parts) {
  if (task.has_video_part()) {
    const auto& part = task.video_part();
    return pipeline::VideoPart{part.file_name(), Micros(part.begin_us()), Micros(part.end_us())};
  }
  if (task.has_audio_part()) return pipeline::AudioPart{task.audio_part().file_name()};
  if (!task.has_join()) return pipeline::WholeJob{};
  const auto& video = task.join().video_parts();
  return pipeline::JoinOfParts{parts, {video.begin(), video.end()}, task.join().audio_part()};
}

on_demand::Excerpt ExcerptOf(const transcode::worker::Excerpt& excerpt) {
  return {.stream = static_cast<size_t>(excerpt.stream()),
          .copied = excerpt.copied(),
          .number = excerpt.number(),
          .range = {Micros(excerpt.begin_us()), Micros(excerpt.end_us())},
          .last = excerpt.last(),
          .file_name = excerpt.file_name()};
}

nvidia::Verdicts VerdictsOf(const transcode::worker::Verdicts& given) {
  nvidia::Verdicts verdicts;
  for (const auto& verdict : given.verdicts()) verdicts[verdict.feature()] = verdict.works();
  return verdicts;
}

plan::Limits LimitsOf(const transcode::worker::Limits& limits) {
  return {limits.max_picture_side(), limits.max_tracks(), limits.max_renditions()};
}

}  // namespace transcoded::codec_proto
