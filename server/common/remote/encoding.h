#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace transcoded::remote {

// Escapes every byte but letters, digits, "-._~" and those in `keep`.
std::string PercentEncode(absl::string_view text, absl::string_view keep = "");

// Leaves alone a '+', a stray '%', and the escape of a control character: that is how "%05d.jpg"
// begins.
std::string PercentDecode(absl::string_view text);

// These give raw bytes.
absl::StatusOr<std::string> Sha256Of(absl::string_view bytes);
absl::StatusOr<std::string> HmacSha256(absl::string_view key, absl::string_view bytes);

}  // namespace transcoded::remote
