#include <cmath>
#include <span>
#include <utility>

#include "codec/nvidia/gpu_queue.h"
#include "codec/score/pair_kernels.h"

namespace transcoded::score {
namespace {

// The host waits for the GPU once for so many pairs.
constexpr size_t kPairsPerWait = 32;
constexpr size_t kTotalsBytes = kPairsPerWait * sizeof(Totals);

const void* KernelImage() {
  // PTX is text, and must end in a zero.
  alignas(64) static const unsigned char kImage[] = {
#include "score_kernels.image.h"
      0};
  return kImage;
}

// A queue's work runs in order, so all pairs share one workspace, and no frame need be kept.
class CudaScorer final : public Scorer {
 public:
  CudaScorer(plan::Size size, nvidia::GpuQueue& gpu_queue) : size_(size), gpu_queue_(gpu_queue) {}

  absl::Status Open() {
    using Kind = nvidia::GpuBuffer::Kind;
    ASSIGN_OR_RETURN(workspace_,
                     gpu_queue_.Allocate(Kind::kDevice, sizeof(float) * WorkspaceFloats(size_)));
    ASSIGN_OR_RETURN(totals_, gpu_queue_.Allocate(Kind::kDevice, kTotalsBytes));
    ASSIGN_OR_RETURN(fetched_, gpu_queue_.Allocate(Kind::kPinned, kTotalsBytes));
    return absl::OkStatus();
  }

  absl::Status Add(FramePair pair, std::vector<Features>& finished) override {
    if (queued_.empty()) RETURN_IF_ERROR(gpu_queue_.Clear(totals_->address(), kTotalsBytes));
    ASSIGN_OR_RETURN(const PairKernels kernels,
                     KernelsFor(pair, size_, workspace_->address(),
                                totals_->address() + queued_.size() * sizeof(Totals)));
    absl::Status status;
    std::apply([&](const auto&... kernel) { (status.Update(Launch(kernel)), ...); }, kernels);
    RETURN_IF_ERROR(status);
    queued_.push_back(kernels);
    return queued_.size() == kPairsPerWait ? Drain(finished) : absl::OkStatus();
  }

  absl::Status Drain(std::vector<Features>& finished) override {
    if (queued_.empty()) return absl::OkStatus();
    void* const fetched = fetched_->pinned.get();
    RETURN_IF_ERROR(gpu_queue_.Download(totals_->address(), fetched, kTotalsBytes));
    RETURN_IF_ERROR(gpu_queue_.WaitForAll());
    for (const auto* totals = static_cast<const Totals*>(fetched);
         const PairKernels& kernels : std::exchange(queued_, {})) {
      const Features& features = finished.emplace_back(FeaturesOf(*totals++, kernels));
      if (!std::isfinite(features.detail + features.vif.front() + features.vif.back()))
        return Error(kDeviceError, "the GPU gave no score for a frame");
    }
    return absl::OkStatus();
  }

 private:
  template <class Kernel>
  absl::Status Launch(Kernel kernel) {
    ASSIGN_OR_RETURN(CUfunction function, gpu_queue_.gpu().WithRoom([&] {
      return gpu_queue_.context().KernelOf(KernelImage(), Kernel::kKernel);
    }));
    const Grid grid = kernel.grid();
    return gpu_queue_.LaunchWarps(function, &kernel, grid.columns, grid.rows, 1, kWarpsPerTile);
  }

  plan::Size size_;
  nvidia::GpuQueue& gpu_queue_;
  nvidia::GpuQueue::Buffer workspace_;
  nvidia::GpuQueue::Buffer totals_;
  nvidia::GpuQueue::Buffer fetched_;
  std::vector<PairKernels> queued_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Scorer>> MakeCudaScorer(plan::Size size,
                                                       nvidia::GpuQueue& gpu_queue) {
  auto scorer = std::make_unique<CudaScorer>(size, gpu_queue);
  RETURN_IF_ERROR(scorer->Open());
  return scorer;
}

}  // namespace transcoded::score
