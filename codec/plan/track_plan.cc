#include "codec/plan/track_plan.h"

#include <algorithm>
#include <iterator>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "codec/plan/container.h"

namespace transcoded {
namespace {

constexpr int kMostChannels = 8;
constexpr int kOpusSampleRate = 48000;
constexpr int kAacSampleRates[] = {8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000};

void NoteDropped(Plan& plan, int index, const TrackInfo& track, const std::string& why) {
  plan.notes.push_back(absl::StrFormat("track %d (%s) was dropped: %s", index, track.codec, why));
}

absl::Status CheckAudioRequest(const AudioRequest& audio, const ContainerRules& rules) {
  const bool has_settings = audio.bitrate != 0 || audio.channels != 0;
  if (audio.codec == AudioCodec::kNone && (has_settings || !audio.tracks.empty())) {
    return Error(kInvalidSpec, "audio settings were given for an output with no audio");
  }
  if (audio.codec == AudioCodec::kCopy && has_settings) {
    return Error(kInvalidSpec, "copied audio cannot be given a bitrate or a number of channels");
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
  return absl::OkStatus();
}

// The indices, among all tracks, of the audio to keep.
absl::StatusOr<std::vector<int>> SelectAudio(const SourceInfo& source, const AudioRequest& audio) {
  std::vector<int> all;
  for (int i = 0; i < std::ssize(source.tracks) && audio.codec != AudioCodec::kNone; ++i) {
    if (source.tracks[i].kind == TrackKind::kAudio) all.push_back(i);
  }
  if (audio.tracks.empty()) return all;
  std::vector<int> chosen;
  for (const int position : audio.tracks) {
    if (position < 0 || position >= std::ssize(all)) {
      return Error(kInvalidSpec,
                   absl::StrFormat("there is no audio track %d: the input has %d, counted from 0",
                                   position, all.size()));
    }
    if (std::count(audio.tracks.begin(), audio.tracks.end(), position) > 1) {
      return Error(kInvalidSpec, absl::StrCat("audio track ", position, " is named twice"));
    }
    chosen.push_back(all[position]);
  }
  return chosen;
}

TrackPlan EncodedAudio(int index, const TrackInfo& track, const AudioRequest& audio,
                       Container container) {
  const bool opus = audio.codec == AudioCodec::kOpus || container == Container::kWebm;
  TrackPlan plan{.track = index, .encoder = opus ? "libopus" : "aac"};
  plan.channels = audio.channels != 0 ? audio.channels : std::min(track.channels, kMostChannels);
  // AAC has no seven-channel layout that players know.
  if (!opus && plan.channels == 7) plan.channels = kMostChannels;
  const int* aac_rate = std::lower_bound(std::begin(kAacSampleRates), std::end(kAacSampleRates) - 1,
                                         track.sample_rate);
  plan.sample_rate = opus ? kOpusSampleRate : *aac_rate;
  const int64_t usual =
      (opus ? 56'000 : 64'000) * plan.channels + (plan.channels <= 2 ? 16'000 : 0);
  const int64_t most = int64_t{opus ? 256'000 : 6 * plan.sample_rate} * plan.channels;
  plan.bitrate = std::min(audio.bitrate != 0 ? audio.bitrate : usual, most);
  return plan;
}

bool CopiedByDefault(const TrackInfo& track, const Request& request, const ContainerRules& rules) {
  const AudioRequest& audio = request.audio;
  // A live file's header is gone before the first packet tells how its AAC is configured.
  const bool header_too_late =
      request.live && (rules.container == Container::kMkv || rules.container == Container::kFlv) &&
      track.codec == "aac" && !track.has_header;
  return audio.codec == AudioCodec::kAuto && audio.bitrate == 0 && !header_too_late &&
         (audio.channels == 0 || audio.channels == track.channels) &&
         rules.PlayersAcceptAudio(track.codec);
}

absl::Status PlanAudio(const SourceInfo& source, const Request& request, Plan& plan) {
  const ContainerRules& rules = RulesOf(plan.container);
  RETURN_IF_ERROR(CheckAudioRequest(request.audio, rules));
  ASSIGN_OR_RETURN(const std::vector<int> chosen, SelectAudio(source, request.audio));
  for (const int index : chosen) {
    const TrackInfo& track = source.tracks[index];
    const bool must_copy = request.audio.codec == AudioCodec::kCopy;
    if (track.is_iso_pcm && !track.decodable) {
      return Error(kBadInput,
                   "the sound is PCM in MP4 (ipcm or fpcm), which needs a build with FFmpeg 6.1 or "
                   "later");
    }
    if (track.channels <= 0 || track.sample_rate <= 0) {
      NoteDropped(plan, index, track, "no sound was found in it");
    } else if (must_copy && !rules.HoldsAudio(track.codec)) {
      return Error(kInvalidSpec, absl::StrCat(rules.label, " cannot hold ", track.codec,
                                              " audio, so it cannot be copied"));
    } else if (must_copy || CopiedByDefault(track, request, rules)) {
      plan.tracks.push_back({.track = index});
    } else if (!track.decodable) {
      NoteDropped(plan, index, track, "there is no decoder for it");
    } else {
      plan.tracks.push_back(EncodedAudio(index, track, request.audio, plan.container));
    }
  }
  return absl::OkStatus();
}

void PlanSubtitle(int index, const TrackInfo& track, Plan& plan) {
  const ContainerRules& rules = RulesOf(plan.container);
  TrackPlan subtitle{.track = index, .kind = TrackKind::kSubtitle};
  if (plan.live && plan.package) {
    NoteDropped(plan, index, track, "live HLS and DASH carry no subtitle tracks");
  } else if (rules.HoldsSubtitle(track.codec)) {
    plan.tracks.push_back(subtitle);
  } else if (track.is_text && track.decodable && !rules.text_subtitle.empty()) {
    subtitle.encoder = rules.text_subtitle;
    plan.tracks.push_back(subtitle);
  } else {
    NoteDropped(plan, index, track, absl::StrCat(rules.label, " cannot hold these subtitles"));
  }
}

void PlanData(int index, const TrackInfo& track, Plan& plan) {
  if (track.is_attachment && track.has_header && plan.container == Container::kMkv) {
    plan.attachments.push_back(index);
  } else if (!track.lists_chapters) {
    NoteDropped(plan, index, track, "it is a data track");
  }
}

}  // namespace

absl::Status PlanTracks(const SourceInfo& source, const Request& request, Plan& plan) {
  RETURN_IF_ERROR(PlanAudio(source, request, plan));
  if (!plan.video && plan.tracks.empty()) {
    return request.audio.codec == AudioCodec::kNone
               ? Error(kInvalidSpec, "the input has no video, so without audio nothing is left")
               : Error(kBadInput, "the input has no video or sound that can be read");
  }
  for (int index = 0; index < std::ssize(source.tracks); ++index) {
    const TrackInfo& track = source.tracks[index];
    if (track.kind == TrackKind::kSubtitle) PlanSubtitle(index, track, plan);
    if (track.kind == TrackKind::kCoverArt) NoteDropped(plan, index, track, "it is cover art");
    if (track.kind == TrackKind::kData) PlanData(index, track, plan);
    if (track.kind == TrackKind::kVideo && !(source.video && source.video->track == index)) {
      NoteDropped(plan, index, track, "only the main video is transcoded");
    }
  }
  plan.keep_chapters = RulesOf(plan.container).holds_chapters && !request.live;
  if (source.chapter_count > 0 && !plan.keep_chapters) {
    plan.notes.emplace_back("the chapters were dropped: this output cannot hold them");
  }
  if (source.has_location) plan.notes.emplace_back("the location tag was dropped, for privacy");
  return absl::OkStatus();
}

}  // namespace transcoded
