#include "codec/pipeline/pass.h"

#include "base/status_macros.h"
#include "codec/pipeline/edit.h"
#include "codec/pipeline/video_copy.h"
#include "codec/pipeline/video_track.h"

namespace transcoded::pipeline {

absl::Status SeekForDecoding(media::Demuxer& demuxer, const plan::VideoInfo& video, Micros time,
                             Micros lead) {
  // Gradual refresh mends the picture over one interval, and may not have finished within it.
  constexpr int kRefreshIntervals = 2;
  if (!video.has_timestamps) return absl::OkStatus();
  // A program stream stamps only some frames, and those just after a seek are guessed.
  if (media::IsOneOf(*demuxer.format().iformat, "mpeg")) lead = media::Demuxer::kAudioLead;
  RETURN_IF_ERROR(demuxer.SeekBefore(video.track, time, lead));
  const AVStream& stream = demuxer.stream(video.track);
  for (int step = 0; step < kRefreshIntervals; ++step) {
    ASSIGN_OR_RETURN(const AVPacket* keyframe, demuxer.PeekKeyframe(video.track));
    if (keyframe == nullptr || keyframe->pts == AV_NOPTS_VALUE) break;
    ASSIGN_OR_RETURN(const bool gradual, RefreshesGradually(stream, *keyframe));
    if (!gradual) break;
    const Micros before = ToBoundedMicros(keyframe->pts, stream.time_base) - 2 * kRoundingSlack;
    RETURN_IF_ERROR(demuxer.SeekBefore(video.track, before, Micros(0)));
  }
  return absl::OkStatus();
}

absl::Status SeekToStart(media::Demuxer& demuxer, const plan::Plan& plan) {
  if (plan.start_offset == Micros(0) || !plan.pieces.empty()) return absl::OkStatus();
  if (plan.video)
    return SeekForDecoding(demuxer, plan.video->source, plan.origin, media::Demuxer::kAudioLead);
  // A cue may begin long before the start, and last into it.
  const plan::TrackPlan& first = plan.tracks.front();
  return first.kind == plan::TrackKind::kAudio && first.input.empty()
             ? demuxer.SeekBefore(first.track, plan.origin)
             : absl::OkStatus();
}

absl::Status RunOutputs(std::span<const OutputContext> outputs, media::Demuxer& demuxer,
                        const chain::StagePlacement& placement, const PassScope& scope) {
  if (!outputs.front().plan.pieces.empty()) return RunEdit(outputs, demuxer, placement, scope);
  Tracks tracks;
  if (scope.video) {
    for (const OutputContext& context : outputs)
      RETURN_IF_ERROR(OpenCopiedVideo(context, demuxer, tracks));
    RETURN_IF_ERROR(OpenDecodedVideo(outputs, placement, scope.range, tracks));
  }
  for (const OutputContext& context : outputs) {
    if (scope.other_tracks) RETURN_IF_ERROR(OpenAudioAndSubtitles(context, tracks));
  }
  if (scope.range == nullptr) AddPauseWitness(outputs.front(), tracks);
  RETURN_IF_ERROR(RunTracks(outputs, demuxer, tracks));
  for (const OutputContext& context : outputs) WarnOfFlaws(context);
  return absl::OkStatus();
}

absl::StatusOr<Report> ExtraPass::Run(const plan::Plan& plan,
                                      std::unique_ptr<media::OutputWriter> writer) const {
  ASSIGN_OR_RETURN(const std::unique_ptr<media::Demuxer> demuxer, input.demuxer->OpenAgain());
  if (plan.start_offset > Micros(0) && demuxer->index() == nullptr)
    RETURN_IF_ERROR(demuxer->DistrustRestartingClock());
  if (seeks_like == nullptr && plan.pieces.empty() && plan.video &&
      plan.video->source.has_timestamps && plan.start_offset > Micros(0)) {
    // With no audio to allow for, a keyframe is all that need be decoded to show it.
    RETURN_IF_ERROR(SeekForDecoding(*demuxer, plan.video->source, plan.origin, Micros(0)));
  } else {
    RETURN_IF_ERROR(SeekToStart(*demuxer, seeks_like != nullptr ? *seeks_like : plan));
  }
  media::Timeline timeline = TimelineOf(input.source, plan);
  TaskOutput output(plan, std::move(writer));
  const OutputContext context{
      plan,          limits, *demuxer, timeline, output, tracker, output.report().notes,
      audio_threads, &input};
  RETURN_IF_ERROR(RunOutputs({&context, 1}, *demuxer, placement));
  RETURN_IF_ERROR(output.Finish());
  return output.report();
}

}  // namespace transcoded::pipeline
