#include "client/cli/server.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "base/spec_revision.h"
#include "base/status_macros.h"
#include "base/url.h"
#include "client/utf8.h"

namespace transcoded::cli {
namespace {

namespace fs = std::filesystem;
namespace v1 = transcode::v1;

constexpr char kServiceSocket[] = "/run/transcoded/transcoded.sock";
constexpr char kPrivate[] = "private";

// Longer than the daemon gives a card to start.
constexpr absl::Duration kDeviceStartLimit = absl::Seconds(120);

// Lets the daemon use a file where it lies. If this cannot, the bytes travel instead.
void AddMediaRoot(const std::string& name, std::vector<std::string>& flags) {
  std::error_code error;
  if (name.empty() || name == "-" || fs::is_other(name, error)) return;
  const fs::path folder = fs::weakly_canonical(fs::absolute(name, error), error).parent_path();
  if (fs::is_directory(folder, error) && IsUtf8(folder))
    flags.insert(flags.end(), {"--media-root", folder});
}

// The host that the daemon will contact for a URL. Empty if it will refuse the URL anyway.
std::string HostOf(absl::string_view text) {
  const UrlParts url = UrlParts::Parse(text).value_or(UrlParts());
  if (url.scheme != "s3") return url.host.empty() ? "" : url.HostAndPort();
  for (const char* variable : {"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"}) {
    const char* endpoint = std::getenv(variable);
    if (endpoint == nullptr || *endpoint == '\0') continue;
    const absl::StatusOr<UrlParts> parts = UrlParts::Parse(
        absl::StrReplaceAll(absl::StripAsciiWhitespace(endpoint), {{"{bucket}", url.host}}));
    return parts.ok() ? parts->HostAndPort() : "";
  }
  return "*.amazonaws.com";
}

// The daemon then decides by the job, and does its own waiting.
bool StartsGpusOnDemand(const Command& command) {
  const v1::TranscodeStart& start = command.start;
  return (command.kind == Command::Kind::kRun || command.kind == Command::Kind::kMeasure) &&
         (start.device().empty() || start.device() == "auto") && start.decode_device().empty();
}

std::vector<std::string> PrivateDaemonFlags(const Command& command) {
  std::vector<std::string> flags;
  std::vector<std::string> names = command.Outputs();
  // The client writes the doctor's report itself.
  if (command.kind == Command::Kind::kDoctor) names.clear();
  names.insert(names.begin(), command.input);
  for (const v1::FurtherInput& input : command.start.inputs())
    names.push_back(input.path() + input.url());
  for (const std::string& name : names) {
    if (SchemeOf(name).empty()) {
      AddMediaRoot(name, flags);
    } else if (const std::string host = HostOf(name); !host.empty()) {
      flags.push_back("--allow-host=" + host);
    }
  }
  for (const std::string& host : command.allowed_hosts) flags.push_back("--allow-host=" + host);
  if (command.credentials.insecure) flags.emplace_back("--insecure");
  const std::string& device = command.start.device();
  if (command.kind == Command::Kind::kProbe || device == "cpu") {
    flags.insert(flags.end(), {"--gpus", "none"});
  } else if (!device.empty() && device != "auto") {
    std::vector<absl::string_view> gpus{absl::StripPrefix(device, "gpu:")};
    const std::string& decoder = command.start.decode_device();
    if (!decoder.empty() && decoder != "cpu" && decoder != device) {
      gpus.push_back(absl::StripPrefix(decoder, "gpu:"));
    }
    flags.insert(flags.end(), {"--gpus", absl::StrJoin(gpus, ",")});
  } else if (StartsGpusOnDemand(command)) {
    flags.emplace_back("--gpus-on-demand");
  }
  return flags;
}

bool IsStarting(const v1::Device& device) { return device.state() == v1::Device::STARTING; }

}  // namespace

absl::StatusOr<Server> Server::Choose(const Command& command) {
  Server server;
  server.address_ = command.server;
  server.credentials_ = command.credentials;
  if (server.address_.empty()) {
    const bool use_service = command.kind == Command::Kind::kDrain || IsListening(kServiceSocket);
    server.address_ = use_service ? absl::StrCat("unix:", kServiceSocket) : kPrivate;
  }
  if (server.address_ != kPrivate) return server;
  if (command.kind == Command::Kind::kDrain) {
    return Error(kInvalidSpec, "a private daemon has nothing to drain");
  }
  if (command.kind == Command::Kind::kJob) {
    return Error(command.server.empty() ? kNoServer : kInvalidSpec,
                 "durable jobs need a daemon that keeps running; start transcoded and name it with "
                 "--server or TRANSCODE_SERVER, or use `run`");
  }
  if (command.kind == Command::Kind::kChannel) {
    return Error(command.server.empty() ? kNoServer : kInvalidSpec,
                 "channels need a daemon that keeps running; start transcoded and name it with "
                 "--server or TRANSCODE_SERVER, or use `run --live`");
  }
  if (command.kind == Command::Kind::kPlay) {
    return Error(command.server.empty() ? kNoServer : kInvalidSpec,
                 "playing needs a daemon that keeps running; start transcoded with --http and "
                 "--media-root, and name it with --server or TRANSCODE_SERVER");
  }
  ASSIGN_OR_RETURN(server.private_daemon_, PrivateDaemon::Start(PrivateDaemonFlags(command)));
  server.address_ = server.private_daemon_->address();
  server.gpus_on_demand_ = StartsGpusOnDemand(command);
  return server;
}

absl::StatusOr<Client> Server::Connect(const CallOptions& options) const {
  ASSIGN_OR_RETURN(Client client, Client::Create(address_, credentials_));
  if (!private_daemon_) {
    // Never destroyed: shutting gRPC down joins a thread for each core, where exiting is free.
    // A private daemon, though, would wait for the connection to close.
    static const Client* const kept = new Client(client);
    return *kept;
  }
  ASSIGN_OR_RETURN(const Waiter waiter, Waiter::Create(options.deadline));
  const std::stop_callback on_stop(options.stop, [&] { waiter.Interrupt(); });
  RETURN_IF_ERROR(private_daemon_->WaitUntilListening(waiter));
  if (gpus_on_demand_) return client;
  for (const absl::Time limit = absl::Now() + kDeviceStartLimit; absl::Now() < limit;) {
    ASSIGN_OR_RETURN(const v1::ListDevicesResponse list, client.ListDevices(options));
    if (std::none_of(list.devices().begin(), list.devices().end(), IsStarting)) break;
    RETURN_IF_ERROR(waiter.Sleep(absl::Milliseconds(5)));
  }
  return client;
}

absl::Status CheckDaemonKnowsRequest(const Client& client, const v1::TranscodeStart& start,
                                     const CallOptions& options) {
  // The library itself checks for the later revisions.
  if (RevisionOf(start) != 1) return absl::OkStatus();
  ASSIGN_OR_RETURN(const v1::ListDevicesResponse list, client.ListDevices(options));
  if (list.spec_revision() >= RevisionOf(start)) return absl::OkStatus();
  return DaemonTooOld();
}

}  // namespace transcoded::cli
