#pragma once

#include <vector>

namespace transcoded::system {

// How much can be open at once without running out of descriptors.
struct DescriptorBudget {
  int limit = 0;  // The process's own.
  int calls = 0;
  int durable_jobs = 0;
  int connections = 0;
  int http_connections = 0;
};

// Raises the process's soft limit, which is usually only 1,024, to its hard one and shares that
// out.
DescriptorBudget ClaimDescriptors(bool serves_http);

// The process's sockets that listen, in rising order.
std::vector<int> ListeningSockets();

// Whether a connection lies unaccepted on this socket throughout `seconds`. It needs no descriptor,
// and returns as soon as the backlog is empty.
bool LeavesConnectionsWaiting(int listener, double seconds);

}  // namespace transcoded::system
