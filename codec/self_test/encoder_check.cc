#include "codec/self_test/encoder_check.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "codec/software/software_stages.h"

namespace transcoded::self_test {
namespace {

// In 8-bit levels: well above what encoding the pattern costs, and well below its next frame.
constexpr double kMeanError = 4;

absl::StatusOr<std::vector<media::PacketPtr>> EncodeClip(nvidia::GpuQueue& gpu_queue,
                                                         stage::Encoder& encoder,
                                                         const PatternClip& clip,
                                                         const plan::EncoderSettings& settings,
                                                         const char* name) {
  ASSIGN_OR_RETURN(const std::vector<stage::Frame> inputs,
                   PatternOnGpu(gpu_queue, settings.size, settings.size, encoder.input_format(),
                                clip.first, clip.frames));
  std::vector<media::PacketPtr> packets;
  const media::PacketSink keep = [&](media::PacketPtr packet) {
    packets.push_back(std::move(packet));
    return absl::OkStatus();
  };
  for (int number = 0; number < clip.frames; ++number) {
    RETURN_IF_ERROR(encoder.Encode(inputs[number], {number, number == clip.keyframe}, keep));
    if (!settings.low_latency) continue;
    RETURN_IF_ERROR(encoder.Collect(stage::Encoder::Wait::kForAll, keep));
    if (std::ssize(packets) <= number)
      return Error(kDeviceError, absl::StrCat(name, " held a picture back"));
  }
  RETURN_IF_ERROR(encoder.Flush(keep));
  return packets;
}

// The packets must show the clip from frame `from` on.
absl::Status CheckPackets(nvidia::GpuQueue& gpu_queue, const AVCodecParameters& parameters,
                          const std::vector<media::PacketPtr>& packets, const PatternClip& clip,
                          int from, const char* name) {
  ASSIGN_OR_RETURN(const media::ParametersPtr copy, media::CopyParameters(parameters));
  AVStream stream{};
  stream.codecpar = copy.get();
  stream.time_base = {1, 25};
  ASSIGN_OR_RETURN(const auto decoder, software::OpenSoftwareDecoder(stream, {}, 1, false));
  ASSIGN_OR_RETURN(const std::vector<stage::Frame> frames, DecodeAll(*decoder, packets));
  if (std::ssize(frames) != clip.frames - from) {
    return Error(kDeviceError,
                 absl::StrCat(name, " gave ", frames.size(), " pictures of ", clip.frames - from));
  }
  if (decoder->damaged_packets() > 0)
    return Error(kDeviceError, absl::StrCat(name, " gave a damaged stream"));
  int number = from;
  for (const stage::Frame& frame : frames) {
    if (frame.info().pts != number)
      return Error(kDeviceError, absl::StrCat(name, " gave pictures the wrong times"));
    if (frame.picture().BitDepth() !=
        av_pix_fmt_desc_get(static_cast<AVPixelFormat>(parameters.format))->comp[0].depth) {
      return Error(kDeviceError, absl::StrCat(name, " gave pictures of the wrong depth"));
    }
    ASSIGN_OR_RETURN(const stage::Frame expected,
                     DrawPattern(AV_PIX_FMT_YUV420P, {parameters.width, parameters.height},
                                 clip.first + number++));
    RETURN_IF_ERROR(CheckPicture(gpu_queue, frame, expected, kMeanError, name));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckEncoder(nvidia::GpuQueue& gpu_queue, stage::Encoder& encoder,
                          const plan::EncoderSettings& settings, const PatternClip& clip,
                          const char* name) {
  ASSIGN_OR_RETURN(std::vector<media::PacketPtr> packets,
                   EncodeClip(gpu_queue, encoder, clip, settings, name));
  RETURN_IF_ERROR(CheckPackets(gpu_queue, encoder.parameters(), packets, clip, 0, name));
  // A player that joins at the later keyframe has nothing from before it.
  packets.erase(packets.begin(), std::ranges::find(packets, clip.keyframe, &AVPacket::pts));
  return CheckPackets(gpu_queue, encoder.parameters(), packets, clip, clip.keyframe, name);
}

}  // namespace transcoded::self_test
