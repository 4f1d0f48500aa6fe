#include <algorithm>
#include <array>
#include <cstring>

#include "absl/strings/str_format.h"
#include "codec/media/picture_size_reader.h"
#include "codec/nvidia/nvdec_session.h"
#include "codec/nvidia/nvidia_stages.h"

namespace transcoded {
namespace {

// Pictures decoded ahead of the one being shown, which keeps the engine busy meanwhile.
constexpr int kDisplayDelay = 4;
constexpr int kMostSurfaces = 32;
constexpr int kMacroblockSide = 16;

bool IsMpeg1Or2(cudaVideoCodec codec) {
  return codec == cudaVideoCodec_MPEG1 || codec == cudaVideoCodec_MPEG2;
}

Size CodedSizeOf(const CUVIDEOFORMAT& format) {
  // For those two the parser gives the width as shown.
  const auto round_up = [unit = IsMpeg1Or2(format.codec) ? kMacroblockSide : 2](unsigned side) {
    return (static_cast<int>(side) + unit - 1) / unit * unit;
  };
  return {round_up(format.coded_width), round_up(format.coded_height)};
}

// Whether an H.264 picture's top field is first, where its order counts say. The parser's own
// answer is often wrong.
std::optional<bool> FieldOrderOf(const CUVIDPICPARAMS& picture) {
  if (picture.field_pic_flag != 0) return picture.bottom_field_flag == 0;
  const auto& order = picture.CodecSpecific.h264.CurrFieldOrderCnt;
  return order[0] != order[1] ? std::optional(order[0] < order[1]) : std::nullopt;
}

// What a sequence header says about every frame that follows it.
FrameInfo InfoOf(const CUVIDEOFORMAT& format, Size shown) {
  FrameInfo info;
  // For other codecs the parser fills these in with values that the stream never gave.
  if (format.codec != cudaVideoCodec_H264 && format.codec != cudaVideoCodec_HEVC &&
      format.codec != cudaVideoCodec_MPEG2) {
    return info;
  }
  const auto& signal = format.video_signal_description;
  const auto known = [](int value, int count) { return value > 0 && value < count ? value : 2; };
  info.color = {static_cast<AVColorPrimaries>(known(signal.color_primaries, AVCOL_PRI_NB)),
                static_cast<AVColorTransferCharacteristic>(
                    known(signal.transfer_characteristics, AVCOL_TRC_NB)),
                static_cast<AVColorSpace>(known(signal.matrix_coefficients, AVCOL_SPC_NB)),
                signal.video_full_range_flag != 0};
  const AVRational aspect{format.display_aspect_ratio.x, format.display_aspect_ratio.y};
  if (IsPositive(aspect)) info.pixel_aspect = av_div_q(aspect, {shown.width, shown.height});
  return info;
}

// The parser calls back from inside cuvidParseVideoData. Each shown picture is copied out at once,
// so frames never hold a surface, and outlive a change of decoder.
class NvdecDecoder final : public Decoder {
 public:
  NvdecDecoder(Lane& lane, std::string codec, int display_delay)
      : lane_(lane), codec_(std::move(codec)), display_delay_(display_delay) {}

  ~NvdecDecoder() override {
    parser_ = {};
    // A decoder that failed, or was stopped with pictures in flight, is not handed on.
    if (Unmap().ok() && finished_ && session_) lane_.gpu().idle_decoders().Put(std::move(session_));
  }

