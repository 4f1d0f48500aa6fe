#include "codec/plan/audio_plan.h"

#include <algorithm>
#include <iterator>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "codec/plan/container.h"
#include "codec/plan/language.h"
#include "codec/plan/track_plan.h"

namespace transcoded::plan {
namespace {

constexpr int kOpusSampleRate = 48000;
// Those of AAC and MP3.
constexpr int kUsualSampleRates[] = {8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000};

std::string EncoderOf(const AudioRequest& audio, const ContainerRules& rules) {
  if (audio.codec == AudioCodec::kOpus) return "libopus";
  return audio.codec == AudioCodec::kAac ? "aac" : std::string(rules.audio_encoder);
}

bool IsEdited(const Request& request) {
  return request.fade != Micros(0) || (!request.pieces.empty() && request.audio.input.empty());
}

bool IsLossless(Container container) {
  return container == Container::kWav || container == Container::kFlac;
}

absl::Status CheckSampleRate(const AudioRequest& audio, const ContainerRules& rules) {
  const int rate = audio.sample_rate;
  if (rate == 0) return absl::OkStatus();
  if (IsLossless(rules.container)) {
    if (rate >= 8000 && rate <= 192'000) return absl::OkStatus();
    return Error(kInvalidSpec, "the sample rate must be from 8000 to 192000");
  }
  if (EncoderOf(audio, rules) == "libopus") {
    return rate == kOpusSampleRate ? absl::OkStatus()
                                   : Error(kInvalidSpec, "the sample rate of Opus is always 48000");
  }
  if (std::ranges::count(kUsualSampleRates, rate) > 0) return absl::OkStatus();
  return Error(kInvalidSpec,
               "the sample rate must be one of " + absl::StrJoin(kUsualSampleRates, ", "));
}

absl::Status CheckAudioRequest(const Request& request, const ContainerRules& rules) {
  const AudioRequest& audio = request.audio;
  const bool has_settings = audio.HasSettings();
  if (audio.codec == AudioCodec::kNone &&
      (has_settings || audio.ChoosesTracks() || !audio.input.empty())) {
    return Error(kInvalidSpec, "audio settings were given for an output with no audio");
  }
  if (audio.codec == AudioCodec::kCopy && has_settings) {
    return Error(kInvalidSpec,
                 "copied audio cannot be given a bitrate or a number of channels, a sample rate or "
                 "a loudness");
  }
  const std::pair<bool, const char*> conflicts[] = {
      {audio.codec == AudioCodec::kCopy && IsEdited(request),
       "audio that fades or is joined from pieces is encoded, so it cannot be copied"},
      {!audio.tracks.empty() && !audio.languages.empty(),
       "audio is chosen by tracks or by languages, not both"},
      {audio.loudness && !(*audio.loudness >= -50 && *audio.loudness <= -5),
       "the loudness must be from -50 to -5 LUFS"},
      {audio.loudness && request.live,
       "a live stream cannot be given a loudness, which is measured over the whole track"},
      {audio.bitrate != 0 && IsLossless(rules.container),
       "lossless audio cannot be given a bitrate"},
      {audio.channels > 2 && rules.container == Container::kMp3, "MP3 has at most 2 channels"},
      {audio.tracks.size() > 1 && IsSoundFile(rules.container),
       "a sound file holds one audio track: choose one, or join them as 0+1"}};
  for (const auto& [conflict, why] : conflicts) {
    if (conflict) return Error(kInvalidSpec, why);
  }
  if (audio.channels < 0 || audio.channels > kMostChannels) {
    return Error(kInvalidSpec, "the number of audio channels must be from 1 to 8");
  }
  if (audio.bitrate != 0 && (audio.bitrate < 8'000 || audio.bitrate > 1'536'000)) {
    return Error(kInvalidSpec, "an audio bitrate must be from 8k to 1536k bits a second");
  }
  for (const auto& [codec, name] :
       {std::pair{AudioCodec::kAac, "aac"}, {AudioCodec::kOpus, "opus"}}) {
    if (audio.codec == codec && !rules.HoldsAudio(name)) {
      return Error(kInvalidSpec, absl::StrCat(rules.label, " cannot hold ", name, " audio"));
    }
  }
  return CheckSampleRate(audio, rules);
}

// For each track of the output, the indices of its sources among all the input's tracks.
absl::StatusOr<std::vector<std::vector<int>>> SelectAudio(const SourceInfo& source,
                                                          const AudioRequest& audio) {
  const std::vector<int> all = audio.codec == AudioCodec::kNone
                                   ? std::vector<int>()
                                   : TracksOfKind(source, TrackKind::kAudio);
  std::vector<std::vector<int>> chosen = audio.tracks;
  if (chosen.empty()) {
    for (const int track :
         audio.languages.empty() ? all : TracksInLanguages(source, all, audio.languages)) {
      chosen.push_back({track});
    }
    if (!chosen.empty() || audio.languages.empty()) return chosen;
    return Error(kInvalidSpec,
                 absl::StrCat("no audio track is in ", absl::StrJoin(audio.languages, " or "),
                              ": the input has ", LanguagesOf(source, all)));
  }
  std::set<int> named;
  for (std::vector<int>& group : chosen) {
    if (group.empty()) return Error(kInvalidSpec, "a group of audio tracks is empty");
    for (int& position : group) {
      if (position < 0 || position >= std::ssize(all)) {
        return Error(kInvalidSpec,
                     absl::StrFormat("there is no audio track %d: the input has %d, counted from 0",
                                     position, all.size()));
      }
      if (!named.insert(position).second) {
        return Error(kInvalidSpec, absl::StrCat("audio track ", position, " is named twice"));
      }
      position = all[position];
    }
  }
  return chosen;
}

void PlanLossless(const TrackInfo& track, Container container, TrackPlan& plan) {
  plan.sample_bits = track.sample_bits > 16 ? 24 : 16;
  if (plan.channels == track.channels && plan.channels > 2) plan.speakers = track.speakers;
  if (container != Container::kWav) return;
  plan.encoder = RulesOf(container).HoldsAudio(track.codec)
                     ? track.codec
                     : absl::StrCat("pcm_s", plan.sample_bits, "le");
}

void PlanLossy(const AudioRequest& audio, TrackPlan& plan) {
  const bool opus = plan.encoder == "libopus";
  const bool mp3 = plan.encoder == "libmp3lame";
  if (mp3) plan.channels = std::min(plan.channels, 2);
  // AAC has no seven-channel layout that players know.
  if (!opus && plan.channels == 7) plan.channels = kMostChannels;
  plan.sample_rate = opus ? kOpusSampleRate
                          : *std::lower_bound(std::begin(kUsualSampleRates),
                                              std::end(kUsualSampleRates) - 1, plan.sample_rate);
  int64_t usual = (opus ? 56'000 : 64'000) * plan.channels + (plan.channels <= 2 ? 16'000 : 0);
  int64_t most = int64_t{opus ? 256'000 : 6 * plan.sample_rate} * plan.channels;
  if (mp3) {
    usual = int64_t{96'000} * plan.channels;
    most = plan.sample_rate >= 32000 ? 320'000 : plan.sample_rate >= 16000 ? 160'000 : 64'000;
  }
  plan.bitrate = std::min(audio.bitrate != 0 ? audio.bitrate : usual, most);
}

TrackPlan EncodedAudio(int index, const TrackInfo& track, const AudioRequest& audio,
                       Container container) {
  TrackPlan plan{
      .track = index,
      .encoder = EncoderOf(audio, RulesOf(container)),
      .channels = audio.channels != 0 ? audio.channels : std::min(track.channels, kMostChannels),
      .sample_rate = audio.sample_rate != 0 ? audio.sample_rate : track.sample_rate,
      .from_zero = IsSoundFile(container),
      .loudness = audio.loudness};
  if (IsLossless(container)) {
    PlanLossless(track, container, plan);
  } else {
    PlanLossy(audio, plan);
  }
  return plan;
}

// Packets end where the codec's frames do, not where an edit does, and have one description.
bool CopiesExactly(const TrackInfo& track) {
  return !track.structure.several_edits && !track.structure.several_descriptions;
}

bool CopiedByDefault(const TrackInfo& track, const Request& request, const ContainerRules& rules) {
  const AudioRequest& audio = request.audio;
  // A live file's header is gone before the first packet tells how its AAC is configured.
  const bool header_too_late =
      request.live && (rules.container == Container::kMkv || rules.container == Container::kFlv) &&
      track.codec == "aac" && !track.has_header;
  // A sound file has no timestamps that could hide what lies before the start.
  const bool cannot_be_cut =
      IsSoundFile(rules.container) && (request.start > Micros(0) || request.duration);
  return audio.codec == AudioCodec::kAuto && audio.bitrate == 0 && !header_too_late &&
         !cannot_be_cut && !IsEdited(request) && !audio.loudness &&
         (audio.sample_rate == 0 || audio.sample_rate == track.sample_rate) &&
         (audio.channels == 0 || audio.channels == track.channels) && CopiesExactly(track) &&
         rules.PlayersAcceptAudio(track.codec);
}

bool HasAudio(const TrackInfo& track) { return track.channels > 0 && track.sample_rate > 0; }

absl::Status PlanOneTrack(int index, const TrackInfo& track, const Request& request, Plan& plan) {
  const ContainerRules& rules = RulesOf(plan.container);
  const bool must_copy = request.audio.codec == AudioCodec::kCopy;
  if (track.is_iso_pcm && !track.decodable) {
    return Error(kBadInput,
                 "the sound is PCM in MP4 (ipcm or fpcm), which needs a build with FFmpeg 6.1 or "
                 "later");
  }
  if (!HasAudio(track)) {
    WarnOfDroppedTrack(index, track, "no sound was found in it", plan);
  } else if (must_copy && !rules.HoldsAudio(track.codec)) {
    return Error(kInvalidSpec, absl::StrCat(rules.label, " cannot hold ", track.codec,
                                            " audio, so it cannot be copied"));
  } else if (must_copy && track.structure.several_descriptions) {
    return Error(kInvalidSpec, absl::StrCat("the sound of track ", index,
                                            " changes its format, so it cannot be copied"));
  } else if (must_copy || CopiedByDefault(track, request, rules)) {
    plan.tracks.push_back({.track = index});
    // Only Opus says so in its own header.
    if (track.is_ambisonic && track.codec != "opus") {
      plan.notes.Warn(Warning::kTrackDropped,
                      absl::StrFormat("the layout of track %d was dropped: the output does not say "
                                      "that it is ambisonic",
                                      index));
    }
  } else if (!track.decodable) {
    WarnOfDroppedTrack(index, track, "there is no decoder for it", plan);
  } else {
    plan.tracks.push_back(EncodedAudio(index, track, request.audio, plan.container));
    if (track.is_ambisonic || (track.channels > kMostChannels && request.audio.channels == 0)) {
      plan.notes.Warn(Warning::kTrackDropped,
                      absl::StrFormat("the layout of track %d was dropped: its %d channels were "
                                      "taken for loudspeakers, and mixed into %d",
                                      index, track.channels, plan.tracks.back().channels));
    }
  }
  return absl::OkStatus();
}

absl::Status PlanJoinedTracks(const std::vector<int>& group, const SourceInfo& source,
                              const Request& request, Plan& plan) {
  if (request.audio.codec == AudioCodec::kCopy) {
    return Error(kInvalidSpec, "joined audio tracks are encoded, so they cannot be copied");
  }
  TrackInfo together;
  for (const int index : group) {
    const TrackInfo& track = source.tracks[index];
    if (!HasAudio(track) || !track.decodable) {
      return Error(kBadInput, absl::StrFormat("track %d (%s) cannot be decoded, so it cannot be "
                                              "joined",
                                              index, track.codec));
    }
    together.channels += track.channels;
    together.sample_bits = std::max(together.sample_bits, track.sample_bits);
    together.sample_rate = std::max(together.sample_rate, track.sample_rate);
  }
  if (together.channels > kMostChannels) {
    return Error(kInvalidSpec,
                 absl::StrFormat("the joined audio tracks have %d channels, and the most is %d",
                                 together.channels, kMostChannels));
  }
  plan.tracks.push_back(EncodedAudio(group.front(), together, request.audio, plan.container));
  plan.tracks.back().joined = group;
  return absl::OkStatus();
}

// The input whose audio tracks the output's are modelled on. A silent main input leaves that to
// the first piece that has sound.
const SourceInfo& SoundInput(const SourceInfo& source, const Request& request) {
  const auto has_sound = [](const SourceInfo& input) {
    return !TracksOfKind(input, TrackKind::kAudio).empty();
  };
  if (!request.audio.input.empty() || has_sound(source)) return source.Input(request.audio.input);
  for (const PieceRequest& piece : request.pieces) {
    if (has_sound(source.Input(piece.input))) return source.Input(piece.input);
  }
  return source.Input("");
}

absl::Status PlanTracksOf(const SourceInfo& source, const Request& request, Plan& plan) {
  ASSIGN_OR_RETURN(const auto chosen, SelectAudio(source, request.audio));
  for (const std::vector<int>& group : chosen) {
    if (IsSoundFile(plan.container) && !plan.tracks.empty()) {
      WarnOfDroppedTrack(group.front(), source.tracks[group.front()],
                         "a sound file holds one track, which --audio-tracks chooses", plan);
      continue;
    }
    // Few receivers take enhanced FLV's further tracks, so only those that are asked for are sent.
    if (plan.container == Container::kFlv && !plan.tracks.empty() && request.audio.tracks.empty()) {
      WarnOfDroppedTrack(group.front(), source.tracks[group.front()],
                         "RTMP and FLV carry one audio track, unless --audio-tracks names more",
                         plan);
      continue;
    }
    RETURN_IF_ERROR(group.size() > 1
                        ? PlanJoinedTracks(group, source, request, plan)
                        : PlanOneTrack(group.front(), source.tracks[group.front()], request, plan));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status PlanAudio(const SourceInfo& source, const Request& request, Plan& plan) {
  RETURN_IF_ERROR(CheckAudioRequest(request, RulesOf(plan.container)));
  const SourceInfo& input = SoundInput(source, request);
  const absl::Status planned = PlanTracksOf(input, request, plan);
  RETURN_IF_ERROR(input.name.empty() ? planned : WhileDoing(input.name, planned));
  const bool replaced = !request.audio.input.empty();
  if (replaced && plan.tracks.empty())
    return Error(kBadInput, input.name + ": it has no sound that can be read");
  for (TrackPlan& track : plan.tracks) {
    track.input = input.name;
    track.spans_pieces = replaced;
  }
  if (replaced && request.audio.loudness && !plan.picture_end) {
    return Error(kInvalidSpec,
                 "the input does not say how long it is, so the loudness of new sound needs a "
                 "duration or an end");
  }
  if (const Micros cut = plan.picture_end.value_or(Micros(0));
      replaced && cut + std::chrono::seconds(2) < plan.expected_duration) {
    plan.notes.Add(absl::StrFormat(
        "the output ends with the video, at %.1f s, though the input goes on", ToSeconds(cut)));
  }
  return absl::OkStatus();
}

}  // namespace transcoded::plan
