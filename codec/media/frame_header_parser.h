#pragma once

#include <compare>
#include <memory>
#include <optional>
#include <string_view>

#include "codec/media/ffmpeg.h"
#include "codec/plan/geometry.h"

namespace transcoded::media {

// A picture's place in the order of showing, by the bitstream's own account.
struct DisplayOrder {
  // Counts the pictures that have `begins_gop`.
  int64_t gop = 0;
  int64_t position = 0;
  // NOLINTNEXTLINE(modernize-use-nullptr): it takes the comparison with zero for a pointer's.
  auto operator<=>(const DisplayOrder&) const = default;
};

// Which rows of its frame a field holds: those from the first, or those from the second.
enum class Parity { kTop, kBottom };

// What a packet's headers say of its picture.
struct CodedPicture {
  // False for headers alone, a hidden reference frame, and MPEG-4's frames that are not coded.
  bool shows_picture = false;
  // Decoding can begin here, and gives this picture and all later ones exactly.
  bool begins_gop = false;
  // And no later packet looks back beyond it.
  bool closed_gop = false;
  DisplayOrder order;
  // For VP8 and AV1: the frames that it decodes, shown or hidden.
  int coded_frames = 0;
  // For H.264, HEVC and VP8's keyframes: the size after cropping.
  std::optional<plan::Size> size;
  // For H.264 and HEVC: the packet is exactly one frame.
  bool one_frame = false;
  // For HEVC, which codes an interlaced frame as two pictures, and outputs them apart.
  std::optional<Parity> lone_field;
  // A coding tool that hardware decoders lack.
  std::optional<std::string_view> rare_tool;
};

// Reads the headers of a bare video stream, without decoding it. It owes nothing to NVIDIA's
// parser, so that one can be checked against it. Used by one thread.
class FrameHeaderParser {
 public:
  explicit FrameHeaderParser(AVCodecID codec);

  // Takes every packet of an ElementaryStreamFilter, in order.
  CodedPicture Read(const AVPacket& bare);

 private:
  CodedPicture ReadWithParser(const AVPacket& bare);

  AVCodecID codec_;
  // Null for the codecs that never reorder their packets.
  std::unique_ptr<AVCodecParserContext, FreeByValue<av_parser_close>> parser_;
  CodecContextPtr context_;
  int64_t gops_ = 0;
  int64_t packets_ = 0;
  int64_t latest_anchor_ = 0;
  bool vc1_interlaced_ = false;
};

// False where each packet's picture is shown as soon as it is decoded, as in VP9, AV1 and JPEG.
bool ReordersPackets(AVCodecID codec);

}  // namespace transcoded::media