  absl::Status Open(cudaVideoCodec codec, const AVCodecParameters& parameters) {
    format_ = codec;
    ASSIGN_OR_RETURN(copied_, lane_.NewMarker());
    if (codec == cudaVideoCodec_H264 || codec == cudaVideoCodec_HEVC)
      sizes_.emplace(parameters.codec_id);
    CUVIDPARSERPARAMS setup{};
    setup.CodecType = codec;
    // The sequence callback gives the real number.
    setup.ulMaxNumDecodeSurfaces = 1;
    setup.ulErrorThreshold = 100;
    setup.ulMaxDisplayDelay = display_delay_;
    setup.pUserData = this;
    setup.pfnSequenceCallback = [](void* self, CUVIDEOFORMAT* format) {
      auto& decoder = *static_cast<NvdecDecoder*>(self);
      return decoder.Guard(&NvdecDecoder::BeginSequence, *format) ? decoder.session_->surfaces()
                                                                  : 0;
    };
    setup.pfnDecodePicture = [](void* self, CUVIDPICPARAMS* picture) {
      return static_cast<NvdecDecoder*>(self)->Guard(&NvdecDecoder::DecodePicture, *picture) ? 1
                                                                                             : 0;
    };
    setup.pfnDisplayPicture = [](void* self, CUVIDPARSERDISPINFO* picture) {
      return static_cast<NvdecDecoder*>(self)->Guard(&NvdecDecoder::ShowPicture, *picture) ? 1 : 0;
    };
    // VC-1 alone has its sequence header nowhere but in the container.
    CUVIDEOFORMATEX header{};
    if (codec == cudaVideoCodec_VC1 && parameters.extradata_size > 0) {
      header.format.seqhdr_data_length =
          std::min<unsigned>(parameters.extradata_size, sizeof header.raw_seqhdr_data);
      std::memcpy(header.raw_seqhdr_data, parameters.extradata, header.format.seqhdr_data_length);
      setup.pExtVideoInfo = &header;
    }
    ASSIGN_OR_RETURN(parser_,
                     CudaOwned<CUvideoparser>::Make(lane_.context(), Cuvid().destroy_parser,
                                                    Cuvid().create_parser, &setup));
    return absl::OkStatus();
  }

  std::string name() const override { return "nvdec"; }
  int64_t damaged_packets() const override { return damaged_pictures_; }

  absl::Status Decode(const AVPacket* packet, const FrameSink& sink) override {
    CUVIDSOURCEDATAPACKET data{.flags = CUVID_PKT_ENDOFSTREAM};
    if (packet != nullptr) {
      if (sizes_ && IsKeyframe(*packet))
        stated_size_ = sizes_->Read(*packet).value_or(stated_size_);
      const bool timed = packet->pts != AV_NOPTS_VALUE;
      data = {.flags = timed ? tcu_ulong{CUVID_PKT_TIMESTAMP} : 0,
              .payload_size = static_cast<tcu_ulong>(packet->size),
              .payload = packet->data,
              .timestamp = timed ? packet->pts : 0};
      // The parser would wait for the next packet. It takes the hint only for a single picture,
      // which two fields are not, and a damaged packet may not be.
      if (display_delay_ == 0 && sizes_ && progressive_ &&
          (packet->flags & AV_PKT_FLAG_CORRUPT) == 0) {
        data.flags |= CUVID_PKT_ENDOFPICTURE;
      }
    }
    const absl::Status parsed = lane_.context().Call(Cuvid().parse, parser_.get(), &data);
    if (Is(trouble_, kDeviceError)) lane_.gpu().ReportDecoding(true);
    if (trouble_.ok() && Is(parsed, kDeviceError)) {
      trouble_ = absl::UnimplementedError("NVDEC's parser refused the stream");
    }
    trouble_.Update(parsed);
    for (Frame& frame : std::exchange(shown_, {})) RETURN_IF_ERROR(sink(std::move(frame)));
    finished_ = packet == nullptr && trouble_.ok();
    if (finished_) lane_.gpu().ReportDecoding(false);
    return trouble_;
  }

 private:
  // A status cannot pass through the driver, so the first failure is kept here.
  template <class Argument>
  bool Guard(absl::Status (NvdecDecoder::*callback)(Argument&), Argument& argument) {
    if (trouble_.ok()) trouble_ = (this->*callback)(argument);
    return trouble_.ok();
  }

