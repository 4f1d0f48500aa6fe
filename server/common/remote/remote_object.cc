#include "server/common/remote/remote_object.h"

#include <utility>

#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "server/common/remote/encoding.h"
#include "server/common/remote/http_client.h"
#include "server/common/remote/s3_credentials.h"

namespace transcoded::remote {
namespace {

std::string FolderOf(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

}  // namespace

std::string FileNameOf(const UrlParts& url) {
  const std::string path = url.scheme == "s3" ? url.path : PercentDecode(url.path);
  return path.substr(FolderOf(path).size());
}

absl::StatusOr<RemoteObject> RemoteObject::Parse(const RemoteOptions& options,
                                                 absl::string_view text) {
  ASSIGN_OR_RETURN(UrlParts parts, UrlParts::Parse(text));
  const RemoteObject object(options, std::move(parts));
  const UrlParts& url = object.url_;
  if (object.is_s3()) {
    if (url.host.empty() || url.IsIpv6() || url.port != 0 || object.has_password() ||
        !absl::StartsWith(url.path, "/") || url.path.size() < 2) {
      return Error(kInvalidSpec,
                   "an S3 URL is s3://BUCKET/KEY; the endpoint and credentials are the daemon's");
    }
  } else if (url.scheme != "http" && url.scheme != "https") {
    return Error(kInvalidSpec, "a file's URL must be http, https or s3, not " + url.scheme +
                                   "; a stream needs --live");
  }
  ASSIGN_OR_RETURN(const UrlParts contacted, object.UnsignedUrl());
  RETURN_IF_ERROR(CheckHttpUrl(options.network, contacted));
  return object;
}

// Amazon's, Google's and CloudFront's parameters all end so.
bool RemoteObject::is_presigned() const {
  return absl::StrContains(absl::AsciiStrToLower(url_.query), "signature=");
}

RemoteObject RemoteObject::Sibling(const std::string& file_name) const {
  RemoteObject sibling = *this;
  if (file_name == name()) return sibling;
  const std::string folder = FolderOf(url_.path);
  // Some services take a whole key, with its slashes escaped, as the last segment.
  const std::string escaped_folder = FolderOf(PercentDecode(url_.path.substr(folder.size())));
  sibling.url_.path = folder + (is_s3() ? file_name : PercentEncode(escaped_folder + file_name));
  return sibling;
}

absl::StatusOr<UrlParts> RemoteObject::UnsignedUrl() const {
  if (!is_s3()) return url_;
  return S3ObjectUrl(options_->s3, url_.host, url_.path.substr(1));
}

std::string RemoteObject::Identity() const {
  const UrlParts url = UnsignedUrl().value_or(url_);
  return absl::StrCat(url.host, ":", url.EffectivePort(), PercentDecode(url.path), "?",
                      is_presigned() ? "" : url.query);
}

absl::StatusOr<UrlParts> RemoteObject::UrlFor(absl::string_view method, QueryParameters query,
                                              const std::vector<std::string>& headers,
                                              absl::Duration lifetime) const {
  ASSIGN_OR_RETURN(UrlParts url, UnsignedUrl());
  if (!is_s3()) return url;
  Presigner presigner{.region = options_->s3.region, .now = absl::Now(), .lifetime = lifetime};
  ASSIGN_OR_RETURN(presigner.credentials, CurrentCredentials(options_->s3));
  return presigner.Sign(method, std::move(url), std::move(query), headers);
}

}  // namespace transcoded::remote
