#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/status.h"
#include "server/common/remote/allow_list.h"

namespace transcoded::remote {

// How other servers are reached. It holds no secret, so workers are given it too.
struct NetworkOptions {
  AllowList hosts;
  double timeout = 30;        // Seconds to connect, or in which no byte moves.
  int attempts = 6;           // For a request that gets nowhere.
  int64_t min_rate = 10'000;  // Bytes a second, below which a download gets nowhere.
  std::string ca_file;        // Authorities to trust beside the system's.
};

struct S3Credentials {
  std::string key_id;  // Empty for anonymous requests.
  std::string secret;
  std::string session_token;
};

// Where AWS's library is to look for credentials, in this order, when there are no fixed keys.
struct CredentialChainOptions {
  bool profiles = false;  // Its files, which may name a role or a program.
  bool web_identity = false;
  bool container = false;
  bool instance_metadata = false;

  bool names_role() const { return web_identity || container || instance_metadata; }
  bool wanted() const { return profiles || names_role(); }
};

struct S3Options {
  // The bucket replaces "{bucket}", or else begins the path. Empty for Amazon's.
  std::string endpoint;
  std::string region;
  // Read for each request, so that the keys can be rotated. It overrides `credentials`.
  std::string credentials_file;
  std::string profile;
  S3Credentials credentials;
  CredentialChainOptions chain;
  int64_t part_bytes = 16 << 20;
};

struct RemoteOptions {
  NetworkOptions network;
  S3Options s3;
};

// Fills what the flags left empty from the AWS_* variables, and checks what they gave.
absl::Status CompleteRemoteOptions(RemoteOptions& options);

// Asked many times a second during a wait, on the thread that waits. A failure ends the wait.
using Interrupt = std::function<absl::Status()>;

}  // namespace transcoded::remote
