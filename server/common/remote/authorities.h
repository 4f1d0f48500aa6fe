#pragma once

#include <string>

namespace transcoded::remote {

// The file in which this host keeps the authorities that it trusts. Empty if it has none.
const std::string& HostAuthoritiesFile();

// Those and the ones in `ca_file`, as PEM. A file that cannot be read adds nothing.
std::string AuthoritiesWith(const std::string& ca_file);

bool HoldsPemCertificate(const std::string& path);

}  // namespace transcoded::remote
