#pragma once

// Which senders a listener takes. A stream's name is RTMP's "APP/KEY", or SRT's stream ID.

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace transcoded::gateway {

// Encoders divide a longer path between the two differently, and some add a query to either.
std::string RtmpStreamName(absl::string_view application, absl::string_view key);

// NAME from a stream ID such as "#!::r=NAME,m=publish". Unset for another form or another mode.
std::optional<std::string> SrtResourceName(absl::string_view stream_id);

class StreamPattern {
 public:
  // `application` is empty for SRT. With no key, it takes every stream of the application, and with
  // neither, every stream.
  StreamPattern(absl::string_view application, absl::string_view key);

  // How long it takes tells nothing of the key.
  bool Matches(absl::string_view name) const;
  // Whether some sender would match both.
  bool Overlaps(const StreamPattern& other) const;

  bool takes_any_key() const { return takes_any_key_; }

 private:
  std::string name_;
  bool takes_any_key_;
  std::array<uint8_t, 32> digest_;
};

}  // namespace transcoded::gateway
