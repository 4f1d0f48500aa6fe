#include "codec/chain/hardware_decoder.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "codec/chain/packet_ledger.h"
#include "codec/media/packet_filter.h"

namespace transcoded::chain {
namespace {

// More than any reordering, or any wait for a first keyframe, explains.
constexpr int kMostPacketsWithoutAPicture = 600;
// A stream that NVDEC keeps getting wrong is left to software.
constexpr int kMostTimesAmiss = 3;

class HardwareDecoder final : public stage::Decoder {
 public:
  HardwareDecoder(nvidia::GpuQueue& gpu_queue, const AVStream& stream, bool has_timestamps,
                  bool low_latency, DecoderOpener open_software,
                  media::ElementaryStreamFilter filter, media::ProgressTracker& tracker,
                  plan::Notes& notes)
      : gpu_queue_(gpu_queue),
        parameters_(*stream.codecpar),
        low_latency_(low_latency),
        open_software_(std::move(open_software)),
        filter_(std::move(filter)),
        reader_(parameters_.codec_id),
        ledger_(stream, has_timestamps),
        tracker_(tracker),
        notes_(notes) {}

  std::string name() const override { return absl::StrJoin(used_, "+"); }
  int64_t damaged_packets() const override {
    return earlier_damage_ + (software_ ? software_->damaged_packets() : 0);
  }

  absl::Status Decode(const AVPacket* packet, const stage::FrameSink& sink) override {
    media::PacketPtr bare;
    if (packet != nullptr && (!software_ || may_return_)) {
      ASSIGN_OR_RETURN(bare, filter_.Apply(*packet));
    }
    const media::CodedPicture coded = bare ? reader_.Read(*bare) : media::CodedPicture{};
    if (software_ && coded.closed_gop) {
      RETURN_IF_ERROR(DecodeInSoftware(nullptr, sink));
      earlier_damage_ = damaged_packets();
      software_.reset();
    }
    if (software_) return DecodeInSoftware(packet, sink);

    // Only NVDEC's own trouble is a reason to fall back; the sink's ends the job.
    absl::Status delivery;
    const nvidia::NvdecDecoder::Sink deliver = [&](nvidia::NvdecPicture picture) -> absl::Status {
      any_picture_ = true;
      packets_without_a_picture_ = 0;
      ASSIGN_OR_RETURN(const bool shown, ledger_.Settle(picture));
      if (!shown) return absl::OkStatus();
      RecordUse("nvdec");
      return delivery = sink(std::move(picture.frame));
    };
    absl::Status trouble =
        packet != nullptr ? DecodeOnGpu(*packet, bare.get(), coded, deliver) : FlushGpu(deliver);
    RETURN_IF_ERROR(delivery);
    if (!absl::IsDataLoss(trouble) && !absl::IsUnimplemented(trouble) &&
        !Is(trouble, kDeviceError)) {
      return trouble;
    }
    RETURN_IF_ERROR(FallBack(trouble, sink));
    return packet != nullptr ? absl::OkStatus() : DecodeInSoftware(nullptr, sink);
  }

 private:
  absl::Status DecodeOnGpu(const AVPacket& packet, const AVPacket* bare,
                           const media::CodedPicture& coded,
                           const nvidia::NvdecDecoder::Sink& sink) {
    const bool starts =
        !nvdec_ && (coded.begins_gop || (bare != nullptr && media::IsKeyframe(packet)));
    if (starts) ledger_.Clear();
    if (bare == nullptr || !(nvdec_ || (starts && coded.begins_gop))) {
      ledger_.Keep(packet);
      if (nvdec_) return absl::DataLossError("the video is damaged");
      // libavcodec knows when a gradual refresh is complete, and shows nothing before that.
      if (starts) return absl::DataLossError("the video does not begin with a whole picture");
      return CountPacket();
    }
    const nvidia::NvdecPacket given = ledger_.Add(packet, *bare, coded);
    if (starts) {
      ASSIGN_OR_RETURN(nvdec_, nvidia::NvdecDecoder::Open(gpu_queue_, parameters_, low_latency_));
    }
    if (coded.shows_picture) RETURN_IF_ERROR(CountPacket());
    if (ledger_.IsOverfull()) return Error(nvidia::kPicturesAmiss, "NVDEC lost a picture");
    return nvdec_->Decode(given, sink);
  }

