#include "codec/live/link.h"

#include "codec/live/link_proto.h"

extern "C" {
#include <libavutil/intreadwrite.h>
}

namespace transcoded::live {
namespace {

constexpr size_t kLengthBytes = 4;
// Room for a raw picture of the largest size.
constexpr uint32_t kMostMessageBytes = 1 << 30;

absl::Status Garbled() { return Error(kInternal, "a live channel's link to a worker is garbled"); }

}  // namespace

void AppendMessage(const LinkMessage& message, std::vector<uint8_t>& bytes) {
  const transcode::link::LinkMessage serial = ToProto(message);
  const size_t start = bytes.size();
  const size_t size = serial.ByteSizeLong();
  bytes.resize(start + kLengthBytes + size);
  AV_WL32(bytes.data() + start, size);
  std::ignore = serial.SerializeWithCachedSizesToArray(bytes.data() + start + kLengthBytes);
}

void LinkReader::Add(media::Bytes bytes) {
  bytes_.erase(bytes_.begin(), bytes_.begin() + std::exchange(used_, 0));
  bytes_.insert(bytes_.end(), bytes.begin(), bytes.end());
}

absl::StatusOr<std::optional<LinkMessage>> LinkReader::Next() {
  const media::Bytes waiting = media::Bytes(bytes_).subspan(used_);
  if (waiting.size() < kLengthBytes) return std::nullopt;
  const uint32_t size = AV_RL32(waiting.data());
  if (size > kMostMessageBytes) return Garbled();
  if (waiting.size() < kLengthBytes + size) return std::nullopt;
  used_ += kLengthBytes + size;
  transcode::link::LinkMessage serial;
  if (!serial.ParseFromArray(waiting.data() + kLengthBytes, static_cast<int>(size)))
    return Garbled();
  return FromProto(serial);
}

}  // namespace transcoded::live
