// One binary holds four programs. The daemon starts the other three.

#include <string_view>

#include "server/channel/channel_main.h"
#include "server/daemon/daemon_main.h"
#include "server/gateway/gateway_main.h"
#include "server/worker/worker_main.h"

int main(int argc, char** argv) {
  const std::string_view role = argc == 2 ? argv[1] : "";
  if (role == "--worker") return transcoded::worker::WorkerMain();
  if (role == "--channel") return transcoded::channel::ChannelMain();
  if (role == "--gateway") return transcoded::gateway::GatewayMain();
  return transcoded::daemon::DaemonMain(argc, argv);
}
