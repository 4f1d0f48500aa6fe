#include "server/daemon/fleet/discovery.h"

#include <algorithm>
#include <memory>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "server/common/system/waker.h"
#include "server/daemon/fleet/worker.h"

namespace transcoded::fleet {
namespace {

// CUDA is asked first because only it honours CUDA_VISIBLE_DEVICES. One bad card can hang or fail
// it for all, and then NVML is asked too.
constexpr Seconds kCudaHeadStart = 3;

wire::Command ListCommand(bool use_nvml) {
  wire::Command command;
  command.mutable_list_gpus()->set_use_nvml(use_nvml);
  return command;
}

// Empties `lister` once it has answered or failed.
std::optional<wire::GpuList> PollLister(std::unique_ptr<Worker>& lister, std::string& failure) {
  if (!lister) return std::nullopt;
  std::optional<wire::GpuList> list;
  for (const wire::Event& event : lister->Poll(SteadyNow())) {
    if (event.has_gpus()) list = event.gpus();
  }
  if (!list && lister->loss()) failure = std::string(lister->loss()->status.message());
  if (list || lister->loss()) lister.reset();
  return list;
}

absl::StatusOr<wire::GpuList> ListAll(const FleetOptions& options, int interrupt) {
  Reaper reaper;
  const Seconds nvml_at = SteadyNow() + std::min(kCudaHeadStart, options.start_timeout / 2);
  auto cuda = std::make_unique<Worker>(options, reaper, ListCommand(false), SteadyNow());
  std::unique_ptr<Worker> nvml;
  bool nvml_asked = false;
  std::string failure;
  while (true) {
    if (auto list = PollLister(cuda, failure)) return *list;
    if (auto list = PollLister(nvml, failure); list && !list->gpus().empty()) return *list;
    if (!nvml_asked && (!cuda || SteadyNow() > nvml_at)) {
      nvml = std::make_unique<Worker>(options, reaper, ListCommand(true), SteadyNow());
      nvml_asked = true;
    }
    if (!cuda && !nvml) break;
    std::vector<pollfd> waits = {{interrupt, POLLIN}};
    if (cuda) waits.push_back(cuda->interest());
    if (nvml) waits.push_back(nvml->interest());
    constexpr int kTickMilliseconds = 100;
    if (poll(waits.data(), waits.size(), kTickMilliseconds) > 0 && waits[0].revents != 0) {
      return Error(kCancelled, "interrupted");
    }
  }
  wire::GpuList none;
  none.set_detail("the driver could not list its GPUs: " + failure);
  return none;
}

}  // namespace

absl::StatusOr<GpuChoice> DiscoverGpus(const FleetOptions& options,
                                       const std::vector<std::string>& wanted, int interrupt) {
  if (wanted.size() == 1 && absl::EqualsIgnoreCase(wanted[0], "none")) {
    return GpuChoice{.why_none = "the daemon was started with --gpus none"};
  }
  ASSIGN_OR_RETURN(const wire::GpuList list, ListAll(options, interrupt));
  GpuChoice choice{.why_none = list.detail().empty() ? "none was found" : list.detail()};
  std::string present;
  for (int i = 0; i < list.gpus_size(); ++i) {
    choice.gpus.push_back({i, list.gpus(i).uuid(), list.gpus(i).name()});
    absl::StrAppend(&present, i == 0 ? "there is " : ", ", IdOf(choice.gpus.back()));
  }
  for (const std::string& name : wanted) {
    if (std::none_of(choice.gpus.begin(), choice.gpus.end(),
                     [&](const Gpu& gpu) { return IsNamed(gpu, name); })) {
      return Error(kUnknownDevice, absl::StrCat("--gpus: no GPU is called '", name, "'; ",
                                                present.empty() ? choice.why_none : present));
    }
  }
  std::erase_if(choice.gpus, [&](const Gpu& gpu) {
    return !wanted.empty() && std::none_of(wanted.begin(), wanted.end(),
                                           [&](const auto& name) { return IsNamed(gpu, name); });
  });
  return choice;
}

bool IsNamed(const Gpu& gpu, absl::string_view name) {
  return name == absl::StrCat(gpu.number) || absl::EqualsIgnoreCase(name, IdOf(gpu)) ||
         absl::EqualsIgnoreCase(name, gpu.uuid);
}

std::string IdOf(const Gpu& gpu) { return absl::StrCat("gpu:", gpu.number); }

}  // namespace transcoded::fleet
