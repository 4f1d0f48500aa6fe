#include "server/channel/hls/rendition_reader.h"

#include <algorithm>

#include "base/status_macros.h"
#include "base/thread.h"
#include "codec/media/demuxer.h"
#include "server/channel/frame_rate.h"

extern "C" {
#include <libavutil/intreadwrite.h>
}

namespace transcoded::channel {
namespace {

constexpr size_t kMostQueuedHlsBytes = 128 << 20;
// Counted for each, so that small ones are bounded too.
constexpr size_t kHlsPacketOverhead = 256;
// Both in target durations.
constexpr int kFarAhead = 4;
constexpr int kFurthestAhead = 6;
constexpr ptrdiff_t kMostPacketsBeforeChange = 12;
// A segment need not begin with a keyframe, and one look covers a second.
constexpr int kMostLooksAtSegments = 16;
// Beyond the time in which a playlist that stands still is given up.
constexpr Micros kLongestWaitForHlsPacket = std::chrono::minutes(1);
constexpr Micros kHlsWaitStep = std::chrono::milliseconds(50);

bool IsTransportStream(absl::string_view bytes) {
  constexpr size_t kPacketBytes = 188;
  return bytes.size() > kPacketBytes && bytes[0] == 0x47 && bytes[kPacketBytes] == 0x47;
}

// Bare audio has no timestamps but this one, in an ID3 tag at the start of each segment.
Micros TimeOfPackedAudio(absl::string_view bytes) {
  constexpr absl::string_view kOwner("com.apple.streaming.transportStreamTimestamp\0", 45);
  const size_t owner = absl::StartsWith(bytes, "ID3") ? bytes.find(kOwner) : bytes.size();
  if (owner >= bytes.size() || bytes.size() - owner < kOwner.size() + 8) return {};
  return ToMicros(AV_RB64(&bytes[owner + kOwner.size()]) % (int64_t{1} << 33), {1, 90'000});
}

// MP4 gives the average of one segment's decoding times, which packagers bend at a stream's start.
absl::StatusOr<AVRational> RateOfSegments(media::Demuxer& demuxer, const AVStream& video) {
  std::vector<int64_t> times;
  for (size_t skip = 0; demuxer.seekable() && times.size() < kFramesToMeasure; ++skip) {
    ASSIGN_OR_RETURN(const AVPacket* packet, demuxer.Peek(skip));
    if (packet == nullptr) break;
    if (packet->stream_index == video.index) times.push_back(packet->pts);
  }
  const AVRational measured = RateOfTimes(std::move(times), video.time_base);
  if (IsPositive(measured)) return measured;
  return IsPositive(video.avg_frame_rate) ? video.avg_frame_rate : video.r_frame_rate;
}

bool HaveOneFormat(const PulledTrack& one, const PulledTrack& other) {
  const AVCodecParameters& a = *one.parameters;
  const AVCodecParameters& b = *other.parameters;
  return a.codec_id == b.codec_id && a.width == b.width && a.height == b.height &&
         a.sample_rate == b.sample_rate && a.ch_layout.nb_channels == b.ch_layout.nb_channels &&
         one.time_base == other.time_base &&
         std::ranges::equal(media::HeaderOf(a), media::HeaderOf(b));
}

}  // namespace

// The segments that one demuxer reads. MPEG-TS runs on to the next discontinuity, since a packet
// may cross segments. Any other is read alone: MP4's demuxer would remember every frame for ever.
class RenditionReader::Run final : public media::ByteSource {
 public:
  Run(RenditionReader& reader, FetchedSegment first)
      : reader_(reader), runs_on_(IsTransportStream(first.bytes)) {
    reader_.Enter(first);
    bytes_ = std::move(first.bytes);
  }

  std::optional<int64_t> size() const override {
    return runs_on_ ? std::nullopt : std::optional(std::ssize(bytes_));
  }

  absl::StatusOr<size_t> Read(int64_t offset, std::span<uint8_t> buffer) override {
    if (!runs_on_) taken_ = std::min<size_t>(offset, bytes_.size());
    while (runs_on_ && !ended_ && taken_ == bytes_.size()) Advance();
    const size_t count = bytes_.copy(reinterpret_cast<char*>(buffer.data()), buffer.size(), taken_);
    taken_ += count;
    return count;
  }

  // Sets the reader's next run, unless the playlist has ended.
  absl::Status Finish() {
    // A demuxer that has given up on garbage is replaced at the next segment.
    runs_on_ = false;
    if (!ended_) Advance();
    return failure_;
  }
  const absl::Status& failure() const { return failure_; }
  bool may_go_on() const { return runs_on_ && !ended_; }

 private:
  // A failure ends the bytes, so that the demuxer gives up the frames that it holds.
  void Advance() {
    absl::StatusOr<std::optional<FetchedSegment>> next = reader_.feed_.Next();
    failure_ = next.status();
    ended_ = !next.ok() || !*next || !runs_on_ || (*next)->after_discontinuity;
    if (!ended_) {
      reader_.Enter(**next);
      bytes_ = std::move((*next)->bytes);
      taken_ = 0;
    } else if (next.ok()) {
      reader_.next_run_ = *std::move(next);
    }
  }

  RenditionReader& reader_;
  bool runs_on_;
  std::string bytes_;
  size_t taken_ = 0;
  bool ended_ = false;
  absl::Status failure_;
};

RenditionReader::RenditionReader(SegmentFeed::Start start, Wanted wanted, std::string language,
                                 const remote::NetworkOptions& network, const plan::Limits& limits,
                                 SourceNotes& notes)
    : wanted_(wanted),
      language_(std::move(language)),
      limits_(limits),
      notes_(notes),
      feed_(std::move(start), network, notes, [this] { return Interruption(); }) {}

absl::StatusOr<std::unique_ptr<RenditionReader>> RenditionReader::Start(
    SegmentFeed::Start start, Wanted wanted, std::string language,
    const remote::NetworkOptions& network, const plan::Limits& limits, SourceNotes& notes) {
  std::unique_ptr<RenditionReader> reader(
      new RenditionReader(std::move(start), wanted, std::move(language), network, limits, notes));
  const auto read = [self = reader.get()] {
    absl::Status outcome = self->ReadAll();
    const MutexLock lock(self->mutex_);
    self->outcome_ = std::move(outcome);
    self->changed_.notify_all();
  };
  ASSIGN_OR_RETURN(reader->thread_, StartThread(read));
  return reader;
}

RenditionReader::~RenditionReader() { stopping_ = true; }

absl::Status RenditionReader::Interruption() const {
  return stopping_ ? Error(kCancelled, "the source was closed") : absl::OkStatus();
}

absl::Status RenditionReader::ReadAll() {
  ASSIGN_OR_RETURN(next_run_, feed_.Next());
  while (next_run_) RETURN_IF_ERROR(ReadRun(*std::exchange(next_run_, std::nullopt)));
  return absl::OkStatus();
}

absl::Status RenditionReader::ReadRun(FetchedSegment first) {
  const Micros offset = TimeOfPackedAudio(first.bytes);
  const bool after_discontinuity = first.after_discontinuity;
  Run run(*this, std::move(first));
  std::unique_ptr<media::Demuxer> demuxer;
  absl::StatusOr<std::vector<int>> positions;
  for (int looks = 0; !positions.ok(); ++looks) {
    auto opened = media::Demuxer::Open(run, limits_, media::Demuxer::Probing::kQuick);
    positions = opened.ok() ? Describe(*(demuxer = *std::move(opened))) : opened.status();
    if (!positions.ok() && (!run.may_go_on() || looks == kMostLooksAtSegments)) {
      RETURN_IF_ERROR(run.failure());
      return WhileDoing("a segment", positions.status());
    }
  }
  // With no next run this reader ends, and the audio does not wait for it.
  if (tracks_->empty()) return absl::OkStatus();
  WarnOfUnreadTracks(*demuxer);
  // By our tracks: where the next packet should begin.
  std::vector<std::optional<int64_t>> ends(tracks_->size());
  while (true) {
    ASSIGN_OR_RETURN(media::PacketPtr packet, demuxer->Read());
    WarnOfLosses(*demuxer);
    if (!packet) return run.Finish();
    const int track = (*positions)[packet->stream_index];
    if (track < 0) continue;
    if (packet->dts == AV_NOPTS_VALUE) packet->dts = ends[track].value_or(packet->pts);
    if (packet->pts == AV_NOPTS_VALUE) packet->pts = packet->dts;
    if (packet->dts == AV_NOPTS_VALUE) continue;
    const bool begins = !std::exchange(ends[track], av_sat_add64(packet->dts, packet->duration));
    for (int64_t* stamp : {&packet->dts, &packet->pts}) {
      *stamp = av_sat_add64(*stamp, ToTicks(offset, (*tracks_)[track].time_base));
    }
    packet->stream_index = track;
    RETURN_IF_ERROR(
        Put({tracks_, std::move(packet), begins && after_discontinuity, segment_, position_}));
  }
}

absl::StatusOr<std::vector<int>> RenditionReader::Describe(media::Demuxer& demuxer) {
  std::vector<PulledTrack> tracks;
  std::vector<int> positions(demuxer.track_count(), -1);
  for (const AVMediaType type : {AVMEDIA_TYPE_VIDEO, AVMEDIA_TYPE_AUDIO}) {
    const bool video = type == AVMEDIA_TYPE_VIDEO;
    if (wanted_ == (video ? Wanted::kAudio : Wanted::kVideo)) continue;
    for (int index = 0; index < demuxer.track_count() && !(video && !tracks.empty()); ++index) {
      const AVStream& stream = demuxer.stream(index);
      if (stream.codecpar->codec_type != type || demuxer.RoleOf(index) != plan::TrackRole::kOwn ||
          (stream.disposition & AV_DISPOSITION_ATTACHED_PIC) != 0) {
        continue;
      }
      if (video && stream.codecpar->width <= 0) return Error(kBadInput, "it has no keyframe");
      positions[index] = static_cast<int>(tracks.size());
      PulledTrack& track = tracks.emplace_back();
      ASSIGN_OR_RETURN(track.parameters, media::CopyParameters(*stream.codecpar));
      track.time_base = stream.time_base;
      if (video) {
        ASSIGN_OR_RETURN(track.frame_rate, RateOfSegments(demuxer, stream));
      }
      track.language = media::TagOf(stream.metadata, "language");
      if (!video && (track.language.empty() || track.language == "und")) track.language = language_;
    }
  }
  // A variant that should have video may be audio alone, which its audio group then gives.
  if (tracks.empty() && (wanted_ != Wanted::kVideo || tracks_)) {
    return Error(kBadInput, "it has no video or audio");
  }
  if (!tracks_ || !std::ranges::equal(tracks, *tracks_, HaveOneFormat)) {
    tracks_ = std::make_shared<std::vector<PulledTrack>>(std::move(tracks));
  }
  return positions;
}

void RenditionReader::WarnOfUnreadTracks(const media::Demuxer& demuxer) const {
  for (int index = 0; index < demuxer.track_count(); ++index) {
    const AVCodecParameters& track = *demuxer.stream(index).codecpar;
    if (track.codec_type == AVMEDIA_TYPE_VIDEO || track.codec_type == AVMEDIA_TYPE_AUDIO) continue;
    notes_.Warn(track.codec_type == AVMEDIA_TYPE_SUBTITLE ? plan::Warning::kTrackDropped
                                                          : plan::Warning::kDataTrackDropped,
                absl::StrCat("a track (", avcodec_get_name(track.codec_id),
                             ") was dropped: only video and audio are read from HLS"));
  }
}

void RenditionReader::WarnOfLosses(const media::Demuxer& demuxer) const {
  if (demuxer.saw_damage()) {
    notes_.Warn(plan::Warning::kInputDamaged,
                "a segment of the source is damaged; what could be read was kept");
  }
  if (demuxer.left_out_late_tracks()) {
    notes_.Warn(plan::Warning::kTrackDropped,
                "a track that begins in a later segment of the source was dropped");
  }
}

void RenditionReader::Enter(const FetchedSegment& segment) {
  segment_ = std::make_shared<SegmentName>(segment.name);
  position_ = std::exchange(segment_end_, segment_end_ + segment.duration);
  const MutexLock lock(mutex_);
  target_duration_ = segment.target_duration;
  live_ = segment.live;
}

absl::Status RenditionReader::Put(HlsPacket packet) {
  MutexLock lock(mutex_);
  while (!stopping_ &&
         (queued_bytes_ > kMostQueuedHlsBytes || Backlog() > kFurthestAhead * target_duration_)) {
    changed_.wait_for(lock, kHlsWaitStep);
  }
  queued_bytes_ += packet.packet->size + kHlsPacketOverhead;
  queue_.push_back(std::move(packet));
  changed_.notify_all();
  return Interruption();
}

Micros RenditionReader::Backlog() const {
  return queue_.empty() ? Micros(0) : queue_.back().position - queue_.front().position;
}

absl::StatusOr<std::optional<HlsPacket>> RenditionReader::Take(const Abandoned& abandoned) {
  MutexLock lock(mutex_);
  for (const Micros began = SteadyMicros(); queue_.empty();) {
    if (outcome_) {
      RETURN_IF_ERROR(*outcome_);
      return std::nullopt;
    }
    if (abandoned()) return Error(kCancelled, "the source was closed");
    if (SteadyMicros() - began > kLongestWaitForHlsPacket + 3 * target_duration_) {
      return Error(kRemoteUnavailable, "the playlist's segments bring no video or audio");
    }
    changed_.wait_for(lock, kHlsWaitStep);
  }
  HlsPacket packet = std::move(queue_.front());
  queue_.pop_front();
  queued_bytes_ -= packet.packet->size + kHlsPacketOverhead;
  return packet;
}

bool RenditionReader::IsDry() const {
  const MutexLock lock(mutex_);
  return queue_.empty() && !outcome_;
}

bool RenditionReader::IsFarAhead() const {
  const MutexLock lock(mutex_);
  return live_ && Backlog() > kFarAhead * target_duration_;
}

bool RenditionReader::SkipToOtherFormat(const std::vector<PulledTrack>& tracks) {
  const MutexLock lock(mutex_);
  const auto end = queue_.begin() + std::min(std::ssize(queue_), kMostPacketsBeforeChange);
  const auto other = std::find_if(
      queue_.begin(), end, [&](const HlsPacket& packet) { return packet.tracks.get() != &tracks; });
  if (other == end) return false;
  for (auto each = queue_.begin(); each != other; ++each) {
    queued_bytes_ -= each->packet->size + kHlsPacketOverhead;
  }
  queue_.erase(queue_.begin(), other);
  return true;
}

}  // namespace transcoded::channel
