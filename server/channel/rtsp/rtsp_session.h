#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "codec/channel/source.h"
#include "server/channel/rtsp/depacketizer.h"
#include "server/channel/rtsp/rtp_timeline.h"
#include "server/channel/rtsp/rtsp_connection.h"

namespace transcoded::channel {

// The media of a session that is playing. It keeps the session alive, and ends it when destroyed.
class RtspSession final : public PacketSource {
 public:
  struct Track {
    std::unique_ptr<Depacketizer> depacketizer;
    int payload_type = 0;
    // RTCP is on the next.
    int channel = 0;
    std::optional<uint16_t> last_sequence;
  };
  struct KeepAlive {
    std::string method;
    std::string uri;
    Micros interval;
  };

  // Any video is the first of `tracks`. `notes` must outlive it.
  RtspSession(RtspConnection connection, std::vector<Track> tracks, KeepAlive keep_alive,
              SourceNotes& notes);
  ~RtspSession() override;

  // Waits for a keyframe, and then reads enough to measure the frame rate and to align the tracks.
  absl::StatusOr<std::vector<const PulledTrack*>> Begin();

  absl::StatusOr<media::PacketPtr> Next() override;

 private:
  // Adds to the waiting frames those that the next packet of media completes.
  absl::Status ReadMedia();
  void CheckSequence(Track& track, uint16_t sequence);
  absl::Status AddFrames(int track, const RtpPacket& packet);

  RtspConnection connection_;
  std::vector<Track> tracks_;
  KeepAlive keep_alive_;
  SourceNotes& notes_;
  Micros next_keep_alive_;
  RtpTimeline timeline_;
  // Whether the first track has given a frame.
  bool begun_ = false;
  std::deque<media::PacketPtr> waiting_;
  size_t bytes_read_ = 0;
};

}  // namespace transcoded::channel
