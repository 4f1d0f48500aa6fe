#include "server/daemon/monitor/status_server.h"

#include <algorithm>
#include <map>
#include <string_view>

#include "server/common/system/descriptors.h"
#include "server/daemon/fleet/fleet.h"
#include "server/daemon/monitor/metrics.h"
#include "server/daemon/monitor/status.h"
#include "server/daemon/queue/database_watch.h"

namespace transcoded::monitor {

// The build defines it, from page/.
std::map<std::string_view, std::string_view> PageFiles();

namespace {

using transcode::v1::Device;

constexpr char kContentPolicy[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "media-src 'self' blob:; img-src 'self' blob: data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'";

const char* PageTypeOf(std::string_view name) {
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  if (name.ends_with(".js")) return "text/javascript; charset=utf-8";
  return name.ends_with(".svg") ? "image/svg+xml" : "text/html; charset=utf-8";
}

http::Route PageRoute(std::string_view name, std::string_view bytes) {
  return {"GET", name == "page.html" ? "/" : "/" + std::string(name), http::Audience::kViewer,
          [=](const http::Request& /*request*/) {
            return http::Response{200,
                                  std::string(bytes),
                                  PageTypeOf(name),
                                  {{"Content-Security-Policy", kContentPolicy}}};
          }};
}

}  // namespace

std::vector<http::Route> StatusServer::Routes() const {
  const auto metrics = [this](const http::Request& request) {
    return http::Response{200, RenderMetrics(sources_, request.client),
                          "text/plain; version=0.0.4; charset=utf-8"};
  };
  const auto status = [this](const http::Request& request) {
    return http::Response{200, RenderStatus(sources_, history_, request.client),
                          "application/json; charset=utf-8"};
  };
  std::vector<http::Route> routes = {
      {"GET", "/healthz", http::Audience::kProbe, [this](const auto&) { return Liveness(); }},
      {"GET", "/readyz", http::Audience::kProbe, [this](const auto&) { return Readiness(); }},
      {"GET", "/metrics", http::Audience::kViewer, metrics},
      {"GET", "/status.json", http::Audience::kViewer, status}};
  for (const auto& [name, bytes] : PageFiles()) routes.push_back(PageRoute(name, bytes));
  return routes;
}

http::Response StatusServer::Liveness() const {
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

http::Response StatusServer::Readiness() const {
  if (!serving_) return {503, "starting or stopping\n"};
  if (http::Response alive = Liveness(); alive.status != 200) return alive;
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

}  // namespace transcoded::monitor
