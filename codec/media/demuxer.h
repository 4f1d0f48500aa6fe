#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>

#include "codec/media/avio.h"
#include "codec/media/container_crop.h"
#include "codec/media/damage_detector.h"
#include "codec/media/edit_aligner.h"
#include "codec/media/ts_program.h"
#include "codec/media/ts_tail.h"
#include "codec/plan/analysis.h"
#include "codec/plan/request.h"

namespace transcoded::media {

// Reads packets from one input. It accepts only known media formats, and never lets libavformat
// open another file or URL. Used by one thread at a time.
class Demuxer {
 public:
  enum class Probing {
    // Trusts a container's header about H.264 and HEVC, where libavformat would decode several
    // frames: more work than all the rest of opening a short clip.
    kQuick,
    kThorough,
    // Takes SRT, WebVTT and ASS, and nothing else.
    kSubtitleFile,
  };

  static constexpr Micros kAudioLead = std::chrono::milliseconds(500);

  // `source` must outlive the demuxer. Of a transport stream it gives one programme.
  static absl::StatusOr<std::unique_ptr<Demuxer>> Open(ByteSource& source,
                                                       const plan::Limits& limits, Probing probing,
                                                       std::optional<int> program = {});
  // Another demuxer of the same input, at its beginning.
  absl::StatusOr<std::unique_ptr<Demuxer>> OpenAgain() const;

  // From now on it seeks by the index, and gives timestamps on its clock. Call it before any Read.
  // `index` must outlive this.
  void UseIndex(const plan::TsIndex& index, int video_track);
  // Null unless it uses one.
  const plan::TsIndex* index() const { return index_; }

  // Whether a seek gives the same packets whatever was read before. Matroska's index grows as it is
  // read, and an MP4 announces another sample description only once.
  bool SeeksRepeatably(int track) const {
    if (index_ != nullptr) return true;
    return seekable() && IsOneOf(*format_->iformat, "mov") &&
           !StructureOf(track).several_descriptions;
  }
  // For another task, which must seek first: goes on with its source of the same bytes.
  void Attach(ByteSource& source);

  const AVFormatContext& format() const { return *format_; }
  const AVStream& stream(int index) const { return *format_->streams[index]; }
  // The tracks found on opening. One that appears later continues one of them, or is left out.
  int track_count() const { return track_count_; }
  bool left_out_late_tracks() const { return left_out_late_tracks_; }
  plan::TrackRole RoleOf(int track) const {
    return program_ ? program_->RoleOf(track) : plan::TrackRole::kOwn;
  }
  int ProgramOf(int track) const { return program_ ? program_->NumberOf(track) : 0; }
  plan::TrackStructure StructureOf(int track) const;
  // The stream that a packet of this demuxer came in. Once its track has moved to another PID, that
  // is not the track's own, and may have another codec.
  const AVStream& CarrierOf(const AVPacket& packet) const;
  // Whether the duration may be the time at which the input ends, however late it starts.
  bool MayStateEndAsDuration() const;
  // Otherwise the packets' DTS are libavformat's guesses.
  bool StoresDts() const { return !IsOneOf(*format_->iformat, "matroska,nut"); }
  Probing probing() const { return probing_; }
  // Some of the input read so far could not be made sense of.
  bool saw_damage() const { return damage_.saw_damage(); }
  // Known once Read has given null: the input stops in the middle of a packet.
  bool saw_truncation() const { return damage_.saw_truncation(); }

  // Null if the container does not crop the track.
  const ContainerCrop* CropOf(int track) const;

  // The next packet; null at the end.
  absl::StatusOr<PacketPtr> Read();

  // The packet that Read will give after `skip` others; null at the end, or when too many bytes
  // are already waiting.
  absl::StatusOr<const AVPacket*> Peek(size_t skip);

  // Moves to where `track` has a keyframe shown at or before `time`, on the input's own clock.
  // Does not move if the input cannot seek, or if the track has several edits. The first call
  // for a track must come before any Read. `lead` allows for audio, which is stored a little ahead
  // of or behind its picture. With a lead, it does not leave the beginning if the audio is far
  // ahead.
  absl::Status SeekBefore(int track, Micros time, Micros lead = kAudioLead);

