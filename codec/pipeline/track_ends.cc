#include "codec/pipeline/track_ends.h"

#include <algorithm>
#include <map>

#include "base/status_macros.h"
#include "codec/media/clock.h"
#include "codec/plan/track_plan.h"

namespace transcoded::pipeline {
namespace {

constexpr Micros kHeaderRounding = std::chrono::milliseconds(500);

// Follows one track's packets to where it ends on the output's clock.
class EndFinder {
 public:
  EndFinder(media::Timeline& timeline, AVRational time_base, std::optional<AVRational> frame_rate)
      : time_base_(time_base),
        is_video_(frame_rate.has_value()),
        clock_(timeline, time_base,
               frame_rate ? av_rescale_q(1, av_inv_q(*frame_rate), time_base) : 0) {}

  void Add(const AVPacket& packet) {
    if (media::IsHidden(packet) || (packet.dts == AV_NOPTS_VALUE && !first_delay_)) return;
    const int64_t longest = ToTicks(media::kLongestPause, time_base_);
    const int64_t stated = std::clamp<int64_t>(packet.duration, 0, longest);
    // A program stream leaves most pictures without times.
    const int64_t delay =
        packet.pts == AV_NOPTS_VALUE || packet.dts == AV_NOPTS_VALUE
            ? first_delay_.value_or(0)
            : std::clamp<int64_t>(av_sat_sub64(packet.pts, packet.dts), 0, longest);
    first_delay_ = first_delay_.value_or(delay);
    // Pictures are stored out of order, which the clock would take for leaps.
    const int64_t shown = clock_.Place(packet.dts, is_video_ ? 0 : stated) + delay;
    const int64_t length = is_video_ ? clock_.CredibleDuration(shown, stated) : stated;
    end_ = std::max(end_, ToBoundedMicros(shown + length, time_base_));
  }

  Micros end() const { return end_; }

 private:
  AVRational time_base_;
  bool is_video_;
  media::TrackClock clock_;
  // From decoding to showing.
  std::optional<int64_t> first_delay_;
  Micros end_{0};
};

}  // namespace

absl::Status MeasureEndsFromTail(media::ProgressTracker& tracker, ProbedInput& input) {
  plan::SourceInfo& source = input.source;
  if (!source.video || !source.duration || !input.demuxer->seekable() ||
      !media::IsOneOf(*input.demuxer->format().iformat, "matroska,flv,mpegts"))
    return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::unique_ptr<media::Demuxer> demuxer, input.OpenAgain());
  const Micros stated_end = source.start + *source.duration;
  RETURN_IF_ERROR(demuxer->SeekBefore(source.video->track, stated_end - media::kLongestPause));
  for (;;) {
    RETURN_IF_ERROR(tracker.Step());
    ASSIGN_OR_RETURN(const media::PacketPtr packet, demuxer->Read());
    if (!packet) return absl::OkStatus();
    const int number = packet->stream_index;
    if (packet->pts == AV_NOPTS_VALUE || number >= std::ssize(source.tracks)) continue;
    plan::TrackInfo& track = source.tracks[number];
    if (track.kind != plan::TrackKind::kVideo && track.kind != plan::TrackKind::kAudio) continue;
    const AVRational time_base = demuxer->stream(number).time_base;
    const Micros start = std::min(ToMicros(packet->pts, time_base), stated_end);
    // FLV gives a picture no duration.
    const Micros duration =
        packet->duration > 0 || number != source.video->track
            ? std::clamp(ToMicros(packet->duration, time_base), Micros(0), *source.duration)
            : ToMicros(1, av_inv_q(source.video->frame_rate));
    track.end = std::max(track.end.value_or(source.start), std::min(start + duration, stated_end));
  }
}

absl::Status MeasureEndsByReading(const plan::Request& request, media::ProgressTracker& tracker,
                                  ProbedInput& input) {
  plan::SourceInfo& source = input.source;
  std::vector<int> numbers = plan::TracksOfKind(source, plan::TrackKind::kAudio);
  if (source.video) numbers.insert(numbers.begin(), source.video->track);
  // The planner refuses a start that is out of range.
  if (numbers.empty() || !input.demuxer->seekable() ||
      (source.video && !source.video->has_timestamps) || request.start < Micros(0) ||
      request.start > kLongestTime)
    return absl::OkStatus();

  ASSIGN_OR_RETURN(const std::unique_ptr<media::Demuxer> demuxer, input.OpenAgain());
  const Micros origin = source.start + request.start;
  if (request.start > Micros(0) && !input.demuxer->clock_restarts())
    RETURN_IF_ERROR(demuxer->SeekBefore(numbers.front(), origin));
  media::Timeline timeline(origin, request.start);
  std::map<int, EndFinder> finders;
  for (const int number : numbers) {
    const bool is_video = source.video && number == source.video->track;
    finders.try_emplace(number, timeline, demuxer->stream(number).time_base,
                        is_video ? std::optional(source.video->frame_rate) : std::nullopt);
  }
  for (;;) {
    RETURN_IF_ERROR(tracker.Step());
    ASSIGN_OR_RETURN(const media::PacketPtr packet, demuxer->Read());
    if (!packet) break;
    if (const auto found = finders.find(packet->stream_index); found != finders.end())
      found->second.Add(*packet);
    if (timeline.frontier.value_or(Micros(0)) - media::kLongestPause >
        request.duration.value_or(Micros::max()))
      return absl::OkStatus();
  }
  Micros latest{0};
  for (const auto& [number, finder] : finders) latest = std::max(latest, finder.end());
  const bool was_wrong = !source.duration || timeline.leaps > 0 ||
                         request.start + latest > *source.duration + kHeaderRounding;
  for (const auto& [number, finder] : finders) {
    std::optional<Micros>& end = source.tracks[number].end;
    if (finder.end() > Micros(0) && (was_wrong || !end)) end = origin + finder.end();
  }
  if (was_wrong && latest > Micros(0)) source.duration = request.start + latest;
  return absl::OkStatus();
}

}  // namespace transcoded::pipeline
