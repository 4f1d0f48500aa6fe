#include "server/daemon/monitor/status_server.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"
#include "base/url.h"
#include "server/common/system/descriptors.h"
#include "server/daemon/fleet/fleet.h"
#include "server/daemon/monitor/metrics.h"
#include "server/daemon/monitor/status.h"
#include "server/daemon/queue/database_watch.h"
#include "status_page_files.h"

namespace transcoded::monitor {
namespace {

using transcode::v1::Device;

constexpr char kContentPolicy[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

std::string HostOf(const std::string& address) {
  UrlParts parts;
  // Port 0 counts as malformed, but leaves the host set.
  static_cast<void>(parts.SetHostAndPort(address));
  return parts.host;
}

}  // namespace

absl::StatusOr<std::unique_ptr<StatusServer>> StatusServer::Start(const std::string& address,
                                                                  const access::Access& access,
                                                                  const MonitorSources& sources) {
  std::unique_ptr<StatusServer> site(new StatusServer(address, access, sources));
  const auto answer = [&self = *site](const PageRequest& request) {
    PageAnswer page = self.Answer(request);
    page.headers.insert(page.headers.end(), {{"Cache-Control", "no-store"},
                                             {"Content-Security-Policy", kContentPolicy},
                                             {"X-Content-Type-Options", "nosniff"}});
    return page;
  };
  ASSIGN_OR_RETURN(site->server_, HttpServer::Start(address, access.options(), answer));
  return site;
}

StatusServer::StatusServer(std::string address, const access::Access& access,
                           const MonitorSources& sources)
    : address_(std::move(address)), access_(access), sources_(sources), history_(sources.fleet) {}

PageAnswer StatusServer::Answer(const PageRequest& request) const {
  if (request.path == "/readyz") return Readiness();
  if (request.path == "/healthz") return Liveness();
  if (IsForAnotherHost(request)) {
    return {403, "without authentication, the page answers only to a loopback name\n"};
  }
  const absl::StatusOr<jobs::Identity> viewer =
      access_.Admit(request.credentials, access::AccessLevel::kClient);
  if (viewer.ok()) return Content(request.path, *viewer);
  PageAnswer refusal{401, absl::StrCat(viewer.status().message(), "\n")};
  if (!access_.options().token_file.empty()) {
    // Makes a browser ask for a login, whose password is the token.
    refusal.headers = {{"WWW-Authenticate", R"(Basic realm="transcoded")"}};
  }
  return refusal;
}

// A web site can point its own name at 127.0.0.1, and then read whatever is open there.
bool StatusServer::IsForAnotherHost(const PageRequest& request) const {
  if (access_.options().authenticates() || access_.options().insecure) return false;
  const std::string host = HostOf(request.host);
  return !host.empty() && host != "localhost" && host != "127.0.0.1" && host != "::1" &&
         host != HostOf(address_);
}

PageAnswer StatusServer::Liveness() const {
  // Longer than gRPC pauses after a failure to accept.
  constexpr Seconds kAcceptPatience = 2;
  // Hangs, and so fails the probe, if the workers' supervisor does.
  sources_.fleet.ListDevices();
  if (serving_ && std::ranges::any_of(listeners_, [](int listener) {
        return system::LeavesConnectionsWaiting(listener, kAcceptPatience);
      })) {
    return {503, "the API does not accept connections\n"};
  }
  return {.body = "ok\n"};
}

PageAnswer StatusServer::Readiness() const {
  if (!serving_) return {503, "starting or stopping\n"};
  if (PageAnswer alive = Liveness(); alive.status != 200) return alive;
  const bool writable = sources_.database.writable();
  // A shared one fails every node at once, and a balancer would then cut off all other work too.
  if (!writable && !sources_.database.shared())
    return {503, "the job database cannot be written\n"};
  const std::vector<Device> devices = sources_.fleet.ListDevices();
  const auto any = [&](Device::State state, bool gpus_only) {
    return std::any_of(devices.begin(), devices.end(), [&](const Device& device) {
      return device.state() == state && !(gpus_only && device.uuid().empty());
    });
  };
  // The CPU is ready first, and should not get the jobs that a GPU is about to be able to take.
  if (any(Device::READY, true) || (any(Device::READY, false) && !any(Device::STARTING, true))) {
    return {.body = writable ? "ready\n" : "ready, but the job database cannot be written\n"};
  }
  return {503, "no device is serving yet\n"};
}

PageAnswer StatusServer::Content(const std::string& path, const jobs::Identity& viewer) const {
  if (path == "/") return {200, kPageHtml, "text/html; charset=utf-8"};
  if (path == "/page.css") return {200, kPageCss, "text/css; charset=utf-8"};
  if (path == "/page.js") return {200, kPageScript, "text/javascript; charset=utf-8"};
  if (path == "/status.json") {
    return {200, RenderStatus(sources_, history_, viewer), "application/json; charset=utf-8"};
  }
  if (path == "/metrics") {
    return {200, RenderMetrics(sources_), "text/plain; version=0.0.4; charset=utf-8"};
  }
  return {404, "there is only /, /metrics, /healthz and /readyz\n"};
}

}  // namespace transcoded::monitor
