#pragma once

#include <array>
#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "transcode/store/grant.pb.h"

namespace transcoded::play {

using transcode::store::Grant;

// Equal grants give equal bytes.
std::string StableBytesOf(const Grant& grant);

// Turns a grant into a part of a URL, and back. That part is encrypted as well as signed, since it
// names paths and may hold a remote server's secrets. Equal grants give equal text. Immutable.
class GrantKey {
 public:
  static absl::StatusOr<GrantKey> Read(const std::string& key_file);
  // Makes the key the first time.
  static absl::StatusOr<GrantKey> OfStateDir(const std::filesystem::path& state_dir);

  absl::StatusOr<std::string> Seal(const Grant& grant) const;
  // Fails with URL_INVALID or URL_EXPIRED.
  absl::StatusOr<Grant> Open(absl::string_view sealed) const;

 private:
  std::array<unsigned char, 64> key_{};
};

}  // namespace transcoded::play
