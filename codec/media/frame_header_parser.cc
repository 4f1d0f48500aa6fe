#include "codec/media/frame_header_parser.h"

#include <algorithm>
#include <array>

#include "codec/media/bit_reader.h"
#include "codec/media/bitstream.h"
#include "codec/media/mpeg4.h"
#include "codec/media/vp9.h"

namespace transcoded::media {
namespace {

constexpr uint8_t kMpegPicture = 0x00;
constexpr uint8_t kVc1Frame = 0x0D;
constexpr uint8_t kVc1Sequence = 0x0F;

CodedPicture InOrder(bool shown, bool keyframe) {
  return {.shows_picture = shown, .begins_gop = keyframe, .closed_gop = keyframe};
}

CodedPicture ReadVp8(Bytes packet) {
  constexpr size_t kKeyframeHeaderBytes = 10;
  CodedPicture picture = InOrder((packet[0] & 0x10) != 0, (packet[0] & 1) == 0);
  picture.coded_frames = 1;
  if (picture.begins_gop && packet.size() >= kKeyframeHeaderBytes) {
    const auto side = [&](int at) { return packet[at] | (packet[at + 1] & 0x3F) << 8; };
    picture.size = {side(6), side(8)};
  }
  return picture;
}

CodedPicture ReadVp9(Bytes packet) {
  std::vector<Vp9Header> headers;
  for (const Bytes frame : SplitVp9Superframe(packet)) {
    headers.push_back(ReadVp9Header(frame).value_or(Vp9Header{}));
  }
  return InOrder(std::ranges::any_of(headers, &Vp9Header::shown),
                 !headers.empty() && headers.front().keyframe);
}

// A frame's header begins with show_existing_frame, two bits of frame_type, and show_frame.
CodedPicture ReadAv1(Bytes packet) {
  constexpr int kShownKeyframe = 0b0001;
  constexpr int kShowExisting = 0b1000;
  constexpr int kShownInEitherWay = 0b1001;
  std::vector<int> starts;
  for (const Obu& unit : SplitObus(packet)) {
    if ((unit.type == Obu::kFrame || unit.type == Obu::kFrameHeader) && !unit.payload.empty()) {
      starts.push_back(unit.payload[0] >> 4);
    }
  }
  CodedPicture picture =
      InOrder(std::ranges::any_of(starts, [](int bits) { return bits & kShownInEitherWay; }),
              !starts.empty() && starts.front() == kShownKeyframe);
  picture.coded_frames = static_cast<int>(
      std::ranges::count_if(starts, [](int bits) { return bits < kShowExisting; }));
  return picture;
}

bool HoldsPicture(AVCodecID codec, Bytes unit) {
  if (codec == AV_CODEC_ID_H264 || codec == AV_CODEC_ID_HEVC) return IsSlice(codec, unit);
  if (codec == AV_CODEC_ID_MPEG4) return IsCodedMpeg4Picture(unit);
  return unit[0] == (codec == AV_CODEC_ID_VC1 ? kVc1Frame : kMpegPicture);
}

// libavcodec's parser loses its place at a frame of a few bytes, which a skipped one is.
AVPictureType ReadVc1Type(const std::vector<Bytes>& units, bool& interlaced) {
  constexpr int kBitsBeforeInterlace = 41;
  constexpr AVPictureType kI = AV_PICTURE_TYPE_I;
  constexpr AVPictureType kP = AV_PICTURE_TYPE_P;
  constexpr AVPictureType kB = AV_PICTURE_TYPE_B;
  for (const Bytes unit : units) {
    BitReader bits(unit.subspan(1));
    if (unit[0] == kVc1Sequence) {
      bits.Skip(kBitsBeforeInterlace);
      interlaced = bits.Flag();
    }
    if (unit[0] != kVc1Frame) continue;
    const bool two_fields = interlaced && bits.Read(1) == 1 && bits.Flag();
    if (two_fields) return std::array{kI, kP, kB, kB}[bits.Read(2)];
    size_t ones = 0;
    while (ones < 4 && bits.Flag()) ++ones;
    return std::array{kP, kB, kI, kB, kP}[ones];
  }
  return AV_PICTURE_TYPE_NONE;
}

// In H.264 and HEVC alike, the bit after the NAL unit's header marks a picture's first slice.
bool BeginsPicture(AVCodecID codec, Bytes unit) {
  const size_t header = codec == AV_CODEC_ID_HEVC ? 2 : 1;
  return IsSlice(codec, unit) && unit.size() > header && (unit[header] & 0x80) != 0;
}

}  // namespace

bool ReordersPackets(AVCodecID codec) {
  return codec != AV_CODEC_ID_VP8 && codec != AV_CODEC_ID_VP9 && codec != AV_CODEC_ID_AV1 &&
         codec != AV_CODEC_ID_MJPEG;
}

FrameHeaderParser::FrameHeaderParser(AVCodecID codec)
    : codec_(codec),
      parser_(ReordersPackets(codec) ? av_parser_init(codec) : nullptr),
      context_(Allocated(avcodec_alloc_context3(nullptr))) {
  if (parser_) parser_->flags |= PARSER_FLAG_COMPLETE_FRAMES;
  context_->codec_type = AVMEDIA_TYPE_VIDEO;
  context_->codec_id = codec;
}

CodedPicture FrameHeaderParser::Read(const AVPacket& bare) {
  if (bare.size == 0) return {};
  ++packets_;
  const Bytes bytes = BytesOf(bare);
  CodedPicture picture = parser_                     ? ReadWithParser(bare)
                         : codec_ == AV_CODEC_ID_VP8 ? ReadVp8(bytes)
                         : codec_ == AV_CODEC_ID_VP9 ? ReadVp9(bytes)
                         : codec_ == AV_CODEC_ID_AV1 ? ReadAv1(bytes)
                                                     : InOrder(true, IsKeyframe(bare));
  if (picture.begins_gop) ++gops_;
  picture.order.gop = gops_;
  if (!parser_) picture.order.position = packets_;
  return picture;
}

CodedPicture FrameHeaderParser::ReadWithParser(const AVPacket& bare) {
  uint8_t* unused = nullptr;
  int unused_size = 0;
  const bool parsed =
      av_parser_parse2(parser_.get(), context_.get(), &unused, &unused_size, bare.data, bare.size,
                       AV_NOPTS_VALUE, AV_NOPTS_VALUE, 0) >= 0;
  const Bytes bytes = BytesOf(bare);
  const std::vector<Bytes> units = SplitAtStartCodes(bytes);
  CodedPicture picture;
  for (const Bytes unit : units) {
    picture.shows_picture = picture.shows_picture || HoldsPicture(codec_, unit);
    if (codec_ == AV_CODEC_ID_MPEG4 && !picture.rare_tool) picture.rare_tool = RareMpeg4Tool(unit);
  }
  const int type =
      codec_ == AV_CODEC_ID_VC1 ? ReadVc1Type(units, vc1_interlaced_) : parser_->pict_type;
  if (!parsed || !picture.shows_picture) return picture;

  if (codec_ == AV_CODEC_ID_H264 || codec_ == AV_CODEC_ID_HEVC) {
    // H.264 also has keyframes that only begin a gradual refresh.
    picture.begins_gop =
        parser_->key_frame == 1 && (codec_ == AV_CODEC_ID_HEVC || IsH264IntraPicture(bytes));
    picture.closed_gop = picture.begins_gop && IsCleanStart(codec_, bytes);
    picture.one_frame =
        (codec_ == AV_CODEC_ID_HEVC || parser_->picture_structure == AV_PICTURE_STRUCTURE_FRAME) &&
        std::ranges::count_if(units, [this](Bytes unit) { return BeginsPicture(codec_, unit); }) ==
            1;
    picture.order.position = parser_->output_picture_number;
    if (const int structure = parser_->picture_structure; codec_ == AV_CODEC_ID_HEVC) {
      if (structure == AV_PICTURE_STRUCTURE_TOP_FIELD) picture.lone_field = Parity::kTop;
      if (structure == AV_PICTURE_STRUCTURE_BOTTOM_FIELD) picture.lone_field = Parity::kBottom;
    }
    if (parser_->width > 0 && parser_->height > 0) picture.size = {parser_->width, parser_->height};
    return picture;
  }
  // In the older codecs an I- or P-frame is shown after the B-frames that follow it.
  constexpr int64_t kRoomForBFrames = 1 << 16;
  if (type != AV_PICTURE_TYPE_B) latest_anchor_ = packets_;
  const int64_t b_frames = packets_ - latest_anchor_;
  picture.order.position =
      latest_anchor_ * kRoomForBFrames + (b_frames > 0 ? b_frames - kRoomForBFrames : 0);
  picture.begins_gop = IsKeyframe(bare) && type == AV_PICTURE_TYPE_I;
  picture.closed_gop = picture.begins_gop && !NeedsEarlierPictures(codec_, bytes, {});
  return picture;
}

}  // namespace transcoded::media
