#include <algorithm>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "codec/pipeline/pass.h"
#include "codec/pipeline/track.h"

namespace transcoded::pipeline {
namespace {

// A packet or a picture lasts less long than this.
constexpr Micros kSlack = std::chrono::milliseconds(500);

// One track of an output, as if its further input were the task's only one.
plan::Plan PlanOfSidecar(const plan::Plan& output, const plan::SourceInfo& input,
                         plan::TrackPlan track) {
  track.input.clear();
  return {.container = output.container,
          .start_offset = output.start_offset,
          .origin = input.start + output.start_offset,
          .end = output.picture_end,
          .tracks = {std::move(track)}};
}

class Sidecar final : public Track {
 public:
  Sidecar(const OutputContext& main, const plan::TrackPlan& track,
          std::unique_ptr<media::Demuxer> demuxer)
      : main_(main),
        name_(track.input),
        plan_(PlanOfSidecar(main.plan, main.input->source.Input(name_), track)),
        demuxer_(std::move(demuxer)),
        timeline_(TimelineOf(main.input->source.Input(name_), plan_)) {}

  absl::Status Open() {
    if (plan_.start_offset > Micros(0)) RETURN_IF_ERROR(demuxer_->DistrustRestartingClock());
    RETURN_IF_ERROR(SeekToStart(*demuxer_, plan_));
    RETURN_IF_ERROR(OpenTrack(Context(), plan_.tracks.front(), readers_));
    for (int track = 0; track < demuxer_->track_count(); ++track) {
      if (!readers_.contains(track) && demuxer_->RoleOf(track) == plan::TrackRole::kOwn)
        demuxer_->Ignore(track);
    }
    return absl::OkStatus();
  }

  absl::Status Process(AVPacket& /*packet*/) override {
    return Error(kInternal, "a sidecar was given a packet");
  }

  absl::Status AdvanceTo(Micros time) override {
    awaits_end_ = EndsWithTheVideo() && time > main_.timeline.frontier;
    return awaits_end_ ? absl::OkStatus() : ReadUntil(time);
  }

  bool IsComplete() const override { return complete_ || awaits_end_; }

  absl::Status Finish() override {
    if (EndsWithTheVideo()) RETURN_IF_ERROR(EndAt(main_.output.reached(0)));
    for (const auto& [number, reader] : readers_) RETURN_IF_ERROR(reader->Finish());
    WarnOfFlaws(Context());
    if (demuxer_->saw_truncation())
      notes_.Warn(plan::Warning::kInputCutShort,
                  "it is cut short: it ends in the middle of a packet");
    main_.notes.AddAll(notes_, name_ + ": ");
    const Micros heard = std::max(timeline_.frontier.value_or(Micros(0)), Micros(0));
    if (!HasCues() && heard + kSlack < plan_.end) {
      main_.notes.Add(absl::StrFormat("the sound of %s ends after %.1f s, before the video does",
                                      name_, ToSeconds(heard)));
    }
    return absl::OkStatus();
  }

 private:
  OutputContext Context() {
    return {plan_,        main_.limits,  *demuxer_, timeline_,
            main_.output, main_.tracker, notes_,    main_.audio_threads};
  }

  bool HasCues() const { return plan_.tracks.front().kind == plan::TrackKind::kSubtitle; }

  // Rather than where the plan says, which is a guess if the main input's length is unknown or its
  // clock has leapt. The end is then known only once the video has finished.
  bool EndsWithTheVideo() const {
    const media::Timeline& timeline = main_.timeline;
    return main_.output.has_video() && main_.plan.pieces.empty() && timeline.frontier &&
           (!timeline.stated_end || timeline.leaps > 0);
  }

  absl::Status EndAt(Micros end) {
    if (plan_.tracks.front().gain && end + kSlack < plan_.end) {
      notes_.Warn(plan::Warning::kLoudnessMissed,
                  "its loudness was measured beyond the video's end: give that end");
    }
    plan_.end = std::min(end, plan_.end.value_or(end));
    return ReadUntil(end);
  }

  absl::Status ReadUntil(Micros time) {
    while (!complete_ && read_until_ <= time) RETURN_IF_ERROR(WhileDoing(name_, ReadOne()));
    return absl::OkStatus();
  }

  absl::Status ReadOne() {
    RETURN_IF_ERROR(main_.tracker.Step());
    ASSIGN_OR_RETURN(const media::PacketPtr packet, demuxer_->Read());
    complete_ = !packet;
    if (!packet || !readers_.contains(packet->stream_index)) return absl::OkStatus();
    const bool is_cue = HasCues();
    if (is_cue)
      read_until_ = std::max(read_until_,
                             ToMicros(packet->pts, demuxer_->stream(0).time_base) - plan_.origin);
    RETURN_IF_ERROR(Dispatch(*packet, readers_));
    if (!is_cue) read_until_ = timeline_.frontier.value_or(read_until_);
    const Micros last = plan_.end.value_or(kLatestCue);
    complete_ =
        is_cue ? read_until_ >= last : std::ranges::all_of(readers_, [](const auto& reader) {
          return reader.second->IsComplete();
        });
    return absl::OkStatus();
  }

  OutputContext main_;
  std::string name_;
  plan::Plan plan_;
  std::unique_ptr<media::Demuxer> demuxer_;
  media::Timeline timeline_;
  plan::Notes notes_;
  Tracks readers_;
  Micros read_until_ = Micros::min();
  bool complete_ = false;
  bool awaits_end_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Track>> OpenSidecar(const OutputContext& context,
                                                   const plan::TrackPlan& track) {
  ASSIGN_OR_RETURN(std::unique_ptr<media::Demuxer> demuxer, context.input->OpenAgain(track.input));
  auto sidecar = std::make_unique<Sidecar>(context, track, std::move(demuxer));
  RETURN_IF_ERROR(WhileDoing(track.input, sidecar->Open()));
  return sidecar;
}

}  // namespace transcoded::pipeline
