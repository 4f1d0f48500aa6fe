#pragma once

#include <map>

#include "codec/media/container_headers.h"
#include "codec/media/ffmpeg.h"
#include "codec/media/log_watch.h"

namespace transcoded::media {

// Notices that libavformat has passed over part of an input. It seldom reports that as an error,
// and a copy has no decoder that would. Used by one thread at a time.
class DamageDetector {
 public:
  bool saw_damage() const;
  // The end of the input has been found, and lies within a packet.
  bool saw_truncation() const { return truncated_; }
  void Report() { damaged_ = true; }

  // To be held while `format` reads, but not while it seeks: an index may point past the end.
  LogWatch Listen(const AVFormatContext& format);
  // Takes each packet as libavformat gave it.
  void Examine(const AVFormatContext& format, const AVPacket& packet, const HeaderReader& read);
  // When libavformat has found the end of an input of `size` bytes, which may be too early.
  void ExamineTail(const AVFormatContext& format, int64_t size, bool fragmented_mp4,
                   const HeaderReader& read);
  // After a seek.
  void ForgetPlace();

 private:
  // As of its latest packet.
  struct Stream {
    AVCodecID codec = AV_CODEC_ID_NONE;
    int64_t dts = AV_NOPTS_VALUE;
    int64_t duration = 0;
    int64_t position = -1;
    // Above zero after a packet that is marked corrupt: how many more may come before a seam.
    int packets_to_explain = 0;
  };

  void ExamineTs(const AVFormatContext& format, const AVPacket& packet, const HeaderReader& read,
                 Stream& last);

  std::map<int, Stream> streams_;
  // The furthest byte of any packet since the last seek.
  int64_t reached_ = 0;
  bool damaged_ = false;
  bool truncated_ = false;
};

}  // namespace transcoded::media
