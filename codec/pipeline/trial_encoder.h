#pragma once

#include <memory>
#include <vector>

#include "codec/pipeline/pass.h"

namespace transcoded::pipeline {

// One encode of a stretch of a rendition.
struct TrialEncode {
  // Its one file has the score and the video's bytes.
  Report report;
  media::ParametersPtr parameters;
  // In decoding order.
  std::vector<media::PacketPtr> packets;

  const Report::File& file() const { return report.files.front(); }
};

// Reads a task's input again for each trial. Used by one thread.
class TrialEncoder {
 public:
  // Both must outlive this. The pass has an encoder for each of the plan's variants.
  TrialEncoder(const ExtraPass& pass, const plan::Plan& plan) : pass_(pass), plan_(plan) {}

  // With a range, it keeps the packets, and can fail with kCannotSplit. Without one, it only
  // measures the whole video.
  absl::StatusOr<TrialEncode> Run(size_t variant, const plan::EncoderSettings& settings,
                                  std::optional<PartRange> range);

 private:
  absl::Status Seek(std::optional<PartRange>& range);

  const ExtraPass& pass_;
  const plan::Plan& plan_;
  std::unique_ptr<media::Demuxer> demuxer_;
};

}  // namespace transcoded::pipeline
