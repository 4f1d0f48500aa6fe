#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/seconds.h"

namespace transcoded::calls {
class Calls;
}  // namespace transcoded::calls

namespace transcoded::api {

// Serves transcode.v1, health and reflection. Not thread-safe.
class ApiServer {
 public:
  // `calls` must outlive the server.
  static absl::StatusOr<std::unique_ptr<ApiServer>> Start(const std::vector<std::string>& addresses,
                                                          const calls::Calls& calls,
                                                          int max_connections);
  virtual ~ApiServer() = default;

  // The descriptors of its listening sockets, which are good until Shutdown.
  virtual std::vector<int> listeners() const = 0;

  // What gRPC's health service says of JobService and ChannelService. Any thread may call it.
  virtual void ReportJobsServing(bool serving) = 0;
  // For every service, and for good.
  virtual void ReportNotServing() = 0;

  // Closes the listeners, and after `patience` the connections too. Call it once no call has a
  // thread any more.
  virtual void Shutdown(Seconds patience) = 0;
};

}  // namespace transcoded::api
