#include "codec/pipeline/piece_probe.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "codec/media/clock.h"
#include "codec/plan/track_plan.h"

namespace transcoded::pipeline {
namespace {

// Reads the times of one input's video, or else of its first sound. They count from its start.
class TimeReader {
 public:
  static absl::StatusOr<TimeReader> Open(const ProbedInput& input, const plan::SourceInfo& source,
                                         bool by_video, media::ProgressTracker& tracker) {
    const std::vector<int> sound = plan::TracksOfKind(source, plan::TrackKind::kAudio);
    const std::optional<plan::VideoInfo> video = by_video ? source.video : std::nullopt;
    if (!video && sound.empty())
      return Error(kBadInput, by_video ? "it has no video" : "it has no sound");
    if (video && !video->has_timestamps) {
      return Error(
          kBadInput,
          "it does not say when its pictures are shown, so it cannot be cut: transcode it first");
    }
    TimeReader self(source, video ? video->track : sound.front(), tracker);
    if (video) self.step_ = ToMicros(1, av_inv_q(video->frame_rate));
    ASSIGN_OR_RETURN(self.demuxer_, input.OpenAgain(source.name));
    RETURN_IF_ERROR(self.demuxer_->DistrustRestartingClock());
    if (self.demuxer_->clock_restarts())
      return Error(kBadInput, "its clock restarts, so it cannot be cut: transcode it first");
    return self;
  }

  // Before anything else.
  absl::StatusOr<TimeRange> Span() {
    constexpr int kMostReordered = 17;
    TimeRange span{Micros::max(), Micros(0)};
    TimeRange last_shown{Micros::min(), Micros(0)};
    // It moves nothing, but a demuxer's first seek must come before any reading.
    RETURN_IF_ERROR(demuxer_->SeekBefore(track_, source_.start));
    for (int64_t count = 0;; ++count) {
      if (const Micros near_end = source_.duration.value_or(Micros(0)) - media::kLongestPause;
          count == kMostReordered && near_end > span.end) {
        RETURN_IF_ERROR(demuxer_->SeekBefore(track_, source_.start + near_end));
      }
      ASSIGN_OR_RETURN(const std::optional<Timed> packet, Next());
      if (!packet) break;
      if (count < kMostReordered) first_times_.insert(packet->time.start);
      if (packet->time.start >= last_shown.start) last_shown = packet->time;
      // MP4's durations are the steps between DTS, so a B-frame may have that of an earlier pause.
      span = {std::min(span.start, packet->time.start), std::max(last_shown.end, packet->time.end)};
    }
    if (span.end <= span.start) return Error(kBadInput, "nothing in it can be played");
    span.start = std::max(span.start, Micros(0));
    return span;
  }

  // After Span. A header gives the average rate, which pauses lower, and at which a join would drop
  // frames. Zero if the first frames come no faster than that.
  int BurstRate() const {
    constexpr double kFastest = 120;
    std::vector<Micros> steps;
    std::adjacent_difference(first_times_.begin(), first_times_.end(), std::back_inserter(steps));
    if (steps.size() < 4) return 0;
    std::sort(steps.begin() + 1, steps.end());
    const Micros usual = steps[steps.size() / 2];
    return usual < step_ * 9 / 10
               ? static_cast<int>(std::lround(std::min(1 / ToSeconds(usual), kFastest)))
               : 0;
  }

  absl::StatusOr<TimeRange> Keyframes(const plan::PieceRequest& piece) {
    TimeRange cuts{source_.span.start, source_.span.end};
    const Micros start = piece.start + kRoundingSlack;
    RETURN_IF_ERROR(demuxer_->SeekBefore(track_, source_.start + start, Micros(0)));
    for (bool begun = false;;) {
      ASSIGN_OR_RETURN(const std::optional<Timed> packet, Next());
      if (!packet) return cuts;
      if (!packet->keyframe) continue;
      const Micros time = packet->time.start;
      if (!begun && time > start && passed_hidden_keyframe_) {
        return Error(
            kInvalidSpec,
            "an edit list hides the keyframe that a piece begins from, so a copy cannot be "
            "cut: choose a codec");
      }
      if (!std::exchange(begun, true) || time <= start) {
        cuts.start = time;
      } else if (!piece.end) {
        return cuts;
      } else if (time >= *piece.end - kRoundingSlack) {
        return TimeRange{cuts.start, time};
      }
    }
  }

