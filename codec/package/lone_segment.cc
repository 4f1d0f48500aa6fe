#include "codec/package/lone_segment.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "base/status_macros.h"
#include "codec/package/segment_muxer.h"
#include "codec/package/webvtt.h"
#include "codec/plan/on_demand_plan.h"

extern "C" {
#include <libavutil/intreadwrite.h>
}

namespace transcoded::package {
namespace {

// Each frame is decoded so long before it is shown, and the edit list hides that.
constexpr int kReorderFrames = 2;
constexpr Micros kLongestReorder = std::chrono::milliseconds(200);

// In samples. Apple's AAC has 2,112.
constexpr int kLongestPriming = 3072;

// The field that follows a full box's version and flags. The boxes of a fragment precede its data.
absl::StatusOr<uint8_t*> FirstFieldOf(std::string_view box, int version,
                                      std::vector<uint8_t>& fragment) {
  constexpr int kLongestBox = 16;
  const auto found = std::search(fragment.begin(), fragment.end(), box.begin(), box.end());
  if (fragment.end() - found < kLongestBox || found[4] != version)
    return Error(kInternal, absl::StrCat("a segment lacks its ", std::string(box), " box"));
  return &found[8];
}

class LoneSegmentWriter final : public media::OutputWriter {
 public:
  LoneSegmentWriter(LoneSegment segment, media::Destination& destination)
      : segment_(std::move(segment)), destination_(destination) {}

  absl::Status Open(const media::VariantHeaders& headers) override {
    media::TrackHeader header = headers.front().front();
    const AVCodecParameters& parameters = *header.parameters;
    time_base_ = header.time_base;
    is_video_ = parameters.codec_type == AVMEDIA_TYPE_VIDEO;
    if (is_video_) {
      longest_overhang_ = Ticks(plan::LongestBlank(header.frame_rate));
      lead_ = std::min(av_rescale_q(kReorderFrames, av_inv_q(header.frame_rate), time_base_),
                       Ticks(kLongestReorder));
      header.headers_in_band = header.encoder != media::kCopiedVideo;
    } else {
      lead_ = header.encoder == media::kCopiedVideo ? kLongestPriming : parameters.initial_padding;
    }
    if (header.headers_in_band) {
      const media::Bytes sets = media::HeaderOf(parameters);
      parameter_sets_.assign(sets.begin(), sets.end());
    }
    ASSIGN_OR_RETURN(muxer_, SegmentMuxer::Open(header, /*ts=*/false, /*first_pts=*/0));
    return absl::OkStatus();
  }

  absl::Status Write(size_t /*variant*/, int /*track*/, media::PacketPtr packet) override {
    packet->pts += Ticks(segment_.origin);
    if (!is_video_ && !IsWithinRange(*packet)) return absl::OkStatus();
    if (media::IsKeyframe(*packet) && !parameter_sets_.empty()) {
      std::vector<uint8_t> bytes = parameter_sets_;
      bytes.insert(bytes.end(), packet->data, packet->data + packet->size);
      ASSIGN_OR_RETURN(packet, media::WithBytes(*packet, bytes));
    }
    bytes_ += packet->size;
    if (bytes_ > kLargestSegment) return Error(kInputOverLimit, "a segment would be over 512 MiB");
    packets_.push_back(std::move(packet));
    return absl::OkStatus();
  }

  absl::Status Finish() override {
    if (packets_.empty()) return Error(kBadInput, "the input has nothing for this segment");
    if (is_video_) {
      MakeUpDecodeTimes();
    } else {
      for (const media::PacketPtr& packet : packets_) packet->dts = packet->pts;
    }
    // It is muxed as if it were the first, which gives every segment the same edit list.
    const int64_t start = packets_.front()->dts + lead_;
    for (media::PacketPtr& packet : packets_) {
      packet->pts -= start;
      packet->dts -= start;
      RETURN_IF_ERROR(muxer_->Write(std::move(packet)));
    }
    ASSIGN_OR_RETURN(SegmentMuxer::Output files, muxer_->Cut());
    if (segment_.number == 0) return destination_.Replace(segment_.file_name, files.init);
    ASSIGN_OR_RETURN(uint8_t* const number, FirstFieldOf("mfhd", 0, files.segment));
    ASSIGN_OR_RETURN(uint8_t* const decode_time, FirstFieldOf("tfdt", 1, files.segment));
    AV_WB32(number, segment_.number);
    AV_WB64(decode_time, std::max<int64_t>(start, 0));
    return destination_.Replace(segment_.file_name, files.segment);
  }

