#include "codec/nvidia/nvdec_session.h"

namespace transcoded::nvidia {
namespace {

constexpr int kOutputSurfaces = 2;

// Creating and reconfiguring take the same fields, in two structures.
template <class Info>
void SetSize(plan::Size coded, int surfaces, Info& info) {
  info.ulWidth = info.ulTargetWidth = coded.width;
  info.ulHeight = info.ulTargetHeight = coded.height;
  info.display_area.right = static_cast<short>(coded.width);
  info.display_area.bottom = static_cast<short>(coded.height);
  info.ulNumDecodeSurfaces = surfaces;
}

}  // namespace

absl::StatusOr<std::unique_ptr<NvdecSession>> NvdecSession::Acquire(CudaGpu& gpu,
                                                                    const NvdecShape& shape) {
  const auto suits = [&](const NvdecSession& idle) {
    return idle.created_.greatest == shape.greatest && idle.CanBecome(shape);
  };
  std::unique_ptr<NvdecSession> session = gpu.idle_decoders().Take(suits);
  if (!session) {
    // Created side by side, decoders take just as long, and none is ready before the last. In
    // turn, the first tasks work meanwhile, and one that ends can pass its decoder on.
    const MutexLock turn(gpu.decoder_creation());
    session = gpu.idle_decoders().Take(suits);
    if (!session) return gpu.WithRoom([&] { return Create(gpu.context(), shape); });
  }
  RETURN_IF_ERROR(session->Become(shape));
  return session;
}

void NvdecSession::Release(CudaGpu& gpu, std::unique_ptr<NvdecSession> session) {
  // A keyframe of VP8 does not reset all of a decoder, and what is left spoils the next stream.
  if (session->created_.codec != cudaVideoCodec_VP8) gpu.idle_decoders().Put(std::move(session));
}

absl::StatusOr<std::unique_ptr<NvdecSession>> NvdecSession::Create(CudaContext& context,
                                                                   const NvdecShape& shape) {
  CUVIDDECODECREATEINFO info{};
  info.CodecType = shape.codec;
  info.ChromaFormat = shape.chroma;
  info.bitDepthMinus8 = shape.bit_depth - 8;
  info.OutputFormat = shape.surface_format;
  info.ulCreationFlags = cudaVideoCreate_PreferCUVID;
  info.DeinterlaceMode = cudaVideoDeinterlaceMode_Weave;
  info.ulNumOutputSurfaces = kOutputSurfaces;
  info.ulMaxWidth = shape.greatest.width;
  info.ulMaxHeight = shape.greatest.height;
  SetSize(shape.coded, shape.surfaces, info);
  std::unique_ptr<NvdecSession> session(new NvdecSession(context, shape));
  ASSIGN_OR_RETURN(session->decoder_,
                   CudaOwned<CUvideodecoder>::Make(context, Cuvid().destroy_decoder,
                                                   Cuvid().create_decoder, &info));
  return session;
}

bool NvdecSession::CanBecome(const NvdecShape& shape) const {
  return shape.codec == created_.codec && shape.chroma == created_.chroma &&
         shape.bit_depth == created_.bit_depth && shape.surfaces <= created_.surfaces &&
         shape.greatest.width <= created_.greatest.width &&
         shape.greatest.height <= created_.greatest.height;
}

absl::Status NvdecSession::Become(const NvdecShape& shape) {
  if (shape.coded == coded_) return absl::OkStatus();
  CUVIDRECONFIGUREDECODERINFO info{};
  SetSize(shape.coded, created_.surfaces, info);
  RETURN_IF_ERROR(context_.Call(Cuvid().reconfigure, handle(), &info));
  coded_ = shape.coded;
  return absl::OkStatus();
}

}  // namespace transcoded::nvidia
