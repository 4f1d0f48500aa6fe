#include "codec/plan/edit_plan.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "codec/plan/language.h"
#include "codec/plan/track_plan.h"
#include "codec/plan/video_plan.h"

namespace transcoded::plan {
namespace {

// Sound alone is cut at these.
constexpr AVRational kSoundGrid{1000, 1};

Micros TimeOfFrame(int64_t frame, AVRational rate) { return ToMicros(frame, av_inv_q(rate)); }

std::string Label(size_t index, const PieceRequest& piece) {
  return absl::StrCat("piece ", index + 1, piece.input.empty() ? "" : " (" + piece.input + ")");
}

// The frames of the input that are shown from the start until the end.
absl::StatusOr<TimeRange> ExactRange(const SourceInfo& input, const PieceRequest& wanted,
                                     AVRational rate) {
  const auto on_frame = [&](Micros time) {
    return input.span.start +
           TimeOfFrame(FrameFrom(std::max(time - input.span.start, Micros(0)), rate), rate);
  };
  const TimeRange range{on_frame(wanted.start),
                        std::min(on_frame(wanted.end.value_or(input.span.end)), input.span.end)};
  if (range.end > range.start + kRoundingSlack) return range;
  return Error(kInvalidSpec,
               absl::StrFormat("it has no frame: it starts at %.3f s, and its input ends at %.3f s",
                               ToSeconds(wanted.start), ToSeconds(input.span.end)));
}

absl::Status CheckInput(const SourceInfo& main, const SourceInfo& input) {
  if (main.video && !input.video) return Error(kBadInput, "it has no video");
  if (main.video && input.video && input.video->needs_dolby_vision) {
    return Error(kBadInput, "the video is Dolby Vision profile 5, whose colours cannot be read");
  }
  if (!main.keyframe_cuts.empty() && input.video_setup != main.video_setup) {
    return Error(kInvalidSpec,
                 "its video is not encoded as the main input's is, or is not of its size and "
                 "rotation, so they cannot be joined as a copy: choose a codec");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Piece>> LayOutPieces(const SourceInfo& source, const Request& request,
                                                AVRational rate, Notes& notes) {
  std::vector<Piece> pieces;
  int64_t frames = 0;
  Micros at{0};
  for (size_t index = 0; index < request.pieces.size(); ++index) {
    const PieceRequest& wanted = request.pieces[index];
    const SourceInfo& input = source.Input(wanted.input);
    RETURN_IF_ERROR(WhileDoing(Label(index, wanted), CheckInput(source, input)));
    std::optional<VideoInfo> video;
    if (source.video && input.video) {
      ASSIGN_OR_RETURN(const VideoPlan own,
                       PlanVideo(*input.video, {.deinterlace = request.deinterlace}));
      video = own.source;
    }
    absl::StatusOr<TimeRange> range =
        ExactRange(input, wanted, video ? video->frame_rate : kSoundGrid);
    RETURN_IF_ERROR(WhileDoing(Label(index, wanted), range.status()));
    if (wanted.end > input.span.end + std::chrono::milliseconds(500)) {
      notes.Add(absl::StrFormat("%s ends with its input, at %.3f s", Label(index, wanted),
                                ToSeconds(input.span.end)));
    }
    Micros length{0};
    if (source.keyframe_cuts.empty()) {
      frames += std::max<int64_t>(ToTicks(range->end - range->start, av_inv_q(rate)), 1);
      length = TimeOfFrame(frames, rate) - at;
    } else {
      range = source.keyframe_cuts[index];
      length = range->end - range->start;
      notes.Add(absl::StrFormat("%s was cut at keyframes, from %.3f s to %.3f s",
                                Label(index, wanted), ToSeconds(range->start),
                                ToSeconds(range->end)));
    }
    pieces.push_back({wanted.input, range->start, at, length, std::move(video)});
    at += length;
  }
  return pieces;
}

std::vector<Chapter> ChaptersOf(const SourceInfo& source, const std::vector<Piece>& pieces) {
  std::vector<Chapter> chapters;
  for (const Piece& piece : pieces) {
    const SourceInfo& input = source.Input(piece.input);
    for (Chapter chapter : input.chapters) {
      const auto moved = [&](Micros time) {
        return piece.at + std::clamp(time - input.start - piece.from, Micros(0), piece.length);
      };
      chapter.time = {moved(chapter.time.start), moved(chapter.time.end)};
      if (chapter.time.end > chapter.time.start + std::chrono::milliseconds(100))
        chapters.push_back(std::move(chapter));
    }
  }
  return chapters;
}

// Pieces cannot be brought from SDR to HDR, or from one kind of HDR to the other.
absl::Status ReconcileColors(const std::vector<Piece>& pieces, const Request& request,
                             VideoInfo& joined, Notes& notes) {
  const auto differs = [&](const Piece& piece) {
    return piece.video && piece.video->color.transfer != joined.color.transfer;
  };
  if (!joined.color.IsHdr() || std::ranges::none_of(pieces, differs)) return absl::OkStatus();
  if (std::ranges::count(request.renditions, HdrMode::kKeep, &RenditionRequest::hdr) > 0) {
    return Error(kInvalidSpec, "HDR can be kept only when every piece has the same kind");
  }
  notes.Add("the pieces are not all of one kind of HDR, so the output is SDR");
  joined.color = kBt709;
  joined.bit_depth = 8;
  joined.hdr = {};
  return absl::OkStatus();
}

// Keeps what lies in the range, and moves that to zero.
void Trim(TimeRange kept, std::vector<Piece>& pieces) {
  for (Piece& piece : pieces) {
    const Micros begin = std::max(piece.at, kept.start);
    piece.length = std::min(piece.at + piece.length, kept.end) - begin;
    piece.from += begin - piece.at;
    piece.at = begin - kept.start;
  }
  std::erase_if(pieces, [](const Piece& piece) { return piece.length <= Micros(1); });
}

std::vector<int> OwnTracks(const SourceInfo& input, TrackKind kind) {
  std::vector<int> tracks = TracksOfKind(input, kind);
  std::erase_if(tracks, [&](int index) {
    const TrackInfo& track = input.tracks[index];
    return !track.decodable || (kind == TrackKind::kAudio ? track.channels == 0 : !track.is_text);
  });
  return tracks;
}

int ChannelsOf(const SourceInfo& input, const std::vector<int>& tracks) {
  int channels = 0;
  for (const int track : tracks) channels += input.tracks[track].channels;
  return channels;
}

// The track in the same language; among several, or failing that, the one in the same place.
std::optional<int> SoundInOtherInput(const SourceInfo& planned, int track,
                                     const SourceInfo& other) {
  const std::vector<int> all = OwnTracks(other, TrackKind::kAudio);
  std::vector<int> matching = TracksInLanguages(other, all, {planned.tracks[track].language});
  if (matching.empty()) matching = all;
  if (matching.empty()) return std::nullopt;
  const std::vector<int> beside = OwnTracks(planned, TrackKind::kAudio);
  const size_t place = std::ranges::find(beside, track) - beside.begin();
  return place < all.size() && std::ranges::count(matching, all[place]) > 0 ? all[place]
                                                                            : matching.front();
}

std::optional<TrackPlan> CuesInOtherInput(const TrackInfo& planned, const SourceInfo& other,
                                          TrackPlan track) {
  std::vector<int> matching =
      TracksInLanguages(other, OwnTracks(other, TrackKind::kSubtitle), {planned.language});
  std::erase_if(matching,
                [&](int index) { return IsForced(other.tracks[index]) != IsForced(planned); });
  // Another file's cues would refer to styles that the track's header lacks.
  if (matching.empty() || (track.encoder.empty() && planned.codec == "ass")) return std::nullopt;
  if (track.encoder.empty()) track.encoder = planned.codec;
  track.track = matching.front();
  return track;
}

}  // namespace

int64_t FrameFrom(Micros time, AVRational rate) {
  return av_rescale_q_rnd((time - kRoundingSlack).count(), kMicrosTimeBase, av_inv_q(rate),
                          AV_ROUND_UP);
}

absl::Status CheckPieces(const Request& request) {
  if (std::ssize(request.pieces) > kMostPieces) {
    return Error(kInvalidSpec, absl::StrCat("an output has at most ", kMostPieces, " pieces"));
  }
  for (size_t index = 0; index < request.pieces.size(); ++index) {
    const PieceRequest& piece = request.pieces[index];
    const Micros end = piece.end.value_or(kLongestTime);
    if (piece.start >= Micros(0) && end > piece.start && end <= kLongestTime) continue;
    return Error(kInvalidSpec, Label(index, piece) + " must end after it starts, within a year");
  }
  return absl::OkStatus();
}

absl::StatusOr<SourceInfo> PlanPieces(const SourceInfo& source, Request& request, Plan& plan) {
  SourceInfo joined = source;
  AVRational rate = kSoundGrid;
  if (joined.video) {
    ASSIGN_OR_RETURN(const VideoPlan main,
                     PlanVideo(*joined.video, {.deinterlace = request.deinterlace}));
    rate = main.frame_rate;
  }
  ASSIGN_OR_RETURN(plan.pieces, LayOutPieces(source, request, rate, plan.notes));
  joined.start = Micros(0);
  joined.duration = plan.pieces.back().at + plan.pieces.back().length;
  joined.chapters = ChaptersOf(source, plan.pieces);
  if (!std::exchange(joined.timecode, "").empty()) {
    plan.notes.Warn(Warning::kMetadataDropped,
                    "the timecode was dropped, as the pieces do not follow it");
  }
  for (TrackInfo& track : joined.tracks) track.end.reset();
  if (joined.video && source.keyframe_cuts.empty()) {
    joined.video->frame_rate = rate;
    joined.video->time_base = av_inv_q(rate);
    joined.video->interlaced = false;
    RETURN_IF_ERROR(ReconcileColors(plan.pieces, request, *joined.video, plan.notes));
  }
  if (request.start > Micros(0) && request.start < joined.duration) {
    const int64_t frame = request.starts_on_shown_frame
                              ? FrameFrom(request.start + 2 * kRoundingSlack + Micros(1), rate) - 1
                              : FrameFrom(request.start, rate);
    const Micros asked = std::exchange(request.start, TimeOfFrame(frame, rate));
    if (request.duration) *request.duration -= request.start - asked;
  }
  Trim({request.start, request.start + request.duration.value_or(kLongestTime)}, plan.pieces);
  if (plan.pieces.empty())
    return Error(kInvalidSpec, "the start and the duration leave nothing of the pieces");
  return joined;
}

std::optional<TrackPlan> TrackInPiece(const SourceInfo& source, TrackPlan track,
                                      const Piece& piece) {
  const bool is_audio = track.kind == TrackKind::kAudio;
  // A subtitle file is timed like the main input.
  if (piece.input.empty() && !is_audio) return track;
  const std::string planned_input = std::exchange(track.input, "");
  if (piece.input == planned_input) return track;
  const SourceInfo& planned = source.Input(planned_input);
  const SourceInfo& input = source.Input(piece.input);
  if (!is_audio) return CuesInOtherInput(planned.tracks[track.track], input, track);

  const std::optional<int> first = SoundInOtherInput(planned, track.track, input);
  if (!first) return std::nullopt;
  for (int& member : track.joined)
    member = SoundInOtherInput(planned, member, input).value_or(*first);
  // An input that lacks some of the joined tracks has its one spread over all their channels.
  if (std::set(track.joined.begin(), track.joined.end()).size() < track.joined.size() ||
      ChannelsOf(input, track.joined) > kMostChannels)
    track.joined.clear();
  track.track = *first;
  return track;
}

void WarnOfUnusedTracks(const SourceInfo& source, const Request& request, Plan& plan) {
  std::set<std::string> seen{""};
  for (const Piece& piece : plan.pieces) {
    if (!seen.insert(piece.input).second) continue;
    std::set<int> used;
    for (const TrackPlan& planned : plan.tracks) {
      const std::optional<TrackPlan> track = TrackInPiece(source, planned, piece);
      if (!track) continue;
      used.insert(track->track);
      used.insert(track->joined.begin(), track->joined.end());
    }
    const SourceInfo& input = source.Input(piece.input);
    const auto warn_of = [&](TrackKind kind) {
      for (const int index : TracksOfKind(input, kind)) {
        if (used.contains(index)) continue;
        plan.notes.Warn(
            Warning::kTrackDropped,
            absl::StrFormat("%s: track %d (%s) was dropped: no track of the output goes with it",
                            piece.input, index, input.tracks[index].codec));
      }
    };
    const AudioRequest& audio = request.audio;
    if (audio.codec != AudioCodec::kNone && !audio.ChoosesTracks() && audio.input.empty())
      warn_of(TrackKind::kAudio);
    if (!plan.audio_only && !request.subtitles.none && request.subtitles.languages.empty())
      warn_of(TrackKind::kSubtitle);
  }
}

absl::Status CheckCopiedPieces(std::span<const Plan> plans) {
  const auto is_copy = [](const VariantPlan& variant) { return !variant.rendition; };
  bool copies = false;
  bool others = false;
  for (const Plan& plan : plans) {
    if (plan.pieces.empty() || !plan.video) continue;
    copies = copies || std::ranges::any_of(plan.variants, is_copy);
    others = others || plan.variants.size() > 1 || (plan.video->decoded && !plan.IsSingleStill());
  }
  if (!copies || !others) return absl::OkStatus();
  return Error(kInvalidSpec,
               "copied pieces are cut at keyframes, so their job cannot also make other video: run "
               "a job for each");
}

}  // namespace transcoded::plan
