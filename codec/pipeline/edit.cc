#include "codec/pipeline/edit.h"

#include <algorithm>
#include <deque>

#include "base/status_macros.h"
#include "codec/pipeline/edited_audio.h"
#include "codec/pipeline/pass.h"
#include "codec/pipeline/piece_video.h"
#include "codec/pipeline/video_copy.h"
#include "codec/plan/edit_plan.h"

namespace transcoded::pipeline {
namespace {

// Hands each track of a piece to the output's track that it belongs to.
class PieceWriter final : public media::OutputWriter {
 public:
  explicit PieceWriter(std::vector<media::PacketSink> sinks) : sinks_(std::move(sinks)) {}

  absl::Status Open(const media::VariantHeaders& /*headers*/) override { return absl::OkStatus(); }
  absl::Status Write(size_t /*variant*/, int track, media::PacketPtr packet) override {
    return sinks_[track](std::move(packet));
  }
  absl::Status Finish() override { return absl::OkStatus(); }
  int64_t size(size_t /*variant*/) const override { return 0; }

 private:
  std::vector<media::PacketSink> sinks_;
};

// Keeps what does not come from a piece abreast of it: silence, and sound that lies under it.
class Follower final : public Track {
 public:
  explicit Follower(std::function<absl::Status(Micros)> advance) : advance_(std::move(advance)) {}

  absl::Status Process(AVPacket& /*packet*/) override { return absl::OkStatus(); }
  absl::Status AdvanceTo(Micros time) override { return advance_(time); }
  bool IsComplete() const override { return true; }
  absl::Status Finish() override { return absl::OkStatus(); }

 private:
  std::function<absl::Status(Micros)> advance_;
};

bool Continues(const plan::Piece& before, const plan::Piece& after) {
  return before.input == after.input &&
         std::chrono::abs(before.from + before.length - after.from) < Micros(10);
}

class Edit final : private chain::FrameClock {
 public:
  Edit(std::span<const OutputContext> outputs, const PassScope& scope)
      : outputs_(outputs),
        scope_(scope),
        first_(outputs.front()),
        input_(*first_.input),
        video_(scope.video ? outputs : outputs.first(0)) {}

  absl::Status Run(media::Demuxer& demuxer, const chain::StagePlacement& placement) {
    RETURN_IF_ERROR(OpenVideo(demuxer, placement));
    for (const OutputContext& context : outputs_) {
      if (scope_.other_tracks) RETURN_IF_ERROR(OpenOtherTracks(context));
      RETURN_IF_ERROR(context.output.Open());
    }
    const std::vector<plan::Piece>& pieces = first_.plan.pieces;
    for (size_t index = 0; index < pieces.size(); ++index) {
      const plan::Piece& piece = pieces[index];
      for (const JoinedTrack& track : joined_) {
        if (track.audio)
          track.audio->BeginPiece(
              piece, index > 0 && !Continues(pieces[index - 1], piece),
              index + 1 < pieces.size() && !Continues(piece, pieces[index + 1]));
      }
      const absl::Status read = ReadPiece(piece);
      RETURN_IF_ERROR(piece.input.empty() ? read : WhileDoing(piece.input, read));
    }
    for (const JoinedTrack& track : joined_) {
      if (track.audio) RETURN_IF_ERROR(track.audio->Finish());
    }
    RETURN_IF_ERROR(FinishTracks(under_pieces_, pieces.back().at + pieces.back().length));
    if (video_.all().empty()) return absl::OkStatus();
    RETURN_IF_ERROR(video_.chain().Flush());
    video_.Report();
    return absl::OkStatus();
  }

 private:
  // An audio or subtitle track that is cut with the pieces.
  struct JoinedTrack {
    const OutputContext& context;
    // Among the plan's tracks.
    size_t position = 0;
    // Null for subtitles.
    std::unique_ptr<EditedAudio> audio;
  };

  // The outputs' chain has no decoder.
  absl::StatusOr<bool> Stamp(stage::FrameInfo& /*info*/) override { return true; }

