#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "transcode/v1/service.pb.h"

namespace transcoded {

// A flag that takes a value.
struct ValueFlag {
  const char* name;
  std::string value_name;
  const char* help;
  std::function<absl::Status(const std::string&)> set;
};

// The flags that describe a transcode. They write to `start`, which must outlive them. Only the
// form of each value is checked here; the server judges the whole.
std::vector<ValueFlag> RunFlags(transcode::v1::TranscodeStart& start);

}  // namespace transcoded