  absl::Status FlushGpu(const nvidia::NvdecDecoder::Sink& sink) {
    if (nvdec_) RETURN_IF_ERROR(nvdec_->Flush(sink));
    return any_picture_ ? ledger_.CheckNothingIsOwed() : NoPictures();
  }

  absl::Status CountPacket() {
    return ++packets_without_a_picture_ > kMostPacketsWithoutAPicture ? NoPictures()
                                                                      : absl::OkStatus();
  }

  static absl::Status NoPictures() {
    return absl::UnimplementedError("NVDEC finds no pictures in the stream");
  }

  absl::Status FallBack(const absl::Status& trouble, const stage::FrameSink& sink) {
    // Software conceals damage better, and cannot show what an earlier job left in a surface.
    may_return_ = absl::IsDataLoss(trouble);
    notes_.Add(absl::StrCat(used_.empty() && !may_return_ ? "decoded" : "partly decoded",
                            " in software: ", trouble.message()));
    nvdec_.reset();
    packets_without_a_picture_ = 0;
    const absl::StatusOr<std::vector<media::PacketPtr>> replay = ledger_.TakeForReplay();
    if (!replay.ok()) {
      BlameDriver(trouble);
      return Error(kCannotReplay,
                   absl::StrCat(trouble.message(), ", and ", replay.status().message()));
    }
    ASSIGN_OR_RETURN(software_, open_software_());
    bool flagged = false;
    for (const media::PacketPtr& packet : *replay) {
      RETURN_IF_ERROR(tracker_.Step());
      RETURN_IF_ERROR(DecodeInSoftware(packet.get(), sink));
      flagged = flagged || media::IsCorrupt(*packet);
    }
    // No decoder can be blamed for what it makes of a damaged stream.
    if (!flagged && software_->damaged_packets() == 0) BlameDriver(trouble);
    return absl::OkStatus();
  }

  void BlameDriver(const absl::Status& trouble) {
    const bool amiss = Is(trouble, nvidia::kPicturesAmiss);
    if (!amiss && !Is(trouble, kDeviceError)) return;
    if (amiss && ++times_amiss_ == kMostTimesAmiss) may_return_ = false;
    gpu_queue_.gpu().ReportFault(
        {amiss ? nvidia::DriverFault::kDecoderPictures : nvidia::DriverFault::kDecoderError,
         absl::StrCat(avcodec_get_name(parameters_.codec_id), ": ", trouble.message())});
  }

  absl::Status DecodeInSoftware(const AVPacket* packet, const stage::FrameSink& sink) {
    return software_->Decode(packet, [&](stage::Frame frame) {
      RecordUse(software_->name());
      return sink(std::move(frame));
    });
  }

  void RecordUse(const std::string& decoder) {
    if (std::ranges::count(used_, decoder) == 0) used_.push_back(decoder);
  }

  nvidia::GpuQueue& gpu_queue_;
  const AVCodecParameters& parameters_;
  bool low_latency_;
  DecoderOpener open_software_;
  media::ElementaryStreamFilter filter_;
  media::FrameHeaderParser reader_;
  PacketLedger ledger_;
  media::ProgressTracker& tracker_;
  plan::Notes& notes_;
  // At most one is set. NVDEC is opened at the first keyframe.
  std::unique_ptr<nvidia::NvdecDecoder> nvdec_;
  std::unique_ptr<stage::Decoder> software_;
  // Software is only bridging a gap, until the next closed GOP.
  bool may_return_ = false;
  int times_amiss_ = 0;
  bool any_picture_ = false;
  int packets_without_a_picture_ = 0;
  int64_t earlier_damage_ = 0;
  std::vector<std::string> used_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<stage::Decoder>> OpenHardwareDecoder(
    nvidia::GpuQueue& gpu_queue, const AVStream& stream, bool has_timestamps, bool low_latency,
    DecoderOpener open_software, media::ProgressTracker& tracker, plan::Notes& notes) {
  ASSIGN_OR_RETURN(media::ElementaryStreamFilter filter,
                   media::ElementaryStreamFilter::Create(*stream.codecpar));
  return std::make_unique<HardwareDecoder>(gpu_queue, stream, has_timestamps, low_latency,
                                           std::move(open_software), std::move(filter), tracker,
                                           notes);
}

}  // namespace transcoded::chain
