#include "tests/sim_driver/nvenc/input_picture.h"

namespace transcoded::sim {
namespace {

template <typename In, typename Out, int kStep>
void ReadPlane(const uint8_t* input, size_t pitch, int plane, AVFrame& frame) {
  constexpr int kUp = 16 - 8 * sizeof(In);
  constexpr int kDown = sizeof(Out) == 1 ? 8 : 6;
  const int width = frame.width >> (plane > 0);
  for (int y = 0; y < frame.height >> (plane > 0); ++y) {
    const In* from = reinterpret_cast<const In*>(input + y * pitch);
    Out* to = reinterpret_cast<Out*>(frame.data[plane] + y * frame.linesize[plane]);
    for (int x = 0; x < width; ++x) to[x] = from[x * kStep] << kUp >> kDown;
  }
}

template <typename In, typename Out>
void Read(const InputLayout& layout, const uint8_t* input, AVFrame& frame) {
  const size_t pitch = layout.pitch;
  const uint8_t* chroma = input + pitch * layout.size.height;
  ReadPlane<In, Out, 1>(input, pitch, 0, frame);
  if (layout.format == NV_ENC_BUFFER_FORMAT_IYUV || layout.format == NV_ENC_BUFFER_FORMAT_YV12) {
    const int first = layout.format == NV_ENC_BUFFER_FORMAT_IYUV ? 1 : 2;
    ReadPlane<In, Out, 1>(chroma, pitch / 2, first, frame);
    ReadPlane<In, Out, 1>(chroma + pitch / 2 * (layout.size.height / 2), pitch / 2, 3 - first,
                          frame);
  } else {
    ReadPlane<In, Out, 2>(chroma, pitch, 1, frame);
    ReadPlane<In, Out, 2>(chroma + sizeof(In), pitch, 2, frame);
  }
}

}  // namespace

AVPixelFormat PixelFormat(const EncoderConfig& config) {
  return config.output_depth == 8 ? AV_PIX_FMT_YUV420P : AV_PIX_FMT_YUV420P10;
}

Libav<AVFrame> AllocateFrame(const EncoderConfig& config) {
  Libav<AVFrame> frame(av_frame_alloc());
  if (!frame) Die("out of memory");
  frame->format = PixelFormat(config);
  frame->width = config.size.width;
  frame->height = config.size.height;
  if (av_frame_get_buffer(frame.get(), 0) < 0) Die("out of memory");
  return frame;
}

void ReadInput(const InputLayout& layout, const uint8_t* input, AVFrame& frame) {
  const bool narrow = frame.format == AV_PIX_FMT_YUV420P;
  if (layout.depth() == 8) {
    (narrow ? Read<uint8_t, uint8_t> : Read<uint8_t, uint16_t>)(layout, input, frame);
  } else {
    (narrow ? Read<uint16_t, uint8_t> : Read<uint16_t, uint16_t>)(layout, input, frame);
  }
}

}  // namespace transcoded::sim
