#pragma once

#include <functional>
#include <queue>
#include <vector>

#include "codec/media/inline_headers.h"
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

  absl::Status Process(AVPacket& packet) override { return Copy(packet); }
  bool IsComplete() const override { return false; }
  absl::Status Finish() override;

 private:
  absl::Status Write(const AVPacket& packet);
  absl::StatusOr<int64_t> OpeningDts(int64_t pts, int64_t stated);
  int Reordering() const;
  absl::StatusOr<int64_t> EarliestShown(int64_t keyframe_pts) const;
  int64_t Rescale(int64_t stamp) const;

  OutputContext context_;
  media::Demuxer& demuxer_;
  const plan::VideoPlan& video_;
  const AVStream& stream_;
  int64_t frame_ticks_;
  media::TrackClock clock_;
  std::vector<size_t> variants_;
  media::ParametersPtr parameters_;
  int64_t packets_ = 0;
  // These three serve OpeningDts.
  std::priority_queue<int64_t, std::vector<int64_t>, std::greater<>> unused_times_;
  int64_t last_opening_dts_ = AV_NOPTS_VALUE;
  bool lacked_dts_ = false;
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
