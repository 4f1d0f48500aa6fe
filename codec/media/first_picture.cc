#include "codec/media/first_picture.h"

#include <chrono>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "codec/media/dynamic_hdr_reader.h"
#include "codec/media/frame_header_parser.h"
#include "codec/media/packet_filter.h"
#include "codec/plan/color.h"

namespace transcoded::media {
namespace {

constexpr std::chrono::seconds kSearchTime(3);

// Shared with the decoder's request for a buffer, which comes after the headers are parsed and
// before any pixel is decoded.
struct Interception {
  const plan::Limits& limits;
  bool headers_suffice;
  AvFramePtr frame;
  absl::Status refusal;
};

int OnBufferWanted(AVCodecContext* decoder, AVFrame* frame, int flags) {
  Interception& interception = *static_cast<Interception*>(decoder->opaque);
  interception.refusal = CheckPictureSize({decoder->width, decoder->height}, interception.limits);
  if (!interception.refusal.ok()) return AVERROR_EXIT;

  // HDR is only told in full, metadata included, by a finished picture.
  const bool plain = av_pix_fmt_desc_get(decoder->pix_fmt)->comp[0].depth == 8 &&
                     !plan::Color{.transfer = decoder->color_trc}.IsHdr();
  if (!interception.headers_suffice || !plain) {
    return avcodec_default_get_buffer2(decoder, frame, flags);
  }
  AVFrame& seen = *(interception.frame = NewAvFrame());
  seen.format = decoder->pix_fmt;
  seen.width = decoder->width;
  seen.height = decoder->height;
  seen.sample_aspect_ratio = decoder->sample_aspect_ratio;
  seen.color_primaries = decoder->color_primaries;
  seen.color_trc = decoder->color_trc;
  seen.colorspace = decoder->colorspace;
  seen.color_range = decoder->color_range;
  return AVERROR_EXIT;
}

// Decodes packets on their own. Null if that gives no picture, which damage, a start between
// keyframes or a lone field can cause.
AvFramePtr DecodeAlone(AVCodecContext& decoder, std::initializer_list<const AVPacket*> packets) {
  bool decoded = true;
  for (const AVPacket* packet : packets) {
    const PacketPtr shown = ClonePacket(*packet);
    shown->flags &= ~AV_PKT_FLAG_DISCARD;
    decoded = decoded && avcodec_send_packet(&decoder, shown.get()) >= 0;
  }
  AvFramePtr frame = NewAvFrame();
  decoded = decoded && avcodec_send_packet(&decoder, nullptr) >= 0 &&
            avcodec_receive_frame(&decoder, frame.get()) >= 0;
  avcodec_flush_buffers(&decoder);
  return decoded ? std::move(frame) : nullptr;
}

absl::StatusOr<AvFramePtr> DecodeAlpha(AVCodecContext& decoder, const AVPacket& packet) {
  // It follows the number of its kind.
  constexpr size_t kHeaderBytes = 8;
  size_t size = 0;
  const uint8_t* data =
      av_packet_get_side_data(&packet, AV_PKT_DATA_MATROSKA_BLOCKADDITIONAL, &size);
  const bool vpx = decoder.codec_id == AV_CODEC_ID_VP8 || decoder.codec_id == AV_CODEC_ID_VP9;
  if (!vpx || size <= kHeaderBytes || data[kHeaderBytes - 1] != 1) return nullptr;
  ASSIGN_OR_RETURN(const PacketPtr alpha, PacketOf(Bytes(data, size).subspan(kHeaderBytes)));
  return DecodeAlone(decoder, {alpha.get()});
}

void ReadMessages(AVCodecID codec, const AVPacket& bare, FirstPicture& picture) {
  picture.orientation = ExtractOrientation(codec, BytesOf(bare));
  picture.packs_two_views = PacksTwoViews(codec, BytesOf(bare));
  picture.is_field = codec == AV_CODEC_ID_HEVC && FrameHeaderParser(codec).Read(bare).lone_field;
}

}  // namespace

absl::StatusOr<std::optional<FirstPicture>> FindFirstPicture(Demuxer& demuxer, int track,
                                                             const plan::Limits& limits) {
  const AVCodecParameters& parameters = *demuxer.stream(track).codecpar;
  Interception interception{limits, demuxer.probing() == Demuxer::Probing::kQuick &&
                                        (parameters.codec_id == AV_CODEC_ID_H264 ||
                                         parameters.codec_id == AV_CODEC_ID_HEVC)};
  ASSIGN_OR_RETURN(CodecContextPtr decoder, NewDecoder(demuxer.stream(track)));
  decoder->opaque = &interception;
  decoder->get_buffer2 = OnBufferWanted;
  decoder->thread_count = 1;
  decoder->max_pixels = MaxPixels(limits);
  decoder->skip_loop_filter = AVDISCARD_ALL;
  decoder->flags |= AV_CODEC_FLAG_OUTPUT_CORRUPT;
  const std::string undecodable =
      absl::StrCat("the ", avcodec_get_name(parameters.codec_id), " video cannot be decoded");
  RETURN_IF_ERROR(CheckAv(avcodec_open2(decoder.get(), nullptr, nullptr), undecodable, kBadInput));

  std::optional<std::chrono::steady_clock::duration> spent;
  const AVPacket* previous = nullptr;
  for (size_t skip = 0; !spent || *spent < kSearchTime; ++skip) {
    ASSIGN_OR_RETURN(const AVPacket* packet, demuxer.Peek(skip));
    if (packet == nullptr) break;
    if (packet->stream_index != track) continue;
    const auto began = std::chrono::steady_clock::now();
    // MPEG-TS gives each field of H.264 a packet of its own.
    AvFramePtr frame = previous != nullptr && IsKeyframe(*previous)
                           ? DecodeAlone(*decoder, {previous, packet})
                           : nullptr;
    const AVPacket& first = frame ? *previous : *packet;
    if (!frame) frame = DecodeAlone(*decoder, {packet});
    previous = packet;
    spent = spent.value_or(Micros(0)) + (std::chrono::steady_clock::now() - began);
    RETURN_IF_ERROR(interception.refusal);
    RETURN_IF_ERROR(CheckPictureSize({decoder->width, decoder->height}, limits));
    if (interception.frame) frame = std::move(interception.frame);
    if (!frame) continue;
    ASSIGN_OR_RETURN(ElementaryStreamFilter filter, ElementaryStreamFilter::Create(parameters));
    ASSIGN_OR_RETURN(const PacketPtr bare, filter.Apply(first));
    ASSIGN_OR_RETURN(AvFramePtr alpha, DecodeAlpha(*decoder, first));
    FirstPicture picture{std::move(frame), std::move(decoder), std::move(alpha),
                         first.pts != AV_NOPTS_VALUE};
    if (bare) ReadMessages(parameters.codec_id, *bare, picture);
    picture.dynamic_hdr = DynamicHdrReader(parameters).Read(first);
    return picture;
  }
  if (!spent) return std::nullopt;
  return Error(kBadInput, absl::StrCat(undecodable, ": it is damaged or encrypted"));
}

}  // namespace transcoded::media
