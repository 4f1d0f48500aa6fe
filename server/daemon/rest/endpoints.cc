#include "server/daemon/rest/endpoints.h"

#include "server/daemon/rest/endpoint.h"
#include "server/daemon/rest/openapi.h"
#include "server/daemon/rest/transcode.h"
#include "server/daemon/rest/watch.h"

namespace transcoded::rest {
namespace {

std::vector<Endpoint> Endpoints(const calls::Calls& calls) {
  const auto unary = [&](const char* method, const char* path, const auto& call) {
    return UnaryEndpoint(calls.threads(), method, path, call);
  };
  return {
      TranscodeEndpoint(calls, "POST", "/v1/transcode"),
      ProbeEndpoint(calls, "POST", "/v1/probe"),
      // `curl -T` streams a file, where --data-binary loads all of it first.
      TranscodeEndpoint(calls, "PUT", "/v1/transcode"),
      ProbeEndpoint(calls, "PUT", "/v1/probe"),
      unary("POST", "/v1/jobs", calls.create_job),
      unary("GET", "/v1/jobs", calls.list_jobs),
      unary("POST", "/v1/jobs:cancel", calls.cancel_jobs),
      unary("GET", "/v1/jobs/{id}", calls.get_job),
      unary("DELETE", "/v1/jobs/{id}", calls.delete_job),
      unary("POST", "/v1/jobs/{id}:cancel", calls.cancel_job),
      unary("POST", "/v1/jobs/{id}:retry", calls.retry_job),
      WatchEndpoint(calls, "GET", "/v1/jobs/{id}:watch"),
      unary("GET", "/v1/queue", calls.get_queue),
      unary("POST", "/v1/queue:pause", calls.pause_queue),
      unary("POST", "/v1/queue:resume", calls.resume_queue),
      unary("POST", "/v1/channels", calls.create_channel),
      unary("GET", "/v1/channels", calls.list_channels),
      unary("GET", "/v1/channels/{name}", calls.get_channel),
      unary("DELETE", "/v1/channels/{name}", calls.delete_channel),
      unary("POST", "/v1/channels/{name}:stop", calls.stop_channel),
      unary("POST", "/v1/channels/{name}:start", calls.start_channel),
      unary("GET", "/v1/devices", calls.list_devices),
      unary("POST", "/v1/devices/{device}:drain", calls.drain_device),
      unary("POST", "/v1/devices:check", calls.check_devices),
      unary("GET", "/v1/files", calls.list_files),
      unary("POST", "/v1/play", calls.play_url),
  };
}

}  // namespace

std::vector<http::Route> Routes(const calls::Calls& calls) {
  const std::vector<Endpoint> endpoints = Endpoints(calls);
  // Like gRPC's reflection, it only describes the API.
  std::vector<http::Route> routes = {
      {"GET", "/openapi.json", http::Audience::kPublic, OpenApiHandler(endpoints)}};
  for (const Endpoint& endpoint : endpoints) routes.push_back(endpoint.route);
  return routes;
}

}  // namespace transcoded::rest
