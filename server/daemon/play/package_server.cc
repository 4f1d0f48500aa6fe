#include "server/daemon/play/package_server.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "server/daemon/play/stored_package.h"

namespace transcoded::play {
namespace {

// A live playlist changes with each segment, and any other file under a media root may be replaced.
constexpr int64_t kStoredPlaylistAge = 1;
constexpr int64_t kStoredFileAge = 60;
// Far more than a day of segments takes.
constexpr size_t kLongestMediaPlaylist = 32 << 20;

// When a request that begins to wait now gives up.
Seconds DeadlineFor(const LiveEdge& edge) {
  constexpr Seconds kLongestWait = 180;
  return SteadyNow() + std::min(3 * edge.target_duration, kLongestWait);
}

absl::Status Stalled() {
  return Error(kOutputBusy, "the channel has not come so far in three target durations");
}

absl::StatusOr<LiveEdge> ReadLiveEdge(const UniqueFd& playlist) {
  ASSIGN_OR_RETURN(const std::string text, ReadListing(playlist, kLongestMediaPlaylist));
  return LiveEdge::Of(text);
}

}  // namespace

absl::StatusOr<ServedFile> PackageServer::Serve(const std::filesystem::path& package,
                                                const std::string& name,
                                                const DeliveryDirectives& directives,
                                                const Interruption& interruption) {
  if (absl::EndsWithIgnoreCase(name, ".m3u8"))
    return ServePlaylist(package, name, directives, interruption);
  absl::StatusOr<UniqueFd> file = OpenInPackage(roots_, package, name);
  if (const std::optional<std::string> playlist = PlaylistOfPart(name);
      playlist && Is(file.status(), kInputNotFound)) {
    file = AwaitPart(package, name, *playlist, interruption);
  }
  RETURN_IF_ERROR(file.status());
  const bool manifest = absl::EndsWithIgnoreCase(name, ".mpd");
  return ServedFile{*std::move(file), manifest ? kStoredPlaylistAge : kStoredFileAge};
}

absl::StatusOr<ServedFile> PackageServer::ServePlaylist(const std::filesystem::path& package,
                                                        const std::string& name,
                                                        const DeliveryDirectives& directives,
                                                        const Interruption& interruption) {
  std::optional<Seconds> deadline;
  while (true) {
    // The stamp comes first, so that no change is missed.
    const FileStamp stamp = FileStamp::Of(package.parent_path() / name);
    ASSIGN_OR_RETURN(UniqueFd file, OpenInPackage(roots_, package, name));
    ASSIGN_OR_RETURN(const LiveEdge edge, ReadLiveEdge(file));
    if (!edge.live || !edge.can_block) return ServedFile{std::move(file), kStoredPlaylistAge};
    // It changes several times a second.
    if (!directives.msn && !directives.part) return ServedFile{std::move(file), 0};
    ASSIGN_OR_RETURN(const PlaylistPosition wanted, PlaylistPosition::Parse(directives));
    // This answer stays right for its URL, so a CDN may give it to all who have waited for it.
    if (edge.Lists(wanted)) return ServedFile{std::move(file), kStoredPlaylistAge};
    if (!deadline) {
      if (edge.IsTooFarAhead(wanted))
        return Error(kInvalidSpec, "_HLS_msn or _HLS_part is too far ahead of the playlist");
      deadline = DeadlineFor(edge);
    }
    if (SteadyNow() >= *deadline) return Stalled();
    file.Reset();
    RETURN_IF_ERROR(watcher_.AwaitChange({stamp}, *deadline, interruption));
  }
}

absl::StatusOr<UniqueFd> PackageServer::AwaitPart(const std::filesystem::path& package,
                                                  const std::string& name,
                                                  const std::string& playlist,
                                                  const Interruption& interruption) {
  std::optional<Seconds> deadline;
  while (true) {
    const std::vector<FileStamp> stamps{FileStamp::Of(package.parent_path() / playlist),
                                        FileStamp::Of(package.parent_path() / name)};
    // A part is in place before the hint moves on, so the playlist is read before the part is
    // tried.
    ASSIGN_OR_RETURN(UniqueFd listing, OpenInPackage(roots_, package, playlist));
    ASSIGN_OR_RETURN(const LiveEdge edge, ReadLiveEdge(listing));
    listing.Reset();
    absl::StatusOr<UniqueFd> part = OpenInPackage(roots_, package, name);
    if (!Is(part.status(), kInputNotFound)) return part;
    if (!edge.live || edge.hinted_part != name)
      return Error(kNoSuchPath, "the presentation has no such part");
    if (!deadline) deadline = DeadlineFor(edge);
    if (SteadyNow() >= *deadline) return Stalled();
    RETURN_IF_ERROR(watcher_.AwaitChange(stamps, *deadline, interruption));
  }
}

}  // namespace transcoded::play
