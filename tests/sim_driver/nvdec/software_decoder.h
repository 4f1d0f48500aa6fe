#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "tests/sim_driver/nvdec/codecs.h"
#include "tests/sim_driver/nvdec/splitter.h"

namespace transcoded::sim {

struct ShownPicture {
  std::shared_ptr<Picture> picture;
  std::optional<int64_t> timestamp;
  bool interlaced = false;
  bool top_field_first = false;
  int repeated_fields = 0;
};

struct DecodeResult {
  std::vector<std::shared_ptr<Picture>> started;  // In coding order; not for VP8, AV1 or JPEG.
  std::vector<std::shared_ptr<Picture>> hidden;   // Stand-ins for those of VP8 and AV1.
  std::shared_ptr<Picture> continued;             // It has gained its second field.
  std::vector<ShownPicture> shown;                // In display order.
};

// libavcodec's decoder, reporting both orders of pictures. Thread-compatible.
class SoftwareDecoder {
 public:
  explicit SoftwareDecoder(const DecoderCodec& codec) : codec_(codec) {}

  // Data that cannot be decoded gives no pictures.
  DecodeResult Decode(const AccessUnit& unit);
  // Returns what is left. The stream's headers are remembered.
  DecodeResult Drain();

  // False once a picture that was started is known never to be shown.
  static bool MayStillBeShown(const Picture& picture);

 private:
  static int GetBuffer(AVCodecContext* context, AVFrame* frame, int flags);

  bool Open(const AccessUnit& first);
  DecodeResult Send(const AVPacket* packet);
  void AddHidden(const AccessUnit& unit, DecodeResult& result);
  void AttachSlices(const AccessUnit& unit, DecodeResult& result);
  std::shared_ptr<Picture> MakePicture(const AVFrame& frame) const;
  ShownPicture Show(AVFrame& frame);

  const DecoderCodec& codec_;
  Libav<AVCodecContext> context_;
  bool interlaced_ = false;
  Size greatest_;
  std::weak_ptr<Picture> latest_;
  std::shared_ptr<Picture> last_shown_;  // Only in VP8 and AV1.
  std::vector<std::shared_ptr<Picture>> started_;
  std::vector<std::shared_ptr<Picture>> unshown_;
};

}  // namespace transcoded::sim
