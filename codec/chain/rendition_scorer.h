#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "codec/chain/stage_factory.h"
#include "codec/graphics/compositor.h"
#include "codec/score/scorer.h"

namespace transcoded::chain {

// Decodes a rendition's own packets, and scores them against the frames that they were made from:
// cropped, turned, tone-mapped and drawn on alike, but not made smaller. Used by one thread.
class RenditionScorer {
 public:
  // It `begins_midway` if the frame before its first is another task's. What it is given by
  // reference must outlive it.
  static absl::StatusOr<std::unique_ptr<RenditionScorer>> Open(
      StageFactory& stages, const plan::VideoPlan& video, const plan::RenditionPlan& rendition,
      const AVCodecParameters& encoded, graphics::Artwork artwork, bool begins_midway);

  // Each frame comes before its packet.
  absl::Status AddSource(const stage::Frame& frame);
  absl::Status AddPacket(const AVPacket& packet);
  absl::Status Finish();

  // The mean, once it has finished. Unset if there was no frame.
  std::optional<double> vmaf() const { return vmaf_; }

 private:
  RenditionScorer(StageFactory& stages, const plan::VideoPlan& video,
                  const plan::RenditionPlan& rendition);
  absl::Status OpenDecoder(const AVCodecParameters& encoded);
  absl::Status Compare(stage::Frame decoded);

  StageFactory& stages_;
  const plan::VideoPlan& video_;
  const plan::RenditionPlan& rendition_;
  // The rendition's, but for the size at which it is scored.
  plan::EncoderSettings enlarged_;
  // The rendition's own compositor tells the client the same.
  plan::Notes repeated_notes_;
  std::unique_ptr<stage::Converter> source_converter_;
  std::unique_ptr<stage::Converter> decoded_converter_;
  std::unique_ptr<graphics::Compositor> compositor_;
  // It owns the stream that the decoder is opened with.
  std::unique_ptr<AVFormatContext, media::FreeByValue<avformat_free_context>> format_;
  std::unique_ptr<stage::Decoder> decoder_;
  std::unique_ptr<score::Scorer> scorer_;
  // Those whose packets have not been decoded yet.
  std::deque<stage::Frame> references_;
  std::optional<stage::Frame> previous_;
  bool begins_midway_ = false;
  std::vector<score::Features> features_;
  std::optional<double> vmaf_;
};

}  // namespace transcoded::chain
