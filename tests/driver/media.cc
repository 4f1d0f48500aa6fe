#include "tests/driver/media.h"

extern "C" {
#include <libavutil/mastering_display_metadata.h>
}

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "tests/sim_driver/libav.h"

namespace transcoded::driver_test {
namespace {

using sim::Libav;

struct SoftwareCodec {
  cudaVideoCodec codec;
  const char* encoder;
  const char* decoder;
  const char* options;
};

constexpr SoftwareCodec kCodecs[] = {
    {cudaVideoCodec_H264, "libx264", "h264", "preset=superfast,bf=2,b_strategy=0"},
    {cudaVideoCodec_HEVC, "libx265", "hevc", "preset=ultrafast,x265-params=log-level=none"},
    {cudaVideoCodec_VP8, "libvpx", "vp8", "deadline=realtime,b=500k"},
    {cudaVideoCodec_VP9, "libvpx-vp9", "vp9", "deadline=realtime,cpu-used=8,b=500k"},
    {cudaVideoCodec_AV1, "libaom-av1", "libdav1d", "usage=realtime,cpu-used=8,b=500k"},
    {cudaVideoCodec_MPEG1, "mpeg1video", "mpeg1video", "bf=2,b=1M"},
    {cudaVideoCodec_MPEG2, "mpeg2video", "mpeg2video", "bf=2,b=1M"},
    {cudaVideoCodec_MPEG4, "mpeg4", "mpeg4", "bf=2,b=1M"},
};

void Require(bool condition, const char* what) {
  if (condition) return;
  std::fprintf(stderr, "libavcodec could not %s\n", what);
  std::abort();
}

Libav<AVCodecContext> NewContext(const AVCodec* codec) {
  av_log_set_level(AV_LOG_ERROR);
  Libav<AVCodecContext> context(avcodec_alloc_context3(codec));
  Require(codec != nullptr && context != nullptr, "find a codec");
  context->thread_count = 1;
  return context;
}

Libav<AVFrame> Draw(int width, int height, int number, AVPixelFormat format) {
  Libav<AVFrame> frame(av_frame_alloc());
  frame->width = width;
  frame->height = height;
  frame->format = format;
  Require(av_frame_get_buffer(frame.get(), 0) >= 0, "allocate a frame");
  const AVPixFmtDescriptor& layout = *av_pix_fmt_desc_get(format);
  const int extra_bits = layout.comp[0].depth - 8;
  for (int plane = 0; plane < 3; ++plane) {
    const int halved = plane > 0 ? layout.log2_chroma_w : 0;
    for (int y = 0; y < AV_CEIL_RSHIFT(height, halved); ++y) {
      uint8_t* row = frame->data[plane] + y * frame->linesize[plane];
      for (int x = 0; x < AV_CEIL_RSHIFT(width, halved); ++x) {
        const int value = 40 + std::abs((x * (plane + 1) + y * 2 + number * 9) % 320 - 160);
        if (extra_bits == 0) row[x] = value;
        if (extra_bits > 0) reinterpret_cast<uint16_t*>(row)[x] = value << extra_bits | (x & 3);
      }
    }
  }
  return frame;
}

Image Pack(const AVFrame& frame) {
  const AVPixFmtDescriptor& layout = *av_pix_fmt_desc_get(static_cast<AVPixelFormat>(frame.format));
  const int depth = layout.comp[0].depth;
  Image image{(frame.width + 1) & ~1, (frame.height + 1) & ~1, depth > 8 ? 2 : 1, {}, frame.pts};
  const int halved = layout.log2_chroma_w;
  const size_t luma = image.width * image.height;
  image.bytes.resize(luma * 3 / (1 + halved) * image.sample_bytes);
  for (int plane = 0; plane < 3; ++plane) {
    const int shift = plane > 0 ? halved : 0;
    for (int y = 0; y < image.height >> shift; ++y) {
      const uint8_t* row =
          frame.data[plane] + std::min(y, (frame.height - 1) >> shift) * frame.linesize[plane];
      const size_t start = (shift ? luma + plane - 1 : plane * luma) + y * image.width;
      for (int x = 0; x < image.width >> shift; ++x) {
        const int from = std::min(x, (frame.width - 1) >> shift);
        if (depth == 8) {
          image.bytes[start + (x << shift)] = row[from];
        } else {
          reinterpret_cast<uint16_t*>(image.bytes.data())[start + (x << shift)] =
              reinterpret_cast<const uint16_t*>(row)[from] << (16 - depth);
        }
      }
    }
  }
  return image;
}

void Describe(const AVCodecContext& context, const AVFrame& frame, Reference& out) {
  out.colours = av_color_range_name(frame.color_range);
  for (const char* name :
       {av_color_primaries_name(frame.color_primaries), av_color_transfer_name(frame.color_trc),
        av_color_space_name(frame.colorspace)}) {
    out.colours.append("/").append(name);
  }
  out.pixel_aspect = std::to_string(frame.sample_aspect_ratio.num);
  out.pixel_aspect.append(":").append(std::to_string(frame.sample_aspect_ratio.den));
  if (const char* name = avcodec_profile_name(context.codec_id, context.profile))
    out.profile = name;
  if (const auto* data = av_frame_get_side_data(&frame, AV_FRAME_DATA_A53_CC)) {
    out.captions.assign(data->data, data->data + data->size);
  }
  if (const auto* data = av_frame_get_side_data(&frame, AV_FRAME_DATA_CONTENT_LIGHT_LEVEL)) {
    out.max_content_light = reinterpret_cast<AVContentLightMetadata*>(data->data)->MaxCLL;
  }
  if (const auto* data = av_frame_get_side_data(&frame, AV_FRAME_DATA_MASTERING_DISPLAY_METADATA)) {
    out.red_x =
        av_q2d(reinterpret_cast<AVMasteringDisplayMetadata*>(data->data)->display_primaries[0][0]);
  }
}

}  // namespace

Image MakeImage(int width, int height, int number, const std::string& pixel_format) {
  return Pack(*Draw(width, height, number, av_get_pix_fmt(pixel_format.c_str())));
}

std::vector<Packet> MakeClip(const ClipSpec& spec) {
  const SoftwareCodec& codec = *std::ranges::find(kCodecs, spec.codec, &SoftwareCodec::codec);
  const auto context = NewContext(avcodec_find_encoder_by_name(codec.encoder));
  context->width = spec.width;
  context->height = spec.height;
  context->pix_fmt = av_get_pix_fmt(spec.pixel_format.c_str());
  context->time_base = {1, 25};
  context->framerate = {25, 1};
  if (spec.interlaced) context->flags |= AV_CODEC_FLAG_INTERLACED_DCT | AV_CODEC_FLAG_INTERLACED_ME;
  AVDictionary* options = nullptr;
  Require(av_dict_parse_string(&options, codec.options, "=", ",", 0) >= 0 &&
              av_dict_parse_string(&options, spec.options.c_str(), "=", ",", 0) >= 0 &&
              avcodec_open2(context.get(), nullptr, &options) >= 0,
          "open an encoder");
  av_dict_free(&options);
  std::vector<Packet> packets;
  const Libav<AVPacket> packet(av_packet_alloc());
  for (int number = 0; number <= spec.frames; ++number) {
    Libav<AVFrame> frame;
    if (number < spec.frames) {
      frame = Draw(spec.width, spec.height, number, context->pix_fmt);
      frame->pts = number;
      frame->sample_aspect_ratio = context->sample_aspect_ratio;
      if (spec.interlaced) sim::SetTopFieldFirst(*frame);
    }
    Require(avcodec_send_frame(context.get(), frame.get()) >= 0, "encode");
    while (avcodec_receive_packet(context.get(), packet.get()) >= 0) {
      packets.push_back({{packet->data, packet->data + packet->size}, packet->pts * kFrameTicks});
    }
  }
  return packets;
}

Reference DecodeInSoftware(cudaVideoCodec type, const std::vector<Packet>& packets) {
  const SoftwareCodec& codec = *std::ranges::find(kCodecs, type, &SoftwareCodec::codec);
  const auto context = NewContext(avcodec_find_decoder_by_name(codec.decoder));
  Require(avcodec_open2(context.get(), nullptr, nullptr) >= 0, "open a decoder");
  Reference reference;
  const Libav<AVFrame> frame(av_frame_alloc());
  for (size_t i = 0; i <= packets.size(); ++i) {
    Libav<AVPacket> packet;
    if (i < packets.size()) {
      packet.reset(av_packet_alloc());
      Require(av_new_packet(packet.get(), packets[i].bytes.size()) >= 0, "allocate a packet");
      std::ranges::copy(packets[i].bytes, packet->data);
      packet->pts = packets[i].timestamp;
    }
    if (avcodec_send_packet(context.get(), packet.get()) < 0) continue;  // Shows as a lost frame.
    while (avcodec_receive_frame(context.get(), frame.get()) >= 0) {
      if (reference.images.empty()) Describe(*context, *frame, reference);
      reference.images.push_back(Pack(*frame));
    }
  }
  return reference;
}

double Psnr(const Image& a, const Image& b) {
  if (a.bytes.size() != b.bytes.size() || a.width != b.width) return 0;
  double squares = 0;
  for (size_t i = a.sample_bytes - 1; i < a.bytes.size(); i += a.sample_bytes) {
    const int difference = a.bytes[i] - b.bytes[i];
    squares += difference * difference;
  }
  if (squares == 0) return 99;
  return 10 * std::log10(255.0 * 255 * a.bytes.size() / a.sample_bytes / squares);
}

std::string Difference(const std::vector<Image>& got, const std::vector<Image>& expected) {
  char text[200] = "";
  if (got.size() != expected.size()) {
    std::snprintf(text, sizeof text, "%zu frames, not %zu", got.size(), expected.size());
    return text;
  }
  for (size_t i = 0; i < got.size(); ++i) {
    const Image& a = got[i];
    const Image& b = expected[i];
    if (a.bytes == b.bytes && a.timestamp == b.timestamp) continue;
    const int byte = std::ranges::mismatch(a.bytes, b.bytes).in1 - a.bytes.begin();
    const int row_bytes = a.width * a.sample_bytes;
    std::snprintf(text, sizeof text,
                  "frame %zu is %dx%d at frame time %.2f, against %dx%d at %.2f; %.1f dB; equal up "
                  "to row %d, byte %d",
                  i, a.width, a.height, 1.0 * a.timestamp / kFrameTicks, b.width, b.height,
                  1.0 * b.timestamp / kFrameTicks, Psnr(a, b), byte / row_bytes, byte % row_bytes);
    break;
  }
  return text;
}

}  // namespace transcoded::driver_test

// x265 leaks a little for each encoder that it closes.
extern "C" const char* __lsan_default_suppressions() { return "leak:libx265"; }
// Its threads synchronise through atomics that ThreadSanitizer cannot see.
extern "C" const char* __tsan_default_suppressions() { return "called_from_lib:libx265.so"; }
