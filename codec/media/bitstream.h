#pragma once

// Walks the outer syntax of compressed video. Any bytes are safe to pass.

#include <cstdint>
#include <optional>
#include <vector>

#include "codec/media/ffmpeg.h"

namespace transcoded::media {

// The units that follow each 00 00 01, as H.264, HEVC and MPEG video have them.
std::vector<Bytes> SplitAtStartCodes(Bytes stream);

// The type of an H.264 or HEVC NAL unit, which must not be empty.
int NalType(AVCodecID codec, Bytes unit);
bool IsSlice(AVCodecID codec, Bytes unit);

// Removes, or adds, the bytes that keep a NAL unit from containing a start code.
std::vector<uint8_t> Unescape(Bytes escaped);
void AppendEscaped(Bytes plain, std::vector<uint8_t>& to);

// One of AV1's open bitstream units.
struct Obu {
  static constexpr int kSequenceHeader = 1;
  static constexpr int kFrameHeader = 3;
  static constexpr int kMetadata = 5;
  static constexpr int kFrame = 6;

  int type = 0;
  Bytes whole;
  Bytes payload;
};

// Stops at the first unit that is malformed.
std::vector<Obu> SplitObus(Bytes temporal_unit);

// H.264's or HEVC's profile, flags and level, which are laid out alike in a sequence parameter set
// and in MP4's configuration record. Empty when `header` has neither.
std::vector<uint8_t> ProfileBytes(AVCodecID codec, Bytes header);

// The level in tenths that an encoder's parameter sets, or AV1's sequence header, declare.
std::optional<int> DeclaredLevel(AVCodecID codec, Bytes header);

// Whether a packet of H.264 or HEVC is an IDR picture, which nothing after it looks back beyond.
bool IsCleanStart(AVCodecID codec, Bytes packet);

// Whether the first sequence parameter set in an H.264 track's header allows field pictures.
bool AllowsH264Fields(Bytes header);
// Whether every slice of an H.264 packet's first picture is intra-coded.
bool IsH264IntraPicture(Bytes packet);
// Whether no other picture can depend on an H.264 packet.
bool IsH264Disposable(Bytes packet);

// Whether `leading`, which is decoded after `keyframe` but shown before it, is predicted from
// pictures before that keyframe. If so it cannot be shown when decoding starts there.
bool NeedsEarlierPictures(AVCodecID codec, Bytes keyframe, Bytes leading);

}  // namespace transcoded::media
