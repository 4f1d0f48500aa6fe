#pragma once

#include <memory>
#include <string>
#include <vector>

#include "codec/media/muxer.h"

namespace transcoded::package {

// A transport stream's clock cannot be negative, as the first decoding times are, so it runs this
// far ahead of the output's.
inline constexpr Micros kTsClockOffset = std::chrono::seconds(10);

// A segment is held in memory.
inline constexpr int64_t kLargestSegment = int64_t{512} << 20;

// Turns one track's packets into CMAF or TS segments, in memory. Used by one thread at a time.
class SegmentMuxer {
 public:
  struct Output {
    // Only with the first CMAF segment.
    std::vector<uint8_t> init;
    std::vector<uint8_t> segment;
  };

  static absl::StatusOr<std::unique_ptr<SegmentMuxer>> Open(const media::TrackHeader& header,
                                                            bool ts, int64_t first_pts);

  // A packet must last until the next one's decoding time, which is how MP4 finds that time.
  absl::Status Write(media::PacketPtr packet);
  // Ends the segment, which must not be empty.
  absl::StatusOr<Output> Cut();

  // Known after the first cut.
  const std::string& codec() const { return codec_; }

 private:
  class MemorySink final : public media::ByteSink {
   public:
    bool seekable() const override { return false; }
    absl::Status Write(int64_t offset, media::Bytes more) override;
    absl::StatusOr<std::unique_ptr<media::ByteSource>> Reread() override;

    std::vector<uint8_t> bytes;
  };

  SegmentMuxer(AVRational time_base, bool ts) : time_base_(time_base), ts_(ts), avio_(sink_) {}

  absl::Status WriteHeader(int64_t first_pts);
  absl::StatusOr<std::vector<uint8_t>> Flush();
  const AVStream& stream() const { return *format_->streams[0]; }

  AVRational time_base_;
  bool ts_;
  media::HevcRepacker repacker_;
  MemorySink sink_;
  media::Avio avio_;
  media::MuxerContextPtr format_;
  std::string codec_;
  bool wrote_init_ = false;
  int64_t segment_bytes_ = 0;
  std::optional<int64_t> last_dts_;
};

}  // namespace transcoded::package
