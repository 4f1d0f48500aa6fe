#include "server/daemon/channels/node_identity.h"

#include <filesystem>
#include <fstream>

#include "absl/strings/escaping.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "server/daemon/queue/node_name.h"
#include "server/daemon/storage/secret_file.h"

namespace transcoded::channels {
namespace {

constexpr size_t kNodeIdBytes = 16;

// Empty if the file is missing or damaged.
std::string ReadNodeId(const std::filesystem::path& path) {
  std::string id;
  std::ifstream(path) >> id;
  const bool sound = id.size() == 2 * kNodeIdBytes &&
                     id.find_first_not_of("0123456789abcdef") == std::string::npos;
  return sound ? id : "";
}

}  // namespace

absl::StatusOr<store::ChannelNode> IdentifyNode(const std::string& state_dir, bool in_cluster) {
  // A database of its own goes wherever the daemon goes.
  if (!in_cluster) return store::ChannelNode{.id = "only", .name = queue::NodeName()};
  std::error_code error;
  const std::filesystem::path folder = std::filesystem::canonical(state_dir, error);
  if (error) return Error(kInternal, "--state-dir " + state_dir + ": " + error.message());
  const std::filesystem::path path = folder / "node-id";
  std::string id = ReadNodeId(path);
  if (id.empty()) {
    RETURN_IF_ERROR(storage::MakeSecretFile(path, [&id](const std::string& random) {
      return id = absl::BytesToHexString(random.substr(0, kNodeIdBytes));
    }));
  }
  return store::ChannelNode{
      .id = id, .name = queue::NodeName(), .place = queue::HostName() + ":" + folder.string()};
}

}  // namespace transcoded::channels
