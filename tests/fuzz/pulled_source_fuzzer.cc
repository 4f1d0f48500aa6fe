// What a server that is pulled from sends. The input is a playlist or a session description, and
// after a zero byte packets of RTP, each behind a byte that gives its length.

#include "server/channel/hls/playlist.h"
#include "server/channel/rtsp/depacketizer.h"
#include "server/channel/rtsp/rtp_timeline.h"
#include "tests/fuzz/require.h"

namespace transcoded::channel {
namespace {

void CheckPlaylist(absl::string_view text) {
  ChooseVariant(text);
  const absl::StatusOr<MediaPlaylist> playlist = ReadMediaPlaylist(text);
  if (!playlist.ok()) return;
  for (const HlsSegment& segment : playlist->segments) {
    Require(&playlist->segments.at(segment.sequence - playlist->segments[0].sequence) == &segment,
            "segments are numbered in order");
    const auto& key = segment.media.key;
    Require(!key || key->iv.empty() || key->iv.size() == 16, "an IV has 16 bytes");
  }
}

void CheckTrack(Depacketizer& depacketizer, media::Bytes rest) {
  RtpTimeline timeline;
  for (int track = 0; track < 2; ++track) timeline.AddTrack(depacketizer.track().time_base);
  for (int count = 0; !rest.empty(); ++count) {
    const media::Bytes bytes = rest.subspan(1, std::min<size_t>(rest[0], rest.size() - 1));
    rest = rest.subspan(1 + bytes.size());
    timeline.NoteReport(count % 2, bytes);
    if (count == 4) timeline.Align();
    const std::optional<RtpPacket> packet = RtpPacket::Read(bytes);
    std::vector<media::PacketPtr> frames;
    if (!packet || !depacketizer.Push(*packet, frames).ok()) continue;
    for (const media::PacketPtr& frame : frames) {
      Require(frame->size > 0, "a frame is not empty");
      timeline.Place(count % 2, static_cast<uint32_t>(frame->pts), std::chrono::seconds(count));
    }
  }
}

}  // namespace
}  // namespace transcoded::channel

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace channel = transcoded::channel;
  av_log_set_level(AV_LOG_QUIET);
  const std::string text(data, std::find(data, data + size, 0));
  channel::CheckPlaylist(text);
  const auto packets = std::span(data, size).subspan(std::min(text.size() + 1, size));
  for (const channel::SdpMedia& media : channel::ReadSdp(text).media) {
    for (const auto make : {channel::MakeVideoDepacketizer, channel::MakeAudioDepacketizer}) {
      if (const auto depacketizer = make(media)) channel::CheckTrack(*depacketizer, packets);
    }
  }
  return 0;
}
