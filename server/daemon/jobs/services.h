#pragma once

#include <cstdint>
#include <memory>

#include "server/common/remote/options.h"
#include "server/daemon/schedule/work.h"

namespace transcoded::fleet {
class Fleet;
}  // namespace transcoded::fleet

namespace transcoded::storage {
class MediaRoots;
}  // namespace transcoded::storage

namespace transcoded::storage {
class StateDir;
}  // namespace transcoded::storage

namespace transcoded::jobs {

struct JobLimits {
  int64_t max_upload_bytes = int64_t{500} << 30;
  Seconds client_timeout = 60;
  Seconds capacity_timeout = 300;
  int max_channels = 256;
  // Whether a live channel may listen beyond loopback without a passphrase.
  bool open_listeners = false;
};

// The processes that listen for live channels. See listeners.h.
class Gateways;
std::shared_ptr<Gateways> MakeGateways();

// What jobs work with. Each is thread-safe, and outlives every job.
struct Services {
  fleet::Fleet& fleet;
  const storage::MediaRoots& roots;
  storage::StateDir& state;
  JobLimits limits;
  remote::RemoteOptions remote;
  std::shared_ptr<Gateways> gateways = MakeGateways();
};

}  // namespace transcoded::jobs
