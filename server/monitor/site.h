#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/monitor/http_server.h"
#include "server/monitor/load_history.h"
#include "server/monitor/sources.h"

namespace transcoded {

// All that --http serves: the probes, the metrics and the status page. Thread-safe.
class StatusSite {
 public:
  // `access`, and what `sources` refers to, must outlive the site.
  static absl::StatusOr<std::unique_ptr<StatusSite>> Start(const std::string& address,
                                                           const Access& access,
                                                           const MonitorSources& sources);

  // Whether the API takes new jobs. It does not at first.
  void SetServing(bool serving) { serving_ = serving; }

 private:
  StatusSite(std::string address, const Access& access, const MonitorSources& sources);

  PageAnswer Answer(const PageRequest& request) const;
  PageAnswer Readiness() const;
  PageAnswer Content(const std::string& path, const Identity& viewer) const;
  bool IsForAnotherHost(const PageRequest& request) const;

  const std::string address_;
  const Access& access_;
  const MonitorSources sources_;
  LoadHistory history_;
  std::atomic<bool> serving_ = false;
  std::unique_ptr<HttpServer> server_;
};

}  // namespace transcoded
