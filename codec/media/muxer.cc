#include "codec/media/muxer.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "codec/media/audio_header.h"
#include "codec/media/container_headers.h"
#include "codec/media/cover_art.h"
#include "codec/media/dolby_vision.h"
#include "codec/media/hdr_side_data.h"
#include "codec/media/output_tags.h"
#include "codec/plan/container.h"

namespace transcoded::media {
namespace {

constexpr int kMostHeldFrames = 100;
constexpr int kLiveDelayMicros = 200'000;
constexpr Micros kOpening = std::chrono::milliseconds(500);
// How far a transport stream's data runs ahead of its clock.
constexpr int kTsDelayMicros = 700'000;

absl::Status CopyAttachment(const AVStream& source, AVFormatContext& to) {
  AVStream& stream = *Allocated(avformat_new_stream(&to, nullptr));
  RETURN_IF_ERROR(
      CheckAv(avcodec_parameters_copy(stream.codecpar, source.codecpar), "attaching a file"));
  return CheckAv(av_dict_copy(&stream.metadata, source.metadata, 0), "attaching a file");
}

absl::Status DescribePicture(const AVStream& source, const plan::Plan& plan,
                             const plan::VariantPlan& variant, AVStream& video) {
  for (const AVPacketSideDataType type : variant.side_data) {
    AddStreamSideData(video, type, StreamSideData(source, type));
  }
  if (variant.rendition && variant.rendition->dolby_vision)
    AddDolbyVisionRecord(*variant.rendition->dolby_vision, video);
  return SetTag(video.metadata, "timecode", plan.timecode);
}

}  // namespace

absl::StatusOr<MuxerContextPtr> NewMuxerContext(plan::Container container, const Avio& avio) {
  AVFormatContext* format = nullptr;
  RETURN_IF_ERROR(CheckAv(
      avformat_alloc_output_context2(&format, nullptr, plan::RulesOf(container).muxer, "output"),
      "creating a muxer"));
  format->pb = avio.get();
  // MP4 holds FLAC, and Dolby Vision's record, only outside the letter of the standard.
  format->strict_std_compliance = FF_COMPLIANCE_EXPERIMENTAL;
  return MuxerContextPtr(format);
}

absl::StatusOr<HevcRepacker> AddStream(const TrackHeader& header, plan::Container container,
                                       AVFormatContext& format, bool keep_metadata) {
  const AVCodecID codec = header.parameters->codec_id;
  if (!kReadsEnhancedFlv && container == plan::Container::kFlv &&
      (codec == AV_CODEC_ID_HEVC || codec == AV_CODEC_ID_AV1)) {
    return Error(kInvalidSpec,
                 "HEVC and AV1 need enhanced FLV or RTMP, and so a build with FFmpeg 6.1 or later");
  }
  AVStream& stream = *Allocated(avformat_new_stream(&format, nullptr));
  AVCodecParameters& parameters = *stream.codecpar;
  RETURN_IF_ERROR(
      CheckAv(avcodec_parameters_copy(&parameters, header.parameters), "adding a track"));
  // ProRes names its profile in its tag; other tags belong to the source's container.
  if (parameters.codec_id != AV_CODEC_ID_PRORES) parameters.codec_tag = 0;
  if (parameters.codec_id == AV_CODEC_ID_HEVC && plan::IsQuickTimeFamily(container)) {
    const bool in_band = header.headers_in_band ||
                         (header.encoder == kCopiedVideo && parameters.extradata_size == 0);
    parameters.codec_tag = in_band ? MKTAG('h', 'e', 'v', '1') : MKTAG('h', 'v', 'c', '1');
  }
  HevcRepacker repacker;
  if (header.encoder == kCopiedVideo) RETURN_IF_ERROR(repacker.Open(container, parameters));
  if (parameters.codec_id == AV_CODEC_ID_H264 && header.headers_in_band &&
      container == plan::Container::kMp4) {
    parameters.codec_tag = MKTAG('a', 'v', 'c', '3');
  }
  if (parameters.codec_id == AV_CODEC_ID_AAC && parameters.ch_layout.nb_channels == 8 &&
      container == plan::Container::kTs) {
    UseOlderNameOf7Point1({parameters.extradata, static_cast<size_t>(parameters.extradata_size)});
  }
  stream.time_base = header.time_base;
  stream.disposition = header.source->disposition;
  if (parameters.codec_type == AVMEDIA_TYPE_VIDEO) {
    stream.avg_frame_rate = header.frame_rate;
    stream.sample_aspect_ratio = parameters.sample_aspect_ratio;
    AddHdrMetadata(header.hdr, stream);
  }
  for (const auto type : {AV_PKT_DATA_DISPLAYMATRIX, AV_PKT_DATA_DOVI_CONF}) {
    const Bytes data = StreamSideData(*header.source, type);
    if (header.encoder == kCopiedVideo && !data.empty()) AddStreamSideData(stream, type, data);
  }
  RETURN_IF_ERROR(CopyTrackTags(*header.source, container, keep_metadata, stream));
  return repacker;
}

absl::Status CopyStream(const AVStream& from, AVFormatContext& format) {
  constexpr const char* kDoing = "describing a track";
  AVStream& to = *Allocated(avformat_new_stream(&format, nullptr));
  to.time_base = from.time_base;
  to.disposition = from.disposition;
  RETURN_IF_ERROR(CheckAv(avcodec_parameters_copy(to.codecpar, from.codecpar), kDoing));
  for (const auto type : StreamSideDataTypes(from)) {
    const Bytes data = StreamSideData(from, type);
    if (!data.empty() && StreamSideData(to, type).empty()) AddStreamSideData(to, type, data);
  }
  return CheckAv(av_dict_copy(&to.metadata, from.metadata, 0), kDoing);
}

void KeepInOrder(const AVFormatContext& format, std::optional<int64_t>& last_dts,
                 AVPacket& packet) {
  if (last_dts && packet.dts <= *last_dts) {
    const bool may_repeat = (format.oformat->flags & AVFMT_TS_NONSTRICT) != 0;
    packet.dts = *last_dts + (may_repeat ? 0 : 1);
  }
  packet.pts = std::max(packet.pts, packet.dts);
  packet.flags &= ~AV_PKT_FLAG_DISCARD;
  last_dts = packet.dts;
}

absl::StatusOr<std::unique_ptr<Muxer>> Muxer::Open(std::unique_ptr<ByteSink> sink,
                                                   const plan::Plan& plan,
                                                   const plan::VariantPlan& variant,
                                                   const AVFormatContext& source,
                                                   const std::vector<TrackHeader>& tracks) {
  std::unique_ptr<Muxer> muxer(new Muxer(std::move(sink)));
  ASSIGN_OR_RETURN(muxer->format_, NewMuxerContext(plan.container, muxer->avio_));
  AVFormatContext* format = muxer->format_.get();
  format->opaque = muxer.get();
  format->io_open = OpenAgain;
  format->io_close2 = [](AVFormatContext* /*format*/, AVIOContext* /*io*/) { return 0; };
  RETURN_IF_ERROR(CopyFileTags(source, plan, *format));
  RETURN_IF_ERROR(AddChapters(plan, *format));
  for (const TrackHeader& track : tracks) {
    ASSIGN_OR_RETURN(HevcRepacker repacker,
                     AddStream(track, plan.container, *format, plan.keep_metadata));
    muxer->tracks_.push_back({track.time_base, std::move(repacker)});
  }
  if (plan.video) {
    RETURN_IF_ERROR(DescribePicture(*tracks.front().source, plan, variant, *format->streams[0]));
  }
  for (const int track : plan.attachments) {
    RETURN_IF_ERROR(CopyAttachment(*source.streams[track], *format));
  }
  ASSIGN_OR_RETURN(const std::vector<PacketPtr> covers, AddCoverArt(source, plan, *format));
  if (plan.keep_metadata && plan::IsQuickTimeFamily(plan.container))
    RETURN_IF_ERROR(muxer->quicktime_tags_.Reserve(plan.container, *format));
  RETURN_IF_ERROR(muxer->WriteHeader(plan));
  for (const PacketPtr& cover : covers) {
    RETURN_IF_ERROR(muxer->avio_.Check(av_write_frame(format, cover.get()),
                                       "the cover art cannot be written", kBadInput));
  }
  return muxer;
}

absl::Status Muxer::WriteHeader(const plan::Plan& plan) {
  Options options;
  // At a low frame rate, the frames that an encoder holds span longer than libavformat would wait.
  if (plan.video && plan.video->decoded) {
    format_->max_interleave_delta =
        std::max(format_->max_interleave_delta,
                 ToMicros(kMostHeldFrames, av_inv_q(plan.video->frame_rate)).count());
  }
  if (plan.container == plan::Container::kTs) {
    format_->max_delay = plan.live ? kLiveDelayMicros : kTsDelayMicros;
  }
  // Beyond 4 GiB, WAV needs its longer header.
  if (plan.container == plan::Container::kWav) options.Set("rf64", "auto");
  if (plan::IsAnimation(plan.container)) options.Set("loop", 0);
  if (plan::IsQuickTimeFamily(plan.container)) {
    options.Set("movflags",
                absl::StrCat(plan.live ? "+empty_moov+delay_moov+default_base_moof+frag_keyframe"
                                       : "+faststart",
                             plan.named_tags ? "+use_metadata_tags" : ""));
    if (plan.live) options.Set("frag_duration", kLiveDelayMicros);
  }
  if (plan.live) {
    options.Set("cluster_time_limit", kLiveDelayMicros / 1000);
    format_->max_interleave_delta = 2 * kLiveDelayMicros;
    format_->flush_packets = 1;
    options.Set("flvflags", "no_duration_filesize");
    live_ = true;
  }
  return avio_.Check(
      avformat_write_header(format_.get(), options.address()),
      absl::StrCat("the input's tracks cannot be written as ", plan::RulesOf(plan.container).label),
      kBadInput);
}

absl::Status Muxer::Write(int track, PacketPtr packet) {
  Track& state = tracks_[track];
  RETURN_IF_ERROR(state.repacker.Apply(packet));
  av_packet_rescale_ts(packet.get(), state.time_base, format_->streams[track]->time_base);
  KeepInOrder(*format_, state.last_dts, *packet);
  packet->stream_index = track;
  // A live picture does not wait for its audio, once the muxer has found the earliest packet.
  const bool at_once =
      live_ && ToMicros(packet->dts, format_->streams[track]->time_base) >= kOpening;
  int result = av_interleaved_write_frame(format_.get(), packet.get());
  if (result >= 0 && at_once) result = av_interleaved_write_frame(format_.get(), nullptr);
  return avio_.Check(result, "a packet of the input cannot be written to this container",
                     kBadInput);
}

absl::Status Muxer::Flush() {
  int result = av_interleaved_write_frame(format_.get(), nullptr);
  // While an MP4's header is held back, the first call writes only that.
  for (int call = 0; call < 2 && result >= 0; ++call)
    result = av_write_frame(format_.get(), nullptr);
  return avio_.Check(result, "writing the output", kOutputFailed);
}

absl::Status Muxer::Finish() {
  const int result = av_write_trailer(format_.get());
  avio_flush(avio_.get());
  if (reread_) RETURN_IF_ERROR(reread_->status());
  RETURN_IF_ERROR(avio_.Check(result, "finishing the output", kOutputFailed));
  // Only MP4 and MOV are read again.
  if (!reread_) return absl::OkStatus();
  // The file has grown by its index since then, which can be larger than the media.
  ASSIGN_OR_RETURN(const std::unique_ptr<ByteSource> finished, sink_->Reread());
  Avio written(*finished);
  const absl::Status tagged =
      quicktime_tags_.Write(std::bind_front(&Avio::ReadAgain, &written), *sink_);
  RETURN_IF_ERROR(written.status());
  RETURN_IF_ERROR(tagged);
  return SwitchOffSubtitles(written);
}

// libavformat enables the first subtitle track if none is the default, and players then show it.
absl::Status Muxer::SwitchOffSubtitles(Avio& written) {
  std::vector<Mp4Track> headers;
  size_t position = 0;
  for (const AVStream* each : std::span(format_->streams, tracks_.size())) {
    const AVStream& stream = *each;
    // A track that has no packets is not written, but text is always given a last, empty cue.
    if (stream.nb_frames == 0 && stream.codecpar->codec_id != AV_CODEC_ID_MOV_TEXT) continue;
    const size_t own_position = position++;
    if (stream.codecpar->codec_type != AVMEDIA_TYPE_SUBTITLE ||
        (stream.disposition & AV_DISPOSITION_DEFAULT) != 0) {
      continue;
    }
    if (headers.empty()) headers = ReadMp4Tracks(std::bind_front(&Avio::ReadAgain, &written));
    RETURN_IF_ERROR(written.status());
    if (own_position >= headers.size()) return Error(kOutputFailed, "the output lacks a track");
    constexpr uint8_t kInMovieButDisabled[] = {0x02};
    RETURN_IF_ERROR(sink_->Write(headers[own_position].enabled_flag_at, kInMovieButDisabled));
  }
  return absl::OkStatus();
}

int Muxer::OpenAgain(AVFormatContext* format, AVIOContext** io, const char* /*url*/, int flags,
                     AVDictionary** /*options*/) {
  Muxer& self = *static_cast<Muxer*>(format->opaque);
  if (flags != AVIO_FLAG_READ || self.reread_) return AVERROR(EPERM);
  absl::StatusOr<std::unique_ptr<ByteSource>> source = self.sink_->Reread();
  if (!source.ok()) return AVERROR(EIO);
  self.reread_source_ = *std::move(source);
  *io = self.reread_.emplace(*self.reread_source_).get();
  return 0;
}

}  // namespace transcoded::media
