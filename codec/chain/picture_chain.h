#pragma once

// A picture's path, for files and live channels alike:
//
//  decode → clock → shared filters ┬→ an output's filters → drop policy ┬→ convert → draw → encode
//                                  └→ the next output's ...             └→ the next rendition

#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "codec/chain/filter.h"
#include "codec/chain/frame_selector.h"
#include "codec/chain/rendition.h"
#include "codec/chain/stage_factory.h"

namespace transcoded::chain {

// Gives decoded frames their place on the output's clock.
class FrameClock {
 public:
  virtual ~FrameClock() = default;

  // Sets the time and the duration, in the chain's time base. Returns false to leave the frame out.
  virtual absl::StatusOr<bool> Stamp(stage::FrameInfo& info) = 0;
};

// Decides which selected frames there is time to encode.
class DropPolicy {
 public:
  virtual ~DropPolicy() = default;

  virtual bool Keeps(const stage::FrameInfo& info) = 0;
};

// Used by one thread. Whatever it is given by reference must outlive it.
class PictureChain {
 public:
  // One of the job's outputs: its own filters, and its renditions.
  class Branch {
   public:
    Branch(PictureChain& chain, const plan::VideoPlan& video, const Selection& selection,
           stage::FrameSink on_frame);

    // The encoder's notes go to `notes`, and its packets to `sink`.
    absl::StatusOr<const Rendition*> AddRendition(const plan::RenditionPlan& plan,
                                                  graphics::Artwork artwork, plan::Notes& notes,
                                                  media::PacketSink sink);
    // For an output that measures its frames in place of encoding them.
    void EndWith(std::unique_ptr<Filter> last_stage) { last_stage_ = std::move(last_stage); }
    // Without one, every selected frame is encoded.
    void DropBy(DropPolicy& policy) { drop_policy_ = &policy; }
    // The next frame that is kept becomes a keyframe in every rendition.
    void ForceKeyframe();

   private:
    friend class PictureChain;

    absl::Status Push(stage::Frame frame);
    absl::Status Encode(const stage::Frame& frame);
    int64_t ToOutputTime(int64_t chain_time) const;
    const FrameSelector* AddShotFilters(const Selection& selection);

    PictureChain& chain_;
    const plan::VideoPlan& video_;
    const bool begins_midway_;
    stage::FrameSink on_frame_;
    DropPolicy* drop_policy_ = nullptr;
    std::list<Rendition> renditions_;
    std::unique_ptr<Filter> last_stage_;
    FilterList filters_;
    // Null unless shots are looked for: it chooses the frames that the detector sees.
    const FrameSelector* examiner_;
    const FrameSelector& selector_;
  };

  // Of `video` it uses what all outputs share. The clock counts in `time_base`.
  PictureChain(const plan::VideoPlan& video, AVRational time_base, StageFactory& stages,
               FrameClock& clock);

  // `on_frame` is given each frame that the output keeps, before it is converted.
  Branch& AddOutput(const plan::VideoPlan& video, const Selection& selection,
                    stage::FrameSink on_frame);

  // Takes the place of any earlier decoder, which must have been drained.
  absl::Status OpenDecoder(const AVStream& stream);
  void UseDecoder(std::unique_ptr<stage::Decoder> decoder) { decoder_ = std::move(decoder); }
  const stage::Decoder& decoder() const { return *decoder_; }

  // Null drains the decoder.
  absl::Status Decode(const AVPacket* packet);
  // Takes a frame that another chain has decoded, stamped and deinterlaced.
  absl::Status PushToOutputs(const stage::Frame& frame);
  // For a live stream that has no time to decode: shows the last decoded frame again.
  absl::Status RepeatLastFrame(int64_t pts);
  absl::Status Collect(stage::Encoder::Wait wait);
  // Once the decoder is drained: empties the filters, and then the encoders.
  absl::Status Flush();

  // No output wants any more frames.
  bool IsComplete() const;
  // When every output has a constant rate: whether one would select a frame shown over this time.
  bool NeedsFrameShown(int64_t from, int64_t until) const;

 private:
  absl::Status OnDecoded(stage::Frame decoded);

  const plan::VideoPlan& video_;
  AVRational time_base_;
  StageFactory& stages_;
  FrameClock& clock_;
  std::unique_ptr<stage::Decoder> decoder_;
  std::list<Branch> branches_;
  FilterList shared_filters_;
  // Kept only for a live stream.
  std::optional<stage::Frame> last_frame_;
};

}  // namespace transcoded::chain
