#include "codec/pipeline/self_test.h"

#include <cmath>
#include <vector>

#include "absl/strings/str_cat.h"
#include "codec/nvidia/nvidia_stages.h"
#include "codec/nvidia/transfer.h"
#include "codec/software/host_frames.h"
#include "codec/software/software_stages.h"

namespace transcoded {
namespace {

constexpr Size kSize{384, 256};
constexpr Size kScaledSize{192, 128};
constexpr int kFrames = 4;
// In 8-bit levels: well above what encoding a smooth picture costs, well below a wrong picture.
constexpr double kGreatestMeanError = 4;

using Frames = std::vector<Frame>;
using Packets = std::vector<PacketPtr>;

// Ramps, in a different place in each frame and plane.
float PatternAt(const pixel::Plane& plane, int x, int y, int layer, int frame) {
  const double across = (x + 0.5) / plane.width;
  const double down = (y + 0.5) / plane.height;
  return static_cast<float>(256 * (30 + 15 * frame + 10 * layer + 70 * across + 50 * down));
}

template <class Visit>
void ForEachSample(const Picture& picture, Visit visit) {
  const pixel::Planes planes = picture.Components();
  for (int layer = 0; layer < pixel::kPlaneCount; ++layer) {
    const pixel::Plane& plane = planes.plane[layer];
    for (int y = 0; y < plane.height; ++y) {
      for (int x = 0; x < plane.width; ++x) visit(plane, x, y, layer);
    }
  }
}

absl::StatusOr<Frames> MakePattern(HostFramePool& pool) {
  Frames frames;
  for (int number = 0; number < kFrames; ++number) {
    ASSIGN_OR_RETURN(Frame frame, pool.Allocate(AV_PIX_FMT_YUV420P, kSize));
    ForEachSample(frame.picture(), [&](const pixel::Plane& plane, int x, int y, int layer) {
      pixel::Store(plane, x, y, PatternAt(plane, x, y, layer, number));
    });
    frames.push_back(std::move(frame));
  }
  return frames;
}

absl::Status CheckPattern(const Frames& frames, Lane& lane, const char* stage) {
  absl::Status wrong = Error(kDeviceError, absl::StrCat(stage, " gave wrong pictures"));
  if (frames.size() != kFrames) return wrong;
  for (int number = 0; number < kFrames; ++number) {
    const Frame& frame = frames[number];
    ASSIGN_OR_RETURN(const Frame host,
                     frame.on_device() ? StartDownload(lane, frame) : frame.Share());
    RETURN_IF_ERROR(lane.WaitForAll());
    double error = 0;
    int samples = 0;
    ForEachSample(host.picture(), [&](const pixel::Plane& plane, int x, int y, int layer) {
      error += std::abs(pixel::Load(plane, x, y) - PatternAt(plane, x, y, layer, number)) / 256;
      ++samples;
    });
    if (error / samples > kGreatestMeanError) return wrong;
  }
  return absl::OkStatus();
}

absl::StatusOr<Frames> ConvertOnGpu(const Frames& frames, Lane& lane, Size size,
                                    AVPixelFormat format) {
  Uploader uploader(lane);
  const std::unique_ptr<Converter> converter = MakeCudaConverter(lane);
  const Conversion conversion{{Rect::Of(kSize), Rect::Of(size)}, size, format};
  Frames converted;
  for (const Frame& frame : frames) {
    ASSIGN_OR_RETURN(const Frame uploaded, uploader.Upload(frame));
    ASSIGN_OR_RETURN(Frame result, converter->Convert(uploaded, conversion));
    converted.push_back(std::move(result));
  }
  return converted;
}

absl::StatusOr<Packets> EncodeAll(Encoder& encoder, const Frames& frames) {
  Packets packets;
  const PacketSink keep = [&](PacketPtr packet) {
    packets.push_back(std::move(packet));
    return absl::OkStatus();
  };
  int64_t pts = 0;
  for (const Frame& frame : frames) RETURN_IF_ERROR(encoder.Encode(frame, {pts += 3600}, keep));
  RETURN_IF_ERROR(encoder.Flush(keep));
  return packets;
}

absl::StatusOr<Frames> DecodeAll(Decoder& decoder, const Packets& packets) {
  Frames frames;
  const FrameSink keep = [&](Frame frame) {
    frames.push_back(std::move(frame));
    return absl::OkStatus();
  };
  for (const PacketPtr& packet : packets) RETURN_IF_ERROR(decoder.Decode(packet.get(), keep));
  RETURN_IF_ERROR(decoder.Decode(nullptr, keep));
  return frames;
}

EncoderSettings TestSettings(VideoCodec codec) {
  return {.codec = codec,
          .profile = codec == VideoCodec::kH264 ? Profile::kHigh : Profile::kMain,
          .size = kSize,
          .color = kBt709,
          .preset = Preset::kFast,
          .rate = {.software_quality = 18, .nvenc_quality = 18},
          .global_header = false};
}

absl::Status TestEngines(CudaGpu& gpu) {
  constexpr VideoCodec kCodec = VideoCodec::kH264;
  RETURN_IF_ERROR(TestKernels(gpu));
  if (CanSelfTest(gpu.nvdec(), kCodec)) RETURN_IF_ERROR(TestNvdec(gpu, kCodec));
  if (!CanSelfTest(gpu.nvenc().value_or(EngineCapabilities{}), kCodec)) return absl::OkStatus();
  const absl::Status encoded = TestNvenc(gpu, kCodec);
  return Is(encoded, kNoEncoderSession) ? absl::OkStatus() : encoded;
}

}  // namespace

bool CanSelfTest(const EngineCapabilities& engine, VideoCodec codec) {
  return engine.Find(NameOf(codec), 8, 420, kSize) != nullptr;
}

absl::Status TestKernels(CudaGpu& gpu) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Lane> lane, Lane::Open(gpu));
  HostFramePool pool;
  ASSIGN_OR_RETURN(const Frames pattern, MakePattern(pool));
  ASSIGN_OR_RETURN(const Frames scaled, ConvertOnGpu(pattern, *lane, kScaledSize, AV_PIX_FMT_NV12));
  return CheckPattern(scaled, *lane, "the kernels");
}