  absl::Status BeginSequence(CUVIDEOFORMAT& format) {
    const int depth = format.bit_depth_luma_minus8 + 8;
    const Size coded = CodedSizeOf(format);
    const auto& area = format.display_area;
    Rect shown{area.left, area.top, area.right - area.left, area.bottom - area.top};
    // The parser overlooks a crop on the left or at the top.
    if (stated_size_.width > 0 && stated_size_.width <= shown.width &&
        stated_size_.height <= shown.height) {
      shown = {area.right - stated_size_.width, area.bottom - stated_size_.height,
               stated_size_.width, stated_size_.height};
    }
    const std::optional<SurfaceFormat> surface =
        SurfaceFormatFor(format.codec, format.chroma_format, depth);
    if (!surface || format.bit_depth_chroma_minus8 != format.bit_depth_luma_minus8 ||
        lane_.gpu().nvdec().Find(codec_, depth, surface->chroma, coded) == nullptr ||
        format.min_num_decode_surfaces > kMostSurfaces || shown.x < 0 || shown.y < 0 ||
        shown.width < 1 || shown.height < 1 || area.right > coded.width ||
        area.bottom > coded.height) {
      constexpr const char* kChromaNames[] = {"grey", "4:2:0", "4:2:2", "4:4:4"};
      return absl::UnimplementedError(
          absl::StrFormat("this GPU does not decode %s at %dx%d, %d bit, %s", codec_, shown.width,
                          shown.height, depth, kChromaNames[format.chroma_format & 3]));
    }
    const NvdecShape shape{
        format.codec,
        format.chroma_format,
        depth,
        surface->nvdec,
        coded,
        std::clamp(format.min_num_decode_surfaces + display_delay_, 2, kMostSurfaces)};
    RETURN_IF_ERROR(Unmap());
    if (session_ && session_->CanBecome(shape)) {
      RETURN_IF_ERROR(session_->Become(shape));
    } else {
      if (session_) lane_.gpu().idle_decoders().Put(std::move(session_));
      ASSIGN_OR_RETURN(session_, NvdecSession::Acquire(lane_.gpu(), shape));
    }
    pixels_ = surface->pixels;
    visible_ = shown;
    progressive_ = format.progressive_sequence != 0;
    sequence_info_ = InfoOf(format, shown.size());
    return absl::OkStatus();
  }

  absl::Status DecodePicture(CUVIDPICPARAMS& picture) {
    if (!session_) return absl::UnimplementedError("a picture came before its sequence header");
    // For these two the parser rounds the width down.
    if (IsMpeg1Or2(format_)) picture.PicWidthInMbs = session_->coded().width / kMacroblockSide;
    if (format_ == cudaVideoCodec_H264 && picture.second_field == 0 && picture.CurrPicIdx >= 0 &&
        picture.CurrPicIdx < kMostSurfaces) {
      top_field_first_[picture.CurrPicIdx] = FieldOrderOf(picture);
    }
    return lane_.context().Call(Cuvid().decode_picture, session_->handle(), &picture);
  }

  absl::Status ShowPicture(CUVIDPARSERDISPINFO& picture) {
    if (!session_) return absl::UnimplementedError("a picture came before its sequence header");
    RETURN_IF_ERROR(Unmap());
    ASSIGN_OR_RETURN(Frame frame,
                     lane_.AllocateFrame(Frame::Place::kDevice, pixels_, visible_.size()));
    // Fields stay woven: the driver's own deinterlacer is not used.
    CUVIDPROCPARAMS processing{};
    processing.progressive_frame = 1;
    processing.output_stream = lane_.stream();
    unsigned long long address = 0;
    unsigned pitch = 0;
    RETURN_IF_ERROR(lane_.context().Call(Cuvid().map_frame, session_->handle(),
                                         picture.picture_index, &address, &pitch, &processing));
    mapped_ = address;
    const absl::Status queued = CopyOut(address, static_cast<int>(pitch), frame.picture());
    RETURN_IF_ERROR(lane_.Mark(copied_));
    RETURN_IF_ERROR(queued);

    FrameInfo& info = frame.info() = sequence_info_;
    info.pts = picture.timestamp;
    info.interlaced = picture.progressive_frame == 0;
    info.top_field_first = top_field_first_[picture.picture_index % kMostSurfaces].value_or(
        picture.top_field_first != 0);
    ASSIGN_OR_RETURN(info.damaged, IsDamaged(picture.picture_index));
    if (info.damaged) ++damaged_pictures_;
    shown_.push_back(std::move(frame));
    return absl::OkStatus();
  }

