#include "codec/on_demand/excerpt.h"

#include <algorithm>

#include "base/status_macros.h"
#include "codec/graphics/cue_reader.h"
#include "codec/on_demand/remux.h"
#include "codec/on_demand/source.h"
#include "codec/package/lone_segment.h"
#include "codec/package/webvtt.h"
#include "codec/pipeline/input_cache.h"
#include "codec/plan/part_plan.h"

namespace transcoded::on_demand {
namespace {

using Kind = plan::StreamChoice::Kind;

// The encoder's choices settle in the run-up, so that its packets fit those of the segment before.
constexpr int64_t kAacFrame = 1024;
constexpr int64_t kRunUp = 16 * kAacFrame;
constexpr int64_t kRunOut = 4 * kAacFrame;
// The deinterlacer needs the frame before the first.
constexpr Micros kInterlacedLead = std::chrono::milliseconds(100);

// Ends the reading of subtitles, which are too far apart to do that themselves.
class EndOfReading final : public pipeline::Track {
 public:
  EndOfReading(AVRational time_base, Micros end) : time_base_(time_base), end_(end) {}

  absl::Status Process(AVPacket& packet) override {
    complete_ |= packet.pts != AV_NOPTS_VALUE && ToBoundedMicros(packet.pts, time_base_) > end_;
    return absl::OkStatus();
  }
  bool IsComplete() const override { return complete_; }
  absl::Status Finish() override { return absl::OkStatus(); }

 private:
  AVRational time_base_;
  Micros end_;
  bool complete_ = false;
};

class ExcerptMaker {
 public:
  ExcerptMaker(const pipeline::ProbedInput& input, const pipeline::JobDescription& job,
               const Excerpt& excerpt, media::Destination& destination,
               const chain::StagePlacement& placement, media::ProgressTracker& tracker)
      : input_(input),
        demuxer_(*input.demuxer),
        job_(job),
        excerpt_(excerpt),
        destination_(destination),
        placement_(placement),
        tracker_(tracker) {}

  absl::StatusOr<pipeline::Report> Make(const plan::Plan& whole, plan::StreamChoice stream) {
    if (stream.kind == Kind::kSprites) return MakeSheet(whole);
    plan::Plan plan = plan::PlanOfStream(whole, stream);
    if (stream.kind == Kind::kAudio) return EncodeAudio(plan);
    if (stream.kind == Kind::kSubtitles) return ConvertCues(plan);
    return excerpt_.copied ? CopyVideo(plan) : EncodeVideo(plan);
  }

 private:
  std::unique_ptr<media::OutputWriter> SegmentWriter(Micros origin, TimeRange range) const {
    return package::MakeLoneSegmentWriter(
        {excerpt_.file_name, excerpt_.number, origin, range, excerpt_.last}, destination_);
  }

  absl::StatusOr<pipeline::Report> CopyVideo(const plan::Plan& plan) {
    const auto [begin, end] = excerpt_.range;
    Reading reading(input_, plan, job_.limits, tracker_, SegmentWriter({}, excerpt_.range));
    RETURN_IF_ERROR(RemuxRange(reading.context(), demuxer_, begin,
                               excerpt_.last ? std::nullopt : std::optional(end)));
    return reading.Finish();
  }

  absl::StatusOr<pipeline::Report> EncodeVideo(plan::Plan& plan) {
    const plan::VideoPlan& video = plan.video.value();
    const Micros begin = excerpt_.range.start;
    if (!excerpt_.last) plan.end = std::max(excerpt_.range.end, begin + 2 * kRoundingSlack);
    pipeline::PartRange range{.time_base = video.decoded_time_base,
                              .begin = ToTicks(begin, video.decoded_time_base),
                              .stands_alone = true};
    if (video.source.has_timestamps) {
      RETURN_IF_ERROR(demuxer_.SeekBefore(video.source.track, plan.origin + begin + kRoundingSlack,
                                          video.source.interlaced ? kInterlacedLead : Micros(0)));
    }
    Reading reading(input_, plan, job_.limits, tracker_, SegmentWriter({}, excerpt_.range));
    RETURN_IF_ERROR(
        pipeline::RunOutputs({&reading.context(), 1}, demuxer_, placement_, {.range = &range}));
    return reading.Finish();
  }

  // All segments share one grid of packets.
  absl::StatusOr<pipeline::Report> EncodeAudio(plan::Plan& plan) {
    plan::TrackPlan& track = plan.tracks.front();
    const auto time_of = [&](int64_t sample) { return ToMicros(sample, {1, track.sample_rate}); };
    const auto sample_at = [&](Micros time) { return ToTicks(time, {1, track.sample_rate}); };
    const auto on_grid = [&](Micros time) {
      return (sample_at(time) + kAacFrame / 2) / kAacFrame * kAacFrame;
    };
    const int64_t begin = on_grid(excerpt_.range.start);
    const int64_t end = excerpt_.last ? sample_at(excerpt_.range.end) : on_grid(excerpt_.range.end);
    const int64_t from = std::max<int64_t>(begin - kRunUp, 0);
    plan.start_offset += time_of(from);
    plan.origin += time_of(from);
    plan.end = plan.picture_end = time_of(end + (excerpt_.last ? 0 : kRunOut) - from);
    track.from_zero = true;
    track.seams = {begin - from, excerpt_.last ? std::nullopt : std::optional(end - from)};
    if (track.input.empty()) RETURN_IF_ERROR(demuxer_.SeekBefore(SeekingTrack(track), plan.origin));
    Reading reading(input_, plan, job_.limits, tracker_,
                    SegmentWriter(time_of(from), {time_of(begin), time_of(end)}));
    RETURN_IF_ERROR(pipeline::RunOutputs({&reading.context(), 1}, demuxer_, placement_));
    return reading.Finish();
  }

