#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>

#include "codec/media/avio.h"
#include "codec/media/container_crop.h"
#include "codec/plan/request.h"

namespace transcoded {

// Reads packets from one input. It accepts only known media formats, and never lets libavformat
// open another file or URL. Used by one thread at a time.
class Demuxer {
 public:
  enum class Analysis {
    // Trusts a container's header about H.264 and HEVC, where libavformat would decode several
    // frames: more work than all the rest of opening a short clip.
    kQuick,
    kThorough,
  };

  static constexpr Micros kSoundLead = std::chrono::milliseconds(500);

  // `source` must outlive the demuxer.
  static absl::StatusOr<std::unique_ptr<Demuxer>> Open(ByteSource& source, const Limits& limits,
                                                       Analysis analysis);

  const AVFormatContext& format() const { return *format_; }
  const AVStream& stream(int index) const { return *format_->streams[index]; }
  // The tracks found on opening. Packets of any that appear later are left out.
  int track_count() const { return track_count_; }
  bool has_late_tracks() const { return static_cast<int>(format_->nb_streams) > track_count_; }
  Analysis analysis() const { return analysis_; }
  // Some of the input read so far could not be made sense of.
  bool saw_damage() const { return saw_damage_; }

  // Null if the container does not crop the track.
  const ContainerCrop* CropOf(int track) const;

  // The next packet; null at the end.
  absl::StatusOr<PacketPtr> Read();

  // The packet that Read will give after `skip` others; null at the end, or when too many bytes
  // are already waiting.
  absl::StatusOr<const AVPacket*> Peek(size_t skip);

  // Moves to where `track` has a keyframe shown at or before `time`, on the input's own clock.
  // Stays at the beginning, where it must be when called, if the input cannot seek.
  // `lead` allows for sound, which is stored a little ahead of or behind its picture.
  absl::Status SeekBefore(int track, Micros time, Micros lead = kSoundLead);

  // The track's next keyframe; null where Peek would be.
  absl::StatusOr<const AVPacket*> PeekKeyframe(int track);
  // As far as the index has been read.
  int CountKeyframes(int track, Micros from, Micros until);
  // Spares reading the track's packets, where the format can skip them. Some may still come.
  void Ignore(int track) { format_->streams[track]->discard = AVDISCARD_ALL; }

 private:
  Demuxer(ByteSource& source, Analysis analysis) : avio_(source), analysis_(analysis) {}

  absl::StatusOr<const AVInputFormat*> Recognise();
  absl::Status OpenFormat(const AVInputFormat& input_format, const Limits& limits);
  absl::Status CheckFlvIsReadable();
  absl::Status Analyse(const Limits& limits);
  absl::StatusOr<PacketPtr> ReadFromFormat();

  bool seekable() const { return avio_.get()->seekable != 0; }
  HeaderReader header_reader() { return std::bind_front(&Avio::ReadAgain, &avio_); }

  Avio avio_;
  Analysis analysis_;
  std::unique_ptr<AVFormatContext, FreeByAddress<avformat_close_input>> format_;
  int track_count_ = 0;
  std::map<int, ContainerCrop> crops_;  // By track.
  std::deque<PacketPtr> waiting_;
  size_t waiting_bytes_ = 0;
  bool saw_damage_ = false;
};

// Refuses a picture with a side over the limit.
absl::Status CheckPictureSize(Size size, const Limits& limits);

// A cap for libavcodec, which counts pixels and includes its own padding.
int64_t MaxPixels(const Limits& limits);

}  // namespace transcoded
