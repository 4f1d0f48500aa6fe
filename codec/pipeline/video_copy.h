#pragma once

#include <vector>

#include "codec/media/inline_headers.h"
#include "codec/media/reordered_clock.h"
#include "codec/pipeline/dts_repair.h"
#include "codec/pipeline/track.h"

namespace transcoded::pipeline {

// Passes a video's packets, unchanged but for their times, to the variants that copy it.
class VideoCopy final : public Track {
 public:
  // What becomes of parameter sets that replace the header's.
  enum class Headers { kInline, kLeftAsSideData };

  // `demuxer` is the context's, in which it may look ahead.
  VideoCopy(const OutputContext& context, media::Demuxer& demuxer, const plan::VideoPlan& video,
            Headers headers);

  absl::Status AddVariant(size_t variant);
  absl::Status Copy(const AVPacket& packet);
  // Writes the packets that still wait for their times. Finish does that too.
  absl::Status Flush();

  absl::Status Process(AVPacket& packet) override { return Copy(packet); }
  bool IsComplete() const override { return false; }
  absl::Status Finish() override;

 private:
  absl::Status Write(const AVPacket& packet);
  absl::Status WritePlaced();
  int64_t Rescale(int64_t stamp) const;

  OutputContext context_;
  media::Demuxer& demuxer_;
  const plan::VideoPlan& video_;
  const AVStream& stream_;
  int64_t frame_ticks_;
  media::ReorderedClock clock_;
  DtsRepair dts_repair_;
  std::vector<size_t> variants_;
  media::ParametersPtr parameters_;
  bool began_ = false;
  AVCodecID codec_;
  std::optional<media::InlineHeaders> inline_headers_;
  // Hidden packets after the first shown one. They are written only if a shown one follows.
  std::vector<media::PacketPtr> hidden_;
  bool any_shown_ = false;
  int64_t unhidden_frames_ = 0;
};

// Adds one to `tracks`, if any of the plan's variants copies the video.
absl::Status OpenCopiedVideo(const OutputContext& context, media::Demuxer& demuxer, Tracks& tracks);

}  // namespace transcoded::pipeline
