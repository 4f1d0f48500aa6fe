#include "tests/sim_driver/nvdec/decoder.h"

#include <algorithm>

#include "tests/sim_driver/nvdec/codecs.h"

namespace transcoded::sim {
namespace {

Size MakeSize(uint64_t width, uint64_t height) {
  constexpr uint64_t kBeyondAnyLimit = 1 << 20;
  return {static_cast<int>(std::min(width, kBeyondAnyLimit)),
          static_cast<int>(std::min(height, kBeyondAnyLimit))};
}

// A rectangle of zeros means all of `whole`.
template <typename Area>
Rectangle AreaOrWhole(const Area& area, Size whole) {
  if (area.right == 0 && area.bottom == 0) return {0, 0, whole.width, whole.height};
  return {area.left, area.top, area.right, area.bottom};
}

bool IsInside(const Rectangle& area, Size whole) {
  return area.left >= 0 && area.top >= 0 && area.left < area.right && area.top < area.bottom &&
         area.right <= AlignUp(whole.width, 2) && area.bottom <= AlignUp(whole.height, 2);
}

OutputLayout MakeLayout(const CUVIDDECODECREATEINFO& info) {
  const Size target = MakeSize(info.ulTargetWidth, info.ulTargetHeight);
  return {info.OutputFormat, AreaOrWhole(info.display_area, MakeSize(info.ulWidth, info.ulHeight)),
          target, AreaOrWhole(info.target_rect, target)};
}

CUresult CheckSizes(int gpu, const CUVIDDECODECREATEINFO& info, const CUVIDDECODECAPS& caps) {
  const auto refuse = [gpu](const std::string& detail) {
    return Refuse(kInvalidValue, gpu, "size_limit", detail);
  };
  if (info.ulWidth < caps.nMinWidth || info.ulHeight < caps.nMinHeight ||
      info.ulMaxWidth > caps.nMaxWidth || info.ulMaxHeight > caps.nMaxHeight ||
      (info.ulWidth / 16) * (info.ulHeight / 16) > caps.nMaxMBCount) {
    return refuse(SizeText(info.ulWidth, info.ulHeight) + " or its maximum is outside the caps");
  }
  if (info.ulWidth > info.ulMaxWidth || info.ulHeight > info.ulMaxHeight) {
    return refuse(SizeText(info.ulWidth, info.ulHeight) + " is above ulMaxWidth or ulMaxHeight");
  }
  const OutputLayout layout = MakeLayout(info);
  const auto [width, height] = layout.target;
  if (width % 2 != 0 || height % 2 != 0 || std::max(width, height) > 8192 ||
      !IsInside(layout.placement, layout.target)) {
    return refuse("the target, " + SizeText(width, height) + ", is odd, empty or too large");
  }
  if (!IsInside(layout.crop, MakeSize(info.ulWidth, info.ulHeight))) {
    return refuse("display_area is not inside the coded picture");
  }
  return CUDA_SUCCESS;
}

CUresult CheckConfiguration(int gpu, const CUVIDDECODECREATEINFO& info) {
  CUVIDDECODECAPS caps = {info.CodecType, info.ChromaFormat,
                          static_cast<unsigned>(info.bitDepthMinus8)};
  FillDecoderCaps(GetGpu(gpu).card, caps);
  if ((caps.nOutputFormatMask >> info.OutputFormat & 1) == 0) {
    return Refuse(kNotSupported, gpu, "unsupported", "the caps exclude this codec or format");
  }
  SIM_TRY(CheckSizes(gpu, info, caps));
  if (info.ulNumDecodeSurfaces < 1 || info.ulNumDecodeSurfaces > kMaxDecodeSurfaces ||
      info.ulNumOutputSurfaces < 1 || info.ulNumOutputSurfaces > 64) {
    return Refuse(kInvalidValue, gpu, "decode_surfaces", "too few or too many surfaces");
  }
  if ((info.ulCreationFlags & cudaVideoCreate_PreferCUDA) && info.vidLock == nullptr) {
    return BadArgument("cudaVideoCreate_PreferCUDA needs vidLock");
  }
  return CUDA_SUCCESS;
}

}  // namespace

CUresult Decoder::Open(const CUVIDDECODECREATEINFO& info) {
  CUVIDDECODECREATEINFO complete = info;
  if (info.ulMaxWidth == 0) complete.ulMaxWidth = info.ulWidth;
  if (info.ulMaxHeight == 0) complete.ulMaxHeight = info.ulHeight;
  SIM_TRY(Configure(complete, "nvdec_create"));
  session_ = Claim::Take(context->gpu, Asset::kDecoders, 1);
  return CUDA_SUCCESS;
}

CUresult Decoder::Configure(const CUVIDDECODECREATEINFO& info, const char* event) {
  SIM_TRY(CheckConfiguration(context->gpu, info));
  FreeOutputs();
  surfaces_.clear();
  surface_memory_.reset();
  info_ = info;
  layout_ = MakeLayout(info);
  const int64_t surface_bytes = info.ulMaxWidth * info.ulMaxHeight * 3 /
                                (layout_.planar() ? 1 : 2) * (info.bitDepthMinus8 > 0 ? 2 : 1);
  surface_memory_ =
      Claim::Take(context->gpu, Asset::kMemoryBytes, surface_bytes * info.ulNumDecodeSurfaces);
  while (surface_memory_ && outputs_.size() < info.ulNumOutputSurfaces) {
    const auto memory = Allocation::OnDevice(context, layout_.bytes());
    if (!memory) break;
    memory->driver_owned = memory->unmapped = true;
    outputs_.push_back({memory});
  }
  if (outputs_.size() < info.ulNumOutputSurfaces) {
    FreeOutputs();
    surface_memory_.reset();
    return kOutOfMemory;
  }
  surfaces_.resize(info.ulNumDecodeSurfaces);
  LogEvent(event, context->gpu,
           {{"codec", FindDecoderCodec(info.CodecType)->name},
            {"width", subject().coded.width},
            {"height", subject().coded.height}});
  return CUDA_SUCCESS;
}

CUresult Decoder::Reconfigure(const CUVIDRECONFIGUREDECODERINFO& change) {
  if (!CurrentParserCallback().sequence || AnyMapped()) {
    return Refuse(kInvalidValue, context->gpu, "reconfigure",
                  "only inside the sequence callback, with no frame mapped");
  }
  CUVIDDECODECREATEINFO info = info_;
  info.ulWidth = change.ulWidth;
  info.ulHeight = change.ulHeight;
  info.ulTargetWidth = change.ulTargetWidth;
  info.ulTargetHeight = change.ulTargetHeight;
  info.ulNumDecodeSurfaces = change.ulNumDecodeSurfaces;
  const auto& area = change.display_area;
  info.display_area = {area.left, area.top, area.right, area.bottom};
  const auto& target = change.target_rect;
  info.target_rect = {target.left, target.top, target.right, target.bottom};
  return Configure(info, "nvdec_reconfigure");
}

CUresult Decoder::Decode(const CUVIDPICPARAMS& params) {
  const int gpu = context->gpu;
  const std::shared_ptr<Picture>& picture = CurrentParserCallback().picture;
  if (!picture) {
    return Refuse(kNotSupported, gpu, "not_simulated", "decoding outside the decode callback");
  }
  const CUVIDEOFORMAT& format = picture->format;
  if (format.codec != info_.CodecType || format.chroma_format != info_.ChromaFormat ||
      format.bit_depth_luma_minus8 != info_.bitDepthMinus8 ||
      params.PicWidthInMbs * 16U < format.coded_width ||
      (format.coded_width + 15) / 16 != (info_.ulWidth + 15) / 16 ||
      (format.coded_height + 15) / 16 != (info_.ulHeight + 15) / 16) {
    return Refuse(kInvalidValue, gpu, "decoder_mismatch",
                  "the decoder is set up for another codec, size, depth or chroma format");
  }
  if (surfaces_.size() < format.min_num_decode_surfaces || params.CurrPicIdx < 0 ||
      params.CurrPicIdx >= std::ssize(surfaces_)) {
    return Refuse(kInvalidValue, gpu, "decode_surfaces",
                  "the decoder has fewer surfaces than the stream or the parser uses");
  }
  if (picture->predicted && pictures_ == 0) {
    return Refuse(kInvalidValue, gpu, "lost_references",
                  "a new decoder lacks the pictures that this one refers to");
  }
  if (format.codec == cudaVideoCodec_VP8 && parser_.value_or(picture->parser) != picture->parser) {
    return Refuse(kInvalidValue, gpu, "vp8_reuse",
                  "a decoder that had another stream gives wrong pixels");
  }
  parser_ = picture->parser;
  const Card& card = GetGpu(gpu).card;
  const bool like_hevc = format.codec == cudaVideoCodec_HEVC || format.codec >= cudaVideoCodec_VP9;
  const double seconds = format.coded_width * format.coded_height / (1920.0 * 1088) /
                         (like_hevc ? card.hevc_decode_fps : card.h264_decode_fps);
  busy_until_ = BookEngine(gpu, Engine::kDecoder, seconds, busy_until_);
  surfaces_[params.CurrPicIdx] = {picture, busy_until_};
  ++pictures_;
  return CUDA_SUCCESS;
}

CUresult Decoder::CheckDecoded(int index) const {
  if (index >= 0 && index < std::ssize(surfaces_) && surfaces_[index].picture) return CUDA_SUCCESS;
  return Refuse(kInvalidValue, context->gpu, "map_order", "nothing was decoded at that index");
}

CUresult Decoder::GetStatus(int index, CUVIDGETDECODESTATUS& status) const {
  if (info_.CodecType != cudaVideoCodec_H264 && info_.CodecType != cudaVideoCodec_HEVC) {
    return kNotSupported;
  }
  SIM_TRY(CheckDecoded(index));
  status.decodeStatus = surfaces_[index].picture->damaged ? cuvidDecodeStatus_Error_Concealed
                                                          : cuvidDecodeStatus_Success;
  if (Clock::now() < ReadyAt(index)) status.decodeStatus = cuvidDecodeStatus_InProgress;
  return CUDA_SUCCESS;
}

CUresult Decoder::Map(int index, const CUVIDPROCPARAMS& params, CUdeviceptr& address,
                      unsigned& pitch) {
  SIM_TRY(CheckDecoded(index));
  const auto output = std::ranges::find_if(outputs_, [](auto& o) { return !o.stream; });
  if (output == outputs_.end()) {
    return Refuse(kMapFailed, context->gpu, "map_order", "every output surface is mapped");
  }
  output->stream = FindStream(context, params.output_stream);
  if (!output->stream) return kInvalidHandle;
  Field field = Field::kBoth;
  if (info_.DeinterlaceMode != cudaVideoDeinterlaceMode_Weave && params.progressive_frame == 0) {
    field =
        (params.top_field_first != 0) != (params.second_field != 0) ? Field::kTop : Field::kBottom;
  }
  // As on an H100, JPEG takes no notice of the stream that was named.
  const std::shared_ptr<Stream> writer =
      info_.CodecType == cudaVideoCodec_JPEG ? FindStream(context, nullptr) : output->stream;
  writer->Wait(output->unmapped);
  writer->Enqueue([memory = output->memory, picture = surfaces_[index].picture, layout = layout_,
                   field, smeared = Spoils("smear", context->gpu, subject())](const Work& work) {
    memory->unmapped = false;
    uint8_t* bytes = memory->Touch(work, memory->range(), Access::kWrite);
    PostProcess(*picture->frame, layout, field, bytes);
    if (smeared) std::fill_n(bytes, layout.pitch() * layout.target.height / 2, 0);
  });
  address = output->memory->range().begin;
  pitch = layout_.pitch();
  return CUDA_SUCCESS;
}

CUresult Decoder::Unmap(CUdeviceptr address) {
  for (Output& output : outputs_) {
    if (!output.stream || output.memory->range().begin != address) continue;
    // Counts as a write, since the next picture may land here: a read on another stream races.
    output.unmapped =
        std::exchange(output.stream, {})->Enqueue([memory = output.memory](auto& work) {
          memory->Touch(work, memory->range(), Access::kWrite);
          memory->unmapped = true;
        });
    return CUDA_SUCCESS;
  }
  return Refuse(kInvalidValue, context->gpu, "map_order", "that address is not mapped");
}

void Decoder::Close() {
  if (AnyMapped()) Violation(context->gpu, "leak", "a decoded frame is still mapped");
  FreeOutputs();
  LogEvent("nvdec_destroy", context->gpu, {{"pictures", pictures_}});
}

Clock::time_point Decoder::ReadyAt(int index) const {
  return index >= 0 && index < std::ssize(surfaces_) ? surfaces_[index].ready_at
                                                     : Clock::time_point();
}

Subject Decoder::subject() const {
  return {layout_.crop.size(), MakeSize(info_.ulWidth, info_.ulHeight),
          TraitsOf(info_.CodecType, info_.bitDepthMinus8)};
}

bool Decoder::AnyMapped() const {
  return std::ranges::any_of(outputs_, [](const Output& output) { return !!output.stream; });
}

void Decoder::FreeOutputs() {
  if (!outputs_.empty()) SynchronizeContext(*context);
  for (const Output& output : outputs_) output.memory->Free();
  outputs_.clear();
}

}  // namespace transcoded::sim