  absl::Status OpenVideo(media::Demuxer& demuxer, const chain::StagePlacement& placement) {
    for (const OutputContext& context : outputs_) {
      const std::optional<plan::VideoPlan>& video = context.plan.video;
      if (!scope_.video || !video ||
          std::ranges::all_of(context.plan.variants,
                              [](const auto& one) { return !!one.rendition; }))
        continue;
      RETURN_IF_ERROR(OpenCopiedVideo(context, demuxer, headers_only_));
      copies_.push_back({context,
                         *video,
                         {{.frame_rate = video->frame_rate, .time_base = video->time_base},
                          context.demuxer.stream(video->source.track).codecpar->video_delay}});
    }
    if (video_.all().empty()) return absl::OkStatus();
    RETURN_IF_ERROR(video_.Open(placement, *this));
    return video_.AddRenditions(scope_.range);
  }

  absl::Status OpenOtherTracks(const OutputContext& context) {
    for (size_t position = 0; position < context.plan.tracks.size(); ++position) {
      const plan::TrackPlan& track = context.plan.tracks[position];
      if (track.spans_pieces || track.kind != plan::TrackKind::kAudio) {
        RETURN_IF_ERROR(
            OpenTrack(context, track, track.spans_pieces ? under_pieces_ : headers_only_));
        if (!track.spans_pieces) joined_.push_back({context, position});
        continue;
      }
      ASSIGN_OR_RETURN(described_.emplace_back(), input_.OpenAgain(track.input));
      ASSIGN_OR_RETURN(std::unique_ptr<EditedAudio> audio,
                       EditedAudio::Open(context, track, described_.back()->stream(track.track)));
      joined_.push_back({context, position, std::move(audio)});
    }
    return absl::OkStatus();
  }

  // A part takes a frame more at each end, for an output that has another frame rate.
  FrameRange FramesOf(const plan::Piece& piece) const {
    if (video_.all().empty()) return {};
    const AVRational rate = video_.all().front().video.source.frame_rate;
    FrameRange frames{plan::FrameFrom(piece.at, rate),
                      plan::FrameFrom(piece.at + piece.length, rate)};
    if (const PartRange* range = scope_.range) {
      frames.begin = std::max(frames.begin, plan::FrameFrom(range->BeginTime(), rate) - 1);
      if (range->end)
        frames.end = std::min(frames.end,
                              plan::FrameFrom(ToMicros(*range->end, range->time_base), rate) + 1);
    }
    if (std::ranges::all_of(video_.all(),
                            [](const auto& one) { return one.context.plan.IsSingleStill(); }))
      frames.end = std::min<int64_t>(frames.end, 1);
    return frames;
  }

  media::PacketSink SinkOf(const JoinedTrack& track, const plan::Piece& piece) const {
    if (track.audio)
      return [&track](media::PacketPtr samples) { return track.audio->Add(*samples); };
    return [this, &track, &piece](media::PacketPtr cue) {
      TaskOutput& output = track.context.output;
      const int number =
          static_cast<int>(track.position) + (scope_.video && track.context.plan.video ? 1 : 0);
      cue->pts = cue->dts += ToTicks(piece.at, output.time_base(number));
      return output.WriteToAll(number, *cue);
    };
  }

  absl::Status ReadPiece(const plan::Piece& piece) {
    const plan::SourceInfo& source = input_.source.Input(piece.input);
    plan::Plan plan{.container = plan::Container::kMkv,
                    .start_offset = piece.from,
                    .origin = source.start + piece.from,
                    .end = piece.length,
                    .variants = {{}},
                    .picture_end = piece.length};
    if (piece.video) plan.video = {.source = *piece.video};
    std::vector<media::PacketSink> sinks;
    std::vector<EditedAudio*> silent;
    for (const JoinedTrack& track : joined_) {
      const std::optional<plan::TrackPlan> own =
          plan::TrackInPiece(input_.source, track.context.plan.tracks[track.position], piece);
      if (!own && track.audio) silent.push_back(track.audio.get());
      if (!own) continue;
      plan.tracks.push_back(track.audio ? EditedAudio::AsSamples(*own) : *own);
      sinks.push_back(SinkOf(track, piece));
    }
    const auto follow = [&](Micros time) {
      time = piece.at + std::min(time, piece.length);
      for (EditedAudio* audio : silent) RETURN_IF_ERROR(audio->PadUntil(time));
      return AdvanceSidecars(under_pieces_, time);
    };
    const FrameRange frames = FramesOf(piece);
    if (frames.begin < frames.end || !copies_.empty() || !plan.tracks.empty()) {
      TaskOutput output(plan, std::make_unique<PieceWriter>(std::move(sinks)));
      RETURN_IF_ERROR(ReadTracks(piece, frames, output, std::make_unique<Follower>(follow)));
    }
    for (const JoinedTrack& track : joined_) {
      if (track.audio) RETURN_IF_ERROR(track.audio->PadUntil(piece.at + piece.length));
    }
    return follow(piece.length);
  }

