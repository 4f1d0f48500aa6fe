#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "codec/graphics/image.h"
#include "codec/media/demuxer.h"
#include "codec/plan/notes.h"

namespace transcoded::graphics {

// Reads one subtitle track ahead of the pictures that it is drawn on, with a demuxer of its own.
// Times count from the input's start. Used by one thread.
class CueReader {
 public:
  // A part of a split job reads this far before its beginning, and so cannot have a longer cue.
  static constexpr Micros kLookBack = std::chrono::seconds(30);

  struct TextCue {
    TimeRange time;
    // As libavcodec gives it: a line of ASS, without its times.
    std::string event;
  };

  struct BitmapCue {
    TimeRange time;
    // What the images are placed on.
    plan::Size canvas;
    std::vector<PlacedImage> images;
  };

  struct Source {
    std::function<absl::StatusOr<std::unique_ptr<media::Demuxer>>()> open;
    int track = 0;
    // The input's start, on its own clock.
    Micros origin{0};
    // Unset for a subtitle file.
    std::optional<plan::VideoInfo> video;
    // Set for a part of a split job: where that begins.
    std::optional<Micros> part_begin;
    // Otherwise a cue that outlasts the look back fails with kCannotSplit.
    bool may_lose_long_cues = false;
  };

  // The notes and the tracker must outlive it.
  static absl::StatusOr<std::unique_ptr<CueReader>> Open(Source source, plan::Notes& notes,
                                                         media::ProgressTracker& tracker);

  // Going back in time reads bitmaps again from the top.
  absl::Status ReadUntil(Micros time);

  bool is_text() const { return is_text_; }
  bool is_ass() const { return decoder_->codec_id == AV_CODEC_ID_ASS; }
  // For text: its styles, the input with its fonts, and the cues so far.
  std::string_view header() const;
  const AVFormatContext& format() const { return demuxer_->format(); }
  const std::vector<TextCue>& text() const { return text_; }
  // Null if none is shown at the time that was read until.
  const BitmapCue* bitmap() const;

 private:
  CueReader(Source source, plan::Notes& notes, media::ProgressTracker& tracker)
      : source_(std::move(source)), notes_(notes), tracker_(tracker) {}

  absl::Status Restart();
  absl::Status Decode(AVPacket& packet, Micros time);
  void AddBitmap(const AVSubtitle& subtitle, Micros time, Micros duration);

  Source source_;
  plan::Notes& notes_;
  media::ProgressTracker& tracker_;
  std::unique_ptr<media::Demuxer> demuxer_;
  media::CodecContextPtr decoder_;
  bool is_text_ = false;
  // It has skipped what lies before the look-back, or a later part will.
  bool refuses_long_cues_ = false;
  Micros now_{0};
  // No cue that is still to be read begins before this.
  Micros read_until_{0};
  std::vector<TextCue> text_;
  size_t text_bytes_ = 0;
  // The latest run of cues that overlap. Where each is drawn depends on those before it.
  TimeRange overlapping_;
  // The latest that has begun, and those after it.
  std::deque<BitmapCue> bitmaps_;
};

}  // namespace transcoded::graphics
