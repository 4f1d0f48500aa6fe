#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace transcoded::channel {

// Answers a server's Basic or Digest challenge (RFC 7616). Used by one thread.
class RtspLogin {
 public:
  // As a URL has it: "USER:PASSWORD", percent-encoded. It may be empty.
  explicit RtspLogin(absl::string_view user_info);

  // Takes a reply's WWW-Authenticate headers. Returns whether asking again may succeed, which it
  // cannot when this very challenge has been answered already.
  bool Accept(const std::vector<std::string>& challenges);

  // The value of a request's Authorization header. Empty until there has been a challenge.
  std::string Authorization(absl::string_view method, absl::string_view uri);

 private:
  enum class Scheme { kNone, kBasic, kDigest };

  std::string user_;
  std::string password_;
  Scheme scheme_ = Scheme::kNone;
  std::map<std::string, std::string> challenge_;  // By names in lower case.
  int uses_ = 0;
};

}  // namespace transcoded::channel
