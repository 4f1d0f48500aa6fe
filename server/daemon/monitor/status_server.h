#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "server/daemon/monitor/http_server.h"
#include "server/daemon/monitor/load_history.h"
#include "server/daemon/monitor/sources.h"

namespace transcoded::monitor {

// All that --http serves: the probes, the metrics and the status page. Thread-safe.
class StatusServer {
 public:
  // `access`, and what `sources` refers to, must outlive the site.
  static absl::StatusOr<std::unique_ptr<StatusServer>> Start(const std::string& address,
                                                             const access::Access& access,
                                                             const MonitorSources& sources);

  // The API takes new jobs, on these sockets, from the one call until the other. Call each once.
  void BeginServing(std::vector<int> listeners) {
    listeners_ = std::move(listeners);
    serving_ = true;
  }
  void EndServing() { serving_ = false; }

 private:
  StatusServer(std::string address, const access::Access& access, const MonitorSources& sources);

  PageAnswer Answer(const PageRequest& request) const;
  PageAnswer Liveness() const;
  PageAnswer Readiness() const;
  PageAnswer Content(const std::string& path, const jobs::Identity& viewer) const;
  bool IsForAnotherHost(const PageRequest& request) const;

  const std::string address_;
  const access::Access& access_;
  const MonitorSources sources_;
  LoadHistory history_;
  std::vector<int> listeners_;  // Read only while serving_.
  std::atomic<bool> serving_ = false;
  std::unique_ptr<HttpServer> server_;
};

}  // namespace transcoded::monitor
