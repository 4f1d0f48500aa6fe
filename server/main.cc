// One binary holds three programs. The daemon starts the other two.

#include <string_view>

#include "server/channel/channel_main.h"
#include "server/daemon/daemon_main.h"
#include "server/worker/worker_main.h"

int main(int argc, char** argv) {
  const std::string_view role = argc == 2 ? argv[1] : "";
  if (role == "--worker") return transcoded::worker::WorkerMain();
  if (role == "--channel") return transcoded::channel::ChannelMain();
  return transcoded::daemon::DaemonMain(argc, argv);
}
