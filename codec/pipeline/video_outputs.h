#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "codec/chain/picture_chain.h"
#include "codec/pipeline/part_range.h"
#include "codec/pipeline/track.h"

namespace transcoded::pipeline {

// The picture chain of a file's task, with a branch for each output that encodes video. Used by
// one thread.
class VideoOutputs {
 public:
  struct Output {
    OutputContext context;
    const plan::VideoPlan& video;
  };

  explicit VideoOutputs(std::span<const OutputContext> outputs);
  VideoOutputs(const VideoOutputs&) = delete;
  VideoOutputs& operator=(const VideoOutputs&) = delete;

  // When there are none, nothing else may be called.
  const std::vector<Output>& all() const { return outputs_; }

  // Both must outlive this.
  absl::Status Open(const chain::StagePlacement& placement, chain::FrameClock& clock);
  // After Open, and before the first frame. With a range, they make only that part.
  absl::Status AddRenditions(const PartRange* range);

  chain::PictureChain& chain() const { return *chain_; }
  chain::StageFactory& stages() const { return *stages_; }
  // What concerns every output.
  plan::Notes& notes() { return notes_; }

  // Once a decoder is drained. `missing` is how many of its pictures never came.
  void AccountFor(const stage::Decoder& decoder, int64_t missing);
  // Once the chain is flushed: completes the reports.
  void Report();

 private:
  absl::Status AddOutput(const Output& wanted, const PartRange* range);
  absl::StatusOr<graphics::CueReader*> OpenCues(const Output& wanted, const PartRange* range);

  std::vector<Output> outputs_;
  plan::Notes notes_;
  std::vector<std::unique_ptr<graphics::CueReader>> cues_;
  std::unique_ptr<chain::StageFactory> stages_;
  std::unique_ptr<chain::PictureChain> chain_;
  // Each with the file that it goes to.
  std::vector<std::pair<const chain::Rendition*, pipeline::Report::File*>> renditions_;
  std::vector<std::string> decoder_names_;
  int64_t damaged_pictures_ = 0;
};

}  // namespace transcoded::pipeline