  // Only MP4 has an index of every track.
  bool IndexesAllTracks() const { return media::IsOneOf(*demuxer_.format().iformat, "mov"); }

  int SeekingTrack(const plan::TrackPlan& track) const {
    const std::optional<plan::VideoInfo>& video = input_.source.video;
    return video && video->has_timestamps && !IndexesAllTracks() ? video->track : track.track;
  }

  absl::StatusOr<pipeline::Report> ConvertCues(const plan::Plan& plan) {
    Reading reading(
        input_, plan, job_.limits, tracker_,
        package::MakeCueSegmentWriter(excerpt_.file_name, excerpt_.range, destination_));
    const plan::TrackPlan& track = plan.tracks.front();
    pipeline::Tracks tracks;
    RETURN_IF_ERROR(pipeline::OpenTrack(reading.context(), track, tracks));
    if (const int clock = SeekingTrack(track); track.input.empty() && clock != track.track) {
      RETURN_IF_ERROR(demuxer_.SeekBefore(
          clock, plan.origin + excerpt_.range.start - graphics::CueReader::kLookBack));
      tracks.emplace(clock, std::make_unique<EndOfReading>(
                                demuxer_.stream(clock).time_base,
                                plan.origin + excerpt_.range.end + media::kLongestPause));
    }
    RETURN_IF_ERROR(pipeline::RunTracks({&reading.context(), 1}, demuxer_, tracks));
    return reading.Finish();
  }

  absl::StatusOr<pipeline::Report> MakeSheet(const plan::Plan& whole) {
    plan::SourceInfo source = input_.source;
    // The listings have measured the end, which the header may put too early.
    source.duration.reset();
    ASSIGN_OR_RETURN(
        plan::Plan plan,
        plan::MakePlan(source, plan::SpriteRequest(job_.requests.front(), whole, excerpt_.range),
                       job_.limits));
    plan.expected_duration = plan.end;
    plan::SpritePlan& sprites = plan.sprites.value();
    sprites.sheet_pattern = whole.sprites.value().sheet_pattern;
    sprites.first_sheet = excerpt_.number;
    // A part skips the pictures that no thumbnail needs, if the input lets it.
    if (plan::IsSplittable(source, plan) && !plan::NeedsIndexToSplit(source)) {
      absl::StatusOr<pipeline::Report> skipping = DrawSheet(plan, /*stands_alone=*/false);
      if (!Is(skipping.status(), kCannotSplit)) return skipping;
    }
    return DrawSheet(plan, /*stands_alone=*/true);
  }

  absl::StatusOr<pipeline::Report> DrawSheet(const plan::Plan& plan, bool stands_alone) {
    const plan::VideoPlan& video = plan.video.value();
    if (video.source.has_timestamps)
      RETURN_IF_ERROR(demuxer_.SeekBefore(video.source.track, plan.origin, Micros(0)));
    const pipeline::PartRange range{.time_base = video.decoded_time_base,
                                    .stands_alone = stands_alone};
    Reading reading(input_, plan, job_.limits, tracker_,
                    pipeline::MakeFileWriter(plan, destination_, demuxer_.format()));
    RETURN_IF_ERROR(
        pipeline::RunOutputs({&reading.context(), 1}, demuxer_, placement_, {.range = &range}));
    return reading.Finish();
  }

  const pipeline::ProbedInput& input_;
  media::Demuxer& demuxer_;
  const pipeline::JobDescription& job_;
  const Excerpt& excerpt_;
  media::Destination& destination_;
  const chain::StagePlacement& placement_;
  media::ProgressTracker& tracker_;
};

}  // namespace

absl::StatusOr<pipeline::Report> MakeExcerpt(media::ByteSource& bytes,
                                             media::Destination& destination,
                                             const pipeline::JobDescription& job,
                                             const chain::StagePlacement& placement,
                                             media::ProgressTracker& tracker,
                                             const Excerpt& excerpt) {
  pipeline::InputCache& cache = pipeline::InputCache::Get();
  const std::string key = pipeline::InputCache::KeyOf(bytes, job);
  pipeline::ProbedInput input = cache.Take(key, bytes).value_or(pipeline::ProbedInput{});
  const bool was_kept = input.demuxer != nullptr;
  RETURN_IF_ERROR(OpenInputs(bytes, job, input));
  ASSIGN_OR_RETURN(const plan::Plan plan,
                   plan::PlanOnDemand(input.source, job.requests.front(), job.limits));
  const std::vector<plan::StreamChoice> streams = plan::StreamsOf(plan);
  if (excerpt.stream >= streams.size()) return Error(kInternal, "the plan has no such stream");
  const plan::StreamChoice stream = streams[excerpt.stream];
  // One that was kept ignores every track but the video.
  if (was_kept && stream.kind != Kind::kVideo) {
    ASSIGN_OR_RETURN(input.demuxer, input.OpenAgain());
  }
  ASSIGN_OR_RETURN(
      pipeline::Report report,
      ExcerptMaker(input, job, excerpt, destination, placement, tracker).Make(plan, stream));
  if (const std::optional<plan::VideoInfo>& video = input.source.video;
      !key.empty() && stream.kind == Kind::kVideo && video &&
      input.demuxer->SeeksRepeatably(video->track) &&
      !input.demuxer->StructureOf(video->track).several_edits) {
    input.further = {};
    cache.Put(key, std::move(input));
  }
  return report;
}

}  // namespace transcoded::on_demand
