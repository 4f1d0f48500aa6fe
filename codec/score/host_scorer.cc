#include <algorithm>
#include <thread>
#include <utility>

#include "base/status_macros.h"
#include "base/thread.h"
#include "codec/score/host_tiles.h"
#include "codec/score/pair_kernels.h"

namespace transcoded::score {
namespace {

// Each has a workspace of 17 bytes a pixel.
constexpr int kMostThreads = 8;

// Gathers a pair for each thread, and measures them side by side.
class HostScorer final : public Scorer {
 public:
  HostScorer(plan::Size size, int threads)
      : size_(size), slots_(std::clamp(threads, 1, kMostThreads)) {}

  absl::Status Add(FramePair pair, std::vector<Features>& finished) override {
    Slot& slot = slots_[waiting_.size()];
    slot.workspace.resize(WorkspaceFloats(size_));
    slot.totals = {};
    ASSIGN_OR_RETURN(slot.kernels,
                     KernelsFor(pair, size_, reinterpret_cast<uint64_t>(slot.workspace.data()),
                                reinterpret_cast<uint64_t>(&slot.totals)));
    waiting_.push_back(std::move(pair));
    return waiting_.size() == slots_.size() ? Drain(finished) : absl::OkStatus();
  }

  absl::Status Drain(std::vector<Features>& finished) override {
    if (waiting_.empty()) return absl::OkStatus();
    {
      std::vector<std::jthread> threads;
      for (size_t i = 1; i < waiting_.size(); ++i) {
        ASSIGN_OR_RETURN(threads.emplace_back(), StartThread([this, i] { Measure(slots_[i]); }));
      }
      Measure(slots_.front());
    }
    for (size_t i = 0; i < waiting_.size(); ++i)
      finished.push_back(FeaturesOf(slots_[i].totals, slots_[i].kernels));
    waiting_.clear();
    return absl::OkStatus();
  }

 private:
  struct Slot {
    std::vector<float> workspace;
    Totals totals{};
    PairKernels kernels;
  };

  static void Measure(const Slot& slot) {
    std::apply([](const auto&... kernel) { (RunOnHost(kernel, kernel.grid()), ...); },
               slot.kernels);
  }

  plan::Size size_;
  std::vector<Slot> slots_;
  // They keep alive the pictures that the slots point to.
  std::vector<FramePair> waiting_;
};

}  // namespace

std::unique_ptr<Scorer> MakeHostScorer(plan::Size size, int threads) {
  return std::make_unique<HostScorer>(size, threads);
}

}  // namespace transcoded::score
