#pragma once

#include <string>

#include "codec/media/ffmpeg.h"
#include "codec/plan/units.h"

namespace transcoded::package {

// "01:02:03.456".
std::string WebVttTime(Micros time);

// Gathers one subtitle track as a WebVTT file.
class WebVttFile {
 public:
  // `ts_clock` says that the video is in TS segments, whose clock the cues must be tied to.
  explicit WebVttFile(bool ts_clock);

  absl::Status Add(const AVPacket& cue, AVRational time_base);

  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

}  // namespace transcoded::package
