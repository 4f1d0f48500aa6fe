#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "codec/media/loudness_meter.h"
#include "codec/plan/plan.h"

namespace transcoded::pipeline {

// What a task did.
struct Report {
  // What was found for one stretch of a rendition that has a target.
  struct Quality {
    TimeRange range;
    double quality = 0;
    double vmaf = 0;
    int trials = 0;
  };

  struct File {
    std::string name;
    int64_t bytes = 0;
    // Empty when there is no video.
    std::string encoder;
    plan::Size size;
    std::vector<TimeRange> clips;
    // The mean over the frames that this task encoded.
    std::optional<double> vmaf;
    std::vector<Micros> frame_times;
    std::vector<Quality> qualities;
  };

  // What was done to the loudness of one of the output's audio tracks.
  struct Level {
    int track = 0;
    media::Loudness input;
    plan::Gain gain;
    media::Loudness output;
  };

  int64_t frames = 0;
  Micros duration{0};
  std::string decoder;
  std::string converter;
  std::vector<File> files;
  std::vector<Level> levels;
  plan::Notes notes;
};

}  // namespace transcoded::pipeline
