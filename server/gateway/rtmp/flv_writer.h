#pragma once

#include <string>
#include <utility>

#include "absl/status/status.h"
#include "server/gateway/rtmp/chunk_stream.h"

namespace transcoded::rtmp {

// Turns a publisher's messages into an FLV stream. It does not look into audio or video, so any
// codec passes, those of enhanced RTMP included.
class FlvWriter {
 public:
  // Ignores what is not audio, video, data or an aggregate of those.
  absl::Status Write(const Message& message);

  // What has been written since the last call: whole tags, after the header.
  std::string Take() { return std::exchange(output_, {}); }

 private:
  absl::Status WriteAggregate(const Message& message);
  void WritePart(MessageType type, uint32_t timestamp, absl::string_view payload);
  void WriteData(uint32_t timestamp, absl::string_view payload);
  void WriteHeaderOnce(bool has_audio, bool has_video);
  void WriteTag(MessageType type, uint32_t timestamp, absl::string_view payload);

  std::string output_;
  bool has_header_ = false;
};

}  // namespace transcoded::rtmp
