// Runs the H.264 encoder's kernels on the host, one warp after another, after checking and
// translating every device address in their jobs.

#include <cstring>
#include <memory>
#include <type_traits>

#include "codec/h264/kernels/list.h"
#include "tests/sim_driver/host_kernels.h"

namespace transcoded::sim {
namespace {

class JobTranslator {
 public:
  explicit JobTranslator(KernelMemory& memory) : memory_(memory) {}

  bool ok() const { return ok_; }

  template <class Kernel>
  void Translate(h264::PrepareJob& job) {
    Translate(job.luma, size_t{1} * job.pitch * (job.height - 1) + job.width, Access::kRead);
    Translate(job.chroma, size_t{1} * job.pitch * (job.height / 2 - 1) + job.width, Access::kRead);
    Translate(job.picture, Access::kWrite);
  }

  template <class Kernel>
  void Translate(h264::EstimateJob& job) {
    Translate(job.picture, Access::kWrite);
    for (int list = 0; list < job.reference_count; ++list) {
      Translate(job.references[list],
                std::is_same_v<Kernel, h264::Propagate> ? Access::kWrite : Access::kRead);
    }
    if (job.costs != nullptr) Translate(job.costs, sizeof *job.costs, Access::kWrite);
  }

  template <class Kernel>
  void Translate(h264::CodingJob& job) {
    Translate(job.source, Access::kRead);
    Translate(job.working, Access::kWrite);
    for (int list = 0; list < job.reference_count; ++list)
      Translate(job.references[list], Access::kRead);
    if (std::is_same_v<Kernel, h264::Interpolate>) Translate(job.result, Access::kWrite);
  }

 private:
  template <class T>
  void Translate(T*& address, size_t bytes, Access access) {
    address =
        reinterpret_cast<T*>(memory_.Resolve(reinterpret_cast<uint64_t>(address), bytes, access));
    ok_ = ok_ && address != nullptr;
  }

  template <class Picture>
  void Translate(Picture& picture, Access access) {
    Translate(picture.base, picture.bytes(), access);
  }

  KernelMemory& memory_;
  bool ok_ = true;
};

template <class Kernel>
void Run(const void* parameters, Dim3 grid, Dim3 /*block*/, KernelMemory& memory) {
  h264::Batch<typename Kernel::Job> batch{};
  std::memcpy(&batch, parameters, sizeof batch);
  const auto scratch = std::make_unique<typename Kernel::Scratch>();
  for (typename Kernel::Job& job : std::span(batch.job).first(grid.z)) {
    JobTranslator translator(memory);
    translator.Translate<Kernel>(job);
    if (!translator.ok()) return;
    for (unsigned y = 0; y < grid.y; ++y) {
      for (unsigned x = 0; x < grid.x; ++x) {
        // A card's shared memory holds whatever was there before.
        std::memset(static_cast<void*>(scratch.get()), 0x55, sizeof *scratch);
        Kernel::Run(job, static_cast<int>(x), static_cast<int>(y), *scratch);
      }
    }
  }
}

}  // namespace

std::span<const HostKernel> H264Kernels() {
#define TRANSCODED_ENTRY(Kernel) \
  {h264::Kernel::kKernel, sizeof(h264::Batch<h264::Kernel::Job>), Run<h264::Kernel>},
  static constexpr HostKernel kKernels[] = {TRANSCODED_FOR_EACH_H264_KERNEL(TRANSCODED_ENTRY)};
  return kKernels;
}

}  // namespace transcoded::sim
