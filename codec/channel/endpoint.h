#pragma once

#include <string>

#include "codec/plan/units.h"

namespace transcoded::channel {

// One end of a live stream on the network, which the daemon has checked and allowed.
struct Endpoint {
  enum class Protocol { kSrt, kRtmp, kUdp, kRtsp, kHttp };

  Protocol protocol = Protocol::kSrt;
  bool listens = false;
  // For a listener on a shared port: a borrowed descriptor, the link to the port's gateway.
  int gateway = -1;
  // Of a server that is called. It is looked up at each attempt.
  std::string host;
  // Numeric: where to listen, or the one of the host's addresses that is being tried.
  std::string address;
  bool multicast = false;
  int port = 0;
  // "SCHEME://HOST:PORT" as the client wrote it. Nothing else may be shown: the rest is secret.
  std::string origin;

  bool tls = false;
  // With `tls`: all that are trusted, as PEM.
  std::string authorities;

  // SRT's.
  std::string passphrase;
  int key_bytes = 0;
  // Zero is the protocol's default.
  Micros latency{0};
  // SRT's stream id, or RTMP's stream key.
  std::string stream;
  // RTMP's.
  std::string application;
};

}  // namespace transcoded::channel
