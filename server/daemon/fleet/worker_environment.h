#pragma once

#include <string>
#include <vector>

namespace transcoded::fleet {

// The NAME=VALUE entries of `environment`, which ends with a null, less those that may be secret.
// It is no allow list, because drivers and codec libraries read variables that nobody has listed.
std::vector<std::string> WithoutSecrets(const char* const* environment);

}  // namespace transcoded::fleet
