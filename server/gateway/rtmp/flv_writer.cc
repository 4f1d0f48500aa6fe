#include "server/gateway/rtmp/flv_writer.h"

#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/errors.h"
#include "server/gateway/rtmp/amf.h"
#include "server/gateway/rtmp/big_endian.h"

namespace transcoded::rtmp {
namespace {

constexpr size_t kFlvHeaderBytes = 9;
constexpr size_t kTagHeaderBytes = 11;
// Each tag is followed by its size.
constexpr size_t kTagTrailerBytes = 4;

}  // namespace

absl::Status FlvWriter::Write(const Message& message) {
  if (message.type == MessageType::kAggregate) return WriteAggregate(message);
  WritePart(message.type, message.timestamp, message.payload);
  return absl::OkStatus();
}

// It holds FLV tags, whose times count only in relation to the first one's.
absl::Status FlvWriter::WriteAggregate(const Message& message) {
  std::optional<uint32_t> first;
  for (absl::string_view tags = message.payload; !tags.empty();) {
    const size_t size = FromBigEndian(tags.substr(1, 3));
    if (tags.size() < kTagHeaderBytes + size) {
      return Error(kBadInput, "an aggregate message is cut short");
    }
    const uint32_t time = FromBigEndian(tags.substr(7, 1)) << 24 | FromBigEndian(tags.substr(4, 3));
    if (!first) first = time;
    WritePart(static_cast<MessageType>(tags.front()), message.timestamp + (time - *first),
              tags.substr(kTagHeaderBytes, size));
    tags = absl::ClippedSubstr(tags, kTagHeaderBytes + size + kTagTrailerBytes);
  }
  return absl::OkStatus();
}

void FlvWriter::WritePart(MessageType type, uint32_t timestamp, absl::string_view payload) {
  if (payload.empty()) return;
  if (type == MessageType::kAudio || type == MessageType::kVideo) {
    WriteHeaderOnce(type == MessageType::kAudio, type == MessageType::kVideo);
    WriteTag(type, timestamp, payload);
  } else if (type == MessageType::kData || type == MessageType::kAmf3Data) {
    // In spite of its name, that is AMF0 after a zero.
    if (type == MessageType::kAmf3Data && payload.front() == 0) payload.remove_prefix(1);
    WriteData(timestamp, payload);
  }
}

void FlvWriter::WriteData(uint32_t timestamp, absl::string_view payload) {
  absl::ConsumePrefix(&payload, AmfString("@setDataFrame"));
  absl::string_view values = payload;
  const std::optional<AmfValue> name = ReadAmf(values);
  if (!name || name->text == "@clearDataFrame") return;
  if (!has_header_ && name->text == "onMetaData") {
    const AmfValue metadata = ReadAmf(values).value_or(AmfValue());
    WriteHeaderOnce(metadata.properties.contains("audiocodecid"),
                    metadata.properties.contains("videocodecid"));
  }
  if (has_header_) WriteTag(MessageType::kData, timestamp, payload);
}

// A demuxer waits long for a track that the header promises, and takes one that it does not.
void FlvWriter::WriteHeaderOnce(bool has_audio, bool has_video) {
  if (std::exchange(has_header_, true)) return;
  absl::StrAppend(&output_, "FLV\x01", BigEndian((has_audio ? 4 : 0) | (has_video ? 1 : 0), 1),
                  BigEndian(kFlvHeaderBytes, 4), BigEndian(0, kTagTrailerBytes));
}

void FlvWriter::WriteTag(MessageType type, uint32_t timestamp, absl::string_view payload) {
  absl::StrAppend(&output_, BigEndian(static_cast<uint8_t>(type), 1), BigEndian(payload.size(), 3),
                  BigEndian(timestamp, 3), BigEndian(timestamp >> 24, 1), BigEndian(0, 3), payload,
                  BigEndian(kTagHeaderBytes + payload.size(), kTagTrailerBytes));
}

}  // namespace transcoded::rtmp
