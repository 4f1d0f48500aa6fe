#pragma once

#include <memory>
#include <vector>

#include "codec/nvidia/gpu.h"
#include "codec/stage/frame.h"

namespace transcoded::nvidia {

// A point in a queue's work that the host can wait for.
using CudaEvent = CudaOwned<CUevent>;

// One task's queue of work on a GPU, and its memory. The work runs in order, so a device buffer
// that the task has let go of can be written again at once. Used by one thread; it must outlive its
// buffers and frames.
class GpuQueue {
 public:
  using Buffer = std::shared_ptr<const GpuBuffer>;

  static absl::StatusOr<std::unique_ptr<GpuQueue>> Open(CudaGpu& gpu);
  GpuQueue(const GpuQueue&) = delete;
  GpuQueue& operator=(const GpuQueue&) = delete;
  ~GpuQueue();

  CudaGpu& gpu() const { return gpu_; }
  CudaContext& context() const { return gpu_.context(); }
  CUstream stream() const { return stream_.get(); }

  // The holder of a pinned buffer must wait for copies from it before letting it go.
  absl::StatusOr<Buffer> Allocate(GpuBuffer::Kind kind, size_t bytes);
  // A packed picture in device memory, or in pinned host memory.
  absl::StatusOr<stage::Frame> AllocateFrame(stage::Frame::Place place, AVPixelFormat format,
                                             plan::Size size);
  // A device copy of a small table. Waits for the copy.
  absl::StatusOr<Buffer> UploadTable(const void* data, size_t bytes);

  // Queues a copy between pictures of one size and format, both in device memory.
  absl::Status Copy(const stage::Picture& source, const stage::Picture& target);
  // Queues zeros to device memory.
  absl::Status Clear(uint64_t address, size_t bytes);
  // Queues a copy to the host, which must wait for it.
  absl::Status Download(uint64_t source, void* target, size_t bytes);

  // Queues an operation of codec/pixel over `extent`, its largest plane.
  template <class Operation>
  absl::Status Launch(Operation operation, const pixel::Plane& extent) {
    return Launch(Operation::kKernel, &operation, extent, Operation::kLayers);
  }
  absl::Status Launch(const char* kernel, void* operation, const pixel::Plane& extent, int layers);
  // Queues a kernel with so many warps to each block of the grid.
  absl::Status LaunchWarps(CUfunction kernel, void* parameter, int columns, int rows, int layers,
                           int warps = 1);

  absl::StatusOr<CudaEvent> NewEvent();
  // Moves the event to the end of the work queued so far.
  absl::Status Mark(const CudaEvent& event);
  // Later work waits for an event of another queue, as it stands now. The host does not.
  absl::Status Follow(const CudaEvent& event);
  // Sleeps until the work before the event is done.
  absl::Status Wait(const CudaEvent& event);
  absl::Status WaitForAll();

 private:
  explicit GpuQueue(CudaGpu& gpu) : gpu_(gpu) {}
  absl::Status ReturnSpareBuffers();

  CudaGpu& gpu_;
  CudaOwned<CUstream> stream_;
  CudaEvent end_;
  // Let go of by the task, but perhaps still in use by queued work.
  std::vector<std::unique_ptr<GpuBuffer>> spare_;
};

}  // namespace transcoded::nvidia
