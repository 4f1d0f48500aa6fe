#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "server/daemon/jobs/call_threads.h"
#include "server/daemon/jobs/identity.h"
#include "server/daemon/play/options.h"
#include "server/daemon/play/package_server.h"
#include "server/daemon/play/presentation.h"
#include "transcode/v1/channel.pb.h"
#include "transcode/v1/play.pb.h"

namespace transcoded::play {

namespace v1 = transcode::v1;

// Every URL's path begins with this, and goes on with a sealed grant and a file's name.
inline constexpr char kPlayPath[] = "/play/";

// Gives out URLs, and the files that they lead to. Each call blocks its thread. Thread-safe.
class PlayService {
 public:
  // `services` must outlive it. `own_origin` is the scheme and the address of the HTTP server.
  static absl::StatusOr<std::unique_ptr<PlayService>> Open(const jobs::Services& services,
                                                           const PlayOptions& options,
                                                           const std::filesystem::path& state_dir,
                                                           const std::string& own_origin);
  // No call may be in progress.
  ~PlayService();

  // `reached_at` is the origin by which an HTTP client came, and is otherwise empty.
  absl::StatusOr<v1::PlayResponse> Play(const jobs::Identity& client,
                                        const v1::PlayRequest& request,
                                        const std::string& reached_at,
                                        const Interruption& interruption);

  // Sets the `play_url` of each playlist in the channel's status. A URL depends only on the key,
  // the playlist's path and the channel's age in whole years, and lasts for at least a year more.
  void AddPlayUrls(v1::Channel& channel, const std::string& reached_at) const;

  // `path` is what follows kPlayPath, decoded. An error is fit for a viewer, who is not to learn
  // the daemon's paths.
  absl::StatusOr<ServedFile> Fetch(const std::string& path, const DeliveryDirectives& directives,
                                   const Interruption& interruption);

 private:
  PlayService(const jobs::Services& services, const PlayOptions& options, GrantKey key,
              std::string own_origin);

  std::string BaseUrl(const std::string& reached_at) const;
  absl::StatusOr<ServedFile> Serve(const Grant& grant, const std::string& name,
                                   const DeliveryDirectives& directives,
                                   const Interruption& interruption);
  absl::StatusOr<UniqueFd> OpenOnDemand(const Grant& grant, const std::string& name,
                                        const Interruption& interruption);
  void WorkAhead(const Presentation& presentation, wire::Excerpt served);

  const jobs::Services& services_;
  const GrantKey key_;
  const std::string public_url_;
  const std::string own_origin_;
  PackageServer packages_;
  FileCache cache_;
  jobs::CallThreads ahead_;
};

}  // namespace transcoded::play
