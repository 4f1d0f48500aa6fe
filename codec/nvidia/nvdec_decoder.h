#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "codec/media/frame_header_parser.h"
#include "codec/nvidia/gpu_queue.h"

namespace transcoded::nvidia {

// The pictures that NVDEC shows are not those that the packets hold. Stays within the codec.
inline constexpr Reason kPicturesAmiss{absl::StatusCode::kDataLoss, "PICTURES_AMISS"};

// A packet of an ElementaryStreamFilter.
struct NvdecPacket {
  // The caller's own, and rising.
  int64_t number = 0;
  const AVPacket& bare;
  const media::CodedPicture& coded;
  // It holds a picture, and the pictures that this refers to were given too.
  bool decodable = false;
  // For the parser, in 100 ns.
  std::optional<int64_t> stamp;
};

struct NvdecPicture {
  // It has no time and no captions.
  stage::Frame frame;
  // The packet that shows it, and that of its second field, which is usually the same.
  int64_t packet = 0;
  int64_t second_field_packet = 0;
  // What the parser takes its time to be.
  int64_t stamp = 0;
};

// NVDEC and its parser. Used by the queue's thread; the queue must outlive it.
class NvdecDecoder {
 public:
  using Sink = std::function<absl::Status(NvdecPicture)>;

  // Unimplemented when the GPU does not decode the codec.
  static absl::StatusOr<std::unique_ptr<NvdecDecoder>> Open(GpuQueue& gpu_queue,
                                                            const AVCodecParameters& parameters,
                                                            bool low_latency);
  virtual ~NvdecDecoder() = default;

  // Both pass on every picture that is ready, in the parser's order. A stream that is beyond the
  // GPU, from its start or later on, gives an Unimplemented status. After any failure the decoder
  // is of no more use.
  virtual absl::Status Decode(const NvdecPacket& packet, const Sink& sink) = 0;
  virtual absl::Status Flush(const Sink& sink) = 0;
};

}  // namespace transcoded::nvidia
