#pragma once

#include <memory>
#include <vector>

#include "codec/media/avio.h"
#include "codec/media/hevc_repacker.h"
#include "codec/media/quicktime_tags.h"
#include "codec/plan/plan.h"

namespace transcoded::media {

inline constexpr const char* kCopiedVideo = "copy";

// Describes one of an output's tracks. The pointers are needed only while the muxer opens.
struct TrackHeader {
  const AVCodecParameters* parameters = nullptr;
  // The unit of the packets' times.
  AVRational time_base{};
  // Where the language, title and default flag come from.
  const AVStream* source = nullptr;
  // For video.
  AVRational frame_rate{};
  plan::HdrMetadata hdr;
  // With kCopiedVideo, the source's rotation and Dolby Vision record still apply.
  std::string encoder;
  // Keyframes bring parameter sets that may differ from the header's.
  bool headers_in_band = false;
};

using MuxerContextPtr = std::unique_ptr<AVFormatContext, FreeByValue<avformat_free_context>>;

// `avio` must outlive it.
absl::StatusOr<MuxerContextPtr> NewMuxerContext(plan::Container container, const Avio& avio);
// The stream's packets must go through the result.
absl::StatusOr<HevcRepacker> AddStream(const TrackHeader& header, plan::Container container,
                                       AVFormatContext& format, bool keep_metadata = false);
// Adds a stream that describes a track as `from` does, for a header that must outlive its source.
absl::Status CopyStream(const AVStream& from, AVFormatContext& format);
// Times that differed can round to the same tick of a muxer's coarser clock; this parts them again.
void KeepInOrder(const AVFormatContext& format, std::optional<int64_t>& last_dts, AVPacket& packet);

// Writes one output file. Used by one thread at a time.
class Muxer {
 public:
  // Writes the header. Tags come from `source`.
  static absl::StatusOr<std::unique_ptr<Muxer>> Open(std::unique_ptr<ByteSink> sink,
                                                     const plan::Plan& plan,
                                                     const plan::VariantPlan& variant,
                                                     const AVFormatContext& source,
                                                     const std::vector<TrackHeader>& tracks);

  // `track` is a position in the list given to Open.
  absl::Status Write(int track, PacketPtr packet);
  // Writes all that it holds, even if a track has had no packet yet.
  absl::Status Flush();
  absl::Status Finish();

  int64_t size() const { return avio_.size(); }

 private:
  struct Track {
    AVRational time_base;
    HevcRepacker repacker;
    std::optional<int64_t> last_dts;
  };

  explicit Muxer(std::unique_ptr<ByteSink> sink) : sink_(std::move(sink)), avio_(*sink_) {}

  absl::Status WriteHeader(const plan::Plan& plan);
  absl::Status SwitchOffSubtitles(Avio& written);
  // Moving an MP4's index to the front makes libavformat open the output again, to read it.
  static int OpenAgain(AVFormatContext* format, AVIOContext** io, const char* url, int flags,
                       AVDictionary** options);

  std::unique_ptr<ByteSink> sink_;
  Avio avio_;
  std::unique_ptr<ByteSource> reread_source_;
  std::optional<Avio> reread_;
  MuxerContextPtr format_;
  std::vector<Track> tracks_;
  QuickTimeTags quicktime_tags_;
  bool live_ = false;
};

}  // namespace transcoded::media
