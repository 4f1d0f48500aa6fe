#include "server/daemon/play/play_service.h"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <utility>

#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "base/content_type.h"
#include "base/package_name.h"
#include "base/status_macros.h"
#include "server/common/remote/encoding.h"
#include "server/common/system/log.h"
#include "server/daemon/fleet/fleet.h"
#include "server/daemon/jobs/request.h"
#include "server/daemon/play/stored_package.h"
#include "server/daemon/storage/files.h"

namespace transcoded::play {
namespace {

constexpr int64_t kUsualLifetime = int64_t{24} * 3600;
constexpr int64_t kLongestLifetime = 366 * kUsualLifetime;
// Only a request moves this on, so the work stops when the viewer leaves.
constexpr int kSegmentsAhead = 3;

int64_t Now() { return absl::ToUnixSeconds(absl::Now()); }

// Nobody can reach an address that stands for all of the machine's.
std::string WithHostName(const std::string& origin) {
  std::array<char, HOST_NAME_MAX + 1> name{};
  if (gethostname(name.data(), name.size() - 1) != 0) return origin;
  const std::string host = absl::StrCat("//", name.data(), ":");
  return absl::StrReplaceAll(origin, {{"//0.0.0.0:", host}, {"//[::]:", host}});
}

bool IsMedia(const std::string& name) {
  return ContentTypeOf(name) != std::string_view(ContentTypeOf(""));
}

std::string FileNameOf(const Grant& grant) {
  return std::filesystem::path(grant.start().input_path()).filename();
}

absl::StatusOr<int64_t> ExpireTimeOf(const v1::PlayRequest& request) {
  const int64_t now = Now();
  const int64_t asked = request.has_lifetime() ? request.lifetime().seconds() : kUsualLifetime;
  // Counted from the next whole second, so that it is never shorter than asked.
  const int64_t time = request.has_expire_time()
                           ? request.expire_time().seconds()
                           : now + 1 + std::clamp<int64_t>(asked, -1, kLongestLifetime);
  if (asked >= 1 && time > now && time <= now + kLongestLifetime) return time;
  return Error(kInvalidSpec, "a URL must last for at least a second, and at most a year");
}

bool HasSettings(v1::TranscodeSpec spec) {
  if (spec.renditions_size() == 1 && spec.renditions(0).ByteSizeLong() == 0)
    spec.clear_renditions();
  if (spec.audio().ByteSizeLong() == 0) spec.clear_audio();
  return spec.ByteSizeLong() > 0;
}

absl::StatusOr<Grant> GrantFor(const jobs::Identity& client, const v1::PlayRequest& request) {
  Grant grant;
  grant.set_client(client.name);
  ASSIGN_OR_RETURN(const int64_t expire_time, ExpireTimeOf(request));
  grant.set_expire_time(expire_time);
  v1::TranscodeStart& start = *grant.mutable_start();
  start.set_input_path(request.input_path());
  start.set_input_url(request.input_url());
  if (request.input_path().empty() == request.input_url().empty())
    return Error(kInvalidSpec, "name the input by either a path or a URL");
  if (request.as_is() || NamesPackage(FileNameOf(grant))) {
    if (!request.input_url().empty() || !IsMedia(FileNameOf(grant)))
      return Error(kInvalidSpec, "only a media file under a media root is served as it is");
    if (HasSettings(request.spec()) || !request.inputs().empty())
      return Error(kInvalidSpec, "what is served as it is cannot be given settings");
    grant.set_kind(NamesPackage(FileNameOf(grant)) ? Grant::PACKAGE : Grant::FILE);
    return grant;
  }
  *start.mutable_spec() = request.spec();
  *start.mutable_inputs() = request.inputs();
  start.set_device(request.device());
  if (std::ranges::any_of(start.inputs(), &v1::FurtherInput::has_upload_size))
    return Error(kInvalidSpec, "what is played on demand needs its inputs as paths or URLs");
  // A viewer is waiting.
  if (start.spec().renditions().empty()) start.mutable_spec()->add_renditions();
  for (v1::Rendition& rendition : *start.mutable_spec()->mutable_renditions()) {
    if (rendition.preset() == v1::PRESET_UNSPECIFIED) rendition.set_preset(v1::PRESET_FAST);
  }
  RETURN_IF_ERROR(jobs::CheckStart(start));
  return grant;
}

}  // namespace

absl::StatusOr<std::unique_ptr<PlayService>> PlayService::Open(
    const jobs::Services& services, const PlayOptions& options,
    const std::filesystem::path& state_dir, const std::string& own_origin) {
  ASSIGN_OR_RETURN(const GrantKey key, options.key_file.empty() ? GrantKey::OfStateDir(state_dir)
                                                                : GrantKey::Read(options.key_file));
  return std::unique_ptr<PlayService>(
      new PlayService(services, options, key, WithHostName(own_origin)));
}

PlayService::PlayService(const jobs::Services& services, const PlayOptions& options, GrantKey key,
                         std::string own_origin)
    : services_(services),
      key_(key),
      public_url_(absl::StripSuffix(options.public_url, "/")),
      own_origin_(std::move(own_origin)),
      packages_(services.roots, options.most_waiting),
      cache_(services.state, options.cache_bytes),
      ahead_(options.most_working_ahead) {}

// An aborted task ends at its next tick, and a remote read by its own deadline.
PlayService::~PlayService() {
  ahead_.RefuseNewCalls();
  ahead_.Abort();
  while (!ahead_.WaitUntilIdle(1)) {
  }
}

absl::StatusOr<v1::PlayResponse> PlayService::Play(const jobs::Identity& client,
                                                   const v1::PlayRequest& request,
                                                   const std::string& reached_at,
                                                   const Interruption& interruption) {
  ASSIGN_OR_RETURN(Grant grant, GrantFor(client, request));
  v1::PlayResponse response;
  std::string name = FileNameOf(grant);
  std::string sprites;
  if (grant.kind() == Grant::ON_DEMAND) {
    RETURN_IF_ERROR(services_.fleet.FindDevice(request.device()).status());
    ASSIGN_OR_RETURN(const auto presentation,
                     Presentation::Open(services_, cache_, grant, interruption));
    grant = presentation->grant();
    name = kPlaylistName;
    sprites = presentation->outline().sprites_name();
    const v1::TranscodeResult& summary = presentation->summary();
    *response.mutable_duration() = summary.duration();
    *response.mutable_renditions() = summary.files();
    *response.mutable_notes() = summary.notes();
    *response.mutable_warnings() = summary.warnings();
  } else {
    ASSIGN_OR_RETURN(const UniqueFd file, services_.roots.OpenInput(request.input_path()));
    if (grant.kind() == Grant::FILE) {
      grant.set_version(jobs::VersionOfFile(file.get()));
    } else if (OpenInPackage(services_.roots, request.input_path(), SpriteIndexOf(name)).ok()) {
      sprites = SpriteIndexOf(name);
    }
  }
  ASSIGN_OR_RETURN(const std::string sealed, key_.Seal(grant));
  const std::string folder = absl::StrCat(kPlayPath, sealed, "/");
  const std::string& base = BaseUrl(reached_at);
  response.set_path(folder + remote::PercentEncode(name));
  response.set_url(base + response.path());
  if (!sprites.empty()) response.set_sprites_url(absl::StrCat(base, folder, sprites));
  response.mutable_expire_time()->set_seconds(grant.expire_time());
  return response;
}

void PlayService::AddPlayUrls(v1::Channel& channel, const std::string& reached_at) const {
  if (!channel.has_status()) return;
  const int64_t created = channel.create_time().seconds();
  const int64_t years = std::max<int64_t>(Now() - created, 0) / kLongestLifetime;
  Grant grant;
  grant.set_kind(Grant::PACKAGE);
  grant.set_expire_time(created + (years + 2) * kLongestLifetime);
  for (v1::ChannelOutput& output : *channel.mutable_status()->mutable_outputs()) {
    grant.mutable_start()->set_input_path(output.location());
    const std::string name = FileNameOf(grant);
    if (output.kind() != v1::ChannelOutput::PLAYLIST || !NamesPackage(name)) continue;
    // A path that is too long for a URL must not keep the channel from being listed.
    if (const absl::StatusOr<std::string> sealed = key_.Seal(grant); sealed.ok()) {
      output.set_play_url(
          absl::StrCat(BaseUrl(reached_at), kPlayPath, *sealed, "/", remote::PercentEncode(name)));
    }
  }
}

std::string PlayService::BaseUrl(const std::string& reached_at) const {
  if (!public_url_.empty()) return public_url_;
  return reached_at.empty() ? own_origin_ : reached_at;
}

absl::StatusOr<ServedFile> PlayService::Fetch(const std::string& path,
                                              const DeliveryDirectives& directives,
                                              const Interruption& interruption) {
  const size_t slash = std::min(path.find('/'), path.size());
  ASSIGN_OR_RETURN(const Grant grant, key_.Open(absl::string_view(path).substr(0, slash)));
  const std::string name = path.substr(std::min(slash + 1, path.size()));
  absl::StatusOr<ServedFile> served = Serve(grant, name, directives, interruption);
  const absl::Status& status = served.status();
  if (served.ok() || Is(status, kNoSuchPath) || Is(status, kCancelled)) return served;
  // How a request for a live playlist ends is no fault of the daemon's, and names no path.
  if (grant.kind() == Grant::PACKAGE) {
    if (Is(status, kInvalidSpec) || Is(status, kOutputBusy) || Is(status, kShuttingDown))
      return served;
    if (Is(status, kNoCapacity)) return Error(kNoCapacity, "the daemon has too many viewers");
  }
  const v1::TranscodeStart start = jobs::Redacted(grant.start());
  Log(Is(status, kInternal) ? LogLevel::kError : LogLevel::kInfo, "cannot serve ", name, " of ",
      start.input_path(), start.input_url(), ": ", status.message());
  return Error({status.code(), ReasonOf(status).c_str()},
               Is(status, kInputChanged) ? "the input has changed since the URL was given out"
                                         : "the file cannot be served; the daemon's log says why");
}

absl::StatusOr<ServedFile> PlayService::Serve(const Grant& grant, const std::string& name,
                                              const DeliveryDirectives& directives,
                                              const Interruption& interruption) {
  ServedFile served{.max_age = grant.expire_time() - Now()};
  const std::string& path = grant.start().input_path();
  if (!IsMedia(name) || (grant.kind() == Grant::FILE && name != FileNameOf(grant)) ||
      (grant.kind() == Grant::ON_DEMAND && !storage::IsPlainName(name))) {
    return Error(kNoSuchPath, "the presentation has no such file");
  }
  if (grant.kind() == Grant::ON_DEMAND) {
    ASSIGN_OR_RETURN(served.file, OpenOnDemand(grant, name, interruption));
  } else if (grant.kind() == Grant::PACKAGE) {
    ASSIGN_OR_RETURN(served, packages_.Serve(path, name, directives, interruption));
    served.max_age = std::min(served.max_age, grant.expire_time() - Now());
  } else {
    ASSIGN_OR_RETURN(served.file, services_.roots.OpenInput(path));
    if (jobs::VersionOfFile(served.file.get()) != grant.version())
      return Error(kInputChanged, "it has changed since the URL was given out");
  }
  return served;
}

absl::StatusOr<UniqueFd> PlayService::OpenOnDemand(const Grant& grant, const std::string& name,
                                                   const Interruption& interruption) {
  ASSIGN_OR_RETURN(const auto presentation,
                   Presentation::Open(services_, cache_, grant, interruption));
  const std::optional<wire::Excerpt> excerpt = FindExcerpt(presentation->outline(), name);
  if (!excerpt) return presentation->OpenListing(name);
  ASSIGN_OR_RETURN(UniqueFd file, presentation->OpenExcerpt(*excerpt));
  WorkAhead(*presentation, *excerpt);
  return file;
}

// One segment after another, so that the nearest is ready first.
void PlayService::WorkAhead(const Presentation& presentation, wire::Excerpt served) {
  std::vector<wire::Excerpt> missing;
  std::optional<wire::Excerpt> next = std::move(served);
  for (int i = 0; i < kSegmentsAhead && (next = NextExcerpt(presentation.outline(), *next)); ++i) {
    if (!presentation.Has(*next)) missing.push_back(*next);
  }
  if (missing.empty()) return;
  const auto work = [this, grant = presentation.grant(), missing]() -> absl::Status {
    const auto stopping = [this] {
      return ahead_.aborted() ? Error(kShuttingDown, "the daemon is stopping") : absl::OkStatus();
    };
    ASSIGN_OR_RETURN(const auto again, Presentation::Open(services_, cache_, grant, stopping));
    for (const wire::Excerpt& excerpt : missing) RETURN_IF_ERROR(again->Prepare(excerpt));
    return absl::OkStatus();
  };
  // What is not made now is made when it is asked for, and a failure is reported then.
  ahead_.Launch(nullptr, [work] { work().IgnoreError(); }).IgnoreError();
}

}  // namespace transcoded::play
