#include "tests/sim_driver/cuda/memory.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

namespace transcoded::sim {
namespace {

constexpr uint64_t kAddressSpaceBytes = uint64_t{128} << 30;
constexpr uint64_t kAlignment = 512;
constexpr size_t kHistoryLength = 32;

uint64_t device_base = 0;
struct sigaction previous_fault_action;

std::map<uint64_t, std::shared_ptr<Allocation>>& LiveAllocations() {
  static auto* live = new std::map<uint64_t, std::shared_ptr<Allocation>>;
  return *live;
}

// The access faults again on return, and ends the process as it would on a real driver.
void OnSegmentationFault(int number, siginfo_t* info, void* /*context*/) {
  if (IsDeviceAddress(reinterpret_cast<uint64_t>(info->si_addr))) LogHostAccess();
  sigaction(number, &previous_fault_action, nullptr);
  if (info->si_code <= 0) raise(number);  // It was sent, so nothing will repeat it.
}

void ReserveAddressSpace() {
  // Not through mmap(), where sanitizers would set up shadow memory for all of it.
  const int64_t base = syscall(SYS_mmap, nullptr, kAddressSpaceBytes, PROT_NONE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (base == -1) Die("cannot reserve device addresses");
  device_base = base;
  struct sigaction action = {};
  action.sa_sigaction = OnSegmentationFault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  if (sigaction(SIGSEGV, &action, &previous_fault_action) != 0) Die("cannot handle SIGSEGV");
}

// Addresses are reused as late as possible and have gaps between them, so that stale pointers and
// overruns hit nothing.
std::optional<Range> ChooseAddresses(size_t bytes) {
  static uint64_t offset = 0;
  if (device_base == 0) ReserveAddressSpace();
  for (int wraps = 0; wraps < 2;) {
    if (offset + bytes > kAddressSpaceBytes) {
      offset = 0;
      ++wraps;
      continue;
    }
    const Range range{device_base + offset, device_base + offset + bytes};
    const auto after = LiveAllocations().lower_bound(range.end);
    const Range before =
        after == LiveAllocations().begin() ? Range{} : std::prev(after)->second->range();
    const bool taken = before.Overlaps(range);
    offset = AlignUp((taken ? before.end : range.end) - device_base, kAlignment) + kAlignment;
    if (!taken) return range;
  }
  return std::nullopt;
}

}  // namespace

bool IsDeviceAddress(uint64_t address) {
  return device_base != 0 && address - device_base < kAddressSpaceBytes;
}

std::shared_ptr<Allocation> Allocation::OnDevice(const std::shared_ptr<Context>& context,
                                                 size_t bytes) {
  if (bytes > kAddressSpaceBytes) return nullptr;
  std::optional<Claim> claim = Claim::Take(context->gpu, Asset::kMemoryBytes, bytes);
  const std::optional<Range> range = claim ? ChooseAddresses(bytes) : std::nullopt;
  if (!range) return nullptr;
  auto allocation = Create<Allocation>(context);
  allocation->range_ = *range;
  allocation->claim_ = std::move(claim);
  return LiveAllocations()[range->begin] = allocation;
}

std::shared_ptr<Allocation> Allocation::Pinned(const std::shared_ptr<Context>& context,
                                               size_t bytes) {
  if (bytes > kAddressSpaceBytes) return nullptr;
  auto allocation = Create<Allocation>(context);
  allocation->pinned_ = true;
  allocation->MakeBytes(bytes + kAlignment);
  const uint64_t begin = AlignUp(reinterpret_cast<uint64_t>(allocation->bytes_.get()), kAlignment);
  allocation->range_ = {begin, begin + bytes};
  return LiveAllocations()[begin] = allocation;
}

std::shared_ptr<Allocation> Allocation::At(uint64_t address) {
  const auto after = LiveAllocations().upper_bound(address);
  if (after == LiveAllocations().begin()) return nullptr;
  const std::shared_ptr<Allocation>& candidate = std::prev(after)->second;
  return address < candidate->range_.end ? candidate : nullptr;
}

void Allocation::Free() {
  const std::shared_ptr<Resource> self = FindResource(handle);
  if (!self) return;
  claim_.reset();
  LiveAllocations().erase(range_.begin);
  RemoveResource(*this);
}

void Allocation::MakeBytes(size_t size) {
  constexpr size_t kPatternBytes = 4093;
  bytes_ = std::make_unique_for_overwrite<uint8_t[]>(size);
  auto state = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(handle));
  for (size_t i = 0; i < std::min(size, kPatternBytes); ++i) {
    state = state * 1664525 + 1013904223;
    bytes_[i] = state >> 24;
  }
  for (size_t done = kPatternBytes; done < size; done *= 2) {
    std::memcpy(&bytes_[done], &bytes_[0], std::min(done, size - done));
  }
}

void Allocation::CheckOrder(const Work& work, const Range& range, Access access) {
  for (const PastAccess& past : history_) {
    if (!past.range.Overlaps(range)) continue;
    if (past.access == Access::kRead && access == Access::kRead) continue;
    const auto known = work.predecessors.find(past.stream);
    const bool ordered = past.completed < work.issued ||
                         (known != work.predecessors.end() && known->second >= past.issued);
    if (ordered) continue;
    Violation(context->gpu, "race",
              std::string("nothing orders this against another stream's ") + past.call);
    break;
  }
  std::erase_if(history_, [&](const PastAccess& past) {
    return past.stream == work.stream && past.access == access && range.Contains(past.range);
  });
  if (history_.size() == kHistoryLength) history_.pop_front();
  history_.push_back({range, access, work.call, work.stream, work.issued, NextTick()});
}

uint8_t* Allocation::Touch(const Work& work, const Range& range, Access access) {
  if (unmapped) Violation(context->gpu, "unmapped_frame", "the decoded frame is no longer mapped");
  CheckOrder(work, range, access);
  if (access == Access::kWrite) {
    ++writes_;
    if (std::ranges::any_of(holds_, [&](const auto& hold) {
          return hold->range.Overlaps(range) && hold->from < work.issued &&
                 work.issued < hold->until;
        })) {
      Violation(context->gpu, "input_reused", "written while mapped as an encoder's input");
    }
  }
  if (pinned_) return reinterpret_cast<uint8_t*>(range.begin);
  // Made on first use, so that a test can fill a GPU that is larger than the host.
  if (!bytes_) MakeBytes(range_.end - range_.begin);
  return &bytes_[range.begin - range_.begin];
}

std::shared_ptr<EncoderHold> Allocation::HoldForEncoder(const Range& range) {
  if (holds_.size() >= kHistoryLength) {
    const Tick now = NextTick();
    const auto over = std::ranges::find_if(holds_, [&](auto& hold) { return hold->until < now; });
    if (over != holds_.end()) holds_.erase(over);
  }
  return holds_.emplace_back(std::make_shared<EncoderHold>(EncoderHold{range, NextTick()}));
}

std::shared_ptr<Allocation> FindDeviceMemory(const Context& user, const Range& range) {
  std::shared_ptr<Allocation> allocation = Allocation::At(range.begin);
  if (!allocation || range.end < range.begin || !allocation->range().Contains(range)) {
    return Refuse(nullptr, user.gpu, "bad_address",
                  std::to_string(range.end - range.begin) + " bytes are not in one allocation");
  }
  const void* owner = allocation->context->handle;
  if (!allocation->pinned() && owner != user.handle && !user.peers.contains(owner)) {
    return Refuse(nullptr, user.gpu, "wrong_context", "the memory belongs to another context");
  }
  return allocation;
}

}  // namespace transcoded::sim
