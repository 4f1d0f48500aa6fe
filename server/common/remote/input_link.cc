#include "server/common/remote/input_link.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "base/status_macros.h"
#include "base/system_error.h"
#include "transcode/worker/remote.pb.h"

namespace transcoded::remote {
namespace {

constexpr int kSeals = F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK;

}  // namespace

std::string LinkText(const UrlParts& url) {
  return absl::StrCat(url.Origin(), url.path, "?", url.query);
}

absl::StatusOr<UniqueFd> MakeInputLink(const RemoteInput& input) {
  transcode::worker::RemoteFile file;
  file.set_label(input.label);
  file.set_url(LinkText(input.url));
  file.set_renewable(input.renewable);
  file.set_size(input.version.size);
  file.set_validator(input.version.validator);
  for (const std::string& host : input.network.hosts.Patterns()) file.add_allowed_hosts(host);
  file.set_timeout_seconds(input.network.timeout);
  file.set_attempts(input.network.attempts);
  file.set_min_rate(input.network.min_rate);
  file.set_ca_file(input.network.ca_file);

  UniqueFd link(memfd_create("remote-input", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!link.valid() || !file.SerializeToFileDescriptor(link.get()) ||
      lseek(link.get(), 0, SEEK_SET) != 0 || fcntl(link.get(), F_ADD_SEALS, kSeals) != 0) {
    return SystemError(kInternal, "cannot describe the input to a worker");
  }
  return link;
}

bool IsInputLink(int fd) {
  const int seals = fcntl(fd, F_GET_SEALS);
  return seals >= 0 && (seals & kSeals) == kSeals;
}

absl::StatusOr<RemoteInput> ReadInputLink(int fd) {
  transcode::worker::RemoteFile file;
  if (!file.ParseFromFileDescriptor(fd)) return Error(kInternal, "the input's link is unreadable");
  RemoteInput input{.label = file.label(),
                    .version = {file.size(), file.validator()},
                    .network = {.timeout = file.timeout_seconds(),
                                .attempts = file.attempts(),
                                .min_rate = file.min_rate(),
                                .ca_file = file.ca_file()},
                    .renewable = file.renewable()};
  ASSIGN_OR_RETURN(input.url, UrlParts::Parse(file.url()));
  for (const std::string& host : file.allowed_hosts())
    RETURN_IF_ERROR(input.network.hosts.Add(host));
  return input;
}

}  // namespace transcoded::remote
