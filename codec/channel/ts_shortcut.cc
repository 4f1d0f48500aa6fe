#include "codec/channel/ts_shortcut.h"

#include <cstdio>
#include <string_view>
#include <vector>

#include "base/status_macros.h"

namespace transcoded::channel {
namespace {

constexpr int kTransportPacketBytes = 188;
constexpr int kPicturesOfProof = 15;

// A large picture is cut where a PES packet's length field ends, or libavformat's buffer.
bool MayBeCut(const AVPacket& packet) {
  const auto just_under = [&](int limit) {
    return packet.size <= limit && packet.size > limit - 2 * kTransportPacketBytes;
  };
  return just_under(64 << 10) || just_under(200 << 10);
}

bool HasStartCode(const AVPacket& packet) {
  const std::string_view bytes(reinterpret_cast<const char*>(packet.data), packet.size);
  const size_t zeros = bytes.find_first_not_of('\0');
  return zeros >= 2 && zeros < bytes.size() && bytes[zeros] == 1;
}

}  // namespace

TsShortcut::TsShortcut(const media::Demuxer& demuxer, int track, media::PacketSink sink)
    : demuxer_(demuxer), stream_(demuxer.stream(track)), sink_(std::move(sink)) {
  const AVCodecID codec = stream_.codecpar->codec_id;
  if (std::string_view(demuxer.format().iformat->name) == "mpegts" &&
      (codec == AV_CODEC_ID_H264 || codec == AV_CODEC_ID_HEVC)) {
    state_ = State::kWatching;
  }
}

TsShortcut::~TsShortcut() {
  AVCodecParserContext* parser = av_stream_get_parser(&stream_);
  if (state_ == State::kTaken && parser != nullptr) parser->flags &= ~PARSER_FLAG_COMPLETE_FRAMES;
}

absl::Status TsShortcut::Push(media::PacketPtr packet) {
  if (state_ == State::kTaken) return PushUnparsed(std::move(packet));
  const bool aligned = state_ == State::kWatching && HasProvedAligned(*packet);
  RETURN_IF_ERROR(sink_(std::move(packet)));
  return aligned ? Take() : absl::OkStatus();
}

absl::Status TsShortcut::Flush() { return held_ ? sink_(std::move(held_)) : absl::OkStatus(); }

// With one picture a packet, each is given when the second after it has just begun.
bool TsShortcut::HasProvedAligned(const AVPacket& packet) {
  const bool as_foretold =
      packet.pts != AV_NOPTS_VALUE && packet.pos == read_until_[0] - kTransportPacketBytes;
  streak_ = as_foretold ? streak_ + 1 : 0;
  read_until_[0] = std::exchange(read_until_[1], avio_seek(demuxer_.format().pb, 0, SEEK_CUR));
  return streak_ >= kPicturesOfProof;
}

// The parser holds the next picture, and would never give it once it has been told not to wait.
absl::Status TsShortcut::Take() {
  state_ = State::kOff;
  AVCodecParserContext* parser = av_stream_get_parser(&stream_);
  if (parser == nullptr) return absl::OkStatus();
  ASSIGN_OR_RETURN(const media::CodecContextPtr context, media::NewDecoder(stream_));
  uint8_t* data = nullptr;
  int size = 0;
  av_parser_parse2(parser, context.get(), &data, &size, nullptr, 0, AV_NOPTS_VALUE, AV_NOPTS_VALUE,
                   -1);
  parser->flags |= PARSER_FLAG_COMPLETE_FRAMES;
  state_ = State::kTaken;
  if (size <= 0) return absl::OkStatus();
  ASSIGN_OR_RETURN(media::PacketPtr packet, media::PacketOf({data, static_cast<size_t>(size)}));
  packet->pts = parser->pts;
  packet->dts = parser->dts;
  if (parser->key_frame == 1) packet->flags |= AV_PKT_FLAG_KEY;
  return PushUnparsed(std::move(packet));
}

absl::Status TsShortcut::PushUnparsed(media::PacketPtr packet) {
  const bool may_go_on = MayBeCut(*packet);
  if (HasStartCode(*packet)) {
    RETURN_IF_ERROR(Flush());
    // The demuxer's buffer is far larger than most pictures, and a GOP of them is kept.
    ASSIGN_OR_RETURN(held_, media::WithBytes(*packet, media::BytesOf(*packet)));
  } else if (held_) {
    std::vector<uint8_t> bytes(held_->data, held_->data + held_->size);
    bytes.insert(bytes.end(), packet->data, packet->data + packet->size);
    ASSIGN_OR_RETURN(held_, media::WithBytes(*held_, bytes));
  } else if (AVCodecParserContext* parser = av_stream_get_parser(&stream_)) {
    // The sender has changed its ways, or bytes were lost.
    parser->flags &= ~PARSER_FLAG_COMPLETE_FRAMES;
    state_ = State::kWatching;
    streak_ = 0;
  }
  constexpr int kMostPictureBytes = 64 << 20;
  return may_go_on && held_ && held_->size < kMostPictureBytes ? absl::OkStatus() : Flush();
}

}  // namespace transcoded::channel
