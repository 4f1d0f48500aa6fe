#pragma once

#include <memory>

#include "codec/channel/pulled_source.h"
#include "server/common/remote/options.h"

namespace transcoded::channel {

// Takes the first video and the first audio of an rtsp or rtsps URL, over TCP. It is a client of
// our own because libavformat's follows any redirect unasked, and holds each picture back until the
// next begins.
std::unique_ptr<Puller> MakeRtspPuller(UrlParts url, remote::NetworkOptions network);

}  // namespace transcoded::channel
