#include "server/gateway/rtmp/chunk_stream.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "server/gateway/rtmp/big_endian.h"

namespace transcoded::rtmp {
namespace {

constexpr size_t kMostChunkStreams = 64;
constexpr size_t kMostUnfinishedBytes = 32 << 20;
constexpr uint32_t kExtendedTimestamp = 0xFFFFFF;
constexpr int kBareChunk = 3;
// By a chunk's format.
constexpr std::array<size_t, 4> kChunkFieldBytes = {11, 7, 3, 0};

std::string Reversed(absl::string_view bytes) { return {bytes.rbegin(), bytes.rend()}; }

}  // namespace

void ChunkReader::Append(absl::string_view bytes) {
  input_.erase(0, std::exchange(position_, 0));
  absl::StrAppend(&input_, bytes);
}

absl::StatusOr<std::optional<Message>> ChunkReader::Next() {
  while (true) {
    if (current_ == nullptr) {
      ASSIGN_OR_RETURN(const bool begun, BeginChunk());
      if (!begun) return std::nullopt;
    }
    const absl::string_view piece = unread().substr(0, left_in_chunk_);
    unfinished_bytes_ += piece.size();
    if (unfinished_bytes_ > kMostUnfinishedBytes) {
      return Error(kBadInput, "its unfinished messages are too large");
    }
    absl::StrAppend(&current_->unfinished, piece);
    position_ += piece.size();
    left_in_chunk_ -= piece.size();
    if (left_in_chunk_ > 0) return std::nullopt;

    auto& [header, unfinished] = *std::exchange(current_, nullptr);
    if (unfinished.size() < header.length) continue;
    unfinished_bytes_ -= unfinished.size();
    Message message{header.type, header.timestamp, header.stream, std::exchange(unfinished, {})};
    if (message.type != MessageType::kSetChunkSize && message.type != MessageType::kAbort) {
      return message;
    }
    RETURN_IF_ERROR(Obey(message));
  }
}

absl::StatusOr<bool> ChunkReader::BeginChunk() {
  const absl::string_view bytes = unread();
  if (bytes.empty()) return false;
  const int format = static_cast<uint8_t>(bytes.front()) >> 6;
  uint32_t id = bytes.front() & 63;
  // 0 and 1 say that the number follows, in one byte or two.
  const size_t id_bytes = id < 2 ? id + 1 : 0;
  size_t size = 1 + id_bytes + kChunkFieldBytes[format];
  if (bytes.size() < size) return false;
  if (id_bytes > 0) id = 64 + FromBigEndian(Reversed(bytes.substr(1, id_bytes)));

  const auto known = streams_.find(id);
  if (known == streams_.end()) {
    // librtmp begins its control stream in format 1, which lacks only the message stream.
    if (format > 1) return Error(kBadInput, "a chunk continues a chunk stream that has not begun");
    if (streams_.size() == kMostChunkStreams) {
      return Error(kBadInput, "it has too many chunk streams");
    }
  }
  const bool continues = known != streams_.end() && !known->second.unfinished.empty();
  Header header = known != streams_.end() ? known->second.header : Header();
  if (format != kBareChunk) {
    ReadFields(format, bytes.substr(1 + id_bytes, kChunkFieldBytes[format]), header);
  }
  // Some encoders repeat a message's header in its later chunks.
  if (continues &&
      (header.length != known->second.header.length || header.type != known->second.header.type)) {
    return Error(kBadInput, "a message begins inside another");
  }
  if (header.extended) {
    if (bytes.size() < size + 4) return false;
    const uint32_t time = FromBigEndian(bytes.substr(size, 4));
    if (!continues || format != kBareChunk) header.delta = time;
    // Older encoders do not repeat it in a message's later chunks.
    if (time == header.delta || time == header.timestamp) size += 4;
  }
  if (!continues) header.timestamp = (format == 0 ? 0 : header.timestamp) + header.delta;

  position_ += size;
  current_ = &streams_[id];
  current_->header = header;
  left_in_chunk_ = std::min<size_t>(chunk_size_, header.length - current_->unfinished.size());
  return true;
}

void ChunkReader::ReadFields(int format, absl::string_view fields, Header& header) {
  header.delta = FromBigEndian(fields.substr(0, 3));
  header.extended = header.delta == kExtendedTimestamp;
  if (format > 1) return;
  header.length = FromBigEndian(fields.substr(3, 3));
  header.type = static_cast<MessageType>(fields[6]);
  if (format == 0) header.stream = FromBigEndian(Reversed(fields.substr(7)));
}

absl::Status ChunkReader::Obey(const Message& message) {
  if (message.payload.size() < 4) return Error(kBadInput, "a control message is cut short");
  const uint32_t value = FromBigEndian(absl::string_view(message.payload).substr(0, 4));
  if (message.type == MessageType::kSetChunkSize) {
    if (value == 0) return Error(kBadInput, "its chunk size is zero");
    chunk_size_ = value;
  } else if (const auto aborted = streams_.find(value); aborted != streams_.end()) {
    unfinished_bytes_ -= std::exchange(aborted->second.unfinished, {}).size();
  }
  return absl::OkStatus();
}

std::string ToChunks(const Message& message, int chunk_stream, uint32_t chunk_size) {
  const absl::string_view payload = message.payload;
  std::string bytes = absl::StrCat(
      BigEndian(chunk_stream, 1), BigEndian(0, 3), BigEndian(payload.size(), 3),
      BigEndian(static_cast<uint8_t>(message.type), 1), Reversed(BigEndian(message.stream, 4)));
  for (size_t at = 0; at < payload.size(); at += chunk_size) {
    if (at > 0) bytes += BigEndian(kBareChunk << 6 | chunk_stream, 1);
    absl::StrAppend(&bytes, payload.substr(at, chunk_size));
  }
  return bytes;
}

}  // namespace transcoded::rtmp
