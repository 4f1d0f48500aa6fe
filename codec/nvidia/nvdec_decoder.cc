#include "codec/nvidia/nvdec_decoder.h"

#include <algorithm>
#include <array>
#include <deque>

#include "absl/strings/str_cat.h"
#include "codec/media/vp9.h"
#include "codec/nvidia/packet_matcher.h"
#include "codec/nvidia/surface_copier.h"

namespace transcoded::nvidia {
namespace {

// Pictures decoded ahead of the one being shown, which keeps the engine busy meanwhile.
constexpr int kDisplayDelay = 4;

// Whether an H.264 picture's top field is first, where its order counts say. The parser's own
// answer is often wrong.
std::optional<bool> FieldOrderOf(const CUVIDPICPARAMS& picture) {
  if (picture.field_pic_flag != 0) return picture.bottom_field_flag == 0;
  const auto& order = picture.CodecSpecific.h264.CurrFieldOrderCnt;
  return order[0] != order[1] ? std::optional(order[0] < order[1]) : std::nullopt;
}

absl::Status Amiss(absl::string_view message) { return Error(kPicturesAmiss, message); }

// The parser calls back from inside cuvidParseVideoData, to have a picture decoded into a surface,
// and later to have a surface shown.
//
// In a codec that reorders its packets, a surface belongs to the packet that was decoded into it,
// and the parser delays the showing. In the others, whatever is shown during a packet's call
// belongs to that packet, so the parser must not delay anything, and `due_` does instead.
class ParsingDecoder final : public NvdecDecoder {
 public:
  ParsingDecoder(GpuQueue& gpu_queue, AVCodecID codec, cudaVideoCodec format, int display_delay)
      : gpu_queue_(gpu_queue),
        codec_(codec),
        format_(format),
        reorders_(media::ReordersPackets(codec)),
        display_delay_(display_delay),
        hints_(display_delay == 0),
        copier_(gpu_queue) {}

  ~ParsingDecoder() override {
    parser_ = {};
    // A decoder that failed, or was stopped with pictures in flight, is not handed on.
    if (copier_.Unmap().ok() && finished_ && session_) {
      NvdecSession::Release(gpu_queue_.gpu(), std::move(session_));
    }
  }

  absl::Status CreateParser() {
    CUVIDPARSERPARAMS setup{};
    setup.CodecType = format_;
    // The sequence callback gives the real number.
    setup.ulMaxNumDecodeSurfaces = 1;
    setup.ulErrorThreshold = 100;
    setup.ulMaxDisplayDelay = reorders_ ? display_delay_ : 0;
    setup.pUserData = this;
    setup.pfnSequenceCallback = [](void* self, CUVIDEOFORMAT* format) {
      return Guard(self, &ParsingDecoder::BeginSequence, *format) != 0
                 ? static_cast<ParsingDecoder*>(self)->session_->surfaces()
                 : 0;
    };
    setup.pfnDecodePicture = [](void* self, CUVIDPICPARAMS* picture) {
      return Guard(self, &ParsingDecoder::DecodePicture, *picture);
    };
    setup.pfnDisplayPicture = [](void* self, CUVIDPARSERDISPINFO* picture) {
      return Guard(self, &ParsingDecoder::ShowPicture, *picture);
    };
    ASSIGN_OR_RETURN(parser_,
                     CudaOwned<CUvideoparser>::Make(gpu_queue_.context(), Cuvid().destroy_parser,
                                                    Cuvid().create_parser, &setup));
    return absl::OkStatus();
  }

