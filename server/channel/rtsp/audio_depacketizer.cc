#include <algorithm>
#include <utility>

#include "base/status_macros.h"
#include "codec/media/bit_reader.h"
#include "server/channel/rtsp/depacketizer.h"

extern "C" {
#include <libavutil/intreadwrite.h>
}

namespace transcoded::channel {
namespace {

// Each packet is one frame.
class AudioDepacketizer : public Depacketizer {
 public:
  AudioDepacketizer(AVCodecID codec, const SdpMedia& media)
      : Depacketizer(AVMEDIA_TYPE_AUDIO, codec, media.clock_rate) {
    track().parameters->sample_rate = media.clock_rate;
    av_channel_layout_default(&track().parameters->ch_layout, media.channels);
  }

  absl::Status Push(const RtpPacket& packet, std::vector<media::PacketPtr>& frames) override {
    return AddFrame(packet.payload, packet.timestamp, frames);
  }

 protected:
  static absl::Status AddFrame(media::Bytes bytes, uint32_t timestamp,
                               std::vector<media::PacketPtr>& frames) {
    if (bytes.empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(media::PacketPtr frame, media::PacketOf(bytes));
    frame->pts = timestamp;
    frame->flags |= AV_PKT_FLAG_KEY;
    frames.push_back(std::move(frame));
    return absl::OkStatus();
  }
};

// A packet lists the sizes of its frames, and then has the frames, or a part of one.
class AacDepacketizer final : public AudioDepacketizer {
 public:
  AacDepacketizer(const SdpMedia& media, const std::string& config, Attributes& parameters)
      : AudioDepacketizer(AV_CODEC_ID_AAC, media),
        size_bits_(std::max(NumberOr(parameters["sizelength"], 13, 16), 1)),
        index_bits_(NumberOr(parameters["indexlength"], 0, 16)),
        delta_bits_(NumberOr(parameters["indexdeltalength"], 0, 16)) {
    media::SetExtradata(*track().parameters, media::BytesOf(config));
    // With SBR, RTP's clock may run at twice the rate that the configuration begins with.
    constexpr int kRates[] = {96000, 88200, 64000, 48000, 44100, 32000,
                              24000, 22050, 16000, 12000, 11025, 8000};
    const size_t rate = AV_RB16(config.data()) >> 7 & 0x0F;
    if (rate < std::size(kRates)) step_ = av_rescale(step_, media.clock_rate, kRates[rate]);
  }

  absl::Status Push(const RtpPacket& packet, std::vector<media::PacketPtr>& frames) override {
    if (packet.timestamp != std::exchange(timestamp_, packet.timestamp)) part_.clear();
    if (packet.payload.size() < 2) return absl::OkStatus();
    int bits = AV_RB16(packet.payload.data());
    const size_t header = 2 + (bits + 7) / 8;
    if (packet.payload.size() < header) return absl::OkStatus();
    media::BitReader sizes(packet.payload.subspan(2, header - 2));
    media::Bytes rest = packet.payload.subspan(header);
    uint32_t timestamp = packet.timestamp;
    for (int index_bits = index_bits_; (bits -= size_bits_ + index_bits) >= 0 && !rest.empty();
         index_bits = delta_bits_, timestamp += step_) {
      const size_t size = sizes.Read(size_bits_);
      sizes.Read(index_bits);
      if (part_.size() >= size) part_.clear();
      const media::Bytes bytes = rest.first(std::min(size - part_.size(), rest.size()));
      part_.insert(part_.end(), bytes.begin(), bytes.end());
      rest = rest.subspan(bytes.size());
      if (part_.size() < size) break;
      RETURN_IF_ERROR(AddFrame(WithoutAdts(part_), timestamp, frames));
      part_.clear();
    }
    return absl::OkStatus();
  }

 private:
  // Some cameras leave that header on.
  static media::Bytes WithoutAdts(media::Bytes frame) {
    if (frame.size() <= 9 || (AV_RB16(frame.data()) & 0xFFF6) != 0xFFF0) return frame;
    return frame.subspan((frame[1] & 1) != 0 ? 7 : 9);
  }

  int size_bits_;
  int index_bits_;
  int delta_bits_;
  int64_t step_ = 1024;
  uint32_t timestamp_ = 0;
  std::vector<uint8_t> part_;
};

}  // namespace

std::unique_ptr<Depacketizer> MakeAudioDepacketizer(const SdpMedia& media) {
  if (media.clock_rate <= 0) return nullptr;
  for (const auto& [name, codec] : {std::pair{"PCMU", AV_CODEC_ID_PCM_MULAW},
                                    {"PCMA", AV_CODEC_ID_PCM_ALAW},
                                    {"L16", AV_CODEC_ID_PCM_S16BE},
                                    {"OPUS", AV_CODEC_ID_OPUS}}) {
    if (media.encoding == name) return std::make_unique<AudioDepacketizer>(codec, media);
  }
  Attributes parameters = media.parameters;
  const std::optional<std::string> config = BytesOfHex(parameters["config"]);
  if (media.encoding != "MPEG4-GENERIC" || !config || config->size() < 2) return nullptr;
  return std::make_unique<AacDepacketizer>(media, *config, parameters);
}

}  // namespace transcoded::channel
