#include "server/common/remote/options.h"

#include <unistd.h>

#include <cstdlib>
#include <initializer_list>

#include "base/status_macros.h"
#include "base/system_error.h"
#include "server/common/remote/aws_credential_chain.h"
#include "server/common/remote/s3.h"
#include "server/common/remote/s3_credentials.h"

namespace transcoded::remote {
namespace {

void Fill(std::string& value, std::initializer_list<const char*> variables,
          const char* fallback = "") {
  for (const char* variable : variables) {
    // A value that came from a file often ends in a line break.
    if (const char* set = getenv(variable); set != nullptr && value.empty()) {
      value = std::string(absl::StripAsciiWhitespace(set));
    }
  }
  if (value.empty()) value = fallback;
}

std::string Variable(std::initializer_list<const char*> names) {
  std::string value;
  Fill(value, names);
  return value;
}

void FindCredentialSources(CredentialChainOptions& chain) {
  const std::string home = Variable({"HOME"});
  chain.profiles = !Variable({"AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"}).empty() ||
                   (!home.empty() && access((home + "/.aws").c_str(), X_OK) == 0);
  chain.web_identity = !Variable({"AWS_WEB_IDENTITY_TOKEN_FILE"}).empty();
  chain.container =
      !Variable({"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"})
           .empty();
  // A private daemon takes no such flag.
  chain.instance_metadata |=
      absl::EqualsIgnoreCase(Variable({"AWS_EC2_METADATA_DISABLED"}), "false");
}

}  // namespace

absl::Status CompleteRemoteOptions(RemoteOptions& options) {
  const std::string& ca_file = options.network.ca_file;
  if (!ca_file.empty() && access(ca_file.c_str(), R_OK) != 0) {
    return SystemError(kInvalidSpec, "--remote-ca-file " + ca_file);
  }
  S3Options& s3 = options.s3;
  if (s3.part_bytes < (5 << 20) || s3.part_bytes > (int64_t{5} << 30)) {
    return Error(kInvalidSpec, "--s3-part-size must be from 5MiB to 5GiB");
  }
  const bool named_endpoint = !s3.endpoint.empty();
  Fill(s3.endpoint, {"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"});
  Fill(s3.region, {"AWS_REGION", "AWS_DEFAULT_REGION"}, "us-east-1");
  Fill(s3.profile, {"AWS_PROFILE"}, "default");
  // The variables may be meant for other programs, so a fault in them fails only jobs that use S3.
  if (named_endpoint) RETURN_IF_ERROR(S3ObjectUrl(s3, "bucket", "key").status());
  if (s3.chain.instance_metadata && !HasCredentialChain()) {
    return Error(kInvalidSpec, "--s3-instance-metadata needs aws-c-auth, which this build lacks");
  }
  if (!s3.credentials_file.empty()) {
    s3.chain = {};
    const absl::Status status = CurrentCredentials(s3).status();
    return status.ok() ? status : Error(kInvalidSpec, status.message());
  }
  Fill(s3.credentials.key_id, {"AWS_ACCESS_KEY_ID"});
  Fill(s3.credentials.secret, {"AWS_SECRET_ACCESS_KEY"});
  Fill(s3.credentials.session_token, {"AWS_SESSION_TOKEN"});
  if (s3.credentials.key_id.empty()) Fill(s3.credentials_file, {"AWS_SHARED_CREDENTIALS_FILE"});
  FindCredentialSources(s3.chain);
  return absl::OkStatus();
}

}  // namespace transcoded::remote
