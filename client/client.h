#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/credentials.h"
#include "client/failures.h"
#include "client/location.h"
#include "transcode/v1/service.pb.h"

namespace transcoded {

struct Connection;

struct CallOptions {
  absl::Time deadline = absl::InfiniteFuture();

  // Cancels the call, from any thread.
  std::stop_token stop;

  // Ends a live transcode from a URL as if its input had ended, from any thread. The call then
  // succeeds, with its output finished.
  std::stop_token finish;

  // These two are optional. They may be called on any thread, but never at the same time.
  std::function<void(const transcode::v1::Progress&)> on_progress;
  // `total` is zero when the input's size is not known.
  std::function<void(int64_t sent, int64_t total)> on_upload;
};

// A connection to a daemon. Thread-safe, and cheap to copy. Every call blocks until it ends, and a
// failure carries a reason for ReasonOf() and Is().
//
// Writing to a closed pipe raises SIGPIPE, which a program that passes pipes should ignore.
class Client {
 public:
  // `address` is HOST:PORT, tls://HOST:PORT or unix:PATH. Nothing is contacted until the first
  // call.
  explicit Client(const std::string& address);

  // Fails when a file cannot be read, or the token would leave this machine in clear text.
  static absl::StatusOr<Client> Create(const std::string& address, const Credentials& credentials);

  // Transcodes `input` to `output`, ignoring the paths and the name in `start`. Each is passed by
  // name if the daemon sees the same file or folder there, and otherwise travels over the call.
  // Files appear whole or not at all, and further renditions appear beside `output`, as do the
  // stills that a name such as "%05d.jpg" asks for. A Url is left to the daemon. Each path among
  // `start.inputs` is a file on this machine, and goes by name or travels in the same way.
  absl::StatusOr<transcode::v1::TranscodeResult> Transcode(transcode::v1::TranscodeStart start,
                                                           const Location& input,
                                                           const Location& output,
                                                           const CallOptions& options = {}) const;

  // The same with several outputs from one decode: the first is made by `start.spec`, and the rest
  // by those of `start.also`, in order. They appear together or not at all.
  absl::StatusOr<transcode::v1::TranscodeResult> TranscodeMany(
      transcode::v1::TranscodeStart start, const Location& input,
      const std::vector<Location>& outputs, const CallOptions& options = {}) const;

  absl::StatusOr<transcode::v1::MediaInfo> Probe(const Location& input,
                                                 const CallOptions& options = {}) const;

  absl::StatusOr<transcode::v1::ListDevicesResponse> ListDevices(
      const CallOptions& options = {}) const;

  absl::StatusOr<transcode::v1::Device> DrainDevice(
      const transcode::v1::DrainDeviceRequest& request, const CallOptions& options = {}) const;

  // A GPU that fails a check is a finding in the answer, not a failure of the call.
  absl::StatusOr<transcode::v1::CheckDevicesResponse> CheckDevices(
      const CallOptions& options = {}) const;
  // The same, with a short benchmark of each GPU's NVENC.
  absl::StatusOr<transcode::v1::CheckDevicesResponse> BenchmarkDevices(
      const CallOptions& options = {}) const;

 private:
  friend class ChannelClient;
  friend class JobClient;
  friend class PlayClient;

  explicit Client(std::shared_ptr<const Connection> connection)
      : connection_(std::move(connection)) {}

  std::shared_ptr<const Connection> connection_;
};

}  // namespace transcoded