  absl::StatusOr<std::unique_ptr<media::Demuxer>> OpenAt(const plan::Piece& piece,
                                                         FrameRange frames,
                                                         const plan::Plan& plan) const {
    ASSIGN_OR_RETURN(std::unique_ptr<media::Demuxer> demuxer, input_.OpenAgain(piece.input));
    if (piece.video && plan.tracks.empty() && frames.begin < frames.end) {
      const Micros skipped =
          ToMicros(frames.begin, av_inv_q(video_.all().front().video.source.frame_rate)) - piece.at;
      RETURN_IF_ERROR(demuxer->SeekBefore(piece.video->track, plan.origin + skipped));
    } else if (piece.video) {
      // A cue that began before the piece may last into it.
      const bool has_cues = std::ranges::any_of(plan.tracks, [](const plan::TrackPlan& track) {
        return track.kind == plan::TrackKind::kSubtitle && track.input.empty();
      });
      RETURN_IF_ERROR(
          demuxer->SeekBefore(piece.video->track, plan.origin,
                              has_cues ? media::kLongestPause : media::Demuxer::kAudioLead));
    } else {
      RETURN_IF_ERROR(SeekToStart(*demuxer, plan));
    }
    return demuxer;
  }

  absl::Status ReadTracks(const plan::Piece& piece, FrameRange frames, TaskOutput& output,
                          std::unique_ptr<Track> follower) {
    const plan::Plan& plan = output.plan();
    ASSIGN_OR_RETURN(const std::unique_ptr<media::Demuxer> demuxer, OpenAt(piece, frames, plan));
    media::Timeline timeline = TimelineOf(input_.source.Input(piece.input), plan);
    plan::Notes& notes = output.report().notes;
    const OutputContext context{plan,           first_.limits, *demuxer, timeline, output,
                                first_.tracker, notes,         0,        &input_};
    Tracks tracks;
    if (piece.video && frames.begin < frames.end) {
      ASSIGN_OR_RETURN(std::unique_ptr<Track> decoded,
                       OpenDecodedPiece(context, piece, frames, video_));
      tracks.emplace(piece.video->track, std::move(decoded));
    }
    for (CopiedPieces& copy : copies_)
      tracks.emplace(piece.video.value().track, MakeCopiedPiece(context, piece, copy));
    RETURN_IF_ERROR(OpenAudioAndSubtitles(context, tracks));
    AddPauseWitness(context, tracks);
    tracks.emplace(kSidecar, std::move(follower));
    const absl::Status read = RunTracks({&context, 1}, *demuxer, tracks);
    // A whole run may find that the pause is real.
    if (timeline.leaps > 0 && scope_.range != nullptr && (read.ok() || Is(read, kBadInput)))
      return Error(kCannotSplit, "a piece's timestamps need repair");
    RETURN_IF_ERROR(read);
    WarnOfFlaws(context);
    for (const OutputContext& each : outputs_)
      each.notes.AddAll(notes, piece.input.empty() ? "" : piece.input + ": ");
    return absl::OkStatus();
  }

  std::span<const OutputContext> outputs_;
  const PassScope& scope_;
  const OutputContext& first_;
  const ProbedInput& input_;
  VideoOutputs video_;
  std::deque<CopiedPieces> copies_;
  // These two are opened only to describe tracks to the outputs.
  Tracks headers_only_;
  std::vector<std::unique_ptr<media::Demuxer>> described_;
  std::deque<JoinedTrack> joined_;
  Tracks under_pieces_;
};

}  // namespace

absl::Status RunEdit(std::span<const OutputContext> outputs, media::Demuxer& demuxer,
                     const chain::StagePlacement& placement, const PassScope& scope) {
  return Edit(outputs, scope).Run(demuxer, placement);
}

}  // namespace transcoded::pipeline
