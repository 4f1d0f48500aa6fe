#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "codec/channel/channel_plan.h"
#include "codec/channel/ingest_queue.h"
#include "codec/graphics/image.h"

namespace transcoded::channel {

// A still picture and silence, in the form in which a source's would reach the ingest queue. They
// are encoded once, and their packets are repeated. Used by one thread at a time.
class Slate {
 public:
  // The picture is black without an image.
  static absl::StatusOr<Slate> Create(const ChannelPlan& channel_plan,
                                      const std::optional<graphics::Image>& image);

  // Null if the channel has no video.
  const std::shared_ptr<const SourceVideo>& video() const { return video_; }

  // Copied audio has none.
  static bool HasSilenceFor(const plan::TrackPlan& track) {
    return track.kind == plan::TrackKind::kAudio && !track.encoder.empty();
  }

  // That one of the channel's tracks goes on from this time.
  void Begin(int track, Micros time);
  // The earliest packet that has not been given yet, of any track or of one, if it ends by that
  // time.
  std::optional<IngestItem> Next(Micros until, std::optional<int> track = {});

 private:
  struct Loop {
    int track = 0;
    AVRational time_base{};
    // From one packet to the next.
    AVRational step{};
    std::vector<media::PacketPtr> packets;
    int64_t start = 0;
    int64_t given = 0;

    int64_t TicksAt(int64_t packet) const { return start + av_rescale_q(packet, step, time_base); }
    Micros TimeAt(int64_t packet) const { return ToMicros(TicksAt(packet), time_base); }
  };

  absl::Status AddPicture(const plan::VideoPlan& planned,
                          const std::optional<graphics::Image>& image);
  absl::Status AddSilence(int track, const AVCodecParameters& audio);

  std::shared_ptr<const SourceVideo> video_;
  std::vector<Loop> loops_;
};

}  // namespace transcoded::channel
