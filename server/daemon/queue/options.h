#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/daemon/schedule/work.h"

namespace transcode::v1 {
class TranscodeResult;
}  // namespace transcode::v1

namespace transcoded::queue {

struct QueueOptions {
  std::string state_dir;
  std::string database;             // A PostgreSQL URL, "memory", or empty for the state folder.
  std::string webhook_secret_file;  // May be empty.
  int max_queued = 100'000;
  int max_running = 256;
  int max_attempts = 5;
  Seconds lease = 30;
  // Those that this node may take.
  std::vector<std::string> codecs = {"h264", "hevc", "av1", "vp9"};
  std::vector<std::string> software_codecs;  // Those that it needs no GPU for.
  // How many jobs a client may have running; zero for any number. Thread-safe.
  std::function<int(const std::string& client)> limit_of = [](const std::string&) { return 0; };
  // Told once of each job that this node ends, on that job's thread. May be null.
  std::function<void(const absl::StatusOr<transcode::v1::TranscodeResult>&)> on_end;
};

}  // namespace transcoded::queue
