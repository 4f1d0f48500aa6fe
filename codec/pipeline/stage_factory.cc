#include "codec/pipeline/stage_factory.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "codec/nvidia/nvidia_stages.h"
#include "codec/nvidia/transfer.h"
#include "codec/pipeline/field_weaver.h"
#include "codec/pipeline/hardware_decoder.h"
#include "codec/plan/nvenc_plan.h"
#include "codec/software/software_stages.h"

namespace transcoded {
namespace {

bool UsesNvdec(const Plan& plan, const StagePlacement& placement) {
  return placement.use_nvdec && placement.decode_gpu != nullptr && plan.video &&
         plan.video->software_only.empty();
}

int64_t PixelsOf(const RenditionPlan& rendition) {
  return int64_t{rendition.encoder.size.width} * rendition.encoder.size.height;
}

}  // namespace

StageFactory::StageFactory(const Plan& plan, const StagePlacement& placement,
                           ProgressTracker& tracker, Notes& notes)
    : plan_(plan), placement_(placement), tracker_(tracker), notes_(notes) {}

StageFactory::~StageFactory() = default;

absl::StatusOr<std::unique_ptr<StageFactory>> StageFactory::Create(const Plan& plan,
                                                                   const StagePlacement& placement,
                                                                   ProgressTracker& tracker,
                                                                   Notes& notes) {
  std::unique_ptr<StageFactory> factory(new StageFactory(plan, placement, tracker, notes));
  CudaGpu* gpu = UsesNvdec(plan, placement) ? placement.decode_gpu : placement.encode_gpu;
  if (gpu != nullptr && plan.video && plan.video->decoded) {
    ASSIGN_OR_RETURN(factory->lane_, Lane::Open(*gpu));
    factory->uploader_ = std::make_unique<Uploader>(*factory->lane_);
  }
  return factory;
}

absl::StatusOr<std::unique_ptr<Decoder>> StageFactory::OpenDecoder(const AVStream& stream,
                                                                   const Limits& limits) {
  const auto open_software = [this, &stream, limits] {
    return OpenSoftwareDecoder(stream, limits, placement_.cpu_threads, plan_.live);
  };
  if (!plan_.video) return open_software();
  const VideoInfo& source = plan_.video->source;
  const AVCodecID codec = stream.codecpar->codec_id;
  // The GPU was chosen for the codec that the video began with.
  const bool nvdec = UsesNvdec(plan_, placement_) && source.codec == avcodec_get_name(codec);
  ASSIGN_OR_RETURN(std::unique_ptr<Decoder> decoder,
                   nvdec ? OpenHardwareDecoder(*lane_, stream, source.has_timestamps, plan_.live,
                                               open_software, tracker_, notes_)
                         : open_software());
  // A broadcast, which has start codes and no such header, may turn to fields at any keyframe.
  const Bytes header = HeaderOf(*stream.codecpar);
  const bool broadcast = header.empty() || header[0] != 1;
  if (codec != AV_CODEC_ID_HEVC || !(source.coded_as_fields || broadcast)) return decoder;
  return WithFieldsWoven(std::move(decoder), *stream.codecpar, MakeConverter(),
                         std::bind_front(&StageFactory::BringToConverter, this));
}

absl::StatusOr<Frame> StageFactory::BringToConverter(Frame frame) {
  if (!lane_ || frame.on_device()) return frame;
  return uploader_->Upload(frame);
}

std::unique_ptr<Converter> StageFactory::MakeConverter() {
  return lane_ ? MakeCudaConverter(*lane_) : MakeSoftwareConverter(placement_.cpu_threads);
}

absl::StatusOr<std::unique_ptr<Encoder>> StageFactory::OpenEncoder(const RenditionPlan& rendition,
                                                                   size_t index) {
  if (placement_.encode_gpu != nullptr && index < placement_.use_nvenc.size() &&
      placement_.use_nvenc[index]) {
    absl::StatusOr<std::unique_ptr<Encoder>> nvenc = OpenNvenc(rendition.encoder);
    if (const absl::StatusOr<NvencRate> rate = ChooseNvencRate(rendition.encoder);
        nvenc.ok() && rate.ok() && rate->bitrate < rendition.encoder.rate.bitrate) {
      notes_.Add(absl::StrCat("NVENC keeps to ", rate->bitrate / 1000, " kbit/s at that level"));
    }
    if (!absl::IsUnimplemented(nvenc.status())) return nvenc;
    if (rendition.choice == EncoderChoice::kNvenc)
      return Error(kInvalidSpec, nvenc.status().message());
    notes_.Add(absl::StrCat("encoded in software: ", nvenc.status().message()));
  }
  if (rendition.choice == EncoderChoice::kNvenc) {
    return Error(kInternal, "a task that must use NVENC was not given it");
  }
  const EncoderSettings& settings = rendition.encoder;
  if (const auto unused =
          TuningBeyondSoftware(settings.tuning, settings.codec, settings.level != 0);
      !unused.empty()) {
    notes_.Add(absl::StrCat(
        rendition.software_encoder,
        " cannot be given this tuning, so it went without: ", absl::StrJoin(unused, ", ")));
  }
  if (settings.codec == VideoCodec::kAv1 && settings.level != 0 && settings.rate.max_bitrate == 0) {
    notes_.Add(rendition.software_encoder +
               " may pass the level's bitrate, as no maximum was given");
  }
  if (rendition.software_encoder == "libsvtav1" && SvtAv1RunsAtItsCap(settings)) {
    notes_.Add("libsvtav1 cannot cap a live quality, so it holds a constant rate at the cap");
  }
  ASSIGN_OR_RETURN(std::unique_ptr<Encoder> software,
                   IsStills(plan_.container)
                       ? OpenStillEncoder(settings)
                       : OpenSoftwareEncoder(rendition.software_encoder, settings,
                                             ThreadsFor(rendition), tracker_));
  if (!lane_) return software;
  return WithDownload(*lane_, std::move(software), plan_.live);
}

absl::StatusOr<std::unique_ptr<Encoder>> StageFactory::OpenNvenc(EncoderSettings settings) {
  if (ChooseNvencTools(settings).preset > placement_.slowest_nvenc_preset) {
    settings.tuning.nvenc_preset = placement_.slowest_nvenc_preset;
  }
  CudaGpu& gpu = *placement_.encode_gpu;
  if (&lane_->gpu() == &gpu || placement_.peer_access)
    return OpenNvencEncoder(gpu, *lane_, settings);
  if (!encode_lane_) {
    ASSIGN_OR_RETURN(encode_lane_, Lane::Open(gpu));
  }
  ASSIGN_OR_RETURN(std::unique_ptr<Encoder> nvenc, OpenNvencEncoder(gpu, *encode_lane_, settings));
  return WithDownload(*lane_, std::move(nvenc), plan_.live);
}

int StageFactory::ThreadsFor(const RenditionPlan& rendition) const {
  int64_t all_pixels = 0;
  for (const OutputPlan& output : plan_.outputs) {
    if (output.rendition) all_pixels += PixelsOf(*output.rendition);
  }
  return static_cast<int>(std::max<int64_t>(
      1, av_rescale_rnd(placement_.cpu_threads, PixelsOf(rendition), all_pixels, AV_ROUND_UP)));
}

}  // namespace transcoded
