#pragma once

#include <openssl/sha.h>

#include <string>

#include "absl/strings/escaping.h"

namespace transcoded::cli {

// Request ids and folder records hold these, so it must never change.
inline std::string Digest(const std::string& text) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(),
         reinterpret_cast<unsigned char*>(digest.data()));
  return absl::BytesToHexString(digest.substr(0, 16));
}

}  // namespace transcoded::cli
