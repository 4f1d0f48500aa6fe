#pragma once

#include <map>
#include <memory>

#include "codec/plan/plan.h"
#include "codec/stage/stages.h"

namespace transcoded {

// Converts and encodes frames at one size and quality, and puts back into the packets what an
// encoder does not carry: durations, captions and HDR metadata.
class Rendition {
 public:
  // The plans must outlive this.
  Rendition(const VideoInfo& source, const RenditionPlan& plan,
            std::unique_ptr<Converter> converter, std::unique_ptr<Encoder> encoder,
            PacketSink sink);
  Rendition(const Rendition&) = delete;
  Rendition& operator=(const Rendition&) = delete;

  const Encoder& encoder() const { return *encoder_; }

  absl::Status Encode(const Frame& frame);
  absl::Status Collect(Encoder::Wait wait) { return encoder_->Collect(wait, complete_); }
  absl::Status Flush();

  // Whether a B-frame is still to come that is shown before some packet so far. The sink may ask.
  bool HasGap() const { return !in_flight_.empty() && in_flight_.begin()->first < latest_pts_; }

 private:
  struct InFlight {
    int64_t duration = 0;
    Captions captions;
  };

  Conversion ConversionFor(const Frame& frame) const;
  bool IsKeyframeDue(int64_t pts);
  absl::Status Complete(PacketPtr packet);

  const VideoInfo& source_;
  const RenditionPlan& plan_;
  std::unique_ptr<Converter> converter_;
  std::unique_ptr<Encoder> encoder_;
  PacketSink sink_;
  PacketSink complete_;
  // By PTS: the frames that the encoder holds.
  std::map<int64_t, InFlight> in_flight_;
  int64_t latest_pts_ = INT64_MIN;
  int64_t last_keyframe_interval_ = -1;
};

}  // namespace transcoded
