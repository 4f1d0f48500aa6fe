#include "codec/nvidia/gpu_queue.h"

#include <algorithm>
#include <cstring>

namespace transcoded::nvidia {
namespace {

constexpr unsigned kBlockWidth = 32;
constexpr unsigned kBlockHeight = 8;
// So many spares that none fits are left over from pictures of another size.
constexpr size_t kMostUnfitSpares = 16;
// Sizes are rounded up to this, which lets small tables share buffers, and leaves room for an
// encoder that reads a vector's width beyond a picture.
constexpr size_t kSizeStep = 64 * 1024;
constexpr size_t kOverrunBytes = 256;

}  // namespace

absl::StatusOr<std::unique_ptr<GpuQueue>> GpuQueue::Open(CudaGpu& gpu) {
  std::unique_ptr<GpuQueue> gpu_queue(new GpuQueue(gpu));
  ASSIGN_OR_RETURN(gpu_queue->stream_,
                   CudaOwned<CUstream>::Make(gpu.context(), Cuda().stream_destroy,
                                             Cuda().stream_create, CU_STREAM_NON_BLOCKING));
  ASSIGN_OR_RETURN(gpu_queue->end_, gpu_queue->NewEvent());
  return gpu_queue;
}

GpuQueue::~GpuQueue() {
  if (end_.get() != nullptr) ReturnSpareBuffers().IgnoreError();
}

absl::Status GpuQueue::ReturnSpareBuffers() {
  RETURN_IF_ERROR(WaitForAll());
  for (std::unique_ptr<GpuBuffer>& buffer : std::exchange(spare_, {})) {
    const size_t size = buffer->size;
    IdlePool<GpuBuffer>& pool = gpu_.idle_buffers(buffer->kind);
    pool.Put(std::move(buffer), size);
  }
  return absl::OkStatus();
}

absl::StatusOr<GpuQueue::Buffer> GpuQueue::Allocate(GpuBuffer::Kind kind, size_t bytes) {
  const size_t size = (bytes + kOverrunBytes + kSizeStep - 1) / kSizeStep * kSizeStep;
  const auto fits = [&](const GpuBuffer& other) {
    return other.kind == kind && other.size == size;
  };
  std::unique_ptr<GpuBuffer> buffer;
  const auto spare =
      std::find_if(spare_.begin(), spare_.end(), [&](const auto& other) { return fits(*other); });
  if (spare != spare_.end()) {
    buffer = std::move(*spare);
    spare_.erase(spare);
  } else {
    if (spare_.size() >= kMostUnfitSpares) RETURN_IF_ERROR(ReturnSpareBuffers());
    buffer = gpu_.idle_buffers(kind).Take(fits);
  }
  if (!buffer) {
    ASSIGN_OR_RETURN(buffer,
                     gpu_.WithRoom([&] { return GpuBuffer::Allocate(context(), kind, size); }));
  }
  return Buffer(buffer.release(), [this](GpuBuffer* released) { spare_.emplace_back(released); });
}

absl::StatusOr<stage::Frame> GpuQueue::AllocateFrame(stage::Frame::Place place,
                                                     AVPixelFormat format, plan::Size size) {
  const auto kind =
      place == stage::Frame::Place::kDevice ? GpuBuffer::Kind::kDevice : GpuBuffer::Kind::kPinned;
  ASSIGN_OR_RETURN(const Buffer buffer, Allocate(kind, stage::Picture::PackedBytes(format, size)));
  return stage::Frame(stage::Picture::Packed(format, size, buffer->address()), place, buffer);
}

absl::StatusOr<GpuQueue::Buffer> GpuQueue::UploadTable(const void* data, size_t bytes) {
  ASSIGN_OR_RETURN(Buffer table, Allocate(GpuBuffer::Kind::kDevice, bytes));
  RETURN_IF_ERROR(context().Call(Cuda().memcpy_to_device, table->address(), data, bytes, stream()));
  RETURN_IF_ERROR(WaitForAll());
  return table;
}

absl::Status GpuQueue::Copy(const stage::Picture& source, const stage::Picture& target) {
  for (int plane = 0; plane < source.PlaneCount(); ++plane) {
    CUDA_MEMCPY2D copy{};
    copy.srcMemoryType = copy.dstMemoryType = CU_MEMORYTYPE_DEVICE;
    copy.srcDevice = source.address[plane];
    copy.srcPitch = source.pitch[plane];
    copy.dstDevice = target.address[plane];
    copy.dstPitch = target.pitch[plane];
    copy.WidthInBytes = target.RowBytes(plane);
    copy.Height = target.Rows(plane);
    RETURN_IF_ERROR(context().Call(Cuda().memcpy_2d, &copy, stream()));
  }
  return absl::OkStatus();
}

absl::Status GpuQueue::Clear(uint64_t address, size_t bytes) {
  return context().Call(Cuda().memset, address, uint8_t{0}, bytes, stream());
}

absl::Status GpuQueue::Download(uint64_t source, void* target, size_t bytes) {
  return context().Call(Cuda().memcpy_to_host, target, source, bytes, stream());
}

absl::Status GpuQueue::Launch(const char* kernel, void* operation, const pixel::Plane& extent,
                              int layers) {
  void* parameters[] = {operation};
  return context().Call(Cuda().launch_kernel, context().kernel(kernel),
                        (extent.width + kBlockWidth - 1) / kBlockWidth,
                        (extent.height + kBlockHeight - 1) / kBlockHeight, layers, kBlockWidth,
                        kBlockHeight, 1U, 0U, stream(), parameters, nullptr);
}

absl::Status GpuQueue::LaunchWarps(CUfunction kernel, void* parameter, int columns, int rows,
                                   int layers, int warps) {
  constexpr unsigned kWarp = 32;
  void* parameters[] = {parameter};
  return context().Call(Cuda().launch_kernel, kernel, columns, rows, layers, kWarp * warps, 1U, 1U,
                        0U, stream(), parameters, nullptr);
}

absl::StatusOr<CudaEvent> GpuQueue::NewEvent() {
  return CudaEvent::Make(context(), Cuda().event_destroy, Cuda().event_create,
                         CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING);
}

absl::Status GpuQueue::Mark(const CudaEvent& event) {
  return context().Call(Cuda().event_record, event.get(), stream());
}

absl::Status GpuQueue::Follow(const CudaEvent& event) {
  return context().Call(Cuda().stream_wait_event, stream(), event.get(), 0U);
}

absl::Status GpuQueue::Wait(const CudaEvent& event) {
  return context().Call(Cuda().event_synchronize, event.get());
}

absl::Status GpuQueue::WaitForAll() {
  RETURN_IF_ERROR(Mark(end_));
  return Wait(end_);
}

}  // namespace transcoded::nvidia
