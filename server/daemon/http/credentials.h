#pragma once

#include <openssl/ssl.h>

#include <string>

#include "server/daemon/access/access.h"

namespace transcoded::http {

// From an Authorization header, Bearer or Basic, and from the connection's TLS, which may be null.
access::ClientCredentials CredentialsOf(const std::string& authorization, const SSL* tls);

}  // namespace transcoded::http