  absl::Status Decode(const NvdecPacket& packet, const Sink& sink) override {
    RETURN_IF_ERROR(gpu_queue_.gpu().CheckStillOn(features_));
    if (packet.coded.rare_tool) {
      return absl::UnimplementedError(absl::StrCat("NVDEC does not decode ",
                                                   avcodec_get_name(codec_), " with ",
                                                   std::string(*packet.coded.rare_tool)));
    }
    current_ = {packet.number, packet.coded.begins_gop};
    if (packet.coded.size && (packet.coded.begins_gop || !stated_size_)) {
      stated_size_ = packet.coded.size;
    }
    if (reorders_) matcher_.Add(packet.number, packet.bare, packet.decodable);
    absl::Status status =
        codec_ == AV_CODEC_ID_VP9 ? ParseVp9(media::BytesOf(packet.bare)) : Parse(DataOf(packet));
    // No picture would be missed for a hidden one, but those that refer to it would be wrong.
    if (status.ok() && current_.decoded < packet.coded.coded_frames) {
      status = Amiss("NVDEC passed over a picture");
    }
    if (status.ok()) status = CopyDue(reorders_ ? 0 : display_delay_);
    return PassOn(status, sink);
  }

  absl::Status Flush(const Sink& sink) override {
    absl::Status status = Parse({.flags = CUVID_PKT_ENDOFSTREAM});
    if (status.ok()) status = CopyDue(0);
    RETURN_IF_ERROR(PassOn(status, sink));
    finished_ = true;
    gpu_queue_.gpu().ReportDecoding(false);
    return absl::OkStatus();
  }

 private:
  // The packet that is being parsed.
  struct Current {
    int64_t number = 0;
    bool begins_gop = false;
    int decoded = 0;
    std::optional<int> last_decoded;
    bool shown = false;
  };

  // What was last decoded into a surface.
  struct Content {
    int64_t packet = 0;
    int64_t second_field_packet = 0;
    std::optional<bool> top_field_first;
    // False once the decoder has changed its size.
    bool mappable = true;
  };

  // A surface that is to be shown, and has not been copied out yet.
  struct Showing {
    CUVIDPARSERDISPINFO display;
    Content content;
  };

  // A status cannot pass through the driver, so the first failure is kept here.
  template <class Argument>
  static int Guard(void* self, absl::Status (ParsingDecoder::*callback)(Argument&),
                   Argument& argument) {
    auto& decoder = *static_cast<ParsingDecoder*>(self);
    if (decoder.trouble_.ok()) decoder.trouble_ = (decoder.*callback)(argument);
    return decoder.trouble_.ok() ? 1 : 0;
  }

  CUVIDSOURCEDATAPACKET DataOf(const NvdecPacket& packet) {
    CUVIDSOURCEDATAPACKET data{.flags = packet.stamp ? tcu_ulong{CUVID_PKT_TIMESTAMP} : 0,
                               .payload_size = static_cast<tcu_ulong>(packet.bare.size),
                               .payload = packet.bare.data,
                               .timestamp = packet.stamp.value_or(0)};
    // Without the hint the parser waits for the next packet. With it, the parser keeps only the
    // first picture, and that counts one left waiting. So once a packet goes without, all must.
    if (!packet.coded.shows_picture) return data;
    hints_ = hints_ && packet.coded.one_frame && !media::IsCorrupt(packet.bare);
    if (hints_) data.flags |= CUVID_PKT_ENDOFPICTURE;
    return data;
  }

  absl::Status Parse(CUVIDSOURCEDATAPACKET data) {
    const absl::Status parsed = gpu_queue_.context().Call(Cuvid().parse, parser_.get(), &data);
    if (trouble_.ok() && Is(parsed, kDeviceError)) {
      trouble_ = absl::UnimplementedError("NVDEC's parser refused the stream");
    }
    trouble_.Update(parsed);
    return trouble_;
  }

