#pragma once

#include <map>
#include <memory>

#include "codec/chain/rendition_scorer.h"
#include "codec/graphics/compositor.h"
#include "codec/plan/plan.h"
#include "codec/stage/stages.h"

namespace transcoded::chain {

// Converts and encodes frames at one size and quality, and puts back into the packets what an
// encoder does not carry: durations, captions and HDR metadata.
class Rendition {
 public:
  // The plans and the notes must outlive this. `compositor` is null when there are no effects.
  Rendition(const plan::VideoInfo& source, const plan::RenditionPlan& plan,
            std::unique_ptr<stage::Converter> converter,
            std::unique_ptr<graphics::Compositor> compositor,
            std::unique_ptr<stage::Encoder> encoder, plan::Notes& notes, media::PacketSink sink);
  Rendition(const Rendition&) = delete;
  Rendition& operator=(const Rendition&) = delete;

  const stage::Encoder& encoder() const { return *encoder_; }

  // Before the first frame.
  void ScoreWith(std::unique_ptr<RenditionScorer> scorer) { scorer_ = std::move(scorer); }
  // Once it is flushed. Unset unless some frame was scored.
  std::optional<double> vmaf() const { return scorer_ ? scorer_->vmaf() : std::nullopt; }

  void ForceKeyframe() { forces_keyframe_ = true; }
  absl::Status Encode(const stage::Frame& frame);
  absl::Status Collect(stage::Encoder::Wait wait) {
    return encoder_->Collect(wait, finish_packet_);
  }
  absl::Status Flush();

  // Whether a B-frame is still to come that is shown before some packet so far. The sink may ask.
  bool AwaitsBFrame() const {
    return !in_flight_.empty() && in_flight_.begin()->first < latest_pts_;
  }

 private:
  struct InFlight {
    int64_t duration = 0;
    media::Captions captions;
    int64_t source_pts = 0;
    bool begins_shot = false;
    media::DynamicHdr dynamic_hdr;
  };

  media::DynamicHdr DynamicHdrFor(const media::DynamicHdr& own, const plan::Layout& layout);
  bool BeginsInterval(int64_t pts, std::optional<Micros> length);
  absl::Status FinishPacket(media::PacketPtr packet);

  const plan::VideoInfo& source_;
  const plan::RenditionPlan& plan_;
  std::unique_ptr<stage::Converter> converter_;
  std::unique_ptr<graphics::Compositor> compositor_;
  std::unique_ptr<stage::Encoder> encoder_;
  std::unique_ptr<RenditionScorer> scorer_;
  plan::Notes& notes_;
  media::PacketSink sink_;
  media::PacketSink finish_packet_;
  // By PTS: the frames that the encoder holds.
  std::map<int64_t, InFlight> in_flight_;
  int64_t latest_pts_ = INT64_MIN;
  int64_t last_interval_ = -1;
  bool forces_keyframe_ = false;
};

}  // namespace transcoded::chain
