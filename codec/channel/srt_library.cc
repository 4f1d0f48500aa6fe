#include "codec/channel/srt_library.h"

#include <cerrno>
#include <utility>

#include "base/errors.h"

namespace transcoded::channel {
namespace {

// Errors of this thousand mean "not yet".
constexpr int kSrtAgain = 6;

bool SetSrtOption(int socket, SrtOption option, int value) {
  return Srt().set_option.call(socket, option, &value, sizeof value) >= 0;
}

bool SetSrtOption(int socket, SrtOption option, const std::string& text) {
  return Srt().set_option.call(socket, option, text.data(), static_cast<int>(text.size())) >= 0;
}

}  // namespace

nvidia::SharedLibrary FindLibsrt() {
  for (const char* name :
       {"libsrt.so.1.5", "libsrt-gnutls.so.1.5", "libsrt-gnutls.so.1.4", "libsrt.so.1.4"}) {
    if (nvidia::SharedLibrary library(name); library.status().ok()) return library;
  }
  return nvidia::SharedLibrary("libsrt.so.1");
}

const SrtApi& Srt() {
  static const auto* api = new SrtApi;
  return *api;
}

absl::Status CheckSrtInstalled() {
  if (Srt().started) return absl::OkStatus();
  return Error(kInvalidSpec,
               "SRT needs libsrt 1.4 or 1.5 on the daemon's host: install libsrt1.5-gnutls on "
               "Debian or Ubuntu, or srt-libs on Red Hat's family");
}

int SrtErrno() {
  int system_error = 0;
  if (Srt().last_error.call(&system_error) / 1000 == kSrtAgain) return EAGAIN;
  return system_error > 0 ? system_error : EIO;
}

bool ConfigureSrt(int socket, const std::string& passphrase, int key_bytes,
                  std::chrono::microseconds latency) {
  const auto milliseconds = std::chrono::duration_cast<std::chrono::milliseconds>(latency);
  return (passphrase.empty() || SetSrtOption(socket, kSrtPassphrase, passphrase)) &&
         (key_bytes == 0 || SetSrtOption(socket, kSrtKeyBytes, key_bytes)) &&
         (latency.count() == 0 ||
          SetSrtOption(socket, kSrtLatency, static_cast<int>(milliseconds.count())));
}

void SrtSocket::Reset(int id) {
  // It fails only for a socket that has gone already.
  if (const int old = std::exchange(id_, id); old >= 0) Srt().close.call(old);
}

bool SrtSocket::Set(SrtOption option, int value) const { return SetSrtOption(id_, option, value); }

bool SrtSocket::Set(SrtOption option, const std::string& text) const {
  return SetSrtOption(id_, option, text);
}

}  // namespace transcoded::channel
