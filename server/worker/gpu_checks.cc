#include "server/worker/gpu_checks.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "codec/chain/cuda_encoders.h"
#include "codec/nvidia/gpu.h"
#include "codec/nvidia/nvenc_handle.h"
#include "codec/nvidia/nvml.h"
#include "server/common/control/control_socket.h"
#include "server/common/control/failure.h"
#include "server/worker/feature_checks.h"
#include "transcode/worker/worker.pb.h"

namespace transcoded::worker {
namespace {

namespace wire = transcode::worker;
using transcode::v1::Finding;

constexpr Finding::Severity kOk = Finding::SEVERITY_OK;
constexpr Finding::Severity kWarning = Finding::SEVERITY_WARNING;
constexpr Finding::Severity kFailure = Finding::SEVERITY_FAILURE;

constexpr char kInstallDriver[] =
    "If the machine has an NVIDIA GPU, install its driver; start a container with --gpus all.";
constexpr char kUpdateDriver[] =
    "Update the NVIDIA driver, and reboot. The packages need 550 or later. To keep an older one, "
    "build on the distribution's libraries: TRANSCODED_LIBRARIES=system ./dev package.";
constexpr char kAddVideoCapability[] =
    "In a container, set NVIDIA_DRIVER_CAPABILITIES=compute,video,utility. On a host, install the "
    "driver's libnvcuvid and libnvidia-encode packages.";
constexpr char kExposeAllGpus[] =
    "Give the container all of the host's GPUs (--gpus all), and choose among them with the "
    "daemon's --gpus. Drivers from 570 on need this for NVDEC and NVENC.";
constexpr char kUseAnotherCard[] =
    "Nothing is broken: jobs are encoded on the CUDA cores or in software. For NVENC use a card "
    "that has it, such as an L4, an A10 or a GeForce.";
constexpr char kLiftSessionCap[] =
    "Jobs wait for a session, unless the CUDA encoder can take them. For more at once, stop other "
    "programs that encode, update the driver, or use a datacentre card, which has no cap.";
constexpr char kFreeMemory[] = "Stop the programs that fill the card's memory; see nvidia-smi.";
constexpr char kSuspectCard[] =
    "Take the card out of service (transcode-cli drain), look for Xid lines in dmesg, and reset it "
    "or reboot.";

constexpr char kSendReport[] =
    "Jobs still come out right, without it. Update the driver, and run doctor again; if it still "
    "fails, send us the file that doctor --report writes.";

// Above the highest cap that a driver has had.
constexpr size_t kManySessions = 16;

// The messages of driver.h end with CUDA's result in brackets.
bool HasCudaResult(absl::string_view message, std::initializer_list<int> results) {
  return std::any_of(results.begin(), results.end(), [&](int result) {
    return absl::StrContains(message, absl::StrCat("(", result, ")"));
  });
}

const char* RemedyFor(const absl::Status& failure) {
  if (Is(failure, kOutOfDeviceMemory)) return kFreeMemory;
  // No machine code for this card, and PTX that the driver cannot compile.
  return HasCudaResult(failure.message(), {209, 218, 221, 222}) ? kUpdateDriver : kSuspectCard;
}

bool IsInstalled(const char* library) { return nvidia::SharedLibrary(library).status().ok(); }

// The chips of the A100, H100 and B200 families are made without an encoder.
bool IsComputeChip(const nvidia::CudaGpu& gpu) {
  const int capability = gpu.compute_capability();
  return capability == 80 || capability / 10 == 9 || capability / 10 == 10;
}

// CUDA works, but NVDEC's library finds no device.
bool SeesOnlySomeGpus(const nvidia::CudaGpu& gpu) {
  return HasCudaResult(gpu.nvdec().detail, {100});
}

std::string Engines(int count, const char* kind) {
  return absl::StrCat(count, " ", kind, count == 1 ? " engine" : " engines");
}

class GpuCheck {
 public:
  explicit GpuCheck(const control::ControlSocket& socket) : socket_(socket) {}