  int64_t size(size_t /*variant*/) const override { return bytes_; }

 private:
  int64_t Ticks(Micros time) const { return ToTicks(time, time_base_); }

  // The first segment keeps the priming, which the edit list hides.
  bool IsWithinRange(const AVPacket& audio) const {
    const int64_t begin = segment_.range.start > Micros(0) ? Ticks(segment_.range.start) : -lead_;
    return audio.pts >= begin &&
           (segment_.last || segment_.number == 0 || audio.pts < Ticks(segment_.range.end));
  }

  // A frame that straddles the end keeps its length, since the next segment then begins after it.
  int64_t EndOfVideo() const {
    const AVPacket& last = **std::ranges::max_element(packets_, {}, &AVPacket::pts);
    const int64_t own = last.pts + std::max<int64_t>(last.duration, 1);
    const int64_t cut = Ticks(segment_.range.end);
    const int64_t slack = Ticks(2 * kRoundingSlack);
    const bool straddles = own >= cut - slack && own <= cut + longest_overhang_ + slack;
    return segment_.last || straddles || cut <= last.pts ? own : cut;
  }

  void MakeUpDecodeTimes() {
    std::vector<int64_t> shown;
    shown.reserve(packets_.size());
    for (const media::PacketPtr& packet : packets_) shown.push_back(packet->pts);
    std::ranges::sort(shown);
    int64_t next = EndOfVideo() - lead_;
    for (size_t i = packets_.size(); i-- > 0;) {
      AVPacket& packet = *packets_[i];
      // A frame that is reordered further than the lead allows for is decoded in haste.
      packet.dts = std::min({shown[i] - lead_, packet.pts, next - 1});
      packet.duration = std::exchange(next, packet.dts) - packet.dts;
    }
  }

  LoneSegment segment_;
  media::Destination& destination_;
  AVRational time_base_{};
  bool is_video_ = false;
  int64_t longest_overhang_ = 0;
  // From a first packet's decoding time to zero.
  int64_t lead_ = 0;
  std::vector<uint8_t> parameter_sets_;
  std::unique_ptr<SegmentMuxer> muxer_;
  std::vector<media::PacketPtr> packets_;
  int64_t bytes_ = 0;
};

class CueSegmentWriter final : public media::OutputWriter {
 public:
  CueSegmentWriter(std::string file_name, TimeRange range, media::Destination& destination)
      : file_name_(std::move(file_name)), range_(range), destination_(destination) {}

  absl::Status Open(const media::VariantHeaders& headers) override {
    time_base_ = headers.front().front().time_base;
    return absl::OkStatus();
  }

  absl::Status Write(size_t /*variant*/, int /*track*/, media::PacketPtr cue) override {
    const bool shown = ToMicros(cue->pts, time_base_) < range_.end &&
                       ToMicros(cue->pts + cue->duration, time_base_) > range_.start;
    return shown ? file_.Add(*cue, time_base_) : absl::OkStatus();
  }

  absl::Status Finish() override {
    return destination_.Replace(file_name_, media::BytesOf(file_.text()));
  }

  int64_t size(size_t /*variant*/) const override { return std::ssize(file_.text()); }

 private:
  std::string file_name_;
  TimeRange range_;
  media::Destination& destination_;
  AVRational time_base_{};
  WebVttFile file_{/*ts_clock=*/false};
};

}  // namespace

std::unique_ptr<media::OutputWriter> MakeCueSegmentWriter(std::string file_name, TimeRange range,
                                                          media::Destination& destination) {
  return std::make_unique<CueSegmentWriter>(std::move(file_name), range, destination);
}

std::unique_ptr<media::OutputWriter> MakeLoneSegmentWriter(LoneSegment segment,
                                                           media::Destination& destination) {
  return std::make_unique<LoneSegmentWriter>(std::move(segment), destination);
}

}  // namespace transcoded::package
