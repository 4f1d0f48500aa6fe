#include <string>

#include "server/gateway/rtmp/amf.h"
#include "server/gateway/rtmp/big_endian.h"
#include "server/gateway/rtmp/server_session.h"
#include "tests/fuzz/require.h"

namespace transcoded::rtmp {
namespace {

std::string Command(absl::string_view name, const std::string& values) {
  return ToChunks(
      {.type = MessageType::kCommand, .payload = AmfString(name) + AmfNumber(1) + values}, 3,
      kFirstChunkSize);
}

// The first `steps` of what an encoder sends, which random bytes would hardly get past.
std::string Opening(int steps) {
  std::string bytes;
  if (steps > 0) bytes = '\3' + std::string(2 * 1536, '\0');
  if (steps > 1) bytes += Command("connect", AmfObject({{"app", AmfString("live")}}));
  if (steps > 2) bytes += Command("publish", AmfNull() + AmfString("key"));
  return bytes;
}

std::string FlvOf(const std::string& opening, absl::string_view bytes, size_t piece) {
  ServerSession session;
  const auto feed = [&](absl::string_view more) {
    absl::Status status = session.Receive(more);
    if (session.state() == ServerSession::State::kAsking) {
      Require(session.TakeFlv().empty(), "nothing passes before the key is accepted");
      status = session.Accept();
    }
    Require(status.ok() || session.state() == ServerSession::State::kEnded, "a failure ends it");
  };
  feed(opening);
  for (size_t at = 0; at < bytes.size(); at += piece) feed(bytes.substr(at, piece));
  return session.TakeFlv();
}

void CheckTags(absl::string_view flv) {
  if (flv.empty()) return;
  Require(flv.size() >= 13 && flv.substr(0, 3) == "FLV", "it begins with a header");
  for (flv.remove_prefix(13); !flv.empty();) {
    Require(flv.size() > 15 && (flv[0] == 8 || flv[0] == 9 || flv[0] == 18), "a tag has a type");
    const size_t size = 11 + FromBigEndian(flv.substr(1, 3));
    Require(flv.size() >= size + 4 && FromBigEndian(flv.substr(size, 4)) == size, "a tag is whole");
    flv.remove_prefix(size + 4);
  }
}

}  // namespace
}  // namespace transcoded::rtmp

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace rtmp = transcoded::rtmp;
  // Beyond this, where the bytes are cut decides whether the limit before publishing is met.
  if (size < 2 || size > 60'000) return 0;
  const std::string opening = rtmp::Opening(data[0] & 3);
  const absl::string_view bytes(reinterpret_cast<const char*>(data) + 1, size - 1);
  const std::string flv = rtmp::FlvOf(opening, bytes, bytes.size());
  rtmp::CheckTags(flv);
  transcoded::Require(flv == rtmp::FlvOf(opening, bytes, 1 + (data[0] >> 2)),
                      "it does not matter where the bytes are cut");
  return 0;
}
