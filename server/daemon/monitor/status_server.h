#pragma once

#include <atomic>
#include <utility>
#include <vector>

#include "server/daemon/http/route.h"
#include "server/daemon/monitor/load_history.h"
#include "server/daemon/monitor/sources.h"

namespace transcoded::monitor {

// The probes, the metrics and the status page. Thread-safe.
class StatusServer {
 public:
  // What `sources` refers to must outlive it.
  explicit StatusServer(const MonitorSources& sources)
      : sources_(sources), history_(sources.fleet) {}

  // It must outlive them.
  std::vector<http::Route> Routes() const;

  // The API takes new jobs, on these sockets, from the one call until the other. Call each once.
  void BeginServing(std::vector<int> listeners) {
    listeners_ = std::move(listeners);
    serving_ = true;
  }
  void EndServing() { serving_ = false; }

 private:
  http::Response Liveness() const;
  http::Response Readiness() const;

  const MonitorSources sources_;
  LoadHistory history_;
  std::vector<int> listeners_;  // Read only while serving_.
  std::atomic<bool> serving_ = false;
};

}  // namespace transcoded::monitor
