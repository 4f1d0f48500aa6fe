#pragma once

// Moves pictures between the host and a GPU through pinned memory, so that a copy runs while the
// host works on another picture.

#include <array>
#include <memory>
#include <optional>

#include "codec/nvidia/lane.h"
#include "codec/stage/stages.h"

namespace transcoded {

class Uploader {
 public:
  explicit Uploader(Lane& lane) : lane_(lane) {}
  Uploader(const Uploader&) = delete;
  Uploader& operator=(const Uploader&) = delete;
  ~Uploader();

  // The same frame, on the device. The copy is only queued.
  absl::StatusOr<Frame> Upload(const Frame& frame);

 private:
  struct Staging {
    std::optional<Frame> pinned;
    Marker copied;
  };

  Lane& lane_;
  std::array<Staging, 2> staging_;
  size_t next_ = 0;
};

// Lets an encoder of host frames take a lane's device frames. Unless `low_latency`, each picture is
// encoded while the next one is being converted and copied.
std::unique_ptr<Encoder> WithDownload(Lane& lane, std::unique_ptr<Encoder> encoder,
                                      bool low_latency);

// Queues a copy of a device frame to pinned memory.
absl::StatusOr<Frame> StartDownload(Lane& lane, const Frame& frame);

}  // namespace transcoded
