#include "codec/package/silence.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace transcoded::package {
namespace {

// libavcodec's profiles of AAC.
constexpr int kHeAac = 4;
constexpr int kHeAacV2 = 28;

absl::Status NoSilence(const AVCodecParameters& audio) {
  return Error(kBadInput, absl::StrCat("the audio paused, and no silence can be made for this ",
                                       avcodec_get_name(audio.codec_id),
                                       " track, so it cannot be copied: choose an audio codec"));
}

absl::StatusOr<media::PacketPtr> WithAdtsHeader(const AVPacket& raw, const AVCodecContext& aac) {
  constexpr int kRates[] = {96000, 88200, 64000, 48000, 44100, 32000, 24000,
                            22050, 16000, 12000, 11025, 8000,  7350};
  constexpr int kHeaderBytes = 7;
  const uint64_t rate = std::ranges::find(kRates, aac.sample_rate) - std::begin(kRates);
  const uint64_t layout = std::min(aac.ch_layout.nb_channels, 7);
  const uint64_t size = raw.size + kHeaderBytes;
  // AAC-LC with no checksum, at a variable bitrate.
  const uint64_t header = 0xFF'F1'40'00'00'1F'FC | rate << 34 | layout << 30 | size << 13;
  std::vector<uint8_t> bytes;
  for (int i = kHeaderBytes - 1; i >= 0; --i) bytes.push_back(header >> 8 * i);
  bytes.insert(bytes.end(), raw.data, raw.data + raw.size);
  return media::WithBytes(raw, bytes);
}

absl::StatusOr<media::PacketPtr> EncodeSilence(AVCodecContext& encoder) {
  // The first packets hold the encoder's run-up.
  constexpr int kFrames = 8;
  const media::AvFramePtr frame = media::NewAvFrame();
  frame->format = encoder.sample_fmt;
  frame->nb_samples = encoder.frame_size;
  frame->sample_rate = encoder.sample_rate;
  constexpr const char* kDoing = "making silence";
  RETURN_IF_ERROR(
      media::CheckAv(av_channel_layout_copy(&frame->ch_layout, &encoder.ch_layout), kDoing));
  RETURN_IF_ERROR(media::CheckAv(av_frame_get_buffer(frame.get(), 0), kDoing));
  RETURN_IF_ERROR(
      media::CheckAv(av_samples_set_silence(frame->extended_data, 0, frame->nb_samples,
                                            encoder.ch_layout.nb_channels, encoder.sample_fmt),
                     kDoing));
  media::PacketPtr last;
  for (int i = 0; i < kFrames; ++i) {
    frame->pts = int64_t{i} * encoder.frame_size;
    RETURN_IF_ERROR(media::EncodeFrame(encoder, frame.get(), [&](media::PacketPtr packet) {
      last = std::move(packet);
      return absl::OkStatus();
    }));
  }
  RETURN_IF_ERROR(
      media::EncodeFrame(encoder, nullptr, [](media::PacketPtr) { return absl::OkStatus(); }));
  if (!last) return Error(kInternal, "an audio encoder gave no silence");
  av_packet_free_side_data(last.get());
  return last;
}

}  // namespace

absl::StatusOr<media::PacketPtr> SilentPacket(const AVCodecParameters& audio) {
  const bool aac = audio.codec_id == AV_CODEC_ID_AAC;
  const bool opus = audio.codec_id == AV_CODEC_ID_OPUS;
  const bool mp3 = audio.codec_id == AV_CODEC_ID_MP3;
  // HE-AAC is AAC-LC at half the rate, with extensions that a frame may lack.
  const bool extended = aac && (audio.profile == kHeAac || audio.profile == kHeAacV2);
  if (aac && audio.profile > kHeAac && !extended) return NoSilence(audio);
  absl::StatusOr<media::CodecContextPtr> made =
      media::NewEncoder(opus ? "libopus" : (mp3 ? "libmp3lame" : avcodec_get_name(audio.codec_id)));
  if (!made.ok()) return NoSilence(audio);

  AVCodecContext& encoder = **made;
  const bool mono_core = aac && audio.profile == kHeAacV2;
  if (mono_core || audio.ch_layout.order != AV_CHANNEL_ORDER_NATIVE) {
    av_channel_layout_default(&encoder.ch_layout, mono_core ? 1 : audio.ch_layout.nb_channels);
  } else {
    encoder.ch_layout = audio.ch_layout;
  }
  // With the other name for 5.1, the encoder would describe the layout in a way of its own.
  if ((aac || opus) && encoder.ch_layout.u.mask == AV_CH_LAYOUT_5POINT1) {
    encoder.ch_layout.u.mask = AV_CH_LAYOUT_5POINT1_BACK;
  }
  encoder.sample_fmt = opus ? AV_SAMPLE_FMT_FLT : AV_SAMPLE_FMT_FLTP;
  encoder.sample_rate = audio.sample_rate / (extended ? 2 : 1);
  encoder.time_base = {1, encoder.sample_rate};
  encoder.flags |= AV_CODEC_FLAG_BITEXACT;
  media::Options options;
  if (mp3) options.Set("reservoir", 0);
  if (avcodec_open2(&encoder, nullptr, options.address()) < 0) return NoSilence(audio);

  ASSIGN_OR_RETURN(media::PacketPtr packet, EncodeSilence(encoder));
  packet->duration = encoder.frame_size * (extended ? 2 : 1);
  packet->flags = AV_PKT_FLAG_KEY;
  if (aac && audio.extradata_size == 0) return WithAdtsHeader(*packet, encoder);
  return packet;
}

}  // namespace transcoded::package
