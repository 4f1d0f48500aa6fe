#include "codec/nvidia/nvml.h"

#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "base/status_macros.h"

namespace transcoded::nvidia {
namespace {

using Card = struct nvmlDevice_st*;

template <class Signature, class... Arguments>
absl::Status Call(const DriverFunction<Signature>& function, Arguments... arguments) {
  const int result = function.call(arguments...);
  if (result == 0) return absl::OkStatus();
  return Error(kDeviceError, absl::StrCat(function.name, " gave status ", result));
}

struct NvmlApi {
  using Text = DriverFunction<int(Card, char*, unsigned)>;
  using Utilization = DriverFunction<int(Card, unsigned*, unsigned*)>;

  SharedLibrary library{"libnvidia-ml.so.1"};
  DriverFunction<int()> init{library, "nvmlInit_v2"};
  DriverFunction<int(unsigned*)> count{library, "nvmlDeviceGetCount_v2"};
  DriverFunction<int(unsigned, Card*)> by_index{library, "nvmlDeviceGetHandleByIndex_v2"};
  DriverFunction<int(const char*, Card*)> by_uuid{library, "nvmlDeviceGetHandleByUUID"};
  Text uuid{library, "nvmlDeviceGetUUID"};
  Text name{library, "nvmlDeviceGetName"};
  Utilization decoder{library, "nvmlDeviceGetDecoderUtilization"};
  Utilization encoder{library, "nvmlDeviceGetEncoderUtilization"};
  DriverFunction<int(Card, unsigned*, unsigned*, unsigned*)> encoder_stats{
      library, "nvmlDeviceGetEncoderStats"};
  absl::Status started = library.status().ok() ? Call(init) : library.status();
};

const NvmlApi& Nvml() {
  static const auto* api = new NvmlApi;
  return *api;
}

absl::StatusOr<GpuIdentity> Identify(unsigned index) {
  const NvmlApi& nvml = Nvml();
  constexpr unsigned kTextBytes = 96;
  Card card = nullptr;
  char uuid[kTextBytes + 1] = {};
  char name[kTextBytes + 1] = {};
  RETURN_IF_ERROR(Call(nvml.by_index, index, &card));
  RETURN_IF_ERROR(Call(nvml.uuid, card, uuid, kTextBytes));
  RETURN_IF_ERROR(Call(nvml.name, card, name, kTextBytes));
  return GpuIdentity{uuid, name};
}

}  // namespace

absl::StatusOr<CardLoad> ReadCardLoad(const std::string& uuid) {
  const NvmlApi& nvml = Nvml();
  RETURN_IF_ERROR(nvml.started);
  Card card = nullptr;
  RETURN_IF_ERROR(Call(nvml.by_uuid, uuid.c_str(), &card));
  unsigned percent = 0;
  unsigned unused = 0;
  RETURN_IF_ERROR(Call(nvml.decoder, card, &percent, &unused));
  CardLoad load{.decoder_busy = percent / 100.0};
  // A card with no encoder may refuse these two.
  if (Call(nvml.encoder, card, &percent, &unused).ok()) load.encoder_busy = percent / 100.0;
  unsigned sessions = 0;
  if (Call(nvml.encoder_stats, card, &sessions, &unused, &unused).ok()) {
    load.encoder_sessions = static_cast<int>(sessions);
  }
  return load;
}

absl::StatusOr<std::vector<GpuIdentity>> ListNvmlGpus() {
  RETURN_IF_ERROR(Nvml().started);
  unsigned count = 0;
  RETURN_IF_ERROR(Call(Nvml().count, &count));
  std::vector<GpuIdentity> gpus;
  gpus.reserve(count);
  for (unsigned index = 0; index < count; ++index) {
    // A card that does not answer keeps its place, so that the others keep their numbers.
    gpus.push_back(Identify(index).value_or(GpuIdentity{"GPU-unknown", "unreachable GPU"}));
  }
  return gpus;
}

}  // namespace transcoded::nvidia
