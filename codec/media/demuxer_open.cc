// How a Demuxer recognises its input and reads the header.

#include <algorithm>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "codec/media/container_headers.h"
#include "codec/media/demuxer.h"
#include "codec/media/output_tags.h"

extern "C" {
#include <libavutil/intreadwrite.h>
}

namespace transcoded::media {
namespace {

constexpr const char* kMediaFormats =
    "mov,matroska,mpegts,mpeg,avi,flv,live_flv,asf,ogg,mxf,nut,rm,wtv,dv,dhav,gif,apng,ivf,obu,av1,"
    "h264,hevc,m4v,mpegvideo,vc1,yuv4mpegpipe,mp3,aac,ac3,eac3,flac,wav,w64,aiff,caf,amr";
constexpr const char* kListFormats = "concat,hls,dash,imf,sdp";

// Random bytes earn a few points as MP3.
constexpr int kLeastProbeScore = 10;

int RefuseToOpen(AVFormatContext* /*format*/, AVIOContext** /*io*/, const char* /*url*/,
                 int /*flags*/, AVDictionary** /*options*/) {
  return AVERROR(EPERM);
}

absl::Status ListRefused() {
  return Error(kBadInput, "the input is a playlist or a list of other files, not media");
}

bool HeaderDescribes(const AVFormatContext& format, const AVCodecParameters& video) {
  return IsOneOf(*format.iformat, "mov,matroska") && video.width > 0 && video.extradata_size > 0 &&
         (video.codec_id == AV_CODEC_ID_H264 || video.codec_id == AV_CODEC_ID_HEVC);
}

// DivX and Xvid can put a B-frame in the packet of the frame before it. They say so in their
// header, with a name such as "DivX503b1393p".
bool PacksFrames(const AVCodecParameters& video) {
  const std::string_view header(reinterpret_cast<const char*>(video.extradata),
                                video.extradata_size);
  const std::string_view name = header.substr(std::min(header.find("DivX"), header.size()));
  return name.substr(0, name.find('\0')).ends_with('p');
}

// AVI and program streams leave out many presentation times. For the older codecs, which hold
// back one picture at most, libavformat can work them out exactly.
bool HasSimpleReordering(const AVFormatContext& format) {
  return IsOneOf(*format.iformat, "avi,mpeg,mpegvideo,m4v") &&
         std::any_of(format.streams, format.streams + format.nb_streams,
                     [](const AVStream* stream) {
                       const AVCodecID codec = stream->codecpar->codec_id;
                       return codec == AV_CODEC_ID_MPEG1VIDEO || codec == AV_CODEC_ID_MPEG2VIDEO ||
                              (codec == AV_CODEC_ID_MPEG4 && !PacksFrames(*stream->codecpar));
                     });
}

// FFmpeg 9 calls all the audio that an edit list hides the codec's delay. A copy leaves most of
// those packets out, so a player of Matroska would skip as much of what should be heard.
void ForgetEditedPadding(const AVFormatContext& format) {
  if (!IsOneOf(*format.iformat, "mov")) return;
  for (AVStream* stream : std::span(format.streams, format.nb_streams)) {
    AVCodecParameters& audio = *stream->codecpar;
    constexpr int kOpusPreSkipAt = 10;
    const bool opus =
        audio.codec_id == AV_CODEC_ID_OPUS && audio.extradata_size >= kOpusPreSkipAt + 2;
    audio.initial_padding = opus ? AV_RL16(audio.extradata + kOpusPreSkipAt) : 0;
  }
}

absl::Status CheckTracks(const AVFormatContext& format, const plan::Limits& limits) {
  if (static_cast<int>(format.nb_streams) > limits.max_tracks) {
    return Error(kInputOverLimit,
                 absl::StrFormat("the input has %d tracks, more than max-tracks allows (%d)",
                                 format.nb_streams, limits.max_tracks));
  }
  for (const AVStream* stream : std::span(format.streams, format.nb_streams)) {
    if (av_dict_get(stream->metadata, "enc_key_id", nullptr, 0) != nullptr) return EncryptedInput();
    if ((stream->disposition & AV_DISPOSITION_ATTACHED_PIC) != 0) continue;
    if (stream->codecpar->codec_type != AVMEDIA_TYPE_VIDEO) continue;
    RETURN_IF_ERROR(CheckPictureSize({stream->codecpar->width, stream->codecpar->height}, limits));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status EncryptedInput() { return Error(kBadInput, "the input is encrypted"); }

absl::Status CheckPictureSize(plan::Size size, const plan::Limits& limits) {
  if (std::max(size.width, size.height) <= limits.max_picture_side) return absl::OkStatus();
  return Error(kInputOverLimit,
               absl::StrFormat("the video is %dx%d, larger than max-picture-side allows (%d)",
                               size.width, size.height, limits.max_picture_side));
}

int64_t MaxPixels(const plan::Limits& limits) {
  const int64_t padded_side = limits.max_picture_side + 128;
  return std::min<int64_t>(padded_side * padded_side, INT_MAX);
}

absl::StatusOr<std::unique_ptr<Demuxer>> Demuxer::Open(ByteSource& source,
                                                       const plan::Limits& limits, Probing probing,
                                                       std::optional<int> program) {
  std::unique_ptr<Demuxer> demuxer(new Demuxer(source, limits, probing, program));
  demuxer->avio_.KeepStart();
  ASSIGN_OR_RETURN(const AVInputFormat* input_format, demuxer->Recognise());
  RETURN_IF_ERROR(demuxer->OpenFormat(*input_format));
  RETURN_IF_ERROR(CheckTracks(demuxer->format(), limits));
  demuxer->crops_ = ReadContainerCrops(demuxer->format(), demuxer->header_reader());
  if (IsOneOf(*input_format, "mov")) demuxer->ReadMp4Structure();
  if (IsOneOf(*input_format, "mpegts")) demuxer->program_.emplace(demuxer->format());
  const absl::Status probed = demuxer->FindStreamInfo();
  RETURN_IF_ERROR(demuxer->CheckFlvIsReadable());
  RETURN_IF_ERROR(probed);
  demuxer->CorrectDuration();
  demuxer->avio_.ForgetStart();
  RETURN_IF_ERROR(CheckTracks(demuxer->format(), limits));
  ForgetEditedPadding(demuxer->format());
  if (HasSimpleReordering(demuxer->format())) demuxer->format_->flags |= AVFMT_FLAG_GENPTS;
  demuxer->track_count_ = static_cast<int>(demuxer->format().nb_streams);
  RETURN_IF_ERROR(demuxer->ChooseProgram());
  return demuxer;
}

absl::Status Demuxer::LabelSubtitles(const std::string& language, bool forced) {
  AVStream& track = *format_->streams[0];
  track.disposition = forced ? AV_DISPOSITION_FORCED : 0;
  return SetTag(track.metadata, "language", language);
}

absl::Status Demuxer::ChooseProgram() {
  if (!program_) {
    return wanted_program_
               ? Error(kInvalidSpec, "only a transport stream has programmes to choose from")
               : absl::OkStatus();
  }
  RETURN_IF_ERROR(program_->Choose(wanted_program_));
  for (size_t skip = 0; program_->has_undecided_streams(); ++skip) {
    ASSIGN_OR_RETURN(const AVPacket* packet, Peek(skip));
    if (packet == nullptr) program_->Settle();
  }
  return absl::OkStatus();
}

absl::StatusOr<const AVInputFormat*> Demuxer::Recognise() {
  // The content alone decides: a name proves nothing.
  const AVInputFormat* found = nullptr;
  const int score = av_probe_input_buffer2(avio_.get(), &found, "", nullptr, 0, 0);
  RETURN_IF_ERROR(avio_.status());
  if (probing_ == Probing::kSubtitleFile) {
    if (score >= kLeastProbeScore && IsOneOf(*found, "srt,webvtt,ass")) return found;
    return Error(kBadInput, "it is not a subtitle file in SRT, WebVTT or ASS");
  }
  if (score >= kLeastProbeScore && IsOneOf(*found, kMediaFormats)) return found;
  if (score >= kLeastProbeScore && IsOneOf(*found, kListFormats)) return ListRefused();

  uint8_t first[16];
  const int count = avio_read(avio_.get(), first, sizeof first);
  if (count <= 0) return Error(kBadInput, "the input is empty");
  const std::string_view start(reinterpret_cast<const char*>(first), count);
  if (start.find("#EXTM3U") != std::string_view::npos || start.starts_with("file ")) {
    return ListRefused();
  }
  return Error(kBadInput, score < kLeastProbeScore
                              ? "the input is not a video or audio file"
                              : absl::StrCat("the input is not video or audio in a supported "
                                             "format: it looks like ",
                                             found->name));
}

absl::Status Demuxer::OpenFormat(const AVInputFormat& input_format) {
  Options options;
  options.Set("protocol_whitelist", "none");
  // Room to count an excess, and so to name the limit.
  options.Set("max_streams", int64_t{limits_.max_tracks} + 1000);
  if (!seekable()) {
    options.Set("probesize", 4 << 20);
    options.Set("analyzeduration", 1'000'000);
    options.Set("fpsprobesize", 4);
  } else if (IsOneOf(input_format, "mpegts")) {
    // A track may start late. The search ends as soon as every track has been seen.
    options.Set("probesize", 64 << 20);
    options.Set("analyzeduration", 60'000'000);
  } else if (IsOneOf(input_format, "matroska")) {
    // Slow video may be stored long after its audio, and has the wrong DTS unless the search gets
    // to its first picture. The default probesize still ends the search.
    options.Set("analyzeduration", int64_t{3'600'000'000});
  }
  AVFormatContext* format = Allocated(avformat_alloc_context());
  format->pb = avio_.get();
  format->io_open = RefuseToOpen;
  const int result = avformat_open_input(&format, "", &input_format, options.address());
  format_.reset(format);
  RETURN_IF_ERROR(avio_.status());
  if (IsOneOf(input_format, "mov") && (result < 0 || format->nb_streams == 0)) {
    return Error(kBadInput, "the MP4 or MOV file has no usable index (moov): it may be cut short");
  }
  return CheckAv(result, "the input's header is damaged", kBadInput);
}

absl::Status Demuxer::CheckFlvIsReadable() {
  if (kReadsEnhancedFlv || !IsOneOf(*format_->iformat, "flv,live_flv") ||
      !HasEnhancedFlvVideo(header_reader())) {
    return absl::OkStatus();
  }
  return Error(kBadInput,
               "the input is enhanced FLV or RTMP, as for HEVC and AV1, which needs a build with "
               "FFmpeg 6.1 or later");
}

void Demuxer::ReadMp4Structure() {
  const std::vector<Mp4Track> tracks = ReadMp4Tracks(header_reader());
  for (const AVStream* stream : std::span(format_->streams, format_->nb_streams)) {
    const auto track = std::ranges::find(tracks, static_cast<uint32_t>(stream->id), &Mp4Track::id);
    if (track == tracks.end()) continue;
    mp4_tracks_[stream->index] = *track;
    if (track->structure.several_edits && stream->codecpar->codec_type == AVMEDIA_TYPE_VIDEO) {
      aligners_.try_emplace(stream->index, track->edit_starts, stream->time_base);
    }
  }
}

absl::Status Demuxer::FindStreamInfo() {
  std::vector<Options> owners(format_->nb_streams);
  std::vector<AVDictionary*> options;
  for (AVStream* stream : std::span(format_->streams, format_->nb_streams)) {
    Options& own = owners[stream->index];
    own.Set("max_pixels", MaxPixels(limits_));
    if (probing_ == Probing::kQuick && HeaderDescribes(*format_, *stream->codecpar)) {
      // libavformat waits for a pixel format; the first picture will tell us the true one.
      if (stream->codecpar->format < 0) stream->codecpar->format = AV_PIX_FMT_YUV420P;
      own.Set("skip_frame", "all");
    }
    options.push_back(*own.address());
  }
  const LogWatch watch = damage_.Listen(*format_);
  const int result =
      avformat_find_stream_info(format_.get(), options.empty() ? nullptr : options.data());
  for (size_t i = 0; i < options.size(); ++i) *owners[i].address() = options[i];
  return avio_.Check(result, "the input's tracks cannot be read", kBadInput);
}

void Demuxer::CorrectDuration() {
  // libavformat takes a truncated ASF's duration from its bitrate, so nothing would seem missing.
  if (const auto stated = IsOneOf(*format_->iformat, "asf") && seekable()
                              ? DurationOfTruncatedAsf(header_reader())
                              : std::nullopt) {
    format_->duration = stated->count();
    format_->duration_estimation_method = AVFMT_DURATION_FROM_STREAM;
  }
  // Where FLV states none, it gives the time of the last tag.
  if (IsOneOf(*format_->iformat, "flv") && format_->start_time > 0 &&
      format_->duration > format_->start_time && !FlvStatesDuration(header_reader())) {
    format_->duration -= format_->start_time;
  }
  // It counts an empty edit at a track's end as something that plays.
  bool shortened = false;
  Micros end{0};
  for (const auto& [index, track] : mp4_tracks_) {
    AVStream& edited = *format_->streams[index];
    if (edited.start_time == AV_NOPTS_VALUE || edited.duration <= 0) continue;
    if (!track.gaps.empty() && track.gaps.back().end == Micros::max()) {
      edited.duration = ToTicks(track.gaps.back().begin, edited.time_base) - edited.start_time;
      shortened = true;
    }
    end =
        std::max(end, ToMicros(av_sat_add64(edited.start_time, edited.duration), edited.time_base));
  }
  if (shortened && format_->start_time != AV_NOPTS_VALUE) {
    format_->duration = av_sat_sub64(end.count(), format_->start_time);
  }
}

}  // namespace transcoded::media
