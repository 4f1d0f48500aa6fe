#include <algorithm>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "codec/media/subtitle_converter.h"
#include "codec/pipeline/track.h"

namespace transcoded {
namespace {

constexpr AVRational kMilliseconds{1, 1000};
// MP4 counts a cue's length, and the gap before it, in 32 bits.
constexpr Micros kLatestCue = std::chrono::hours(24 * 20);

class SubtitleTrack final : public Track {
 public:
  SubtitleTrack(const TaskContext& task, int track)
      : task_(task), stream_(task.demuxer.stream(track)) {}

  absl::Status Open(const std::string& encoder) {
    if (!encoder.empty()) {
      ASSIGN_OR_RETURN(converter_, SubtitleConverter::Open(stream_, encoder));
    }
    ASSIGN_OR_RETURN(parameters_, converter_ ? ParametersOf(converter_->context())
                                             : CopyParameters(*stream_.codecpar));
    output_track_ = task_.outputs.AddTrackToAll({parameters_.get(), kMilliseconds, &stream_});
    return absl::OkStatus();
  }

  // Cues are too far apart to wait for one past the end.
  bool IsComplete() const override { return true; }

  absl::Status Process(AVPacket& packet) override {
    const auto bounded = [&](int64_t ticks) {
      return std::clamp(ToMicros(ticks, stream_.time_base), Micros::min() / 4, Micros::max() / 4);
    };
    if (packet.pts == AV_NOPTS_VALUE) return absl::OkStatus();
    const Micros shown = bounded(packet.pts) + task_.timeline.offset;
    const Micros last = task_.plan.end.value_or(kLatestCue);
    const Micros begin = std::max(shown, Micros(0));
    const Micros end = std::min(shown + bounded(packet.duration), last);
    if (begin >= last || end < begin || (shown < begin && end == begin)) return absl::OkStatus();

    absl::StatusOr<PacketPtr> cue = converter_ ? converter_->Convert(packet) : ClonePacket(packet);
    if (Is(cue.status(), kBadInput)) {
      ++unreadable_cues_;
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(cue.status());
    if (*cue == nullptr) return absl::OkStatus();
    AVPacket& timed = **cue;
    timed.pts = timed.dts = ToTicks(begin, kMilliseconds);
    timed.duration = ToTicks(end, kMilliseconds) - timed.pts;
    timed.flags |= AV_PKT_FLAG_KEY;
    return task_.outputs.WriteToAll(output_track_, timed);
  }

  absl::Status Finish(Report& /*report*/) override {
    if (unreadable_cues_ > 0) {
      task_.notes.Add(absl::StrFormat("subtitle track %d: %d cues could not be read", stream_.index,
                                      unreadable_cues_));
    }
    return absl::OkStatus();
  }

 private:
  TaskContext task_;
  const AVStream& stream_;
  std::optional<SubtitleConverter> converter_;
  ParametersPtr parameters_;
  int output_track_ = 0;
  int64_t unreadable_cues_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Track>> OpenSubtitleTrack(const TaskContext& task,
                                                         const TrackPlan& track) {
  auto subtitles = std::make_unique<SubtitleTrack>(task, track.track);
  RETURN_IF_ERROR(subtitles->Open(track.encoder));
  return subtitles;
}

}  // namespace transcoded
