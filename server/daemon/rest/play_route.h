#pragma once

#include "server/daemon/http/route.h"
#include "server/daemon/play/play_service.h"

namespace transcoded::rest {

// Serves the URLs that Play gives out. `service` must outlive it.
http::Route PlayRoute(play::PlayService& service);

}  // namespace transcoded::rest
