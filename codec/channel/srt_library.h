#pragma once

// conda-forge has no libsrt, and its FFmpeg has no SRT, so the host's library is loaded when it is
// first needed. The declarations follow its reference for versions 1.4 and 1.5.

#include <sys/socket.h>

#include <chrono>
#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "codec/nvidia/driver.h"

namespace transcoded::channel {

enum SrtOption {
  kSrtReceiveBlocks = 2,
  kSrtSendTimeout = 13,
  kSrtReceiveTimeout = 14,
  kSrtSender = 21,
  kSrtLatency = 23,
  kSrtPassphrase = 26,
  kSrtKeyBytes = 27,
  kSrtStreamId = 46,
  kSrtIpv6Only = 54,
};
// The higher ones are all of sockets that have broken or closed.
enum SrtState { kSrtConnecting = 4, kSrtConnected = 5 };

inline constexpr size_t kLargestSrtMessage = 1500;

nvidia::SharedLibrary FindLibsrt();

struct SrtApi {
  template <class Signature>
  using Function = nvidia::DriverFunction<Signature>;
  using ListenCallback = int(void* context, int socket, int handshake_version, const sockaddr* peer,
                             const char* stream_id);

  nvidia::SharedLibrary library = FindLibsrt();
  Function<int()> startup{library, "srt_startup"};
  Function<int()> create_socket{library, "srt_create_socket"};
  Function<int(int, int, const void*, int)> set_option{library, "srt_setsockflag"};
  Function<int(int, const sockaddr*, int)> bind{library, "srt_bind"};
  Function<int(int, int)> listen{library, "srt_listen"};
  Function<int(int, ListenCallback*, void*)> listen_callback{library, "srt_listen_callback"};
  Function<int(int, sockaddr*, int*)> accept{library, "srt_accept"};
  Function<int(int, const sockaddr*, int)> connect{library, "srt_connect"};
  Function<int(int)> state{library, "srt_getsockstate"};
  Function<int(int, const uint8_t*, int)> send{library, "srt_send"};
  Function<int(int, uint8_t*, int)> receive{library, "srt_recv"};
  Function<int(int)> close{library, "srt_close"};
  Function<int(int*)> last_error{library, "srt_getlasterror"};
  bool started = library.status().ok() && startup.call() >= 0;
  // Null before version 1.4.2.
  Function<int(int, int)> set_reject_reason{library, "srt_setrejectreason"};
};

// Nothing else here may be used unless this has succeeded.
absl::Status CheckSrtInstalled();
const SrtApi& Srt();

// The failure of this thread's last call, as an errno. EAGAIN means "not yet".
int SrtErrno();

// For a socket that has yet to connect. What is empty or zero stays as it is.
bool ConfigureSrt(int socket, const std::string& passphrase, int key_bytes,
                  std::chrono::microseconds latency);

class SrtSocket {
 public:
  SrtSocket() = default;
  SrtSocket(const SrtSocket&) = delete;
  SrtSocket& operator=(const SrtSocket&) = delete;
  ~SrtSocket() { Reset(-1); }

  int get() const { return id_; }
  void Reset(int id);

  bool Set(SrtOption option, int value) const;
  bool Set(SrtOption option, const std::string& text) const;

 private:
  int id_ = -1;
};

}  // namespace transcoded::channel