  // The parser ignores a frame that only shows an earlier picture, and takes one inside a
  // superframe for a picture to decode. So it is given the other frames one by one, and those are
  // shown here.
  absl::Status ParseVp9(media::Bytes packet) {
    absl::Status damaged = absl::DataLossError("the video is damaged");
    const std::vector<media::Bytes> frames = media::SplitVp9Superframe(packet);
    if (frames.empty()) return damaged;
    for (const media::Bytes frame : frames) {
      const std::optional<media::Vp9Header> header = media::ReadVp9Header(frame);
      if (!header) return damaged;
      if (header->existing_slot) {
        const std::optional<int> surface = vp9_references_[*header->existing_slot];
        if (!surface) return damaged;
        RETURN_IF_ERROR(QueueShowing({.picture_index = *surface, .progressive_frame = 1}));
        continue;
      }
      current_.last_decoded.reset();
      RETURN_IF_ERROR(Parse({.payload_size = frame.size(), .payload = frame.data()}));
      if (!current_.last_decoded) return Amiss("NVDEC passed over a picture");
      for (int slot = 0; slot < media::kVp9ReferenceSlots; ++slot) {
        if ((header->refreshed_slots >> slot & 1) != 0)
          vp9_references_[slot] = current_.last_decoded;
      }
    }
    return absl::OkStatus();
  }

  absl::Status PassOn(const absl::Status& status, const Sink& sink) {
    if (Is(status, kDeviceError)) gpu_queue_.gpu().ReportDecoding(true);
    if (Is(status, kPicturesAmiss)) return status;
    for (NvdecPicture& picture : std::exchange(copied_, {})) {
      RETURN_IF_ERROR(sink(std::move(picture)));
    }
    return status;
  }

  absl::Status BeginSequence(CUVIDEOFORMAT& format) {
    RETURN_IF_ERROR(CopyDue(0));
    RETURN_IF_ERROR(copier_.Unmap());
    ASSIGN_OR_RETURN(NvdecSequence sequence,
                     ReadNvdecSequence(format, avcodec_get_name(codec_), stated_size_,
                                       display_delay_, gpu_queue_.gpu().nvdec()));
    const bool reusable = session_ && session_->CanBecome(sequence.shape);
    for (std::optional<Content>& content : surfaces_) {
      if (content && (!reusable || sequence.shape.coded != session_->coded() ||
                      sequence.visible != sequence_.visible)) {
        content->mappable = false;
      }
    }
    if (reusable) {
      RETURN_IF_ERROR(session_->Become(sequence.shape));
    } else if (session_ && !reorders_ && !current_.begins_gop) {
      // A new decoder would lack the pictures that this one refers to.
      return absl::UnimplementedError("the video grows between two keyframes");
    } else {
      if (session_) NvdecSession::Release(gpu_queue_.gpu(), std::move(session_));
      ASSIGN_OR_RETURN(session_, NvdecSession::Acquire(gpu_queue_.gpu(), sequence.shape));
    }
    sequence_ = std::move(sequence);
    features_ = {
        FeatureName(Feature::kDecoding, avcodec_get_name(codec_)),
        FeatureName(Feature::kDecoding, avcodec_get_name(codec_), sequence_.shape.bit_depth)};
    return absl::OkStatus();
  }

  absl::Status CheckSurface(int surface) const {
    if (!session_) return absl::UnimplementedError("a picture came before its sequence header");
    if (surface >= 0 && surface < session_->surfaces()) return absl::OkStatus();
    return Amiss("NVDEC named a surface that it does not have");
  }

  absl::Status DecodePicture(CUVIDPICPARAMS& picture) {
    const int surface = picture.CurrPicIdx;
    RETURN_IF_ERROR(CheckSurface(surface));
    RETURN_IF_ERROR(CopyDueFrom(surface));
    // With film grain, the picture without it goes to a second surface.
    if (codec_ == AV_CODEC_ID_AV1)
      RETURN_IF_ERROR(CopyDueFrom(picture.CodecSpecific.av1.decodePicIdx));

    const absl::StatusOr<int64_t> packet = reorders_ ? matcher_.Match(picture) : current_.number;
    if (!packet.ok()) return Amiss(packet.status().message());
    std::optional<Content>& content = surfaces_[surface];
    if (picture.second_field != 0 && content) {
      content->second_field_packet = *packet;
    } else {
      content = {*packet, *packet,
                 codec_ == AV_CODEC_ID_H264 ? FieldOrderOf(picture) : std::nullopt};
    }
    ++current_.decoded;
    current_.last_decoded = surface;
    if (IsMpeg1Or2(format_)) picture.PicWidthInMbs = session_->coded().width / kMacroblockSide;
    return gpu_queue_.context().Call(Cuvid().decode_picture, session_->handle(), &picture);
  }

