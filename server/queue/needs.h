#pragma once

#include <set>
#include <string>

namespace transcode::v1 {
class TranscodeStart;
}  // namespace transcode::v1

namespace transcoded {

// What a node must have to run a job, as far as that can be told before the input is seen.
struct Needs {
  std::set<std::string> codecs;  // To encode.
  std::string device;            // Empty for any.
  std::string decode_device;
  bool nvenc = false;

  static Needs Of(const transcode::v1::TranscodeStart& start);

  // The form that is stored: "h264+hevc,gpu:1,".
  std::string Text() const;
  static Needs FromText(const std::string& text);
};

}  // namespace transcoded
