#pragma once

#include "absl/status/statusor.h"
#include "base/url.h"
#include "server/common/remote/allow_list.h"

namespace transcoded::channel {

// Where a link in a playlist, or a redirect, leads from `base`. It fails with HOST_NOT_ALLOWED for
// a host that is not allowed, for another protocol, and for leaving TLS. The user and password go
// along only to the same scheme, host and port.
absl::StatusOr<UrlParts> FollowLink(const UrlParts& base, absl::string_view link,
                                    const remote::AllowList& hosts);

}  // namespace transcoded::channel