  void CheckDriver() {
    if (!IsInstalled("libcuda.so.1")) {
      return Say("driver", kWarning, "there is no NVIDIA driver, so everything runs in software",
                 kInstallDriver);
    }
    if (const absl::Status& loaded = nvidia::Cuda().library.status(); !loaded.ok()) {
      return Say("driver", kFailure, loaded.message(), kUpdateDriver);
    }
    const absl::StatusOr<std::vector<nvidia::GpuIdentity>> gpus = nvidia::ListCudaGpus();
    if (!gpus.ok()) {
      return Say("driver", kFailure, gpus.status().message(),
                 "See what nvidia-smi says. Reboot after updating the driver, and restart a "
                 "container that has lost its GPUs.");
    }
    if (gpus->empty()) {
      return Say("driver", kWarning, "the driver shows no GPU, so everything runs in software",
                 "Check CUDA_VISIBLE_DEVICES; start a container with --gpus all.");
    }
    std::string version;
    std::ifstream("/sys/module/nvidia/version") >> version;
    Say("driver", kOk,
        absl::StrCat(version.empty() ? "the driver" : "driver ", version, " shows ", gpus->size(),
                     gpus->size() == 1 ? " GPU" : " GPUs", "; this build is for Video Codec SDK ",
                     NVENCAPI_MAJOR_VERSION, ".", NVENCAPI_MINOR_VERSION));
    if (const absl::Status nvml = nvidia::ListNvmlGpus().status(); !nvml.ok()) {
      Say("nvml", kWarning, absl::StrCat("the cards' load is unknown: ", nvml.message()),
          "In a container, add utility to NVIDIA_DRIVER_CAPABILITIES, and restart it.");
    }
  }

  void CheckCard(const wire::CheckGpu& request) {
    setenv("CUDA_VISIBLE_DEVICES", request.gpu_uuid().c_str(), 1);
    const absl::StatusOr<std::unique_ptr<nvidia::CudaGpu>> opened =
        nvidia::CudaGpu::Open(request.gpu_uuid());
    if (!opened.ok()) return SayFailed("card", opened.status());
    nvidia::CudaGpu& gpu = **opened;
    Say("card", kOk,
        absl::StrCat(gpu.identity().name, ", compute capability ", gpu.compute_capability() / 10,
                     ".", gpu.compute_capability() % 10));
    // Every other test needs the kernels, so nothing is concluded from those without them.
    const absl::Status kernels = self_test::TestKernels(gpu);
    if (!kernels.ok()) return SayFailed("kernels", kernels);
    FeatureChecks features(gpu, socket_, request.settled());
    CheckDecoder(gpu, features);
    Say("kernels", kOk, "scaled pictures are right");
    if (failure_.ok()) CheckCudaEncoder(gpu, features);
    if (!failure_.ok() || !CheckEncoder(gpu, features)) return;
    if (request.count_sessions()) CountSessions(gpu);
    if (const absl::Status measured = request.benchmark() ? features.Benchmark() : absl::OkStatus();
        !measured.ok()) {
      Say("speed", kWarning, absl::StrCat("the benchmark did not finish: ", measured.message()),
          RemedyFor(measured));
    }
    gpu.ReleaseIdle({});
  }

  absl::Status Finish() const {
    wire::Event event;
    event.mutable_done();
    return failure_.ok() ? socket_.Send(event) : failure_;
  }

 private:
  void CheckDecoder(nvidia::CudaGpu& gpu, FeatureChecks& features) {
    const nvidia::EngineCapabilities nvdec = gpu.nvdec();
    if (!nvdec.formats.empty()) {
      Summarise("decode", features.Run(self_test::NvdecTests()), Engines(nvdec.engines, "NVDEC"));
    } else if (const absl::Status& loaded = nvidia::Cuvid().library.status(); !loaded.ok()) {
      Say("decode", kFailure, loaded.message(),
          IsInstalled("libnvcuvid.so.1") ? kUpdateDriver : kAddVideoCapability);
    } else if (SeesOnlySomeGpus(gpu)) {
      Say("decode", kFailure, "CUDA sees the card, but NVDEC finds no device", kExposeAllGpus);
    } else if (nvdec.detail == "no NVDEC") {
      Say("decode", kWarning, "the card has no decoder, so jobs are decoded in software",
          "Under MIG, choose a profile that includes NVDEC.");
    } else {
      Say("decode", kFailure, nvdec.detail, kSuspectCard);
    }
  }

  void CheckCudaEncoder(nvidia::CudaGpu& gpu, FeatureChecks& features) {
    // What the card could do, whatever an earlier worker found.
    gpu.SetVerdicts({});
    if (chain::HasCudaEncoder(gpu))
      Summarise("cuda", features.Run(self_test::CudaEncoderTests()), "");
  }

