#include "server/daemon/jobs/listeners.h"

namespace transcoded::jobs {

absl::StatusOr<UniqueFd> OpenListener(const Services& /*services*/,
                                      const transcode::worker::LiveEndpoint& /*endpoint*/) {
  return UniqueFd();
}

}  // namespace transcoded::jobs
