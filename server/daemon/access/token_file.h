#pragma once

#include <array>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "server/daemon/jobs/identity.h"

namespace transcoded::access {

// The clients of a token file. It keeps only the tokens' digests. Immutable.
class TokenFile {
 public:
  // Lines are `TOKEN [NAME] [admin] [jobs=N]`. An error names the line, and never quotes it.
  static absl::StatusOr<TokenFile> Parse(absl::string_view text, int default_max_jobs);

  // The time that it takes says nothing about how near `token` is to a right one.
  std::optional<jobs::Identity> Find(absl::string_view token) const;

  // Unset when no line has this name.
  std::optional<int> JobLimitOf(absl::string_view name) const;

  size_t size() const { return entries_.size(); }

 private:
  using Digest = std::array<unsigned char, 32>;
  struct Entry {
    Digest digest;
    jobs::Identity identity;
  };

  static Digest DigestOf(absl::string_view token);
  absl::Status Add(std::vector<absl::string_view> words, int default_max_jobs);

  std::vector<Entry> entries_;
};

}  // namespace transcoded::access
