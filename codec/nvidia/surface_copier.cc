#include "codec/nvidia/surface_copier.h"

namespace transcoded::nvidia {

absl::StatusOr<stage::Frame> SurfaceCopier::Copy(const NvdecSession& session,
                                                 const NvdecSequence& sequence, int surface) {
  if (copied_.get() == nullptr) {
    ASSIGN_OR_RETURN(copied_, gpu_queue_.NewEvent());
  }
  RETURN_IF_ERROR(Unmap());
  ASSIGN_OR_RETURN(stage::Frame frame,
                   gpu_queue_.AllocateFrame(stage::Frame::Place::kDevice, sequence.pixels,
                                            sequence.visible.size()));
  // Fields stay woven: the driver's own deinterlacer is not used.
  CUVIDPROCPARAMS processing{};
  processing.progressive_frame = 1;
  processing.output_stream = gpu_queue_.stream();
  unsigned long long address = 0;
  unsigned pitch = 0;
  RETURN_IF_ERROR(gpu_queue_.context().Call(Cuvid().map_frame, session.handle(), surface, &address,
                                            &pitch, &processing));
  mapped_ = {session.handle(), address};
  if (sequence.shape.codec == cudaVideoCodec_JPEG) {
    // The driver finishes a JPEG on the default stream, whichever one it is given.
    RETURN_IF_ERROR(gpu_queue_.context().Call(Cuda().event_record, copied_.get(), nullptr));
    RETURN_IF_ERROR(gpu_queue_.Wait(copied_));
  }
  stage::Picture mapped{sequence.pixels, session.coded()};
  for (int plane = 0; plane < mapped.PlaneCount(); ++plane) {
    mapped.address[plane] = address + uint64_t{1} * plane * pitch * mapped.size.height;
    mapped.pitch[plane] = static_cast<int>(pitch);
  }
  const absl::Status queued = gpu_queue_.Copy(mapped.Cropped(sequence.visible), frame.picture());
  RETURN_IF_ERROR(gpu_queue_.Mark(copied_));
  RETURN_IF_ERROR(queued);
  frame.info() = sequence.info;
  ASSIGN_OR_RETURN(frame.info().damaged, IsDamaged(session, sequence.shape.codec, surface));
  return frame;
}

absl::StatusOr<bool> SurfaceCopier::IsDamaged(const NvdecSession& session, cudaVideoCodec codec,
                                              int surface) {
  // The driver reports on no other codec.
  if (codec != cudaVideoCodec_H264 && codec != cudaVideoCodec_HEVC) return false;
  CUVIDGETDECODESTATUS report{};
  const absl::Status asked =
      gpu_queue_.context().Call(Cuvid().get_decode_status, session.handle(), surface, &report);
  if (Is(asked, kDeviceLost)) return asked;
  return asked.ok() && (report.decodeStatus == cuvidDecodeStatus_Error ||
                        report.decodeStatus == cuvidDecodeStatus_Error_Concealed);
}

absl::Status SurfaceCopier::Unmap() {
  if (!mapped_) return absl::OkStatus();
  const Mapping mapping = *std::exchange(mapped_, std::nullopt);
  RETURN_IF_ERROR(gpu_queue_.Wait(copied_));
  return gpu_queue_.context().Call(Cuvid().unmap_frame, mapping.decoder, mapping.address);
}

}  // namespace transcoded::nvidia
