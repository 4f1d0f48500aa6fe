#include "codec/pipeline/bar_finder.h"

#include <algorithm>

#include "base/status_macros.h"
#include "codec/pipeline/bar_meter.h"
#include "codec/software/software_stages.h"

namespace transcoded::pipeline {
namespace {

// A video of up to so many pixels is decoded in full. That is half a minute of 1080p30.
constexpr double kMostPixelsInFull = 2e9;
// Of a longer one only the keyframes are, which encoders also put where the scene changes.
constexpr Micros kShortestSampleGap = std::chrono::milliseconds(400);
constexpr Micros kLongestSampleGap = std::chrono::seconds(12);

class BarSearch {
 public:
  BarSearch(const ProbedInput& input, const plan::Limits& limits, int threads,
            media::ProgressTracker& tracker)
      : input_(input),
        video_(input.source.video.value()),
        limits_(limits),
        threads_(threads),
        tracker_(tracker),
        meter_(video_.shape.size, video_.aperture) {}

  absl::StatusOr<plan::Rect> Run() {
    const plan::Size size = video_.shape.size;
    const double pixels = ToSeconds(input_.source.duration.value_or(kLongestTime)) *
                          av_q2d(video_.frame_rate) * size.width * size.height;
    bool settled = false;
    if (pixels > kMostPixelsInFull) {
      ASSIGN_OR_RETURN(settled, Scan(/*only_keyframes=*/true));
    }
    if (!settled) RETURN_IF_ERROR(Scan(/*only_keyframes=*/false).status());
    return meter_.UprightPicture(video_.orientation);
  }

 private:
  // Returns whether enough of the video was seen.
  absl::StatusOr<bool> Scan(bool only_keyframes) {
    ASSIGN_OR_RETURN(const std::unique_ptr<media::Demuxer> demuxer, input_.OpenAgain());
    for (int track = 0; track < demuxer->track_count(); ++track) {
      if (track != video_.track && demuxer->RoleOf(track) == plan::TrackRole::kOwn)
        demuxer->Ignore(track);
    }
    const AVStream& stream = demuxer->stream(video_.track);
    ASSIGN_OR_RETURN(const std::unique_ptr<stage::Decoder> decoder,
                     software::OpenSoftwareDecoder(stream, limits_, threads_, false));
    int64_t unseen = 0;
    const stage::FrameSink measure = [&](const stage::Frame& frame) {
      --unseen;
      // What the decoder guessed says nothing about the bars.
      if (frame.info().damaged) return absl::OkStatus();
      meter_.Add(frame.picture(), plan::ColorOfFrame(frame.info().color, video_.color).full_range);
      return absl::OkStatus();
    };
    // In frames, since timestamps may be missing or leap.
    const int64_t shortest = ToTicks(kShortestSampleGap, av_inv_q(video_.frame_rate));
    const int64_t longest = ToTicks(kLongestSampleGap, av_inv_q(video_.frame_rate));
    for (int64_t gap = shortest; meter_.MayHaveBars(); ++gap) {
      RETURN_IF_ERROR(tracker_.Step());
      ASSIGN_OR_RETURN(const media::PacketPtr packet, ReadVideo(*demuxer));
      if (!packet) {
        RETURN_IF_ERROR(decoder->Decode(nullptr, measure));
        // A decoder may drop a keyframe that comes without its neighbours.
        return unseen <= 0 && decoder->damaged_packets() == 0;
      }
      if (demuxer->CarrierOf(*packet).codecpar->codec_id != stream.codecpar->codec_id)
        return Error(kInvalidSpec, "the video changes its codec, so its bars cannot be found");
      if (only_keyframes && gap > longest + shortest) return false;
      if (only_keyframes && (gap < shortest || !media::IsKeyframe(*packet))) continue;
      gap = 0;
      if (!media::IsHidden(*packet)) ++unseen;
      RETURN_IF_ERROR(decoder->Decode(packet.get(), measure));
    }
    return true;
  }

  absl::StatusOr<media::PacketPtr> ReadVideo(media::Demuxer& demuxer) const {
    for (;;) {
      ASSIGN_OR_RETURN(media::PacketPtr packet, demuxer.Read());
      if (!packet || packet->stream_index == video_.track) return packet;
      RETURN_IF_ERROR(tracker_.Step());
    }
  }

  const ProbedInput& input_;
  const plan::VideoInfo& video_;
  const plan::Limits& limits_;
  int threads_;
  media::ProgressTracker& tracker_;
  BarMeter meter_;
};

}  // namespace

absl::StatusOr<plan::Rect> FindPicture(const ProbedInput& input, const plan::Limits& limits,
                                       int threads, media::ProgressTracker& tracker) {
  if (!input.source.video) return plan::Rect{};
  return BarSearch(input, limits, threads, tracker).Run();
}

}  // namespace transcoded::pipeline
