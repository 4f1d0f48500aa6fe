#include "server/common/remote/s3_credentials.h"

#include <fstream>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/system_error.h"
#include "server/common/remote/aws_credential_chain.h"

namespace transcoded::remote {
namespace {

// The AWS tools' format. Unlike their library, this takes a byte order mark, and keys above the
// first [profile], which count for every profile.
S3Credentials ReadProfile(std::istream& file, const std::string& profile) {
  S3Credentials credentials;
  bool wanted = true;
  for (std::string text; std::getline(file, text);) {
    const absl::string_view line =
        absl::StripAsciiWhitespace(absl::StripPrefix(text, "\xEF\xBB\xBF"));
    if (absl::StartsWith(line, "[")) wanted = absl::StartsWith(line, "[" + profile + "]");
    if (!wanted) continue;
    const std::pair<absl::string_view, absl::string_view> entry =
        absl::StrSplit(line, absl::MaxSplits('=', 1));
    const std::string key = absl::AsciiStrToLower(absl::StripAsciiWhitespace(entry.first));
    const std::string value(absl::StripAsciiWhitespace(entry.second));
    if (key == "aws_access_key_id") credentials.key_id = value;
    if (key == "aws_secret_access_key") credentials.secret = value;
    if (key == "aws_session_token") credentials.session_token = value;
  }
  return credentials;
}

absl::StatusOr<S3Credentials> KeysInFile(const S3Options& options) {
  const std::string subject = "the S3 credentials file " + options.credentials_file;
  std::ifstream file(options.credentials_file);
  if (!file) return SystemError(kRemoteDenied, "cannot read " + subject);
  S3Credentials credentials = ReadProfile(file, options.profile);
  if (!credentials.key_id.empty() && !credentials.secret.empty()) return credentials;
  return Error(kRemoteDenied,
               absl::StrCat(subject, " lacks aws_access_key_id or aws_secret_access_key under [",
                            options.profile, "]"));
}

}  // namespace

absl::StatusOr<S3Credentials> CurrentCredentials(const S3Options& options) {
  if (!options.credentials_file.empty()) {
    const absl::StatusOr<S3Credentials> keys = KeysInFile(options);
    if (keys.ok() || !options.chain.wanted()) return keys;
    const absl::StatusOr<S3Credentials> found = AskCredentialChain(options);
    // Whoever names a file does not mean requests to be anonymous.
    return found.ok() && found->key_id.empty() ? keys : found;
  }
  const S3Credentials& given = options.credentials;
  if (given.key_id.empty() != given.secret.empty()) {
    return Error(kRemoteDenied, "only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set");
  }
  if (given.key_id.empty() && options.chain.wanted()) return AskCredentialChain(options);
  return given;
}

}  // namespace transcoded::remote