  // In recordings that were put end to end, a time can occur twice, and the duration is that of the
  // last. This samples the input. If it is such, it has no duration and does not seek from then on.
  absl::Status DistrustRestartingClock();
  bool clock_restarts() const { return clock_restarts_; }
  bool seekable() const { return avio_.get()->seekable != 0; }

  // The track's next keyframe; null where Peek would be.
  absl::StatusOr<const AVPacket*> PeekKeyframe(int track);
  // As far as the index has been read.
  int CountKeyframes(int track, Micros from, Micros until);
  struct IndexEntry {
    // In MP4 it is the time of decoding.
    Micros time;
    int64_t position;
    // For video: the most that one step differs from the next, among the few entries around it.
    Micros unevenness;
  };
  // Those of the container's own index, as far as it has been read.
  std::vector<IndexEntry> IndexedKeyframes(int track) const;
  // Gives the track of a subtitle file what such a file cannot say itself.
  absl::Status LabelSubtitles(const std::string& language, bool forced);
  // Spares reading the track's packets, where the format can skip them. Some may still come.
  void Ignore(int track);

 private:
  Demuxer(ByteSource& source, const plan::Limits& limits, Probing probing,
          std::optional<int> program)
      : source_(&source),
        limits_(limits),
        probing_(probing),
        wanted_program_(program),
        avio_(source) {}

  absl::StatusOr<const AVInputFormat*> Recognise();
  absl::Status OpenFormat(const AVInputFormat& input_format);
  absl::Status CheckFlvIsReadable();
  void ReadMp4Structure();
  absl::Status FindStreamInfo();
  void CorrectDuration();
  absl::Status ChooseProgram();

  bool IsFragmented() const;
  void ForgetPlace();
  void ApplyIndex(AVPacket& packet);
  absl::Status SeekByIndex(Micros time);
  // At the beginning: whether sound is stored long before its pictures, as in a slide show whose
  // encoder held them back.
  absl::StatusOr<bool> SoundRunsAhead();
  // Adds to the waiting packets. False at the end.
  absl::StatusOr<bool> ReadMore();
  // Gives a packet to the track that its stream carries, if any.
  void Route(PacketPtr packet);
  void Queue(PacketPtr packet, int track, int carrier);

  HeaderReader header_reader() { return std::bind_front(&Avio::ReadAgain, &avio_); }

  ByteSource* source_;
  plan::Limits limits_;
  Probing probing_;
  std::optional<int> wanted_program_;
  Avio avio_;
  std::unique_ptr<AVFormatContext, FreeByAddress<avformat_close_input>> format_;
  int track_count_ = 0;
  std::map<int, ContainerCrop> crops_;  // By track.
  // Both by track, and only for MP4 and MOV.
  std::map<int, Mp4Track> mp4_tracks_;
  std::map<int, EditAligner> aligners_;
  // These are only for a transport stream.
  std::optional<TsProgram> program_;
  // By stream: how far it has been given, and the place in the input at which its track left it.
  std::map<int, TsProgress> given_;
  std::map<int, int64_t> left_at_;
  const plan::TsIndex* index_ = nullptr;
  int indexed_track_ = 0;
  // By track: where its last packet began. Only the first frame of a PES packet says that itself.
  std::map<int, int64_t> positions_;
  std::deque<PacketPtr> waiting_;
  size_t waiting_bytes_ = 0;
  // Both serve seeking. The second is by track.
  bool at_beginning_ = true;
  std::map<int, Micros> first_keyframes_;
  bool clock_restarts_ = false;
  DamageDetector damage_;
  bool left_out_late_tracks_ = false;
};

// Refuses a picture with a side over the limit.
absl::Status CheckPictureSize(plan::Size size, const plan::Limits& limits);

// A cap for libavcodec, which counts pixels and includes its own padding.
int64_t MaxPixels(const plan::Limits& limits);

// Some formats say so in their header, and others only in their packets.
absl::Status EncryptedInput();

}  // namespace transcoded::media
