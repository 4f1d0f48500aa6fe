#include "codec/pipeline/hardware_decoder.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "codec/media/bitstream.h"
#include "codec/media/packet_filter.h"
#include "codec/nvidia/nvidia_stages.h"
#include "codec/pipeline/packet_ledger.h"

namespace transcoded {
namespace {

// More than any reordering, or any wait for a first keyframe, explains.
constexpr int kMostPacketsWithoutAPicture = 600;

class HardwareDecoder final : public Decoder {
 public:
  HardwareDecoder(DecoderOpener open_nvdec, DecoderOpener open_software, const AVStream& stream,
                  bool has_timestamps, ElementaryStreamFilter filter, Monitor& monitor,
                  Notes& notes)
      : open_nvdec_(std::move(open_nvdec)),
        open_software_(std::move(open_software)),
        codec_(stream.codecpar->codec_id),
        filter_(std::move(filter)),
        ledger_(stream, has_timestamps),
        monitor_(monitor),
        notes_(notes) {}

  std::string name() const override { return absl::StrJoin(used_, "+"); }
  int64_t damaged_packets() const override {
    return earlier_damage_ + (software_ ? software_->damaged_packets() : 0);
  }

  absl::Status Decode(const AVPacket* packet, const FrameSink& sink) override {
    PacketPtr bare;
    if (packet != nullptr && (!software_ || may_return_)) {
      ASSIGN_OR_RETURN(bare, filter_.Apply(*packet));
    }
    if (software_ && bare && IsCleanStart(codec_, BytesOf(*bare))) {
      RETURN_IF_ERROR(DecodeInSoftware(nullptr, sink));
      earlier_damage_ = damaged_packets();
      software_.reset();
    }
    if (software_) return DecodeInSoftware(packet, sink);

    // Only NVDEC's own trouble is a reason to fall back; the sink's ends the job.
    absl::Status delivery;
    absl::Status trouble = DecodeOnGpu(packet, bare.get(), [&](Frame frame) {
      if (frame.info().damaged && ledger_.IsShown(frame.info().pts)) {
        return absl::DataLossError("the video is damaged");
      }
      return delivery = Deliver(std::move(frame), sink);
    });
    RETURN_IF_ERROR(delivery);
    if (!absl::IsDataLoss(trouble) && !absl::IsUnimplemented(trouble) &&
        !Is(trouble, kDeviceError)) {
      return trouble;
    }
    RETURN_IF_ERROR(FallBack(trouble, sink));
    return packet != nullptr ? absl::OkStatus() : DecodeInSoftware(nullptr, sink);
  }

 private:
  absl::Status DecodeOnGpu(const AVPacket* packet, AVPacket* bare, const FrameSink& sink) {
    if (packet == nullptr) {
      if (nvdec_) RETURN_IF_ERROR(nvdec_->Decode(nullptr, sink));
      return any_picture_ ? absl::OkStatus() : NoPictures();
    }
    const bool starts = !nvdec_ && bare != nullptr && IsKeyframe(*packet);
    if (starts) ledger_.Clear();
    const bool given = (nvdec_ || starts) && bare != nullptr;
    const int64_t number = ledger_.Add(*packet, given ? bare : nullptr);
    if (starts) {
      ASSIGN_OR_RETURN(nvdec_, open_nvdec_());
    }
    if (++packets_without_a_picture_ > kMostPacketsWithoutAPicture) return NoPictures();
    if (nvdec_ && bare == nullptr) return absl::DataLossError("the video is damaged");
    if (!given) return absl::OkStatus();
    bare->pts = number;
    return nvdec_->Decode(bare, sink);
  }

  static absl::Status NoPictures() {
    return absl::UnimplementedError("NVDEC finds no pictures in the stream");
  }

  absl::Status Deliver(Frame frame, const FrameSink& sink) {
    any_picture_ = true;
    packets_without_a_picture_ = 0;
    const bool shown = ledger_.IsShown(frame.info().pts);
    ledger_.Deliver(frame.info());
    if (!shown) return absl::OkStatus();
    RecordUse(*nvdec_);
    return sink(std::move(frame));
  }

  absl::Status FallBack(const absl::Status& trouble, const FrameSink& sink) {
    // Software conceals damage better, and cannot show what an earlier job left in a surface.
    may_return_ = absl::IsDataLoss(trouble);
    notes_.Add(absl::StrCat(used_.empty() ? "decoded" : "partly decoded",
                            " in software: ", trouble.message()));
    nvdec_.reset();
    packets_without_a_picture_ = 0;
    ASSIGN_OR_RETURN(software_, open_software_());
    for (const PacketPtr& packet : ledger_.TakeForReplay()) {
      RETURN_IF_ERROR(monitor_.Step());
      RETURN_IF_ERROR(DecodeInSoftware(packet.get(), sink));
    }
    return absl::OkStatus();
  }

  absl::Status DecodeInSoftware(const AVPacket* packet, const FrameSink& sink) {
    return software_->Decode(packet, [&](Frame frame) {
      RecordUse(*software_);
      return sink(std::move(frame));
    });
  }

  void RecordUse(const Decoder& decoder) {
    if (std::find(used_.begin(), used_.end(), decoder.name()) == used_.end()) {
      used_.push_back(decoder.name());
    }
  }

  DecoderOpener open_nvdec_;
  DecoderOpener open_software_;
  AVCodecID codec_;
  ElementaryStreamFilter filter_;
  PacketLedger ledger_;
  Monitor& monitor_;
  Notes& notes_;
  // At most one is set. NVDEC is opened at the first keyframe.
  std::unique_ptr<Decoder> nvdec_;
  std::unique_ptr<Decoder> software_;
  // Software is only bridging some damage.
  bool may_return_ = false;
  bool any_picture_ = false;
  int packets_without_a_picture_ = 0;
  int64_t earlier_damage_ = 0;
  std::vector<std::string> used_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Decoder>> OpenHardwareDecoder(Lane& lane, const AVStream& stream,
                                                             bool has_timestamps, bool low_latency,
                                                             DecoderOpener open_software,
                                                             Monitor& monitor, Notes& notes) {
  ASSIGN_OR_RETURN(ElementaryStreamFilter filter, ElementaryStreamFilter::Create(*stream.codecpar));
  const auto open_nvdec = [&lane, &stream, low_latency] {
    return OpenNvdecDecoder(lane, *stream.codecpar, low_latency);
  };
  return std::make_unique<HardwareDecoder>(open_nvdec, std::move(open_software), stream,
                                           has_timestamps, std::move(filter), monitor, notes);
}

}  // namespace transcoded