  absl::Status ShowPicture(CUVIDPARSERDISPINFO& display) {
    // Only AV1's parser shows earlier pictures again.
    if (!reorders_ && codec_ != AV_CODEC_ID_AV1 && display.picture_index != current_.last_decoded) {
      return Amiss("NVDEC showed a picture out of turn");
    }
    RETURN_IF_ERROR(QueueShowing(display));
    return reorders_ ? CopyDue(0) : absl::OkStatus();
  }

  absl::Status QueueShowing(const CUVIDPARSERDISPINFO& display) {
    RETURN_IF_ERROR(CheckSurface(display.picture_index));
    std::optional<Content> content = surfaces_[display.picture_index];
    if (!content) return Amiss("NVDEC showed a picture that it never decoded");
    if (!content->mappable) {
      return absl::UnimplementedError("the video shows a picture from before a change of size");
    }
    if (!reorders_) {
      if (std::exchange(current_.shown, true)) return Amiss("NVDEC showed a picture twice");
      content->packet = content->second_field_packet = current_.number;
    }
    due_.push_back({display, *content});
    return absl::OkStatus();
  }

  // Before the parser uses the surface again.
  absl::Status CopyDueFrom(int surface) {
    const auto last = std::find_if(due_.rbegin(), due_.rend(), [&](const Showing& showing) {
      return showing.display.picture_index == surface;
    });
    return CopyDue(last - due_.rbegin());
  }

  // All but the newest `leave`.
  absl::Status CopyDue(size_t leave) {
    for (; due_.size() > leave; due_.pop_front()) {
      const auto& [display, content] = due_.front();
      ASSIGN_OR_RETURN(stage::Frame frame,
                       copier_.Copy(*session_, sequence_, display.picture_index));
      frame.info().interlaced = display.progressive_frame == 0;
      frame.info().top_field_first = content.top_field_first.value_or(display.top_field_first != 0);
      copied_.push_back(
          {std::move(frame), content.packet, content.second_field_packet, display.timestamp});
    }
    return absl::OkStatus();
  }

  GpuQueue& gpu_queue_;
  const AVCodecID codec_;
  const cudaVideoCodec format_;
  const bool reorders_;
  const int display_delay_;
  // Whether the parser is told where each picture ends.
  bool hints_;
  std::unique_ptr<NvdecSession> session_;
  CudaOwned<CUvideoparser> parser_;
  SurfaceCopier copier_;
  PacketMatcher matcher_;
  // That of the latest keyframe.
  std::optional<plan::Size> stated_size_;
  NvdecSequence sequence_;
  std::vector<std::string> features_;
  Current current_;
  std::array<std::optional<Content>, kMostNvdecSurfaces> surfaces_;
  // The surface in each slot.
  std::array<std::optional<int>, media::kVp9ReferenceSlots> vp9_references_;
  // At most the display delay, and one more.
  std::deque<Showing> due_;
  // From one packet: at most a full picture buffer.
  std::vector<NvdecPicture> copied_;
  absl::Status trouble_;
  bool finished_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<NvdecDecoder>> NvdecDecoder::Open(
    GpuQueue& gpu_queue, const AVCodecParameters& parameters, bool low_latency) {
  const std::string name = avcodec_get_name(parameters.codec_id);
  const std::optional<cudaVideoCodec> format = NvdecCodecOf(name);
  if (!format ||
      std::ranges::count(gpu_queue.gpu().nvdec().formats, name, &CodecSupport::codec) == 0) {
    return absl::UnimplementedError("this GPU does not decode " + name);
  }
  auto decoder = std::make_unique<ParsingDecoder>(gpu_queue, parameters.codec_id, *format,
                                                  low_latency ? 0 : kDisplayDelay);
  RETURN_IF_ERROR(decoder->CreateParser());
  return decoder;
}

}  // namespace transcoded::nvidia
