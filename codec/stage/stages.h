#pragma once

// The three stages of a picture's path. Each has an NVIDIA and a software implementation, and each
// object belongs to one task and its thread.

#include <string>

#include "codec/media/ffmpeg.h"
#include "codec/stage/conversion.h"
#include "codec/stage/frame.h"

namespace transcoded::stage {

class Decoder {
 public:
  virtual ~Decoder() = default;

  // Takes a packet, or null at the end, and passes on every frame that is ready, in display order.
  virtual absl::Status Decode(const AVPacket* packet, const FrameSink& sink) = 0;

  // What has done the decoding so far.
  virtual std::string name() const = 0;
  // Packets that could not be decoded in full.
  virtual int64_t damaged_packets() const = 0;
};

// Results carry no FrameInfo. Tables are kept from call to call, so each rendition has its own.
class Converter {
 public:
  virtual ~Converter() = default;

  virtual absl::StatusOr<Frame> Convert(const Frame& frame, const Conversion& conversion) = 0;
  // A frame from two fields of the same size and format.
  virtual absl::StatusOr<Frame> Weave(const Picture& top, const Picture& bottom) = 0;

  // These two let a filter run its kernel of codec/pixel wherever the frames are. The kernel covers
  // its `target`.
  virtual absl::StatusOr<Frame> NewFrame(AVPixelFormat format, plan::Size size) = 0;
  template <class Kernel>
  absl::Status Run(Kernel kernel) {
    return Launch(Kernel::kKernel, &kernel, kernel.target, Kernel::kLayers);
  }

 private:
  virtual absl::Status Launch(const char* kernel, void* parameters, const pixel::Planes& target,
                              int layers) = 0;
};

class Encoder {
 public:
  struct Timing {
    int64_t pts = 0;
    // Start a closed GOP here.
    bool keyframe = false;
  };

  enum class Wait { kForAll, kForAllButNewest };

  virtual ~Encoder() = default;

  virtual std::string name() const = 0;
  virtual AVPixelFormat input_format() const = 0;
  // For the container's header.
  virtual const AVCodecParameters& parameters() const = 0;

  // Passes on every packet that is ready, in decoding order, with PTS and DTS. H.264 and HEVC have
  // start codes.
  virtual absl::Status Encode(const Frame& frame, Timing timing, const media::PacketSink& sink) = 0;
  // For a live stream. An encoder that works apart from this thread waits for, and passes on, the
  // packets that need no more input. Leaving the newest keeps it busy while the next frame is made.
  virtual absl::Status Collect(Wait /*wait*/, const media::PacketSink& /*sink*/) {
    return absl::OkStatus();
  }
  virtual absl::Status Flush(const media::PacketSink& sink) = 0;
};

}  // namespace transcoded::stage
