#include "server/channel/packet_bytes.h"

#include <algorithm>

#include "base/status_macros.h"
#include "codec/media/avio.h"
#include "codec/media/muxer.h"

namespace transcoded::channel {
namespace {

// NUT has no negative times.
constexpr Micros kNutOrigin = std::chrono::minutes(10);
constexpr const char* kRemuxing = "the source's tracks cannot be read";

class UnreadBytes final : public media::ByteSink {
 public:
  bool seekable() const override { return false; }
  absl::Status Write(int64_t /*offset*/, std::span<const uint8_t> bytes) override {
    bytes_.insert(bytes_.end(), bytes.begin(), bytes.end());
    return absl::OkStatus();
  }
  absl::StatusOr<std::unique_ptr<media::ByteSource>> Reread() override {
    return Error(kInternal, "a live stream cannot be read back");
  }

  bool empty() const { return bytes_.empty(); }
  size_t Take(std::span<uint8_t> buffer) {
    const size_t count = std::min(bytes_.size() - taken_, buffer.size());
    std::copy_n(bytes_.data() + taken_, count, buffer.begin());
    if ((taken_ += count) == bytes_.size()) {
      bytes_.clear();
      taken_ = 0;
    }
    return count;
  }

 private:
  std::vector<uint8_t> bytes_;
  size_t taken_ = 0;
};

class PacketBytes final : public media::ByteSource {
 public:
  explicit PacketBytes(std::unique_ptr<PacketSource> packets) : packets_(std::move(packets)) {}

  absl::Status Open(const std::vector<const PulledTrack*>& tracks) {
    AVFormatContext* format = nullptr;
    RETURN_IF_ERROR(media::CheckAv(avformat_alloc_output_context2(&format, nullptr, "nut", nullptr),
                                   kRemuxing));
    format_.reset(format);
    format->pb = avio_.get();
    format->flush_packets = 1;
    for (const PulledTrack* track : tracks) RETURN_IF_ERROR(AddTrack(*track));
    // Muxer and demuxer would each remember every syncpoint, for months.
    format->strict_std_compliance = FF_COMPLIANCE_EXPERIMENTAL;
    media::Options options;
    options.Set("syncpoints", "none");
    options.Set("write_index", 0);
    format->flags |= AVFMT_FLAG_BITEXACT;
    return avio_.Check(avformat_write_header(format, options.address()), kRemuxing, kBadInput);
  }

  std::optional<int64_t> size() const override { return std::nullopt; }

  absl::StatusOr<size_t> Read(int64_t /*offset*/, std::span<uint8_t> buffer) override {
    while (unread_.empty()) {
      ASSIGN_OR_RETURN(const media::PacketPtr packet, packets_->Next());
      if (!packet) return 0;
      RETURN_IF_ERROR(Write(*packet));
    }
    return unread_.Take(buffer);
  }

 private:
  absl::Status AddTrack(const PulledTrack& track) {
    AVStream& stream = *media::Allocated(avformat_new_stream(format_.get(), nullptr));
    AVCodecParameters& parameters = *stream.codecpar;
    RETURN_IF_ERROR(
        media::CheckAv(avcodec_parameters_copy(&parameters, track.parameters.get()), kRemuxing));
    parameters.codec_tag = av_codec_get_tag(format_->oformat->codec_tag, parameters.codec_id);
    if (parameters.codec_type == AVMEDIA_TYPE_AUDIO &&
        (parameters.codec_tag == 0 || parameters.sample_rate <= 0 ||
         parameters.ch_layout.nb_channels <= 0)) {
      parameters.codec_id = AV_CODEC_ID_NONE;
      parameters.codec_tag = MKTAG('n', 'o', 'n', 'e');
      parameters.sample_rate = 8000;
      av_channel_layout_uninit(&parameters.ch_layout);
      av_channel_layout_default(&parameters.ch_layout, 1);
    }
    // The demuxer makes decoding times from this. It copes with learning the true one from the
    // stream, but not with having been told too small a one, as the index of a fragment suggests.
    if (parameters.codec_id == AV_CODEC_ID_H264) parameters.video_delay = 0;
    stream.time_base = track.time_base;
    stream.avg_frame_rate = track.frame_rate;
    stream.sample_aspect_ratio = parameters.sample_aspect_ratio;
    time_bases_.push_back(track.time_base);
    if (track.language.empty()) return absl::OkStatus();
    return media::CheckAv(av_dict_set(&stream.metadata, "language", track.language.c_str(), 0),
                          kRemuxing);
  }

  absl::Status Write(AVPacket& packet) {
    const AVRational time_base = format_->streams[packet.stream_index]->time_base;
    // NUT stores no decoding times, but libavformat wants ones that rise.
    packet.dts = ++written_;
    packet.pts =
        std::max(packet.dts,
                 av_sat_add64(av_rescale_q(packet.pts, time_bases_[packet.stream_index], time_base),
                              ToTicks(kNutOrigin, time_base)));
    packet.flags &= AV_PKT_FLAG_KEY;
    av_packet_free_side_data(&packet);
    return avio_.Check(av_write_frame(format_.get(), &packet), kRemuxing, kBadInput);
  }

  std::unique_ptr<PacketSource> packets_;
  UnreadBytes unread_;
  media::Avio avio_{unread_};
  media::MuxerContextPtr format_;
  std::vector<AVRational> time_bases_;
  int64_t written_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<media::ByteSource>> BytesOfPackets(
    const std::vector<const PulledTrack*>& tracks, std::unique_ptr<PacketSource> packets) {
  auto bytes = std::make_unique<PacketBytes>(std::move(packets));
  RETURN_IF_ERROR(bytes->Open(tracks));
  return bytes;
}

}  // namespace transcoded::channel
