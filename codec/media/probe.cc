#include "codec/media/probe.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/status_macros.h"
#include "codec/media/audio_header.h"
#include "codec/media/first_picture.h"
#include "codec/media/hdr_side_data.h"

extern "C" {
#include <libavutil/dovi_meta.h>
}

namespace transcoded {
namespace {

constexpr double kHighestFrameRate = 480;
constexpr size_t kMostAnalysedPackets = 500;

TrackKind KindOf(const AVStream& stream) {
  constexpr int kStill = AV_DISPOSITION_ATTACHED_PIC | AV_DISPOSITION_TIMED_THUMBNAILS;
  switch (stream.codecpar->codec_type) {
    case AVMEDIA_TYPE_VIDEO:
      return (stream.disposition & kStill) != 0 ? TrackKind::kCoverArt : TrackKind::kVideo;
    case AVMEDIA_TYPE_AUDIO:
      return TrackKind::kAudio;
    case AVMEDIA_TYPE_SUBTITLE:
      return TrackKind::kSubtitle;
    default:
      return TrackKind::kData;
  }
}

TrackInfo DescribeTrack(const AVFormatContext& format, const AVStream& stream) {
  const AVCodecParameters& parameters = *stream.codecpar;
  const AVCodecDescriptor* codec = avcodec_descriptor_get(parameters.codec_id);
  TrackInfo track{.kind = KindOf(stream),
                  .codec = codec != nullptr ? codec->name : "unknown",
                  .decodable = avcodec_find_decoder(parameters.codec_id) != nullptr,
                  .has_header = parameters.extradata_size > 0,
                  .is_text = codec != nullptr && (codec->props & AV_CODEC_PROP_TEXT_SUB) != 0,
                  .is_attachment = parameters.codec_type == AVMEDIA_TYPE_ATTACHMENT,
                  .lists_chapters = parameters.codec_id == AV_CODEC_ID_BIN_DATA &&
                                    parameters.codec_tag == MKTAG('t', 'e', 'x', 't') &&
                                    format.nb_chapters > 0,
                  .channels = parameters.ch_layout.nb_channels,
                  .sample_rate = parameters.sample_rate};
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

bool HasLocation(const AVDictionary* tags) {
  for (const AVDictionaryEntry* tag = nullptr;
       (tag = av_dict_get(tags, "", tag, AV_DICT_IGNORE_SUFFIX)) != nullptr;) {
    if (absl::StrContains(absl::AsciiStrToLower(tag->key), "location")) return true;
  }
  return false;
}

Orientation OrientationOf(const AVStream& stream) {
  int32_t matrix[9];
  const Bytes bytes = StreamSideData(stream, AV_PKT_DATA_DISPLAYMATRIX);
  if (bytes.size() < sizeof matrix) return {};
  std::memcpy(matrix, bytes.data(), sizeof matrix);
  // x' = a x + c y, and y' = b x + d y. Any angle goes to the nearest quarter turn.
  const int64_t a = matrix[0];
  const int64_t b = matrix[1];
  const int64_t c = matrix[3];
  const int64_t d = matrix[4];
  if (std::abs(a) + std::abs(d) >= std::abs(b) + std::abs(c)) return {false, a < 0, d < 0};
  return {true, c < 0, b < 0};
}

AVRational FrameRateOf(const AVFormatContext& format, const AVStream& stream,
                       const AVCodecContext& decoder) {
  const auto credible = [](AVRational rate) {
    return IsPositive(rate) && av_q2d(rate) <= kHighestFrameRate && av_q2d(rate) >= 0.001;
  };
  // A bare stream's own timing beats the 25 that libavformat assumes for it.
  const bool bare = (format.iformat->flags & AVFMT_NOTIMESTAMPS) != 0;
  if (bare && credible(decoder.framerate)) return decoder.framerate;
  // One long pause drags the average down.
  const bool average_misleads = credible(stream.r_frame_rate) &&
                                av_q2d(stream.avg_frame_rate) < 1 &&
                                av_q2d(stream.avg_frame_rate) < av_q2d(stream.r_frame_rate) / 4;
  if (credible(stream.avg_frame_rate) && !average_misleads) return stream.avg_frame_rate;
  for (const AVRational rate : {stream.r_frame_rate, decoder.framerate}) {
    if (credible(rate)) return rate;
  }
  return {25, 1};
}

int ChromaOf(const AVPixFmtDescriptor& format) {
  if ((format.flags & (AV_PIX_FMT_FLAG_RGB | AV_PIX_FMT_FLAG_PAL)) != 0) return 0;
  if (format.nb_components < 3) return 0;
  if (format.log2_chroma_w == 0) return format.log2_chroma_h == 0 ? 444 : 0;
  if (format.log2_chroma_w == 1) return format.log2_chroma_h == 0 ? 422 : 420;
  return 0;
}

void ReadDynamicHdr(const AVStream& stream, const AVFrame& frame, VideoInfo& video) {
  const Bytes dolby = StreamSideData(stream, AV_PKT_DATA_DOVI_CONF);
  video.has_dynamic_hdr =
      !dolby.empty() || av_frame_get_side_data(&frame, AV_FRAME_DATA_DYNAMIC_HDR_PLUS) != nullptr ||
      av_frame_get_side_data(&frame, AV_FRAME_DATA_DOVI_RPU_BUFFER) != nullptr;
  constexpr size_t kProfileAt = offsetof(AVDOVIDecoderConfigurationRecord, dv_profile);
  video.needs_dolby_vision = dolby.size() > kProfileAt && dolby[kProfileAt] == 5;
}

VideoInfo DescribeVideo(const AVFormatContext& container, const AVStream& stream,
                        const ContainerCrop* crop, const FirstPicture& first) {
  const AVFrame& frame = *first.frame;
  const AVRational container_aspect =
      crop != nullptr ? crop->PixelAspectFor(stream.sample_aspect_ratio, frame.sample_aspect_ratio)
                      : stream.sample_aspect_ratio;
  const AVPixFmtDescriptor& format = *av_pix_fmt_desc_get(static_cast<AVPixelFormat>(frame.format));
  const char* profile = avcodec_profile_name(first.decoder->codec_id, first.decoder->profile);
  VideoInfo video{.track = stream.index,
                  .codec = avcodec_get_name(stream.codecpar->codec_id),
                  .profile = profile != nullptr ? profile : "",
                  .software_decoder = first.decoder->codec->name,
                  .pixel_format = format.name,
                  .bit_depth = format.comp[0].depth,
                  .chroma = ChromaOf(format),
                  .shape = {{frame.width, frame.height}},
                  .aperture_can_be_copied = kReadsContainerCrop,
                  .container_sets_aspect = IsCrediblePixelAspect(container_aspect),
                  .orientation = OrientationOf(stream),
                  .color = ColorOf(frame),
                  .hdr = ReadHdrMetadata(frame, stream),
                  .interlaced = IsInterlaced(frame),
                  .has_timestamps = first.has_timestamps,
                  .frame_rate = FrameRateOf(container, stream, *first.decoder),
                  .time_base = stream.time_base};
  if (crop != nullptr) video.aperture = crop->ApertureFor(video.shape.size);
  video.turned_by_bitstream = video.orientation.IsUpright() && !first.orientation.IsUpright();
  if (video.turned_by_bitstream) video.orientation = first.orientation;
  const AVRational aspect =
      video.container_sets_aspect ? container_aspect : frame.sample_aspect_ratio;
  if (IsCrediblePixelAspect(aspect)) video.shape.pixel_aspect = av_d2q(av_q2d(aspect), 4096);

  // A bitstream that says nothing overwrites, in the decoder, what the container said.
  const AVCodecParameters& tags = *stream.codecpar;
  Color& color = video.color;
  if (color.primaries == AVCOL_PRI_UNSPECIFIED) color.primaries = tags.color_primaries;
  if (color.transfer == AVCOL_TRC_UNSPECIFIED) color.transfer = tags.color_trc;
  if (color.matrix == AVCOL_SPC_UNSPECIFIED) color.matrix = tags.color_space;
  ReadDynamicHdr(stream, frame, video);
  return video;
}

// libavformat describes sound by the last frame that it looked at, but a copy starts with the
// first.
absl::Status DescribeSoundByItsStart(Demuxer& demuxer, int track) {
  AVCodecParameters& sound = *demuxer.stream(track).codecpar;
  const bool aac = sound.codec_id == AV_CODEC_ID_AAC && sound.extradata_size == 0;
  const bool dolby = sound.codec_id == AV_CODEC_ID_AC3 || sound.codec_id == AV_CODEC_ID_EAC3;
  const int channels = sound.ch_layout.nb_channels;
  // Beyond 5.1, E-AC-3's channels are in further frames.
  if (!(aac || (dolby && channels <= 6)) || channels == 0) return absl::OkStatus();
  std::optional<AudioHeader> first;
  for (size_t skip = 0; !first && skip < kMostAnalysedPackets; ++skip) {
    ASSIGN_OR_RETURN(const AVPacket* packet, demuxer.Peek(skip));
    if (packet == nullptr) break;
    if (packet->stream_index == track) first = ReadAudioHeader(sound.codec_id, BytesOf(*packet));
  }
  if (!first || first->channels == 0) return absl::OkStatus();
  // High-efficiency AAC has half its rate in the header, and perhaps one channel for two.
  const bool efficient = aac && sound.sample_rate == 2 * first->sample_rate;
  if (!efficient) sound.sample_rate = first->sample_rate;
  if (channels != first->channels && !(efficient && first->channels == 1)) {
    av_channel_layout_uninit(&sound.ch_layout);
    av_channel_layout_default(&sound.ch_layout, first->channels);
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
    if (KindOf(*stream) != TrackKind::kVideo) continue;
    if (stream->nb_frames > kMostAviFrames) return std::nullopt;
    duration = std::max(duration, ToMicros(stream->nb_frames, stream->time_base));
  }
  return duration;
}

void ReadTimes(const AVFormatContext& format, SourceInfo& info) {
  if (format.start_time != AV_NOPTS_VALUE) info.start = Micros(format.start_time);
  if (format.duration <= 0 || format.duration_estimation_method == AVFMT_DURATION_FROM_BITRATE) {
    return;
  }
  const std::optional<Micros> stated = StatedDuration(format);
  if (!stated) return;
  // Matroska states where the file ends, not how long it is.
  const bool states_end = absl::StartsWith(format.iformat->name, "matroska") &&
                          info.start > Micros(0) && *stated > info.start;
  info.duration = states_end ? *stated - info.start : *stated;
}

// When the video's first picture is shown. libavformat's own start time misses pictures that are
// stored after the first but shown before it, and after a quick analysis may miss the video.
absl::StatusOr<std::optional<Micros>> FirstPictureTime(Demuxer& demuxer, int track) {
  std::optional<int64_t> first;
  std::optional<Micros> earliest;
  for (size_t skip = 0;; ++skip) {
    ASSIGN_OR_RETURN(const AVPacket* packet, demuxer.Peek(skip));
    if (packet != nullptr && packet->stream_index != track) continue;
    if (packet == nullptr || packet->pts == AV_NOPTS_VALUE || (first && packet->pts >= *first)) {
      return earliest;
    }
    first = first.value_or(packet->pts);
    if ((packet->flags & AV_PKT_FLAG_DISCARD) != 0) continue;
    const Micros time = ToMicros(packet->pts, demuxer.stream(track).time_base);
    earliest = std::min(earliest.value_or(time), time);
  }
}

}  // namespace

Color ColorOf(const AVFrame& frame) {
  const AVPixFmtDescriptor& format = *av_pix_fmt_desc_get(static_cast<AVPixelFormat>(frame.format));
  if ((format.flags & (AV_PIX_FMT_FLAG_RGB | AV_PIX_FMT_FLAG_PAL)) != 0) {
    return {frame.color_primaries, frame.color_trc, AVCOL_SPC_BT709, false};
  }
  const bool full_by_nature = format.nb_components < 3 || absl::StartsWith(format.name, "yuvj");
  return {frame.color_primaries, frame.color_trc, frame.colorspace,
          frame.color_range == AVCOL_RANGE_JPEG ||
              (frame.color_range == AVCOL_RANGE_UNSPECIFIED && full_by_nature)};
}

absl::StatusOr<SourceInfo> Probe(Demuxer& demuxer, const Limits& limits) {
  const AVFormatContext& format = demuxer.format();
  SourceInfo info{.container = format.iformat->name,
                  .chapter_count = static_cast<int>(format.nb_chapters),
                  .has_location = HasLocation(format.metadata)};
  ReadTimes(format, info);
  for (int index = 0; index < demuxer.track_count(); ++index) {
    const AVStream& stream = demuxer.stream(index);
    RETURN_IF_ERROR(DescribeSoundByItsStart(demuxer, index));
    info.tracks.push_back(DescribeTrack(format, stream));
    if (info.video || info.tracks.back().kind != TrackKind::kVideo) continue;
    ASSIGN_OR_RETURN(const std::optional<FirstPicture> first,
                     FindFirstPicture(demuxer, index, limits));
    if (!first) continue;
    info.video = DescribeVideo(format, stream, demuxer.CropOf(index), *first);
  }
  if (info.video) {
    ASSIGN_OR_RETURN(const std::optional<Micros> shown,
                     FirstPictureTime(demuxer, info.video->track));
    if (shown && (*shown < info.start || format.start_time == AV_NOPTS_VALUE)) info.start = *shown;
  }
  ASSIGN_OR_RETURN(const AVPacket* any, demuxer.Peek(0));
  if (any == nullptr) return Error(kBadInput, "the input has a header, but no pictures or sound");
  return info;
}

}  // namespace transcoded
