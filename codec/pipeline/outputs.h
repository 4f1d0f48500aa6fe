#pragma once

#include <memory>
#include <vector>

#include "codec/media/muxer.h"

namespace transcoded {

// A task's output files, which all have the same tracks in the same order.
class Outputs {
 public:
  // The arguments must outlive this.
  Outputs(const Plan& plan, Monitor& monitor)
      : plan_(plan), monitor_(monitor), headers_(plan.outputs.size()) {}

  // Declare tracks before Open. Each returns the track's number. What the header points to must
  // last until then.
  int AddTrack(size_t output, const TrackHeader& header);
  int AddTrackToAll(const TrackHeader& header);

  absl::Status Open(Destination& destination, const AVFormatContext& source);
  absl::Status Write(size_t output, int track, PacketPtr packet);
  absl::Status WriteToAll(int track, const AVPacket& packet);
  absl::Status Finish();

  int64_t size(size_t output) const { return muxers_[output]->size(); }
  // Where the latest packet so far ends.
  Micros reached() const { return reached_; }

 private:
  const Plan& plan_;
  Monitor& monitor_;
  std::vector<std::vector<TrackHeader>> headers_;
  std::vector<std::unique_ptr<Muxer>> muxers_;
  Micros reached_{0};
};

}  // namespace transcoded
