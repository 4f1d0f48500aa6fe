#include <algorithm>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "codec/media/cue_flattener.h"
#include "codec/pipeline/track.h"

namespace transcoded::pipeline {
namespace {

constexpr AVRational kMilliseconds{1, 1000};

class SubtitleTrack final : public Track {
 public:
  SubtitleTrack(const OutputContext& context, int track)
      : context_(context), stream_(context.demuxer.stream(track)) {}

  absl::Status Open(const std::string& encoder) {
    if (!encoder.empty()) {
      ASSIGN_OR_RETURN(converter_, media::SubtitleConverter::Open(stream_, encoder));
      // A live cue cannot wait to see what overlaps it.
      if (encoder == "mov_text" && !context_.plan.live) {
        flattener_.emplace(std::bind_front(&SubtitleTrack::Encode, this, std::ref(*converter_)));
      }
    }
    ASSIGN_OR_RETURN(parameters_, converter_ ? media::ParametersOf(converter_->context())
                                             : media::CopyParameters(*stream_.codecpar));
    output_track_ = context_.output.AddTrackToAll({parameters_.get(), kMilliseconds, &stream_});
    return absl::OkStatus();
  }

  // Cues are too far apart to wait for one past the end.
  bool IsComplete() const override { return true; }

  absl::Status Process(AVPacket& packet) override {
    const auto bounded = [&](int64_t ticks) { return ToBoundedMicros(ticks, stream_.time_base); };
    // A hidden cue at the start may last into what is shown; a later one was cut out.
    if (packet.pts == AV_NOPTS_VALUE || (begun_ && media::IsHidden(packet)))
      return absl::OkStatus();
    begun_ = !media::IsHidden(packet);
    const Micros shown = bounded(packet.pts) + context_.timeline.offset;
    const Micros last = context_.plan.end.value_or(kLatestCue);
    const Micros begin = std::max(shown, Micros(0));
    const Micros end = std::min(shown + bounded(packet.duration), last);
    if (begin >= last || end < begin || (shown < begin && end == begin)) return absl::OkStatus();

    ASSIGN_OR_RETURN(const media::PacketPtr repaired,
                     media::RepairCueText(stream_.codecpar->codec_id, packet));
    if (repaired) ++repaired_cues_;
    AVPacket& source = repaired ? *repaired : packet;
    media::Cue cue{ToTicks(begin, kMilliseconds), ToTicks(end, kMilliseconds)};
    if (!converter_) return Write(source, cue);
    absl::StatusOr<media::CueLines> lines = converter_->Decode(source);
    if (!lines.ok()) return CountIfUnreadable(lines.status());
    cue.lines = *std::move(lines);
    return flattener_ ? flattener_->Add(std::move(cue)) : Encode(*converter_, cue);
  }

  absl::Status AdvanceTo(Micros time) override {
    return flattener_ ? flattener_->AdvanceTo(ToTicks(time, kMilliseconds)) : absl::OkStatus();
  }

  absl::Status Finish() override {
    RETURN_IF_ERROR(AdvanceTo(Micros::max() / 2));
    if (unreadable_cues_ > 0) {
      context_.notes.Warn(plan::Warning::kInputDamaged,
                          absl::StrFormat("subtitle track %d: %d cues could not be read",
                                          stream_.index, unreadable_cues_));
    }
    if (repaired_cues_ > 0) {
      context_.notes.Warn(
          plan::Warning::kSubtitleTextReplaced,
          absl::StrFormat("subtitle track %d: %d cues are not UTF-8, so some of their "
                          "letters were replaced",
                          stream_.index, repaired_cues_));
    }
    if (flattener_ && flattener_->lost_cues() > 0) {
      context_.notes.Warn(
          plan::Warning::kTrackDropped,
          absl::StrFormat("subtitle track %d: %d cues were dropped, as MP4 cannot show "
                          "so many at once",
                          stream_.index, flattener_->lost_cues()));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Encode(media::SubtitleConverter& converter, const media::Cue& cue) {
    const absl::StatusOr<media::PacketPtr> packet = converter.Encode(cue.lines);
    if (!packet.ok()) return CountIfUnreadable(packet.status());
    return *packet ? Write(**packet, cue) : absl::OkStatus();
  }

  absl::Status Write(AVPacket& packet, const media::Cue& times) {
    packet.pts = packet.dts = times.begin;
    packet.duration = times.end - times.begin;
    packet.flags |= AV_PKT_FLAG_KEY;
    return context_.output.WriteToAll(output_track_, packet);
  }

  absl::Status CountIfUnreadable(const absl::Status& failure) {
    if (!Is(failure, kBadInput)) return failure;
    ++unreadable_cues_;
    return absl::OkStatus();
  }

  OutputContext context_;
  const AVStream& stream_;
  std::optional<media::SubtitleConverter> converter_;
  std::optional<media::CueFlattener> flattener_;
  media::ParametersPtr parameters_;
  int output_track_ = 0;
  int64_t unreadable_cues_ = 0;
  int64_t repaired_cues_ = 0;
  bool begun_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Track>> OpenSubtitleTrack(const OutputContext& context,
                                                         const plan::TrackPlan& track) {
  auto subtitles = std::make_unique<SubtitleTrack>(context, track.track);
  RETURN_IF_ERROR(subtitles->Open(track.encoder));
  return subtitles;
}

}  // namespace transcoded::pipeline
