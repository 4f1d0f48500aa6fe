#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/daemon/fleet/options.h"

namespace transcoded::fleet {

struct GpuChoice {
  std::vector<Gpu> gpus;
  std::string why_none;
};

// Lists the machine's GPUs through short-lived workers, and keeps those that `wanted` names by
// number or UUID; all when it is empty, none when it is {"none"}. Gives up with CANCELLED once
// `interrupt` is readable.
absl::StatusOr<GpuChoice> DiscoverGpus(const FleetOptions& options,
                                       const std::vector<std::string>& wanted, int interrupt);

// Whether `name` is the GPU's "gpu:N", N or UUID, in any letter case.
bool IsNamed(const Gpu& gpu, absl::string_view name);

std::string IdOf(const Gpu& gpu);

}  // namespace transcoded::fleet
