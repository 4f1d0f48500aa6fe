#pragma once

#include <string>
#include <vector>

#include "codec/pipeline/input.h"
#include "codec/pipeline/report.h"

namespace transcoded::on_demand {

// What the playlists promise. transcode/worker/worker.proto explains each field.
struct Outline {
  struct Stream {
    std::string prefix;
    std::string suffix;
    std::string init_name;
    Micros interval{0};
    int64_t segments = 0;
    Micros end{0};
    plan::Plan work;
    bool copied = false;
    bool continuous = false;
  };

  // As plan::StreamsOf lists them.
  std::vector<Stream> streams;
  std::vector<Micros> cuts;
  std::string sprites_name;
  // Its files are the video renditions.
  pipeline::Report report;
};

// Writes the playlists, and the index of the thumbnails. It runs on the caller's thread, and any
// number may run at once.
absl::StatusOr<Outline> WriteListings(media::ByteSource& bytes, media::Destination& destination,
                                      const pipeline::JobDescription& job,
                                      media::ProgressTracker& tracker);

}  // namespace transcoded::on_demand
