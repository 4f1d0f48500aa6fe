#include "codec/media/demuxer.h"

#include <algorithm>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "codec/media/container_headers.h"

extern "C" {
#include <libavutil/intreadwrite.h>
}

namespace transcoded {
namespace {

constexpr const char* kMediaFormats =
    "mov,matroska,mpegts,mpeg,avi,flv,live_flv,asf,ogg,mxf,nut,rm,wtv,dv,dhav,gif,apng,ivf,obu,av1,"
    "h264,hevc,m4v,mpegvideo,vc1,yuv4mpegpipe,mp3,aac,ac3,eac3,flac,wav,w64,aiff,caf,amr";
constexpr const char* kListFormats = "concat,hls,dash,imf,sdp";

// Random bytes earn a few points as MP3.
constexpr int kLeastProbeScore = 10;
constexpr int kMostErrorsInARow = 64;
constexpr size_t kMostPacketsToATime = 200;
constexpr size_t kMiB = 1 << 20;
// Counted for each waiting packet, so that empty ones are bounded too.
constexpr size_t kPacketOverhead = 256;

int RefuseToOpen(AVFormatContext* /*format*/, AVIOContext** /*io*/, const char* /*url*/,
                 int /*flags*/, AVDictionary** /*options*/) {
  return AVERROR(EPERM);
}

absl::Status ListRefused() {
  return Error(kBadInput, "the input is a playlist or a list of other files, not media");
}

absl::Status Encrypted() { return Error(kBadInput, "the input is encrypted"); }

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

// FFmpeg 9 calls all the sound that an edit list hides the codec's delay. A copy leaves most of
// those packets out, so a player of Matroska would skip as much of what should be heard.
void ForgetEditedPadding(const AVFormatContext& format) {
  if (!IsOneOf(*format.iformat, "mov")) return;
  for (AVStream* stream : std::span(format.streams, format.nb_streams)) {
    AVCodecParameters& sound = *stream->codecpar;
    constexpr int kOpusPreSkipAt = 10;
    const bool opus =
        sound.codec_id == AV_CODEC_ID_OPUS && sound.extradata_size >= kOpusPreSkipAt + 2;
    sound.initial_padding = opus ? AV_RL16(sound.extradata + kOpusPreSkipAt) : 0;
  }
}

// libavformat plays the start of the media during an empty edit, unless that is the first.
void HideIfInGap(const std::vector<Mp4Track::Gap>& gaps, AVRational time_base, AVPacket& packet) {
  if (gaps.empty() || packet.pts == AV_NOPTS_VALUE) return;
  const Micros middle = ToMicros(av_sat_add64(packet.pts, packet.duration / 2), time_base);
  const auto gap = std::ranges::upper_bound(gaps, middle, {}, &Mp4Track::Gap::end);
  if (gap != gaps.end() && middle >= gap->begin) packet.flags |= AV_PKT_FLAG_DISCARD;
}

bool IsFragmented(const std::map<int, Mp4Track>& tracks) {
  return !tracks.empty() && tracks.begin()->second.fragmented;
}

absl::Status CheckTracks(const AVFormatContext& format, const Limits& limits) {
  if (static_cast<int>(format.nb_streams) > limits.max_tracks) {
    return Error(kInputOverLimit,
                 absl::StrFormat("the input has %d tracks, more than max-tracks allows (%d)",
                                 format.nb_streams, limits.max_tracks));
  }
  for (const AVStream* stream : std::span(format.streams, format.nb_streams)) {
    if (av_dict_get(stream->metadata, "enc_key_id", nullptr, 0) != nullptr) return Encrypted();
    if ((stream->disposition & AV_DISPOSITION_ATTACHED_PIC) != 0) continue;
    if (stream->codecpar->codec_type != AVMEDIA_TYPE_VIDEO) continue;
    RETURN_IF_ERROR(CheckPictureSize({stream->codecpar->width, stream->codecpar->height}, limits));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckPictureSize(Size size, const Limits& limits) {
  if (std::max(size.width, size.height) <= limits.max_picture_side) return absl::OkStatus();
  return Error(kInputOverLimit,
               absl::StrFormat("the video is %dx%d, larger than max-picture-side allows (%d)",
                               size.width, size.height, limits.max_picture_side));
}

int64_t MaxPixels(const Limits& limits) {
  const int64_t padded_side = limits.max_picture_side + 128;
  return std::min<int64_t>(padded_side * padded_side, INT_MAX);
}

absl::StatusOr<std::unique_ptr<Demuxer>> Demuxer::Open(ByteSource& source, const Limits& limits,
                                                       Analysis analysis,
                                                       std::optional<int> program) {
  std::unique_ptr<Demuxer> demuxer(new Demuxer(source, limits, analysis, program));
  demuxer->avio_.KeepStart();
  ASSIGN_OR_RETURN(const AVInputFormat* input_format, demuxer->Recognise());
  RETURN_IF_ERROR(demuxer->OpenFormat(*input_format));
  RETURN_IF_ERROR(CheckTracks(demuxer->format(), limits));
  demuxer->crops_ = ReadContainerCrops(demuxer->format(), demuxer->header_reader());
  if (IsOneOf(*input_format, "mov")) demuxer->ReadMp4Structure();
  if (IsOneOf(*input_format, "mpegts")) demuxer->program_.emplace(demuxer->format());
  const absl::Status analysed = demuxer->Analyse();
  RETURN_IF_ERROR(demuxer->CheckFlvIsReadable());
  RETURN_IF_ERROR(analysed);
  demuxer->CorrectDuration();
  demuxer->avio_.ForgetStart();
  RETURN_IF_ERROR(CheckTracks(demuxer->format(), limits));
  ForgetEditedPadding(demuxer->format());
  if (HasSimpleReordering(demuxer->format())) demuxer->format_->flags |= AVFMT_FLAG_GENPTS;
  demuxer->track_count_ = static_cast<int>(demuxer->format().nb_streams);
  RETURN_IF_ERROR(demuxer->ChooseProgram());
  return demuxer;
}

void Demuxer::Attach(ByteSource& source) {
  source_ = &source;
  avio_.Attach(source);
  damage_ = {};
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
    options.Set("probesize", 4 * kMiB);
    options.Set("analyzeduration", 1'000'000);
    options.Set("fpsprobesize", 4);
  } else if (IsOneOf(input_format, "mpegts")) {
    // A track may start late. The search ends as soon as every track has been seen.
    options.Set("probesize", 64 * kMiB);
    options.Set("analyzeduration", 60'000'000);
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

const ContainerCrop* Demuxer::CropOf(int track) const {
  const auto found = crops_.find(track);
  return found != crops_.end() ? &found->second : nullptr;
}

void Demuxer::ReadMp4Structure() {
  const std::vector<Mp4Track> tracks = ReadMp4Tracks(header_reader());
  for (const AVStream* stream : std::span(format_->streams, format_->nb_streams)) {
    const auto track = std::ranges::find(tracks, static_cast<uint32_t>(stream->id), &Mp4Track::id);
    if (track == tracks.end()) continue;
    mp4_tracks_[stream->index] = *track;
    if (track->structure.several_pieces && stream->codecpar->codec_type == AVMEDIA_TYPE_VIDEO) {
      aligners_.try_emplace(stream->index, track->piece_starts, stream->time_base);
    }
  }
}

TrackStructure Demuxer::StructureOf(int track) const {
  const auto found = mp4_tracks_.find(track);
  return found != mp4_tracks_.end() ? found->second.structure : TrackStructure{};
}

bool Demuxer::MayStateEndAsDuration() const {
  return IsOneOf(*format_->iformat, "asf,nut,flv") || IsFragmented(mp4_tracks_);
}

const AVStream& Demuxer::CarrierOf(const AVPacket& packet) const {
  return packet.opaque != nullptr ? *static_cast<const AVStream*>(packet.opaque)
                                  : stream(packet.stream_index);
}

absl::Status Demuxer::Analyse() {
  std::vector<Options> owners(format_->nb_streams);
  std::vector<AVDictionary*> options;
  for (AVStream* stream : std::span(format_->streams, format_->nb_streams)) {
    Options& own = owners[stream->index];
    own.Set("max_pixels", MaxPixels(limits_));
    if (analysis_ == Analysis::kQuick && HeaderDescribes(*format_, *stream->codecpar)) {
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

absl::StatusOr<bool> Demuxer::ReadMore() {
  const LogWatch watch = damage_.Listen(*format_);
  for (int errors = 0; errors < kMostErrorsInARow;) {
    PacketPtr packet = NewPacket();
    const int result = av_read_frame(format_.get(), packet.get());
    RETURN_IF_ERROR(avio_.status());
    if (result == AVERROR_EOF) {
      damage_.ExamineTail(*format_, avio_.size(), IsFragmented(mp4_tracks_), header_reader());
      break;
    }
    if (result < 0) {
      if (result != AVERROR(EAGAIN)) damage_.Report();
      ++errors;
      continue;
    }
    if (av_packet_get_side_data(packet.get(), AV_PKT_DATA_ENCRYPTION_INFO, nullptr) != nullptr) {
      return Encrypted();
    }
    const size_t before = waiting_.size();
    // To a decoder or a filter, an empty packet means the end.
    if (packet->size > 0) Route(std::move(packet));
    if (waiting_.size() > before) return true;
  }
  return false;
}

void Demuxer::Route(PacketPtr packet) {
  const int carrier = packet->stream_index;
  // What libavformat held of a stream that a track has left comes out when it is used again.
  if (const auto left = left_at_.find(carrier); left != left_at_.end()) {
    if (packet->pos < left->second) return;
    left_at_.erase(left);
  }
  const TsProgram::Route route = program_                 ? program_->RouteOf(carrier)
                                 : carrier < track_count_ ? TsProgram::Route{.track = carrier}
                                                          : TsProgram::Route{.lost = true};
  left_out_late_tracks_ |= route.lost;
  if (!route.track) return;
  if (route.left && seekable()) {
    for (PacketPtr& held : ReadHeldPackets(header_reader(), stream(*route.left).id,
                                           given_[*route.left], packet->pos)) {
      Queue(std::move(held), *route.track, *route.left);
    }
  }
  if (route.left) {
    given_.erase(*route.left);
    left_at_[*route.left] = packet->pos;
    // What a stream's last frames were cannot be read again.
    if (!seekable()) damage_.Report();
  }
  damage_.Examine(*format_, *packet, header_reader());
  if (program_) given_[carrier].Add(*packet);
  Queue(std::move(packet), *route.track, carrier);
}

void Demuxer::Queue(PacketPtr packet, int track, int carrier) {
  if (packet->pts == AV_NOPTS_VALUE && stream(carrier).codecpar->video_delay == 0) {
    packet->pts = packet->dts;
  }
  packet->stream_index = track;
  packet->opaque = format_->streams[carrier];
  waiting_bytes_ += packet->size + kPacketOverhead;
  waiting_.push_back(std::move(packet));
}

absl::StatusOr<PacketPtr> Demuxer::Read() {
  if (waiting_.empty()) {
    ASSIGN_OR_RETURN(const bool more, ReadMore());
    if (!more) return nullptr;
  }
  at_beginning_ = false;
  PacketPtr packet = std::move(waiting_.front());
  waiting_.pop_front();
  waiting_bytes_ -= packet->size + kPacketOverhead;
  if (const auto aligner = aligners_.find(packet->stream_index); aligner != aligners_.end()) {
    RETURN_IF_ERROR(aligner->second.Align(*packet, std::bind_front(&Demuxer::Peek, this)));
  }
  if (const auto edited = mp4_tracks_.find(packet->stream_index); edited != mp4_tracks_.end()) {
    HideIfInGap(edited->second.gaps, stream(packet->stream_index).time_base, *packet);
  }
  return packet;
}

absl::StatusOr<const AVPacket*> Demuxer::Peek(size_t skip) {
  const size_t most_bytes = (seekable() ? 128 : 3) * kMiB;
  while (waiting_.size() <= skip) {
    if (waiting_bytes_ > most_bytes) return nullptr;
    ASSIGN_OR_RETURN(const bool more, ReadMore());
    if (!more) return nullptr;
  }
  return waiting_[skip].get();
}

absl::StatusOr<const AVPacket*> Demuxer::PeekKeyframe(int track) {
  for (size_t skip = 0;; ++skip) {
    ASSIGN_OR_RETURN(const AVPacket* packet, Peek(skip));
    if (packet == nullptr || (packet->stream_index == track && IsKeyframe(*packet))) return packet;
  }
}

int Demuxer::CountKeyframes(int track, Micros from, Micros until) {
  AVStream* indexed = format_->streams[track];
  int count = 0;
  for (int i = 0; i < avformat_index_get_entries_count(indexed); ++i) {
    const AVIndexEntry& entry = *avformat_index_get_entry(indexed, i);
    if ((entry.flags & AVINDEX_KEYFRAME) == 0) continue;
    const Micros time = ToMicros(entry.timestamp, indexed->time_base);
    if (time >= from - kSoundLead && time < until) ++count;
  }
  return count;
}

void Demuxer::Ignore(int track) {
  // FLV would spare no reading, and only its packets show how far it was read.
  if (!IsOneOf(*format_->iformat, "flv")) format_->streams[track]->discard = AVDISCARD_ALL;
}

void Demuxer::ForgetPlace() {
  at_beginning_ = false;
  waiting_.clear();
  waiting_bytes_ = 0;
  given_.clear();
  left_at_.clear();
  damage_.ForgetPlace();
}

absl::Status Demuxer::DistrustRestartingClock() {
  constexpr int kSamples = 32;
  constexpr Micros kLeastStepBack = std::chrono::seconds(1);
  // libavformat takes a step to well before the start for a wrap, and adds a day.
  constexpr Micros kLeastWrap = std::chrono::hours(6);
  if (!seekable() || !IsOneOf(*format_->iformat, "mpegts,mpeg")) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::unique_ptr<Demuxer> scout, OpenAgain());
  std::optional<Micros> last;
  std::optional<int> track;
  for (int sample = 0; sample < kSamples && !clock_restarts_; ++sample) {
    if (sample > 0 && av_seek_frame(scout->format_.get(), -1, avio_.size() / kSamples * sample,
                                    AVSEEK_FLAG_BYTE) < 0)
      break;
    if (sample > 0) scout->ForgetPlace();
    for (size_t skip = 0; skip < kMostPacketsToATime; ++skip) {
      ASSIGN_OR_RETURN(const AVPacket* packet, scout->Peek(skip));
      if (packet == nullptr) break;
      const AVStream& own = scout->stream(packet->stream_index);
      const AVMediaType type = own.codecpar->codec_type;
      if (packet->dts == AV_NOPTS_VALUE || own.index != track.value_or(own.index) ||
          (type != AVMEDIA_TYPE_VIDEO && type != AVMEDIA_TYPE_AUDIO))
        continue;
      track = own.index;
      const Micros time = ToMicros(packet->dts, own.time_base);
      clock_restarts_ = last && (time < *last - kLeastStepBack || time > *last + kLeastWrap);
      last = time;
      break;
    }
  }
  if (clock_restarts_) format_->duration = AV_NOPTS_VALUE;
  return absl::OkStatus();
}

absl::Status Demuxer::SeekBefore(int track, Micros time, Micros lead) {
  if (!seekable() || clock_restarts_ || StructureOf(track).several_pieces) return absl::OkStatus();
  // A program stream's sound can be stored seconds from its pictures.
  if (IsOneOf(*format_->iformat, "mpeg")) lead *= 10;
  if (!first_keyframes_.contains(track)) {
    ASSIGN_OR_RETURN(const AVPacket* first, PeekKeyframe(track));
    if (first == nullptr || first->pts == AV_NOPTS_VALUE) return absl::OkStatus();
    first_keyframes_[track] = ToMicros(first->pts, stream(track).time_base);
  }
  const Micros start = first_keyframes_[track];
  // Some formats seek to any packet, not to a keyframe, and some by decoding time. So look at what
  // is there, and step further back if need be.
  for (;; lead = std::max(4 * lead, kSoundLead)) {
    const bool beginning = time - lead <= start;
    if (beginning && at_beginning_) return absl::OkStatus();
    const int64_t aim = ToTicks(time - lead, stream(track).time_base);
    int result = av_seek_frame(format_.get(), track, aim, AVSEEK_FLAG_BACKWARD);
    if (result < 0 && at_beginning_) return avio_.status();
    if (result < 0 && beginning) result = av_seek_frame(format_.get(), track, aim, 0);
    ForgetPlace();
    if (beginning) return avio_.Check(result, "seeking in the input", kBadInput);
    ASSIGN_OR_RETURN(const AVPacket* keyframe, PeekKeyframe(track));
    if (keyframe == nullptr) continue;
    const int64_t stamp = keyframe->pts != AV_NOPTS_VALUE ? keyframe->pts : keyframe->dts;
    if (stamp != AV_NOPTS_VALUE && ToMicros(stamp, stream(track).time_base) <= time)
      return absl::OkStatus();
  }
}

}  // namespace transcoded
