#include <algorithm>

#include "codec/media/bitstream.h"
#include "codec/media/frame_header_parser.h"
#include "codec/media/mpeg4.h"
#include "codec/media/vp9.h"
#include "codec/package/codec_string.h"
#include "tests/fuzz/require.h"

namespace transcoded {
namespace {

void CheckStartCodes(media::Bytes bytes) {
  const uint8_t* reached = bytes.data();
  for (const media::Bytes unit : media::SplitAtStartCodes(bytes)) {
    Require(!unit.empty() && unit.data() >= reached + 3, "units come in order, after a start code");
    Require(unit.data()[-1] == 1 && unit.data()[-2] == 0 && unit.data()[-3] == 0, "it is 00 00 01");
    Require(media::SplitAtStartCodes(unit).empty(), "a unit holds no start code");
    reached = unit.data() + unit.size();
    for (const AVCodecID codec : {AV_CODEC_ID_H264, AV_CODEC_ID_HEVC}) {
      Require(!media::IsSlice(codec, unit) || media::NalType(codec, unit) < 32,
              "slices have the low types");
    }
  }
  Require(reached <= bytes.data() + bytes.size(), "units end inside the stream");
}

void CheckEscaping(media::Bytes bytes) {
  Require(media::Unescape(bytes).size() <= bytes.size(), "unescaping adds nothing");
  std::vector<uint8_t> escaped;
  media::AppendEscaped(bytes, escaped);
  Require(media::SplitAtStartCodes(escaped).empty(), "escaped bytes hold no start code");
  Require(std::ranges::equal(media::Unescape(escaped), bytes), "escaping can be undone");
}

void CheckObus(media::Bytes bytes) {
  const uint8_t* reached = bytes.data();
  for (const media::Obu& unit : media::SplitObus(bytes)) {
    Require(unit.whole.data() == reached, "units follow one another");
    reached += unit.whole.size();
    Require(unit.payload.size() < unit.whole.size() &&
                unit.payload.data() + unit.payload.size() == reached,
            "a unit is a header and then its payload");
  }
  Require(reached <= bytes.data() + bytes.size(), "units end inside the stream");
}

void CheckStarts(media::Bytes bytes) {
  const media::Bytes keyframe = bytes.first(bytes.size() / 2);
  for (const AVCodecID codec : {AV_CODEC_ID_H264, AV_CODEC_ID_HEVC, AV_CODEC_ID_MPEG2VIDEO}) {
    Require(!media::IsCleanStart(codec, keyframe) || media::IsCleanStart(codec, bytes),
            "an IDR stays one");
    Require(media::NeedsEarlierPictures(codec, keyframe, keyframe) || codec == AV_CODEC_ID_HEVC ||
                !media::NeedsEarlierPictures(codec, bytes, keyframe),
            "a closed GOP stays closed");
  }
}

void CheckH264Pictures(media::Bytes bytes) {
  const auto is_slice = [](media::Bytes unit) { return media::IsSlice(AV_CODEC_ID_H264, unit); };
  Require(!media::IsH264IntraPicture(bytes) ||
              std::ranges::any_of(media::SplitAtStartCodes(bytes), is_slice),
          "an intra picture has a slice");
  Require(!media::IsH264Disposable(bytes) || media::IsH264Disposable(bytes.first(bytes.size() / 2)),
          "each part of a disposable packet is disposable");
  Require(!media::AllowsH264Fields(bytes) || bytes.size() > 4, "fields take a whole parameter set");
}

void CheckVp9(media::Bytes bytes) {
  const uint8_t* reached = bytes.data();
  for (const media::Bytes frame : media::SplitVp9Superframe(bytes)) {
    Require(frame.data() == reached, "frames follow one another");
    reached += frame.size();
    const media::Vp9Header header = media::ReadVp9Header(frame).value_or(media::Vp9Header{});
    Require(header.existing_slot.value_or(0) < media::kVp9ReferenceSlots, "a slot is one of eight");
    Require(!header.existing_slot || header.refreshed_slots == 0, "a repeat stores nothing");
  }
  Require(reached <= bytes.data() + bytes.size(), "frames end inside the packet");
}

void CheckHeaders(media::Bytes bytes) {
  for (const media::Bytes unit : media::SplitAtStartCodes(bytes)) {
    Require(!media::IsCodedMpeg4Picture(unit) || !media::RareMpeg4Tool(unit),
            "a picture is no header");
  }
  for (const AVCodecID codec : {AV_CODEC_ID_H264, AV_CODEC_ID_HEVC, AV_CODEC_ID_AV1}) {
    Require(media::DeclaredLevel(codec, bytes).value_or(0) < 256, "a level fits its field");
  }
}

void CheckFrameHeaderParser(media::Bytes bytes) {
  av_log_set_level(AV_LOG_QUIET);
  const media::PacketPtr packet = media::PacketOf(bytes).value();
  for (const AVCodecID codec :
       {AV_CODEC_ID_VP8, AV_CODEC_ID_VP9, AV_CODEC_ID_AV1, AV_CODEC_ID_VC1, AV_CODEC_ID_MPEG4}) {
    const media::CodedPicture picture = media::FrameHeaderParser(codec).Read(*packet);
    Require(!picture.closed_gop || picture.begins_gop, "only a GOP's start closes it");
  }
}

void CheckCodecStrings(media::Bytes bytes) {
  AVCodecParameters parameters{};
  for (const AVCodecID codec : {AV_CODEC_ID_H264, AV_CODEC_ID_HEVC, AV_CODEC_ID_AV1}) {
    parameters.codec_id = codec;
    const std::string text = package::CodecString(parameters, bytes).value_or("");
    Require(text.size() < 50 && text.find_first_of("\",<\n") == std::string::npos,
            "a codec's name needs no quoting");
  }
}

}  // namespace
}  // namespace transcoded

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  transcoded::CheckStartCodes({data, size});
  transcoded::CheckEscaping({data, size});
  transcoded::CheckObus({data, size});
  transcoded::CheckStarts({data, size});
  transcoded::CheckH264Pictures({data, size});
  transcoded::CheckVp9({data, size});
  transcoded::CheckHeaders({data, size});
  transcoded::CheckFrameHeaderParser({data, size});
  transcoded::CheckCodecStrings({data, size});
  return 0;
}
