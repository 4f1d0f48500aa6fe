#pragma once

#include <memory>
#include <vector>

#include "codec/media/muxer.h"

namespace transcoded {

// For each output, its tracks.
using OutputHeaders = std::vector<std::vector<TrackHeader>>;

// Stores a task's packets. What it is made from must outlive it.
class OutputWriter {
 public:
  virtual ~OutputWriter() = default;

  virtual absl::Status Open(const OutputHeaders& headers) = 0;
  virtual absl::Status Write(size_t output, int track, PacketPtr packet) = 0;
  virtual absl::Status Finish() = 0;
  virtual int64_t size(size_t output) const = 0;
};

// The plan's files: containers, with the tags and chapters of `source`, or stills.
std::unique_ptr<OutputWriter> MakeFileWriter(const Plan& plan, Destination& destination,
                                             const AVFormatContext& source);

}  // namespace transcoded
