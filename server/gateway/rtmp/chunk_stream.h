#pragma once

// RTMP cuts its messages into chunks, and interleaves those of several chunk streams.

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace transcoded::rtmp {

// FLV's tags have the same numbers.
enum class MessageType : uint8_t {
  kSetChunkSize = 1,
  kAbort = 2,
  kAcknowledgement = 3,
  kUserControl = 4,
  kWindowSize = 5,
  kSetPeerBandwidth = 6,
  kAudio = 8,
  kVideo = 9,
  kAmf3Data = 15,
  kAmf3Command = 17,
  kData = 18,
  kCommand = 20,
  kAggregate = 22,
};

struct Message {
  MessageType type{};
  // In milliseconds. It wraps.
  uint32_t timestamp = 0;
  uint32_t stream = 0;
  std::string payload;
};

inline constexpr uint32_t kFirstChunkSize = 128;

// Puts messages together again. It obeys Set Chunk Size and Abort itself, and holds at most 32 MiB
// of unfinished messages. It must not be used after a failure.
class ChunkReader {
 public:
  void Append(absl::string_view bytes);
  // Unset when more bytes are needed.
  absl::StatusOr<std::optional<Message>> Next();

 private:
  // What a chunk's header inherits from the last one of its chunk stream.
  struct Header {
    MessageType type{};
    uint32_t length = 0;
    uint32_t stream = 0;
    uint32_t timestamp = 0;
    uint32_t delta = 0;
    bool extended = false;
  };
  struct ChunkStream {
    Header header;
    std::string unfinished;
  };

  // Returns false, and takes nothing, until the whole header is there.
  absl::StatusOr<bool> BeginChunk();
  // `fields` is the message header of a chunk in `format` 0 to 2.
  static void ReadFields(int format, absl::string_view fields, Header& header);
  absl::Status Obey(const Message& message);
  absl::string_view unread() const { return absl::string_view(input_).substr(position_); }

  std::string input_;
  size_t position_ = 0;
  std::map<uint32_t, ChunkStream> streams_;
  uint32_t chunk_size_ = kFirstChunkSize;
  // Null between chunks.
  ChunkStream* current_ = nullptr;
  size_t left_in_chunk_ = 0;
  size_t unfinished_bytes_ = 0;
};

// For a `chunk_stream` from 2 to 63. The timestamp is written as zero, as a server's replies have.
std::string ToChunks(const Message& message, int chunk_stream, uint32_t chunk_size);

}  // namespace transcoded::rtmp
