#include "codec/media/probe.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/ascii.h"
#include "base/status_macros.h"
#include "codec/media/audio_header.h"
#include "codec/media/describe_video.h"
#include "codec/media/output_tags.h"

namespace transcoded::media {
namespace {

constexpr size_t kMostAnalysedPackets = 500;

plan::TrackKind KindOf(const AVStream& stream) {
  constexpr int kStill = AV_DISPOSITION_ATTACHED_PIC | AV_DISPOSITION_TIMED_THUMBNAILS;
  switch (stream.codecpar->codec_type) {
    case AVMEDIA_TYPE_VIDEO:
      return (stream.disposition & kStill) != 0 ? plan::TrackKind::kCoverArt
                                                : plan::TrackKind::kVideo;
    case AVMEDIA_TYPE_AUDIO:
      return plan::TrackKind::kAudio;
    case AVMEDIA_TYPE_SUBTITLE:
      return plan::TrackKind::kSubtitle;
    default:
      return plan::TrackKind::kData;
  }
}

std::optional<Micros> EndOf(const AVStream& stream) {
  if (stream.duration <= 0 || stream.start_time == AV_NOPTS_VALUE) return std::nullopt;
  return ToMicros(av_sat_add64(stream.start_time, stream.duration), stream.time_base);
}

// Whether the side data is applied, or told of by a field of its own, or describes only the old
// encoding.
bool IsAccountedFor(AVPacketSideDataType type) {
  constexpr AVPacketSideDataType kTypes[] = {AV_PKT_DATA_DISPLAYMATRIX,
                                             AV_PKT_DATA_MASTERING_DISPLAY_METADATA,
                                             AV_PKT_DATA_CONTENT_LIGHT_LEVEL,
                                             AV_PKT_DATA_DOVI_CONF,
                                             AV_PKT_DATA_SPHERICAL,
                                             AV_PKT_DATA_STEREO3D,
                                             AV_PKT_DATA_PALETTE,
                                             AV_PKT_DATA_CPB_PROPERTIES,
                                             AV_PKT_DATA_AUDIO_SERVICE_TYPE,
                                             AV_PKT_DATA_REPLAYGAIN};
  return IsCrop(type) || std::ranges::count(kTypes, type) > 0;
}

plan::TrackInfo DescribeTrack(const Demuxer& demuxer, const AVStream& stream) {
  const AVFormatContext& format = demuxer.format();
  const AVCodecParameters& parameters = *stream.codecpar;
  const AVCodecDescriptor* codec = avcodec_descriptor_get(parameters.codec_id);
  plan::TrackInfo track{.kind = KindOf(stream),
                        .codec = codec != nullptr ? codec->name : "unknown",
                        .decodable = avcodec_find_decoder(parameters.codec_id) != nullptr,
                        .has_header = parameters.extradata_size > 0,
                        .is_text = codec != nullptr && (codec->props & AV_CODEC_PROP_TEXT_SUB) != 0,
                        .is_attachment = parameters.codec_type == AVMEDIA_TYPE_ATTACHMENT,
                        .lists_chapters = parameters.codec_id == AV_CODEC_ID_BIN_DATA &&
                                          parameters.codec_tag == MKTAG('t', 'e', 'x', 't') &&
                                          format.nb_chapters > 0,
                        .is_timecode = parameters.codec_tag == MKTAG('t', 'm', 'c', 'd'),
                        .channels = parameters.ch_layout.nb_channels,
                        .sample_rate = parameters.sample_rate,
                        .is_ambisonic = parameters.ch_layout.order == AV_CHANNEL_ORDER_AMBISONIC,
                        .role = demuxer.RoleOf(stream.index),
                        .program = demuxer.ProgramOf(stream.index),
                        .structure = demuxer.StructureOf(stream.index),
                        .flags = stream.disposition,
                        .tags = TrackTagNames(stream),
                        .side_data = StreamSideDataTypes(stream)};
  if (track.kind == plan::TrackKind::kAudio) {
    track.sample_bits =
        std::max(parameters.bits_per_raw_sample, av_get_exact_bits_per_sample(parameters.codec_id));
    if (parameters.ch_layout.order == AV_CHANNEL_ORDER_NATIVE)
      track.speakers = parameters.ch_layout.u.mask;
  }
  std::erase_if(track.side_data, IsAccountedFor);
  if (IsOneOf(*format.iformat, "mov")) track.end = EndOf(stream);
  track.is_iso_pcm = parameters.codec_tag == MKTAG('i', 'p', 'c', 'm') ||
                     parameters.codec_tag == MKTAG('f', 'p', 'c', 'm');
  if (track.is_iso_pcm && !kReadsIsoPcm) track.decodable = false;
  if (const AVDictionaryEntry* language = av_dict_get(stream.metadata, "language", nullptr, 0)) {
    // The tag is the file's own bytes, and goes to clients as text.
    std::copy_if(language->value, language->value + strnlen(language->value, 64),
                 std::back_inserter(track.language), absl::ascii_isgraph);
  }
  return track;
}

// libavformat describes audio by the last frame that it looked at, but a copy starts with the
// first.
absl::Status DescribeAudioByItsStart(Demuxer& demuxer, int track) {
  AVCodecParameters& audio = *demuxer.stream(track).codecpar;
  const bool aac = audio.codec_id == AV_CODEC_ID_AAC && audio.extradata_size == 0;
  const bool dolby = audio.codec_id == AV_CODEC_ID_AC3 || audio.codec_id == AV_CODEC_ID_EAC3;
  const int channels = audio.ch_layout.nb_channels;
  // Beyond 5.1, E-AC-3's channels are in further frames.
  if (!(aac || (dolby && channels <= 6)) || channels == 0) return absl::OkStatus();
  std::optional<AudioHeader> first;
  for (size_t skip = 0; !first && skip < kMostAnalysedPackets; ++skip) {
    ASSIGN_OR_RETURN(const AVPacket* packet, demuxer.Peek(skip));
    if (packet == nullptr) break;
    if (packet->stream_index == track) first = ReadAudioHeader(audio.codec_id, BytesOf(*packet));
  }
  if (!first || first->channels == 0) return absl::OkStatus();
  // High-efficiency AAC has half its rate in the header, and perhaps one channel for two.
  const bool efficient = aac && audio.sample_rate == 2 * first->sample_rate;
  if (!efficient) audio.sample_rate = first->sample_rate;
  if (channels != first->channels && !(efficient && first->channels == 1)) {
    av_channel_layout_uninit(&audio.ch_layout);
    av_channel_layout_default(&audio.ch_layout, first->channels);
  }
  return absl::OkStatus();
}

// libavformat shortens a truncated AVI's duration to what is left, but its header knows better.
std::optional<Micros> StatedDuration(const AVFormatContext& format) {
  // Writers that cannot go back to the header leave a huge number there.
  constexpr int64_t kMostAviFrames = 100'000'000;
  Micros duration(format.duration);
  if (absl::string_view(format.iformat->name) != "avi") return duration;
  for (const AVStream* stream : std::span(format.streams, format.nb_streams)) {
    if (KindOf(*stream) != plan::TrackKind::kVideo) continue;
    if (stream->nb_frames > kMostAviFrames) return std::nullopt;
    duration = std::max(duration, ToMicros(stream->nb_frames, stream->time_base));
  }
  return duration;
}

void ReadTimes(const AVFormatContext& format, plan::SourceInfo& info) {
  if (format.start_time != AV_NOPTS_VALUE) info.start = Micros(format.start_time);
  if (format.duration <= 0 || format.duration_estimation_method == AVFMT_DURATION_FROM_BITRATE) {
    return;
  }
  info.duration = StatedDuration(format);
}

// Matroska states where the file ends, not how long it is. The start must be known by now, which
// for video alone takes its first picture.
void SubtractLateStart(const AVFormatContext& format, plan::SourceInfo& info) {
  if (IsOneOf(*format.iformat, "matroska") && info.start > Micros(0) && info.duration > info.start)
    info.duration = info.duration.value_or(Micros(0)) - info.start;
}

// libavformat's times span the whole multiplex, whose programmes each have a clock of their own.
void NarrowTimesToProgram(const AVFormatContext& format, plan::SourceInfo& info) {
  // Nor do they reach beyond the point at which the tracks move to other PIDs.
  const auto continues = [](const plan::TrackInfo& track) {
    return track.role == plan::TrackRole::kStandby && track.program == 0 &&
           (track.kind == plan::TrackKind::kVideo || track.kind == plan::TrackKind::kAudio);
  };
  if (std::ranges::any_of(info.tracks, continues)) info.duration.reset();
  if (std::ranges::count(info.tracks, plan::TrackRole::kOtherProgram, &plan::TrackInfo::role) == 0)
    return;
  std::optional<Micros> start;
  std::optional<Micros> end;
  for (size_t index = 0; index < info.tracks.size(); ++index) {
    const plan::TrackInfo& track = info.tracks[index];
    const AVStream& stream = *format.streams[index];
    const bool timed =
        track.kind == plan::TrackKind::kVideo || track.kind == plan::TrackKind::kAudio;
    if (!timed || track.role != plan::TrackRole::kOwn || stream.start_time == AV_NOPTS_VALUE)
      continue;
    start = std::min(start.value_or(Micros::max()), ToMicros(stream.start_time, stream.time_base));
    end = std::max(end, EndOf(stream));
  }
  if (!start) return;
  info.start = *start;
  if (info.duration) info.duration = end ? std::optional(*end - *start) : std::nullopt;
}

// A MOV has it on the video or on a track of its own; MXF, DV and Matroska on the file.
std::string FindTimecode(const AVFormatContext& format, const plan::SourceInfo& info) {
  std::vector<const AVDictionary*> places{format.metadata};
  if (info.video) places.insert(places.begin(), format.streams[info.video->track]->metadata);
  for (size_t index = 0; index < info.tracks.size(); ++index) {
    if (info.tracks[index].is_timecode) places.push_back(format.streams[index]->metadata);
  }
  for (const AVDictionary* tags : places) {
    if (std::string timecode = TagOf(tags, "timecode"); !timecode.empty()) return timecode;
  }
  return "";
}

// When the video's first picture is shown. libavformat's own start time misses pictures that are
// stored after the first but shown before it, and after a quick analysis may miss the video.
absl::StatusOr<std::optional<Micros>> FirstPictureTime(Demuxer& demuxer,
                                                       const plan::VideoInfo& video) {
  const int track = video.track;
  // That picture's second field may be a packet of its own.
  bool may_be_second_field = video.interlaced;
  std::optional<int64_t> first;
  std::optional<Micros> earliest;
  for (size_t skip = 0;; ++skip) {
    ASSIGN_OR_RETURN(const AVPacket* packet, demuxer.Peek(skip));
    if (packet != nullptr && packet->stream_index != track) continue;
    if (packet == nullptr || packet->pts == AV_NOPTS_VALUE) return earliest;
    if (first && !std::exchange(may_be_second_field, false) && packet->pts >= *first)
      return earliest;
    first = first.value_or(packet->pts);
    if ((packet->flags & AV_PKT_FLAG_DISCARD) != 0) continue;
    const Micros time = ToMicros(packet->pts, demuxer.stream(track).time_base);
    earliest = std::min(earliest.value_or(time), time);
  }
}

std::vector<plan::Chapter> ChaptersOf(const AVFormatContext& format) {
  std::vector<plan::Chapter> chapters;
  for (const AVChapter* chapter : std::span(format.chapters, format.nb_chapters)) {
    const auto time = [&](int64_t ticks) {
      return std::clamp(ToMicros(ticks, chapter->time_base), Micros(-1), Micros::max() / 4);
    };
    chapters.push_back(
        {{time(chapter->start), time(chapter->end)}, TagOf(chapter->metadata, "title")});
  }
  return chapters;
}

}  // namespace

absl::Status CorrectAudioDescriptions(Demuxer& demuxer) {
  for (int track = 0; track < demuxer.track_count(); ++track) {
    if (demuxer.RoleOf(track) == plan::TrackRole::kOwn)
      RETURN_IF_ERROR(DescribeAudioByItsStart(demuxer, track));
  }
  return absl::OkStatus();
}

absl::StatusOr<plan::SourceInfo> Probe(Demuxer& demuxer, const plan::Limits& limits) {
  const AVFormatContext& format = demuxer.format();
  plan::SourceInfo info{.container = format.iformat->name,
                        .chapters = ChaptersOf(format),
                        .tags = TagNames(format.metadata)};
  ReadTimes(format, info);
  RETURN_IF_ERROR(CorrectAudioDescriptions(demuxer));
  for (int index = 0; index < demuxer.track_count(); ++index) {
    const AVStream& stream = demuxer.stream(index);
    const bool own = demuxer.RoleOf(index) == plan::TrackRole::kOwn;
    info.tracks.push_back(DescribeTrack(demuxer, stream));
    if (info.video || !own || info.tracks.back().kind != plan::TrackKind::kVideo) continue;
    ASSIGN_OR_RETURN(const std::optional<FirstPicture> first,
                     FindFirstPicture(demuxer, index, limits));
    if (!first) continue;
    ASSIGN_OR_RETURN(info.video, DescribeVideoTrack(demuxer, index, *first));
  }
  info.timecode = FindTimecode(format, info);
  NarrowTimesToProgram(format, info);
  if (info.video) {
    ASSIGN_OR_RETURN(const std::optional<Micros> shown, FirstPictureTime(demuxer, *info.video));
    if (shown && (*shown < info.start || format.start_time == AV_NOPTS_VALUE)) info.start = *shown;
  }
  SubtractLateStart(format, info);
  ASSIGN_OR_RETURN(const AVPacket* any, demuxer.Peek(0));
  if (any == nullptr) return Error(kBadInput, "the input has a header, but no pictures or sound");
  return info;
}

}  // namespace transcoded::media
