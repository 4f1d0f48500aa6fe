#include "server/worker/worker_main.h"

#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/status_macros.h"
#include "codec/nvidia/nvml.h"
#include "codec/pipeline/transcode.h"
#include "server/common/control/control_socket.h"
#include "server/common/control/failure.h"
#include "server/worker/gpu_checks.h"
#include "server/worker/worker.h"

namespace transcoded::worker {
namespace {

namespace wire = transcode::worker;

// SVT-AV1 gives its threads real-time priority wherever it is allowed to, and they would then
// starve the heartbeat and every other job.
absl::Status GiveUpRealTimePriority() {
  const rlimit none{0, 0};
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  __user_cap_data_struct capabilities[2] = {};
  if (setrlimit(RLIMIT_RTPRIO, &none) == 0 && syscall(SYS_capget, &header, capabilities) == 0) {
    capabilities[0].effective &= ~CAP_TO_MASK(CAP_SYS_NICE);
    if (syscall(SYS_capset, &header, capabilities) == 0) return absl::OkStatus();
  }
  return Error(kInternal, "the worker cannot give up real-time priority");
}

wire::Event ListGpus(const wire::ListGpus& request) {
  // The order that nvidia-smi shows.
  setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 1);
  const auto gpus = request.use_nvml() ? nvidia::ListNvmlGpus() : nvidia::ListCudaGpus();
  wire::Event event;
  wire::GpuList& list = *event.mutable_gpus();
  if (!gpus.ok()) {
    list.set_detail(control::ValidUtf8(gpus.status().message()));
    return event;
  }
  if (gpus->empty()) list.set_detail("the NVIDIA driver finds no GPU");
  for (const nvidia::GpuIdentity& gpu : *gpus) {
    wire::GpuList::Gpu& entry = *list.add_gpus();
    entry.set_uuid(gpu.uuid);
    entry.set_name(control::ValidUtf8(gpu.name));
  }
  return event;
}

absl::Status Serve(const control::ControlSocket& socket) {
  wire::Command first;
  RETURN_IF_ERROR(socket.Receive(first, absl::Minutes(1)).status());
  if (first.has_list_gpus()) return socket.Send(ListGpus(first.list_gpus()));
  RETURN_IF_ERROR(GiveUpRealTimePriority());
  pipeline::SetUpCodecLibraries();
  if (first.has_check_gpu()) return CheckGpu(socket, first.check_gpu());
  ASSIGN_OR_RETURN(const std::unique_ptr<Devices> devices, Devices::Open(first.start(), socket));
  return CommandLoop(socket, *devices, first.start()).Run();
}

}  // namespace

int WorkerMain() {
  // A reader that has gone, or a file size limit, should fail one write and not the process.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  const control::ControlSocket socket{UniqueFd(control::kWorkerControlFd)};
  const absl::Status status = Serve(socket);
  if (status.ok()) return EXIT_SUCCESS;
  wire::Event event;
  *event.mutable_failed() = control::ToFailure(status);
  socket.Send(event).IgnoreError();
  return EXIT_FAILURE;
}

}  // namespace transcoded::worker
