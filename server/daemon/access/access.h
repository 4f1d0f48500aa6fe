#pragma once

#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "base/mutex.h"
#include "server/daemon/access/options.h"
#include "server/daemon/access/tls.h"
#include "server/daemon/access/token_file.h"
#include "server/daemon/jobs/identity.h"

namespace transcoded::access {

enum class AccessLevel { kClient, kAdmin };

// What a caller has shown, as its transport saw it.
struct ClientCredentials {
  std::string token;
  // Whether TLS has verified a certificate of the client's, and that certificate's common name.
  bool certified = false;
  std::string common_name;
  bool unix_socket = false;
};

// Decides who a caller is, and counts each client's jobs. Thread-safe.
class Access {
 public:
  // A failure is INVALID_ARGUMENT, and names the flag.
  static absl::StatusOr<std::unique_ptr<Access>> Open(const AccessOptions& options);

  absl::StatusOr<jobs::Identity> Admit(const ClientCredentials& credentials,
                                       AccessLevel needed) const;

  // Counts a job against the client's limit while the result is held, which must end before this
  // object does.
  absl::StatusOr<std::shared_ptr<void>> TakeJobSlot(const jobs::Identity& client);

  // Identity::max_jobs, for a job that starts long after its call.
  int JobLimitOf(const std::string& client_name) const;

  // After a failure, the tokens stay as they were.
  absl::Status ReloadTokens();

  const AccessOptions& options() const { return options_; }
  const TlsKeys& tls() const { return tls_; }

 private:
  Access(AccessOptions options, TlsKeys tls) : options_(std::move(options)), tls_(std::move(tls)) {}

  absl::StatusOr<jobs::Identity> Identify(const ClientCredentials& credentials) const;

  const AccessOptions options_;
  const TlsKeys tls_;
  mutable Mutex mutex_;
  TokenFile tokens_ GUARDED_BY(mutex_);
  std::map<std::string, int> running_ GUARDED_BY(mutex_);  // By client's name.
};

// The token of an Authorization header's `Bearer` scheme; empty for any other.
std::string BearerToken(absl::string_view authorization);

}  // namespace transcoded::access