absl::Status TestNvdec(CudaGpu& gpu, VideoCodec codec) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Lane> lane, Lane::Open(gpu));
  HostFramePool pool;
  ASSIGN_OR_RETURN(const Frames pattern, MakePattern(pool));
  Monitor monitor;
  const char* name = codec == VideoCodec::kH264 ? "libx264" : "libx265";
  ASSIGN_OR_RETURN(const auto encoder, OpenSoftwareEncoder(name, TestSettings(codec), 1, monitor));
  ASSIGN_OR_RETURN(const Packets packets, EncodeAll(*encoder, pattern));
  ASSIGN_OR_RETURN(const auto decoder, OpenNvdecDecoder(*lane, encoder->parameters(), false));
  ASSIGN_OR_RETURN(const Frames decoded, DecodeAll(*decoder, packets));
  return CheckPattern(decoded, *lane, "NVDEC");
}

absl::Status TestNvenc(CudaGpu& gpu, VideoCodec codec) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Lane> lane, Lane::Open(gpu));
  HostFramePool pool;
  ASSIGN_OR_RETURN(const Frames pattern, MakePattern(pool));
  const EncoderSettings settings = TestSettings(codec);
  ASSIGN_OR_RETURN(const auto encoder, OpenNvencEncoder(gpu, *lane, settings));
  ASSIGN_OR_RETURN(const Frames inputs,
                   ConvertOnGpu(pattern, *lane, kSize, encoder->input_format()));
  ASSIGN_OR_RETURN(const Packets packets, EncodeAll(*encoder, inputs));
  ASSIGN_OR_RETURN(const ParametersPtr parameters, CopyParameters(encoder->parameters()));
  AVStream stream{};
  stream.codecpar = parameters.get();
  stream.time_base = settings.time_base;
  ASSIGN_OR_RETURN(const auto decoder, OpenSoftwareDecoder(stream, {}, 1, false));
  ASSIGN_OR_RETURN(const Frames decoded, DecodeAll(*decoder, packets));
  return CheckPattern(decoded, *lane, "NVENC");
}

absl::Status SelfTest(CudaGpu& gpu) {
  absl::Status result = TestEngines(gpu);
  // No job will want sessions of this size.
  gpu.ReleaseIdle({});
  return result;
}

}  // namespace transcoded
