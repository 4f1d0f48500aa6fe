#pragma once

#include <deque>

#include "codec/media/ffmpeg.h"
#include "codec/nvidia/driver.h"

namespace transcoded::nvidia {

// Tells which packet a picture that the parser hands over came from, by its bytes. The parser lags
// by a packet or two, and its timestamps prove nothing: it sorts them, so that when it loses a
// picture the next one takes its time. Used by one thread.
class PacketMatcher {
 public:
  // The parser may pass over a packet that is not `decodable`.
  void Add(int64_t number, const AVPacket& bare, bool decodable);

  // Takes the pictures in decoding order. Fails when no packet is left that holds this one, or
  // when an earlier picture is missing: those that refer to it would come out wrong.
  absl::StatusOr<int64_t> Match(const CUVIDPICPARAMS& picture);

 private:
  struct Candidate {
    int64_t number;
    media::PacketPtr packet;
    bool decodable;
    // It may still hold that picture's second field.
    bool matched = false;
  };

  std::deque<Candidate> candidates_;
};

}  // namespace transcoded::nvidia
