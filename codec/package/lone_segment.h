#pragma once

#include <memory>
#include <optional>
#include <string>

#include "codec/media/output_writer.h"

namespace transcoded::package {

// A CMAF segment that is made without its neighbours.
struct LoneSegment {
  std::string file_name;
  // Zero for the initialisation segment, which one packet is enough for.
  int64_t number = 0;
  // The packets' times count from here.
  Micros origin{0};
  // Audio outside this is the encoder's run-up, and is left out. Video lasts until its end, unless
  // it is the last segment.
  TimeRange range;
  bool last = false;
};

// Takes one video or audio track. Its decoding times depend only on the frame rate, and each
// keyframe brings its parameter sets, so the segments of any encoders follow any of their
// initialisation segments.
std::unique_ptr<media::OutputWriter> MakeLoneSegmentWriter(LoneSegment segment,
                                                           media::Destination& destination);

// Takes one track of WebVTT cues, and keeps those that are shown within the range, whole.
std::unique_ptr<media::OutputWriter> MakeCueSegmentWriter(std::string file_name, TimeRange range,
                                                          media::Destination& destination);

}  // namespace transcoded::package
