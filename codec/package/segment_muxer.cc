#include "codec/package/segment_muxer.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"
#include "codec/package/codec_string.h"

extern "C" {
#include <libavutil/opt.h>
}

namespace transcoded::package {
namespace {

// How far a transport stream's data runs ahead of its clock. Audio is bundled for half as long.
constexpr int kTsDelayMicros = 700'000;

}  // namespace

absl::Status SegmentMuxer::MemorySink::Write(int64_t /*offset*/, media::Bytes more) {
  bytes.insert(bytes.end(), more.begin(), more.end());
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<media::ByteSource>> SegmentMuxer::MemorySink::Reread() {
  return Error(kInternal, "a segment cannot be read back");
}

absl::StatusOr<std::unique_ptr<SegmentMuxer>> SegmentMuxer::Open(const media::TrackHeader& header,
                                                                 bool ts, int64_t first_pts) {
  std::unique_ptr<SegmentMuxer> muxer(new SegmentMuxer(header.time_base, ts));
  const plan::Container container = ts ? plan::Container::kTs : plan::Container::kMp4;
  ASSIGN_OR_RETURN(muxer->format_, media::NewMuxerContext(container, muxer->avio_));
  ASSIGN_OR_RETURN(muxer->repacker_, media::AddStream(header, container, *muxer->format_));
  RETURN_IF_ERROR(muxer->WriteHeader(first_pts));
  return muxer;
}

absl::Status SegmentMuxer::WriteHeader(int64_t first_pts) {
  media::Options options;
  format_->avoid_negative_ts = AVFMT_AVOID_NEG_TS_DISABLED;
  if (ts_) {
    format_->output_ts_offset = kTsClockOffset.count();
    format_->max_delay = kTsDelayMicros;
    options.Set("mpegts_copyts", 1);
  } else {
    // The header waits for the first segment, so that its edit list can hide the reordering delay
    // and the audio's priming. A later start is told by the segments' own times.
    options.Set("movflags", std::string("+frag_custom+delay_moov+default_base_moof+skip_trailer") +
                                (first_pts > 0 ? "+frag_discont" : ""));
    options.Set("use_editlist", 1);
    options.Set("video_track_timescale", time_base_.den);
    options.Set("brand", "iso6");
  }
  return avio_.Check(avformat_write_header(format_.get(), options.address()),
                     "a track of the input cannot be cut into segments", kBadInput);
}

absl::Status SegmentMuxer::Write(media::PacketPtr packet) {
  RETURN_IF_ERROR(repacker_.Apply(packet));
  const AVCodecID codec = stream().codecpar->codec_id;
  if (codec_.empty() && codec != AV_CODEC_ID_AV1 && codec != AV_CODEC_ID_VP9) {
    ASSIGN_OR_RETURN(codec_, CodecString(*stream().codecpar, media::BytesOf(*packet)));
  }
  if (ts_ && segment_bytes_ == 0) {
    RETURN_IF_ERROR(
        media::CheckAv(av_opt_set(format_->priv_data, "mpegts_flags", "+resend_headers", 0),
                       "beginning a segment"));
  }
  segment_bytes_ += packet->size;
  if (segment_bytes_ > kLargestSegment) {
    return Error(kInputOverLimit,
                 "a segment would be over 512 MiB: its keyframes are too far apart");
  }
  av_packet_rescale_ts(packet.get(), time_base_, stream().time_base);
  media::KeepInOrder(*format_, last_dts_, *packet);
  packet->stream_index = 0;
  return avio_.Check(av_write_frame(format_.get(), packet.get()),
                     "a packet of the input cannot be written to a segment", kBadInput);
}

absl::StatusOr<std::vector<uint8_t>> SegmentMuxer::Flush() {
  const int result = av_write_frame(format_.get(), nullptr);
  avio_flush(avio_.get());
  RETURN_IF_ERROR(avio_.Check(result, "finishing a segment", kOutputFailed));
  return std::exchange(sink_.bytes, {});
}

absl::StatusOr<SegmentMuxer::Output> SegmentMuxer::Cut() {
  Output output;
  if (!ts_ && !std::exchange(wrote_init_, true)) {
    ASSIGN_OR_RETURN(output.init, Flush());
  }
  if (codec_.empty()) {
    ASSIGN_OR_RETURN(codec_, CodecString(*stream().codecpar, output.init));
  }
  ASSIGN_OR_RETURN(output.segment, Flush());
  segment_bytes_ = 0;
  return output;
}

}  // namespace transcoded::package
