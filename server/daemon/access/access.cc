#include "server/daemon/access/access.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "server/common/system/log.h"

namespace transcoded::access {

absl::StatusOr<std::unique_ptr<Access>> Access::Open(const AccessOptions& options) {
  if (!options.tls_admins.empty() &&
      (options.tls_client_ca.empty() || !options.token_file.empty())) {
    return Error(kInvalidSpec,
                 "--tls-admin needs --tls-client-ca, and no --token-file: where there are tokens, "
                 "they give the roles");
  }
  ASSIGN_OR_RETURN(TlsKeys tls, LoadTlsKeys(options));
  std::unique_ptr<Access> access(new Access(options, std::move(tls)));
  if (options.token_file.empty()) return access;
  RETURN_IF_ERROR(access->ReloadTokens());
  if (const MutexLock lock(access->mutex_); access->tokens_.size() > 0) return access;
  return Error(kInvalidSpec, "--token-file " + options.token_file + ": the file holds no token");
}

absl::Status Access::ReloadTokens() {
  const std::string& path = options_.token_file;
  ASSIGN_OR_RETURN(const std::string text, ReadFlagFile("--token-file", path));
  absl::StatusOr<TokenFile> tokens = TokenFile::Parse(text, options_.max_client_jobs);
  if (!tokens.ok()) {
    return Error(kInvalidSpec,
                 absl::StrCat("--token-file ", path, ": ", tokens.status().message()));
  }
  const MutexLock lock(mutex_);
  tokens_ = *std::move(tokens);
  Log(LogLevel::kInfo, "tokens read from ", path, ": ", tokens_.size());
  return absl::OkStatus();
}

absl::StatusOr<jobs::Identity> Access::Admit(const ClientCredentials& credentials,
                                             AccessLevel needed) const {
  ASSIGN_OR_RETURN(jobs::Identity client, Identify(credentials));
  if (needed == AccessLevel::kClient || client.admin) return client;
  return Error(kAdminOnly, absl::StrCat("only an admin may do this, and ", client.name, " is not"));
}

absl::StatusOr<jobs::Identity> Access::Identify(const ClientCredentials& credentials) const {
  const bool needs_certificate = !options_.tls_client_ca.empty() && !credentials.unix_socket;
  if (needs_certificate && !credentials.certified) {
    return Error(kUnauthenticated, "the daemon needs a client certificate");
  }
  if (!options_.token_file.empty()) {
    if (credentials.token.empty()) return Error(kUnauthenticated, "the daemon needs a token");
    const MutexLock lock(mutex_);
    if (std::optional<jobs::Identity> client = tokens_.Find(credentials.token))
      return *std::move(client);
    return Error(kUnauthenticated, "the daemon does not know this token");
  }
  if (!needs_certificate) return jobs::Identity{.max_jobs = options_.max_client_jobs};
  if (credentials.common_name.empty()) {
    return Error(kUnauthenticated, "the client certificate has no common name");
  }
  const std::vector<std::string>& admins = options_.tls_admins;
  return jobs::Identity{
      .name = credentials.common_name,
      .admin = std::count(admins.begin(), admins.end(), credentials.common_name) > 0,
      .max_jobs = options_.max_client_jobs};
}

absl::StatusOr<std::shared_ptr<void>> Access::TakeJobSlot(const jobs::Identity& client) {
  const MutexLock lock(mutex_);
  const auto entry = running_.try_emplace(client.name, 0).first;
  if (client.max_jobs > 0 && entry->second >= client.max_jobs) {
    return Error(kClientLimit,
                 absl::StrCat("the client is at its limit of ", client.max_jobs,
                              " at once (--max-client-jobs, or jobs= in the token file)"));
  }
  ++entry->second;
  return std::shared_ptr<void>(nullptr, [this, entry](void* /*nothing*/) {
    const MutexLock ending(mutex_);
    if (--entry->second == 0) running_.erase(entry);
  });
}

int Access::JobLimitOf(const std::string& client_name) const {
  const MutexLock lock(mutex_);
  return tokens_.JobLimitOf(client_name).value_or(options_.max_client_jobs);
}

std::string BearerToken(absl::string_view authorization) {
  constexpr absl::string_view kScheme = "Bearer ";
  if (!absl::StartsWithIgnoreCase(authorization, kScheme)) return "";
  return std::string(absl::StripAsciiWhitespace(authorization.substr(kScheme.size())));
}

}  // namespace transcoded::access
