#pragma once

#include <filesystem>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace transcoded::storage {

// Writes a file that only the daemon's user can read. Its one line is what `spell` makes of 32
// random bytes. A crash leaves either the file as it was, or the whole of the new one.
absl::Status MakeSecretFile(const std::filesystem::path& path,
                            absl::FunctionRef<std::string(const std::string&)> spell);

}  // namespace transcoded::storage
