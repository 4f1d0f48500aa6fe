#pragma once

#include <string>

#include "codec/package/presentation.h"

namespace transcoded::package {

std::string DashManifest(const Presentation& presentation);

// An SCTE-35 message.
struct DashEvent {
  int64_t id = 0;
  // From its period's start.
  Micros time{0};
  // Zero if it has none.
  Micros duration{0};
  std::string section;
};

// What a live output has between two discontinuities.
struct DashPeriod {
  int64_t number = 0;
  // In whole milliseconds.
  Micros start{0};
  Micros duration{0};
  // The time in the segments that `start` stands for.
  Micros media_start{0};
  // Each with its segments in this period, of which it has at least one.
  std::vector<MediaStream> streams;
  std::set<std::string> captions;
  std::vector<DashEvent> events;
};

struct DashTiming {
  // What the periods' starts count from.
  absl::Time zero;
  absl::Time published;
  Micros segment_duration{0};
  Micros window{0};
  // How far behind the edge players are to start.
  Micros delay{0};
  bool finished = false;
};

// There must be a period.
std::string LiveDashManifest(const DashTiming& timing, const std::vector<DashPeriod>& periods);

}  // namespace transcoded::package