  absl::Status CopyOut(uint64_t address, int pitch, const Picture& target) {
    Picture surface{pixels_, session_->coded()};
    for (int plane = 0; plane < surface.PlaneCount(); ++plane) {
      surface.address[plane] = address + uint64_t{1} * plane * pitch * surface.size.height;
      surface.pitch[plane] = pitch;
    }
    const Picture source = surface.Cropped(visible_);
    for (int plane = 0; plane < source.PlaneCount(); ++plane) {
      CUDA_MEMCPY2D copy{};
      copy.srcMemoryType = copy.dstMemoryType = CU_MEMORYTYPE_DEVICE;
      copy.srcDevice = source.address[plane];
      copy.srcPitch = pitch;
      copy.dstDevice = target.address[plane];
      copy.dstPitch = target.pitch[plane];
      copy.WidthInBytes = target.RowBytes(plane);
      copy.Height = target.Rows(plane);
      RETURN_IF_ERROR(lane_.context().Call(Cuda().memcpy_2d, &copy, lane_.stream()));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<bool> IsDamaged(int picture_index) {
    // The driver reports on no other codec.
    if (codec_ != "h264" && codec_ != "hevc") return false;
    CUVIDGETDECODESTATUS report{};
    const absl::Status asked =
        lane_.context().Call(Cuvid().get_decode_status, session_->handle(), picture_index, &report);
    if (Is(asked, kDeviceLost)) return asked;
    return asked.ok() && (report.decodeStatus == cuvidDecodeStatus_Error ||
                          report.decodeStatus == cuvidDecodeStatus_Error_Concealed);
  }

  // Put off until the surface is needed again, by when its copy has long finished.
  absl::Status Unmap() {
    if (!mapped_) return absl::OkStatus();
    const uint64_t address = *std::exchange(mapped_, std::nullopt);
    RETURN_IF_ERROR(lane_.Wait(copied_));
    return lane_.context().Call(Cuvid().unmap_frame, session_->handle(), address);
  }

  Lane& lane_;
  std::string codec_;
  cudaVideoCodec format_ = cudaVideoCodec_H264;
  int display_delay_;
  std::optional<PictureSizeReader> sizes_;
  // That of the latest keyframe, after cropping.
  Size stated_size_;
  // By surface.
  std::array<std::optional<bool>, kMostSurfaces> top_field_first_;
  std::unique_ptr<NvdecSession> session_;
  CudaOwned<CUvideoparser> parser_;
  AVPixelFormat pixels_ = AV_PIX_FMT_NONE;
  Rect visible_;
  bool progressive_ = false;
  FrameInfo sequence_info_;
  std::optional<uint64_t> mapped_;
  Marker copied_;
  // From one call of the parser: at most a full picture buffer.
  std::vector<Frame> shown_;
  absl::Status trouble_;
  bool finished_ = false;
  int64_t damaged_pictures_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Decoder>> OpenNvdecDecoder(Lane& lane,
                                                          const AVCodecParameters& parameters,
                                                          bool low_latency) {
  const std::string name = avcodec_get_name(parameters.codec_id);
  const std::optional<cudaVideoCodec> codec = NvdecCodecOf(name);
  const std::vector<CodecSupport>& formats = lane.gpu().nvdec().formats;
  if (!codec || std::none_of(formats.begin(), formats.end(),
                             [&](const CodecSupport& format) { return format.codec == name; })) {
    return absl::UnimplementedError("this GPU does not decode " + name);
  }
  auto decoder = std::make_unique<NvdecDecoder>(lane, name, low_latency ? 0 : kDisplayDelay);
  RETURN_IF_ERROR(decoder->Open(*codec, parameters));
  return decoder;
}

}  // namespace transcoded
