#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "codec/self_test/test_stream.h"

namespace transcoded::test {

// A file that uses some of a codec's tools.
struct Sample {
  // Begins with the codec's name, and ends in the container's extension.
  std::string name;
  std::function<self_test::TestStream(bool global_header)> make;
  // Whether a job can cut it at its keyframes.
  bool splits = true;
  // Anything else is a stream that NVDEC is known not to take.
  std::string decoder = "nvdec";
};

std::vector<Sample> AllSamples();

}  // namespace transcoded::test
