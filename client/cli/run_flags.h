#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "transcode/v1/service.pb.h"

namespace transcoded::cli {

// A flag that takes a value.
struct ValueFlag {
  const char* name;
  std::string value_name;
  const char* help;
  std::function<absl::Status(const std::string&)> set;
  // Each use adds something. Otherwise the last one counts.
  bool repeatable = false;
};

// The flags that describe a transcode. Those about one output write to `output`, and those about
// the source or the job to `start`; both must outlive them. Only the form of each value is checked
// here; the server judges the whole.
std::vector<ValueFlag> RunFlags(transcode::v1::TranscodeStart& start,
                                transcode::v1::TranscodeSpec& output);

}  // namespace transcoded::cli
