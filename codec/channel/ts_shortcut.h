#pragma once

#include "codec/media/demuxer.h"

namespace transcoded::channel {

// Saves a frame of delay in a transport stream. libavformat's demuxer ends a PES packet when the
// next begins, and its parser then ends the picture only when it is given that next packet. Where
// each packet has proved to be one picture, this tells the parser to stop waiting.
class TsShortcut {
 public:
  // `demuxer` must outlive this.
  TsShortcut(const media::Demuxer& demuxer, int track, media::PacketSink sink);
  TsShortcut(const TsShortcut&) = delete;
  TsShortcut& operator=(const TsShortcut&) = delete;
  // Leaves the parser as it was, since the demuxer may be read on.
  ~TsShortcut();

  // Takes each of the track's packets as soon as it is read, and passes on whole pictures.
  absl::Status Push(media::PacketPtr packet);
  absl::Status Flush();

 private:
  enum class State { kWatching, kTaken, kOff };

  bool HasProvedAligned(const AVPacket& packet);
  absl::Status Take();
  absl::Status PushUnparsed(media::PacketPtr packet);

  const media::Demuxer& demuxer_;
  const AVStream& stream_;
  media::PacketSink sink_;
  State state_ = State::kOff;
  // Where the demuxer stood after the last two pictures.
  int64_t read_until_[2] = {};
  int streak_ = 0;
  // A picture that may go on in the next packet.
  media::PacketPtr held_;
};

}  // namespace transcoded::channel
