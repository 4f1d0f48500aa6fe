#pragma once

#include <memory>

#include "codec/channel/pulled_source.h"
#include "codec/plan/request.h"
#include "server/common/remote/options.h"

namespace transcoded::channel {

// Takes an http or https URL of an HLS playlist, or of an endless stream such as MPEG-TS or FLV.
std::unique_ptr<Puller> MakeHttpPuller(UrlParts url, remote::NetworkOptions network,
                                       const plan::Limits& limits);

}  // namespace transcoded::channel
