#include "server/daemon/channels/channel_request.h"

#include <algorithm>
#include <random>
#include <set>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "base/package_name.h"
#include "base/status_macros.h"
#include "base/url.h"
#include "server/common/remote/encoding.h"
#include "server/common/remote/webhook.h"
#include "server/daemon/jobs/channel_run.h"
#include "server/daemon/jobs/live_url.h"
#include "server/daemon/queue/needs.h"
#include "server/daemon/queue/webhook_sender.h"
#include "server/daemon/storage/media_roots.h"

namespace transcoded::channels {
namespace {

constexpr size_t kMaxNameBytes = 64;
constexpr size_t kMaxSpecBytes = 48 << 10;

// A URL's secrets are part of what it stands for, and an index takes only short keys.
absl::StatusOr<store::ChannelResource> Resource(const std::string& identity, std::string label,
                                                bool per_node = false) {
  ASSIGN_OR_RETURN(const std::string digest, remote::Sha256Of(identity));
  return store::ChannelResource{absl::BytesToHexString(digest), per_node, std::move(label)};
}

// What tells a URL's stream from the others on its port.
std::string StreamOf(const UrlParts& url, absl::string_view text, bool listens) {
  if (url.scheme != "srt") {
    return absl::StrCat(absl::StripSuffix(url.path, "/"),
                        listens || url.query.empty() ? "" : "?" + url.query);
  }
  // A stream ID may hold a '#'.
  for (absl::string_view option : absl::StrSplit(text.substr(text.find('?') + 1), '&')) {
    if (absl::ConsumePrefix(&option, "streamid=")) return remote::PercentDecode(option);
  }
  return "";
}

std::string EndpointOf(const std::string& text, const UrlParts& url, bool listens) {
  return absl::StrCat(url.scheme == "srt" || url.scheme == "udp" ? "udp " : "tcp ",
                      url.host == "0.0.0.0" ? "" : url.host, " ", url.EffectivePort(), " ",
                      StreamOf(url, text, listens));
}

bool IsMulticastHost(const UrlParts& url) {
  if (url.IsIpv6()) return url.host.starts_with("ff");
  int first = 0;
  return absl::SimpleAtoi(url.host.substr(0, url.host.find('.')), &first) && first >= 224 &&
         first <= 239;
}

absl::StatusOr<store::ChannelResource> ResourceOf(const jobs::Services& services,
                                                  const jobs::JobOutput& output) {
  if (output.destination == jobs::JobOutput::kUrl) {
    ASSIGN_OR_RETURN(const UrlParts url, UrlParts::Parse(output.location));
    return Resource("push " + EndpointOf(output.location, url, /*listens=*/false),
                    RedactLiveUrl(output.location));
  }
  // By path, since another node may know the folder by another device and inode.
  ASSIGN_OR_RETURN(const storage::OutputFolder folder,
                   services.roots.OpenFolderOf(output.location));
  // A playlist and its manifest are one output.
  const bool package = NamesPackage(output.name);
  return Resource(absl::StrCat(package ? "package " : "file ", folder.path.string(), "/",
                               package ? MemberPrefix(output.name) : output.name),
                  output.location);
}

absl::StatusOr<std::vector<store::ChannelResource>> ResourcesOf(const jobs::Services& services,
                                                                const v1::ChannelSpec& spec) {
  std::vector<store::ChannelResource> resources;
  for (const jobs::JobOutput& output : jobs::OutputsOf(spec.transcode())) {
    ASSIGN_OR_RETURN(resources.emplace_back(), ResourceOf(services, output));
  }
  for (const std::string& source : {spec.transcode().input_url(), spec.backup_url()}) {
    if (!jobs::IsListenerUrl(source)) continue;
    ASSIGN_OR_RETURN(const UrlParts url, UrlParts::Parse(source));
    // Any number of channels can receive one group.
    if (IsMulticastHost(url)) continue;
    ASSIGN_OR_RETURN(resources.emplace_back(),
                     Resource("listener " + EndpointOf(source, url, /*listens=*/true),
                              "the listener " + RedactLiveUrl(source), /*per_node=*/true));
  }
  std::set<std::string> keys;
  for (const store::ChannelResource& resource : resources) {
    if (!keys.insert(resource.key).second)
      return Error(kInvalidSpec, absl::StrCat("the channel names ", resource.label, " twice"));
  }
  return resources;
}

queue::Needs NeedsOf(const v1::ChannelSpec& spec) {
  return queue::Needs::Of(spec.transcode(), jobs::OutputsOf(spec.transcode()));
}

}  // namespace

bool IsChannelName(const std::string& text) {
  return !text.empty() && text.size() <= kMaxNameBytes && absl::ascii_isalnum(text[0]) &&
         std::ranges::all_of(text, [](char c) {
           return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.';
         });
}

bool IsTiedToNode(const v1::ChannelSpec& spec) {
  const queue::Needs needs = NeedsOf(spec);
  const auto is_gpu = [](const std::string& device) { return !device.empty() && device != "cpu"; };
  return jobs::Listens(spec) || is_gpu(needs.device) || is_gpu(needs.decode_device);
}

absl::StatusOr<store::NewChannel> ToNewChannel(const jobs::Services& services,
                                               const std::string& owner,
                                               const v1::CreateChannelRequest& request) {
  const v1::ChannelSpec& spec = request.spec();
  if (!IsChannelName(request.name())) {
    return Error(kInvalidSpec,
                 "a channel's name has 1 to 64 letters, digits, '-', '_' and '.', and begins with "
                 "a letter or a digit");
  }
  if (spec.ByteSizeLong() > kMaxSpecBytes)
    return Error(kInvalidSpec, "the request is larger than 48 KiB");
  // One such channel would keep REST from listing any.
  if (!queue::WebhookBody(spec).ok())
    return Error(kInvalidSpec, "the request has a time that is out of range");
  if (!spec.webhook_url().empty()) {
    RETURN_IF_ERROR(remote::CheckWebhookUrl(services.remote.network, spec.webhook_url()));
  }
  RETURN_IF_ERROR(jobs::CheckChannel(services, spec));
  std::random_device random;
  store::NewChannel channel{.name = request.name(),
                            .id = absl::StrCat(absl::Hex(random(), absl::kZeroPad8),
                                               absl::Hex(random(), absl::kZeroPad8)),
                            .owner = owner,
                            .spec = spec.SerializeAsString(),
                            .spec_revision = NeedsOf(spec).spec_revision};
  ASSIGN_OR_RETURN(channel.resources, ResourcesOf(services, spec));
  return channel;
}

}  // namespace transcoded::channels
