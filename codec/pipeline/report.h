#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "codec/plan/geometry.h"
#include "codec/plan/notes.h"
#include "codec/plan/units.h"

namespace transcoded::pipeline {

// What a task did.
struct Report {
  struct File {
    std::string name;
    int64_t bytes = 0;
    // Empty when there is no video.
    std::string encoder;
    plan::Size size;
  };

  int64_t frames = 0;
  Micros duration{0};
  std::string decoder;
  std::string converter;
  std::vector<File> files;
  plan::Notes notes;
};

}  // namespace transcoded::pipeline
