#pragma once

// What has been packaged so far. The playlists and the manifest are made from this alone.

#include <cstdint>
#include <deque>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "codec/plan/plan.h"

namespace transcoded::package {

struct Segment {
  // From 1.
  int64_t number = 0;
  // In the stream's time base.
  int64_t start = 0;
  int64_t duration = 0;
  int64_t bytes = 0;
  // For an I-frame playlist: how many of those hold its first frame.
  int64_t first_frame_bytes = 0;
};

// Measures a stream's bit rates as RFC 8216 defines them.
class BitrateMeter {
 public:
  explicit BitrateMeter(Micros target) : target_(target) {}

  void Add(Micros duration, int64_t bytes);
  // In place of Add, for segments that have not been made yet.
  void Promise(int64_t average, int64_t peak);

  int64_t average() const;
  // Over any run of segments that lasts from half to one and a half times the target.
  int64_t peak() const { return std::max(peak_, average()); }

 private:
  struct Run {
    Micros duration{0};
    int64_t bytes = 0;
    int64_t BitsPerSecond() const;
  };

  Micros target_;
  // Each ends with the latest segment.
  std::deque<Run> runs_;
  Run all_;
  int64_t peak_ = 0;
};

// One video, audio or subtitle track, in files of its own.
struct MediaStream {
  plan::TrackKind kind = plan::TrackKind::kVideo;
  // Unique in the presentation, and safe in a link.
  std::string label;
  // What its files' names begin with.
  std::string stem;
  bool ts_segments = false;
  // Otherwise subtitles are one file.
  bool segmented_text = false;
  // As RFC 6381 writes it.
  std::string codec;
  AVRational time_base{1, 1000};

  plan::Size size;
  AVRational pixel_aspect{1, 1};
  AVRational frame_rate{25, 1};
  plan::Color color;

  int channels = 0;
  int sample_rate = 0;
  // A BCP 47 tag, or empty.
  std::string language;
  // One line of UTF-8, unique among the streams of its kind.
  std::string title;
  bool is_default = false;
  bool is_forced = false;

  // Those that are listed.
  std::deque<Segment> segments;
  Micros longest_segment{0};
  BitrateMeter bitrate{Micros(0)};

  std::string PlaylistName() const { return plan::MediaPlaylistName(stem); }
  std::string IFramePlaylistName() const { return stem + "-iframes.m3u8"; }
  // `period` counts a live output's discontinuities.
  std::string InitName(int64_t period = 0) const;
  std::string SegmentName(int64_t number) const;
  std::string PartName(int64_t segment, int part) const;
  // With DASH's placeholder for the number.
  std::string SegmentTemplate() const;
  Micros StartOf(const Segment& segment) const { return ToMicros(segment.start, time_base); }
  Micros EndOf(const Segment& segment) const {
    return ToMicros(segment.start + segment.duration, time_base);
  }
};

struct Presentation {
  // Video first, then audio, then subtitles. Unless live, each has at least one segment.
  std::vector<const MediaStream*> streams;
  Micros segment_duration{0};
  // Every segment of the video begins with a picture that needs no earlier one.
  bool independent_segments = true;
  bool iframe_playlists = false;
  // The caption channels in the video, as HLS names them.
  std::set<std::string> captions;
  // Its average bitrates are not known.
  bool live = false;

  std::vector<const MediaStream*> OfKind(plan::TrackKind kind) const;
};

// With milliseconds, in UTC, as both HLS and DASH write it.
std::string TimeOfDay(absl::Time time);

}  // namespace transcoded::package
