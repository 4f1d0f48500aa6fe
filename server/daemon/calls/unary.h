#pragma once

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "server/daemon/access/access.h"

namespace transcoded::calls {

struct Context {
  jobs::Identity client;
  // Not OK once the client has gone, or the daemon will wait no longer.
  std::function<absl::Status()> interruption;
  // The scheme, host and port by which an HTTP client reached the daemon. Empty over gRPC.
  std::string http_origin;
};

// How a call counts among the daemon's open calls.
enum class Kind {
  // It never blocks, and is not counted.
  kInstant,
  // It counts against --max-open-calls, and a daemon that is stopping refuses it.
  kOrdinary,
  // It ends or moves other work, and so gets through to a daemon that is full or stopping.
  kUrgent,
};

// A call with one request and one response.
template <typename Request, typename Response>
struct Unary {
  access::AccessLevel level = access::AccessLevel::kAdmin;
  Kind kind = Kind::kOrdinary;
  // Called on many threads at once.
  std::function<absl::StatusOr<Response>(const Context&, const Request&)> handle;
};

}  // namespace transcoded::calls