  // Returns whether NVENC works.
  bool CheckEncoder(nvidia::CudaGpu& gpu, FeatureChecks& features) {
    // What the card claims, whatever an earlier worker found.
    gpu.SetVerdicts({});
    const std::optional<nvidia::EngineCapabilities> nvenc = gpu.nvenc();
    if (nvenc && !nvenc->formats.empty()) {
      return Summarise("encode", features.Run(self_test::NvencTests()),
                       Engines(nvenc->engines, "NVENC"));
    }
    if (!nvenc) {
      Postpone();
      Say("encode", kWarning, "not tested: every NVENC session that the driver allows is taken",
          kLiftSessionCap);
    } else if (IsComputeChip(gpu)) {
      Say("encode", kWarning, "the card has no encoder", kUseAnotherCard);
    } else if (!nvidia::Nvenc().ok()) {
      Say("encode", kFailure, nvidia::Nvenc().status().message(),
          IsInstalled("libnvidia-encode.so.1") ? kUpdateDriver : kAddVideoCapability);
    } else if (SeesOnlySomeGpus(gpu)) {
      Say("encode", kFailure, "CUDA sees the card, but NVENC finds no device", kExposeAllGpus);
    } else if (absl::StrContains(nvenc->detail, "has no encoder")) {
      Say("encode", kWarning, nvenc->detail,
          absl::StrCat("If this model should have NVENC: ", kExposeAllGpus));
    } else {
      Say("encode", kFailure, nvenc->detail, kSuspectCard);
    }
    return false;
  }

  // Returns whether anything passed.
  bool Summarise(const char* check, const absl::StatusOr<FeatureChecks::Outcome>& outcome,
                 const std::string& engines) {
    failure_.Update(outcome.status());
    if (!outcome.ok()) return false;
    std::vector<std::string> parts;
    for (const auto& [words, features] : {std::pair("switched off: ", &outcome->failed),
                                          std::pair("pictures are right in ", &outcome->passed),
                                          std::pair("not tested: ", &outcome->untested)}) {
      if (!features->empty()) parts.push_back(words + absl::StrJoin(*features, ", "));
    }
    if (!engines.empty()) parts.push_back(engines);
    const std::string detail = absl::StrJoin(parts, "; ");
    const absl::Status& shortage = outcome->shortage;
    if (!shortage.ok()) Postpone();
    if (!outcome->failed.empty()) {
      Say(check, kFailure, detail, kSendReport);
    } else if (!shortage.ok()) {
      Say(check, kWarning, detail, Is(shortage, kNoEncoderSession) ? kLiftSessionCap : kFreeMemory);
    } else if (outcome->passed.empty()) {
      Say(check, kWarning, "it takes none of the test's formats; " + detail, kUpdateDriver);
    } else {
      Say(check, kOk, detail);
    }
    return !outcome->passed.empty();
  }

  void CountSessions(nvidia::CudaGpu& gpu) {
    gpu.ReleaseIdle({});
    std::vector<std::unique_ptr<nvidia::NvencHandle>> sessions;
    while (sessions.size() < kManySessions) {
      auto opened = nvidia::NvencHandle::Open(gpu.context(), gpu.open_encoders());
      if (Is(opened.status(), kNoEncoderSession)) {
        return Say("sessions", kWarning,
                   absl::StrCat("the driver caps NVENC sessions, over all GeForce cards together; "
                                "it had ",
                                sessions.size(), " free"),
                   kLiftSessionCap);
      }
      if (!opened.ok()) return SayFailed("sessions", opened.status());
      sessions.push_back(*std::move(opened));
    }
    Say("sessions", kOk, absl::StrCat(kManySessions, " NVENC sessions opened at once"));
  }

  void Postpone() {
    wire::Event event;
    event.set_postponed(true);
    failure_.Update(socket_.Send(event));
  }

  void SayFailed(const char* check, const absl::Status& failure) {
    if (absl::IsResourceExhausted(failure)) Postpone();
    Say(check, kFailure, failure.message(), RemedyFor(failure));
  }

  void Say(const char* check, Finding::Severity severity, absl::string_view detail,
           const std::string& remedy = "") {
    wire::Event event;
    Finding& finding = *event.mutable_finding();
    finding.set_check(check);
    finding.set_severity(severity);
    finding.set_detail(control::ValidUtf8(detail));
    finding.set_remedy(remedy);
    failure_.Update(socket_.Send(event));
  }

  const control::ControlSocket& socket_;
  // The GPU was lost, or the daemon has gone.
  absl::Status failure_;
};

}  // namespace

absl::Status CheckGpu(const control::ControlSocket& socket, const wire::CheckGpu& request) {
  GpuCheck examination(socket);
  if (request.gpu_uuid().empty()) {
    examination.CheckDriver();
  } else {
    examination.CheckCard(request);
  }
  return examination.Finish();
}

}  // namespace transcoded::worker
