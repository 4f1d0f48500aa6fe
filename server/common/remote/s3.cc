#include "server/common/remote/s3.h"

#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "server/common/remote/encoding.h"

namespace transcoded::remote {
namespace {

constexpr char kBucketMark[] = "{bucket}";

// Amazon's certificates cover only buckets whose names are one label of a host.
std::string AmazonEndpoint(const std::string& region, absl::string_view bucket) {
  const bool one_label = bucket.find_first_of("._") == absl::string_view::npos;
  return absl::StrCat("https://", one_label ? "{bucket}." : "", "s3.", region, ".amazonaws.com");
}

std::string QueryText(const QueryParameters& query) {
  return absl::StrJoin(query, "&", [](std::string* text, const auto& entry) {
    absl::StrAppend(text, entry.first, "=", PercentEncode(entry.second));
  });
}

}  // namespace

absl::StatusOr<UrlParts> S3ObjectUrl(const S3Options& options, absl::string_view bucket,
                                     absl::string_view key) {
  const std::string endpoint =
      options.endpoint.empty() ? AmazonEndpoint(options.region, bucket) : options.endpoint;
  absl::StatusOr<UrlParts> url =
      UrlParts::Parse(absl::StrReplaceAll(endpoint, {{kBucketMark, bucket}}));
  if (!url.ok() || (url->scheme != "http" && url->scheme != "https") || url->host.empty() ||
      !url->user_info.empty() || !url->query.empty()) {
    return Error(kInvalidSpec,
                 "--s3-endpoint must be like https://HOST[:PORT], and --s3-region like eu-west-1");
  }
  // The signature covers the Host header, from which libcurl leaves a usual port out.
  if (url->port == (url->scheme == "http" ? 80 : 443)) url->port = 0;
  url->path = std::string(absl::StripSuffix(url->path, "/"));
  if (!absl::StrContains(endpoint, kBucketMark)) absl::StrAppend(&url->path, "/", bucket);
  absl::StrAppend(&url->path, "/", PercentEncode(key, "/"));
  return url;
}

absl::StatusOr<UrlParts> Presigner::Sign(absl::string_view method, UrlParts object,
                                         QueryParameters query,
                                         const std::vector<std::string>& headers) const {
  object.query = QueryText(query);
  if (credentials.key_id.empty()) return object;

  std::map<std::string, std::string> signed_headers{{"host", object.HostAndPort()}};
  for (const std::string& header : headers) {
    const std::pair<std::string, std::string> field =
        absl::StrSplit(header, absl::MaxSplits(':', 1));
    absl::RemoveExtraAsciiWhitespace(
        &(signed_headers[absl::AsciiStrToLower(field.first)] = field.second));
  }
  const std::string header_names = absl::StrJoin(
      signed_headers, ";", [](std::string* text, const auto& header) { *text += header.first; });

  constexpr char kAlgorithm[] = "AWS4-HMAC-SHA256";
  const std::string moment = absl::FormatTime("%Y%m%dT%H%M%SZ", now, absl::UTCTimeZone());
  const std::string scope[] = {moment.substr(0, 8), region, "s3", "aws4_request"};
  const std::string scope_text = absl::StrJoin(scope, "/");
  query.insert({{"X-Amz-Algorithm", kAlgorithm},
                {"X-Amz-Credential", credentials.key_id + "/" + scope_text},
                {"X-Amz-Date", moment},
                {"X-Amz-Expires", absl::StrCat(absl::ToInt64Seconds(lifetime))},
                {"X-Amz-SignedHeaders", header_names}});
  if (!credentials.session_token.empty()) query["X-Amz-Security-Token"] = credentials.session_token;
  object.query = QueryText(query);

  ASSIGN_OR_RETURN(
      const std::string request_hash,
      Sha256Of(absl::StrCat(method, "\n", object.path, "\n", object.query, "\n",
                            absl::StrJoin(signed_headers, "\n", absl::PairFormatter(":")), "\n\n",
                            header_names, "\nUNSIGNED-PAYLOAD")));
  std::string key = "AWS4" + credentials.secret;
  for (const std::string& step : scope) {
    ASSIGN_OR_RETURN(key, HmacSha256(key, step));
  }
  ASSIGN_OR_RETURN(const std::string signature,
                   HmacSha256(key, absl::StrCat(kAlgorithm, "\n", moment, "\n", scope_text, "\n",
                                                absl::BytesToHexString(request_hash))));
  absl::StrAppend(&object.query, "&X-Amz-Signature=", absl::BytesToHexString(signature));
  return object;
}

}  // namespace transcoded::remote
