#include "codec/media/packet_filter.h"

#include <algorithm>

#include "base/status_macros.h"

namespace transcoded::media {
namespace {

const char* FilterFor(AVCodecID codec) {
  switch (codec) {
    case AV_CODEC_ID_H264:
      return "h264_mp4toannexb";
    case AV_CODEC_ID_HEVC:
      return "hevc_mp4toannexb";
    case AV_CODEC_ID_MPEG4:
      return "mpeg4_unpack_bframes";
    default:
      return "null";
  }
}

// Other codecs repeat their headers in every keyframe.
bool HasStartCodeHeaders(AVCodecID codec) {
  return codec == AV_CODEC_ID_H264 || codec == AV_CODEC_ID_HEVC || codec == AV_CODEC_ID_MPEG4 ||
         codec == AV_CODEC_ID_MPEG1VIDEO || codec == AV_CODEC_ID_MPEG2VIDEO ||
         codec == AV_CODEC_ID_VC1;
}

// WMV and Matroska leave out the start code of a packet that begins with its frame.
bool LacksVc1StartCode(const AVCodecParameters& parameters, const AVPacket& packet) {
  return parameters.codec_id == AV_CODEC_ID_VC1 &&
         !(packet.size > 3 && packet.data[0] == 0 && packet.data[1] == 0 && packet.data[2] == 1);
}

}  // namespace

absl::StatusOr<ElementaryStreamFilter> ElementaryStreamFilter::Create(
    const AVCodecParameters& parameters) {
  AVBSFContext* context = nullptr;
  RETURN_IF_ERROR(CheckAv(av_bsf_list_parse_str(FilterFor(parameters.codec_id), &context),
                          "creating a bitstream filter"));
  ElementaryStreamFilter filter;
  filter.filter_.reset(context);
  RETURN_IF_ERROR(
      CheckAv(avcodec_parameters_copy(context->par_in, &parameters), "copying parameters"));
  RETURN_IF_ERROR(CheckAv(av_bsf_init(context), "the video's header is damaged", kBadInput));
  return filter;
}

absl::StatusOr<PacketPtr> ElementaryStreamFilter::Apply(const AVPacket& packet) {
  // An MP4 made by joining files can change its header between two packets.
  if (const Bytes header = NewHeaderOf(packet); !header.empty()) {
    ASSIGN_OR_RETURN(const ParametersPtr changed, CopyParameters(*filter_->par_in));
    SetExtradata(*changed, header);
    ASSIGN_OR_RETURN(*this, Create(*changed));
  }
  PacketPtr result = ClonePacket(packet);
  if (av_bsf_send_packet(filter_.get(), result.get()) < 0 ||
      av_bsf_receive_packet(filter_.get(), result.get()) < 0) {
    return nullptr;
  }
  const AVCodecParameters& output = *filter_->par_out;
  std::vector<uint8_t> joined;
  if (std::exchange(needs_headers_, false) && HasStartCodeHeaders(output.codec_id)) {
    // WMV has a byte of its own before the first start code.
    uint8_t* end = output.extradata + output.extradata_size;
    joined.assign(std::find(output.extradata, end, 0), end);
  }
  if (LacksVc1StartCode(output, *result)) joined.insert(joined.end(), {0, 0, 1, 0x0D});
  if (joined.empty()) return result;
  joined.insert(joined.end(), result->data, result->data + result->size);
  return WithBytes(*result, joined);
}

}  // namespace transcoded::media
