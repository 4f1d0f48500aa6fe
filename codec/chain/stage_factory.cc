#include "codec/chain/stage_factory.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "codec/chain/cuda_encoders.h"
#include "codec/chain/field_weaver.h"
#include "codec/chain/hardware_decoder.h"
#include "codec/nvidia/nvidia_stages.h"
#include "codec/nvidia/transfer.h"
#include "codec/plan/nvenc_plan.h"
#include "codec/software/software_stages.h"

namespace transcoded::chain {
namespace {

double PixelRateOf(const plan::RenditionPlan& rendition) {
  const plan::EncoderSettings& encoder = rendition.encoder;
  return av_q2d(encoder.frame_rate) * encoder.size.width * encoder.size.height;
}

absl::StatusOr<std::unique_ptr<stage::Encoder>> OpenSoftware(const plan::RenditionPlan& rendition,
                                                             int threads,
                                                             media::ProgressTracker& tracker) {
  const plan::EncoderSettings& settings = rendition.encoder;
  if (settings.codec == plan::VideoCodec::kGif) return software::OpenGifEncoder(settings, tracker);
  if (settings.codec == plan::VideoCodec::kRgb) return software::MakeRgbEncoder(settings);
  if (plan::IsImageCodec(settings.codec)) return software::OpenStillEncoder(settings, threads);
  return software::OpenSoftwareEncoder(rendition.software_encoder, settings, threads, tracker);
}

}  // namespace

StageFactory::StageFactory(Arguments arguments) : arguments_(std::move(arguments)) {}

StageFactory::~StageFactory() = default;

bool StageFactory::UsesNvdec() const {
  return arguments_.placement.use_nvdec && arguments_.placement.decode_gpu != nullptr &&
         arguments_.video.software_reason.empty();
}

absl::StatusOr<std::unique_ptr<StageFactory>> StageFactory::Create(Arguments arguments) {
  const StagePlacement& placement = arguments.placement;
  std::unique_ptr<StageFactory> factory(new StageFactory(std::move(arguments)));
  if (nvidia::CudaGpu* gpu = factory->UsesNvdec() ? placement.decode_gpu : placement.encode_gpu) {
    ASSIGN_OR_RETURN(factory->gpu_queue_, nvidia::GpuQueue::Open(*gpu));
    factory->uploader_ = std::make_unique<nvidia::FrameUploader>(*factory->gpu_queue_);
  }
  return factory;
}

absl::StatusOr<std::unique_ptr<stage::Decoder>> StageFactory::OpenDecoder(
    const AVStream& stream, const plan::VideoPlan& video) {
  const plan::VideoInfo& source = video.source;
  const plan::VideoInfo& planned = arguments_.video.source;
  // The GPU was chosen for the format that the video began with.
  const bool nvdec = UsesNvdec() && video.software_reason.empty() &&
                     planned.codec == avcodec_get_name(stream.codecpar->codec_id) &&
                     source.pixel_format == planned.pixel_format;
  return OpenDecoderOn(nvdec, stream, source);
}

absl::StatusOr<std::unique_ptr<stage::Decoder>> StageFactory::OpenSecondDecoder(
    const AVStream& stream, const plan::VideoPlan& video) {
  const plan::VideoInfo& source = video.source;
  const bool nvdec = UsesNvdec() && video.software_reason.empty() &&
                     gpu_queue_->gpu().nvdec().Find(source.codec, source.bit_depth, source.chroma,
                                                    source.shape.size) != nullptr;
  return OpenDecoderOn(nvdec, stream, source);
}

absl::StatusOr<std::unique_ptr<stage::Decoder>> StageFactory::OpenDecoderOn(
    bool nvdec, const AVStream& stream, const plan::VideoInfo& source) {
  const auto open_software = [this, &stream] {
    return software::OpenSoftwareDecoder(stream, arguments_.limits,
                                         arguments_.placement.cpu_threads, arguments_.live);
  };
  const AVCodecID codec = stream.codecpar->codec_id;
  ASSIGN_OR_RETURN(
      std::unique_ptr<stage::Decoder> decoder,
      nvdec ? OpenHardwareDecoder(*gpu_queue_, stream, source.has_timestamps, arguments_.live,
                                  open_software, arguments_.tracker, arguments_.notes)
            : open_software());
  // A broadcast, which has start codes and no such header, may turn to fields at any keyframe.
  const media::Bytes header = media::HeaderOf(*stream.codecpar);
  const bool broadcast = header.empty() || header[0] != 1;
  if (codec != AV_CODEC_ID_HEVC || !(source.coded_as_fields || broadcast)) return decoder;
  return WithFieldsWoven(std::move(decoder), *stream.codecpar, MakeConverter(),
                         std::bind_front(&StageFactory::BringToConverter, this));
}

absl::StatusOr<stage::Frame> StageFactory::BringToConverter(stage::Frame frame) {
  if (!gpu_queue_ || frame.on_device()) return frame;
  return uploader_->Upload(frame);
}

std::unique_ptr<stage::Converter> StageFactory::MakeConverter() {
  return gpu_queue_ ? nvidia::MakeCudaConverter(*gpu_queue_)
                    : software::MakeSoftwareConverter(arguments_.placement.cpu_threads);
}

absl::StatusOr<std::unique_ptr<score::Scorer>> StageFactory::MakeScorer(plan::Size size) {
  if (gpu_queue_) return score::MakeCudaScorer(size, *gpu_queue_);
  return score::MakeHostScorer(size, arguments_.placement.cpu_threads);
}

EncoderKind StageFactory::EncoderFor(const plan::RenditionPlan& rendition) const {
  const StagePlacement& placement = arguments_.placement;
  const size_t index =
      std::ranges::find(arguments_.renditions, &rendition) - arguments_.renditions.begin();
  return placement.encode_gpu != nullptr && index < placement.encoders.size()
             ? placement.encoders[index]
             : EncoderKind::kSoftware;
}

absl::StatusOr<std::unique_ptr<stage::Encoder>> StageFactory::OpenEncoder(
    const plan::RenditionPlan& rendition, plan::Notes& notes) {
  const EncoderKind kind = EncoderFor(rendition);
  if (kind == EncoderKind::kCuda) return OpenCudaEncoder(*gpu_queue_, rendition.encoder);
  if (kind == EncoderKind::kNvenc) {
    absl::StatusOr<std::unique_ptr<stage::Encoder>> nvenc = OpenNvenc(rendition.encoder);
    if (const absl::StatusOr<plan::NvencRate> rate = plan::ChooseNvencRate(rendition.encoder);
        nvenc.ok() && rate.ok() && rate->bitrate < rendition.encoder.rate.bitrate) {
      notes.Add(absl::StrCat("NVENC keeps to ", rate->bitrate / 1000, " kbit/s at that level"));
    }
    if (!absl::IsUnimplemented(nvenc.status())) return nvenc;
    if (rendition.choice == plan::EncoderChoice::kNvenc)
      return Error(kInvalidSpec, nvenc.status().message());
    notes.Add(absl::StrCat("encoded in software: ", nvenc.status().message()));
  }
  if (rendition.choice == plan::EncoderChoice::kNvenc ||
      rendition.choice == plan::EncoderChoice::kCuda) {
    return Error(kInternal, "a task that must use a GPU's encoder was not given it");
  }
  const plan::EncoderSettings& settings = rendition.encoder;
  if (const auto unused =
          plan::TuningBeyondSoftware(settings.tuning, settings.codec, settings.level != 0);
      !unused.empty()) {
    notes.Add(absl::StrCat(
        rendition.software_encoder,
        " cannot be given this tuning, so it went without: ", absl::StrJoin(unused, ", ")));
  }
  if (settings.codec == plan::VideoCodec::kAv1 && settings.level != 0 &&
      settings.rate.max_bitrate == 0) {
    notes.Add(rendition.software_encoder +
              " may pass the level's bitrate, as no maximum was given");
  }
  if (settings.codec == plan::VideoCodec::kVp9 && settings.rate.max_bitrate != 0) {
    notes.Add("libvpx-vp9 aims at the maximum bitrate, but passes it where the video is hard");
  }
  if (rendition.software_encoder == "libsvtav1" && software::SvtAv1RunsAtItsCap(settings)) {
    notes.Add("libsvtav1 cannot cap a live quality, so it holds a constant rate at the cap");
  }
  ASSIGN_OR_RETURN(std::unique_ptr<stage::Encoder> software,
                   OpenSoftware(rendition, ThreadsFor(rendition), arguments_.tracker));
  if (!gpu_queue_) return software;
  return nvidia::WithDownload(*gpu_queue_, std::move(software), arguments_.live);
}

absl::StatusOr<std::unique_ptr<stage::Encoder>> StageFactory::OpenNvenc(
    plan::EncoderSettings settings) {
  if (plan::ChooseNvencTools(settings).preset > arguments_.placement.slowest_nvenc_preset) {
    settings.tuning.nvenc_preset = arguments_.placement.slowest_nvenc_preset;
  }
  nvidia::CudaGpu& gpu = *arguments_.placement.encode_gpu;
  if (&gpu_queue_->gpu() == &gpu || arguments_.placement.peer_access)
    return nvidia::OpenNvencEncoder(gpu, *gpu_queue_, settings);
  if (!encode_queue_) {
    ASSIGN_OR_RETURN(encode_queue_, nvidia::GpuQueue::Open(gpu));
  }
  ASSIGN_OR_RETURN(std::unique_ptr<stage::Encoder> nvenc,
                   nvidia::OpenNvencEncoder(gpu, *encode_queue_, settings));
  return nvidia::WithDownload(*gpu_queue_, std::move(nvenc), arguments_.live);
}

int StageFactory::ThreadsFor(const plan::RenditionPlan& rendition) const {
  // A live software encoder returns only when its frame is done, so the renditions take turns.
  if (arguments_.live) return std::max(1, arguments_.placement.cpu_threads);
  double all = 0;
  for (const plan::RenditionPlan* each : arguments_.renditions) all += PixelRateOf(*each);
  // Rounding must not turn a whole number of threads into one more.
  const double threads = arguments_.placement.cpu_threads * PixelRateOf(rendition) / all - 1e-9;
  return std::max(1, static_cast<int>(std::ceil(threads)));
}

}  // namespace transcoded::chain