  // A decoder that is set up for one video can go on into another only if these agree.
  std::string VideoSetup() const {
    const AVCodecParameters& video = *demuxer_->stream(track_).codecpar;
    const plan::VideoInfo& info = source_.video.value();
    const plan::Size shown = info.ShownSize();
    const media::Bytes header = media::HeaderOf(video);
    return absl::StrCat(info.codec, " ", info.pixel_format, " ", shown.width, "x", shown.height,
                        " ", av_q2d(info.shape.pixel_aspect), " ",
                        info.orientation.ClockwiseDegrees(), " ",
                        info.orientation.IsMirrored() ? "mirrored " : "",
                        std::string(header.begin(), header.end()));
  }

 private:
  struct Timed {
    TimeRange time;
    bool keyframe = false;
  };

  TimeReader(const plan::SourceInfo& source, int track, media::ProgressTracker& tracker)
      : source_(source), track_(track), tracker_(tracker) {}

  // Of the packets that are shown.
  absl::StatusOr<std::optional<Timed>> Next() {
    for (;;) {
      RETURN_IF_ERROR(tracker_.Step());
      ASSIGN_OR_RETURN(const media::PacketPtr packet, demuxer_->Read());
      if (!packet) return std::nullopt;
      const int64_t stamp = packet->pts != AV_NOPTS_VALUE ? packet->pts : packet->dts;
      if (packet->stream_index != track_ || stamp == AV_NOPTS_VALUE) continue;
      if (media::IsHidden(*packet)) {
        passed_hidden_keyframe_ = passed_hidden_keyframe_ || media::IsKeyframe(*packet);
        continue;
      }
      const AVRational time_base = demuxer_->stream(track_).time_base;
      const Micros time = ToBoundedMicros(stamp, time_base) - source_.start;
      const Micros duration = std::max(ToBoundedMicros(packet->duration, time_base), Micros(0));
      return Timed{{time, time + (duration > Micros(0) ? duration : step_)},
                   media::IsKeyframe(*packet)};
    }
  }

  const plan::SourceInfo& source_;
  int track_;
  media::ProgressTracker& tracker_;
  Micros step_{0};
  bool passed_hidden_keyframe_ = false;
  std::set<Micros> first_times_;
  std::unique_ptr<media::Demuxer> demuxer_;
};

absl::Status Measure(const ProbedInput& input, bool copied, media::ProgressTracker& tracker,
                     plan::SourceInfo& source) {
  ASSIGN_OR_RETURN(TimeReader reader,
                   TimeReader::Open(input, source, input.source.video.has_value(), tracker));
  ASSIGN_OR_RETURN(source.span, reader.Span());
  // A slide show's own rate would round a piece by many seconds.
  if (const int rate = std::max(reader.BurstRate(), 1);
      source.video && !source.video->interlaced && rate > av_q2d(source.video->frame_rate))
    source.video->frame_rate = {rate, 1};
  if (copied && source.video) source.video_setup = reader.VideoSetup();
  return absl::OkStatus();
}

}  // namespace

absl::Status MeasurePieces(std::span<const plan::PieceRequest> pieces, bool copied,
                           media::ProgressTracker& tracker, ProbedInput& input) {
  if (pieces.empty()) return absl::OkStatus();
  copied = copied && input.source.video;
  RETURN_IF_ERROR(WhileDoing("the input", Measure(input, copied, tracker, input.source)));
  for (plan::SourceInfo& source : input.source.further) {
    if (std::ranges::count(pieces, source.name, &plan::PieceRequest::input) == 0) continue;
    RETURN_IF_ERROR(WhileDoing(source.name, Measure(input, copied, tracker, source)));
  }
  input.source.keyframe_cuts.clear();
  for (const plan::PieceRequest& piece : copied ? pieces : pieces.first(0)) {
    ASSIGN_OR_RETURN(TimeReader reader, TimeReader::Open(input, input.source.Input(piece.input),
                                                         /*by_video=*/true, tracker));
    ASSIGN_OR_RETURN(input.source.keyframe_cuts.emplace_back(), reader.Keyframes(piece));
  }
  return absl::OkStatus();
}

}  // namespace transcoded::pipeline
