#pragma once

// What a channel and one of its video tasks tell each other over a stream socket. Both ends are the
// same binary.
//
// The video runs in sequences, each with a decoder and encoders of its own. A new sequence follows
// a reconnection, new parameter sets or a lost task. Every message names its sequence, so that what
// is left of an abandoned one can be told apart.

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "codec/media/ffmpeg.h"
#include "codec/plan/source_info.h"

namespace transcoded::live {

// From the channel. Answered by an EncoderOpened for each encode.
struct BeginSequence {
  // The video that the channel was planned for, and the one that is arriving now.
  plan::VideoInfo planned;
  plan::VideoInfo current;
  media::ParametersPtr parameters;
  // Positions among the layout's encodes.
  std::vector<int> encodes;
  // By branch: frames up to this time have been written already.
  std::vector<std::optional<int64_t>> written_until;
};

// How much of the work on a picture there is time for.
enum class Effort : uint8_t {
  kFull,
  // It is encoded only if it is to be a keyframe.
  kDecodeOnly,
  // The packet is empty. If a keyframe is due, the last picture stands in.
  kNone,
};

// From the channel, with times on the output's clock. Answered by PictureTaken.
struct SourcePicture {
  media::PacketPtr packet;
  Effort effort = Effort::kFull;
};

// From the channel: the first frame from this time on is to be a keyframe.
struct KeyframeAt {
  Micros time{0};
};

// From the channel. Answered by what the encoders still hold, and then SequenceEnded.
struct EndSequence {};

struct EncoderOpened {
  int encode = 0;
  std::string name;
  media::ParametersPtr parameters;
};

struct EncodedPicture {
  int encode = 0;
  media::PacketPtr packet;
  // B-frames are still to come that are shown before this or an earlier picture.
  bool awaits_b_frame = false;
};

struct PictureTaken {
  // Since the last one.
  int dropped_frames = 0;
};

struct SequenceEnded {
  int dropped_frames = 0;
  std::string decoder;
  std::string converter;
  std::vector<std::string> notes;
  int64_t damaged_packets = 0;
};

struct LinkMessage {
  int sequence = 0;
  std::variant<BeginSequence, SourcePicture, KeyframeAt, EndSequence, EncoderOpened, EncodedPicture,
               PictureTaken, SequenceEnded>
      body;
};

void AppendMessage(const LinkMessage& message, std::vector<uint8_t>& bytes);

// Finds the messages in a stream of bytes.
class LinkReader {
 public:
  void Add(media::Bytes bytes);
  // Unset until a whole one has arrived.
  absl::StatusOr<std::optional<LinkMessage>> Next();

 private:
  std::vector<uint8_t> bytes_;
  size_t used_ = 0;
};

}  // namespace transcoded::live
