#include "codec/media/demuxer.h"

#include <algorithm>
#include <vector>

#include "base/status_macros.h"
#include "codec/media/container_headers.h"
#include "codec/media/ts_clock.h"

namespace transcoded::media {
namespace {

constexpr int kMostErrorsInARow = 64;
constexpr size_t kMostPacketsToATime = 200;
constexpr size_t kMiB = 1 << 20;
// Counted for each waiting packet, so that empty ones are bounded too.
constexpr size_t kPacketOverhead = 256;

// libavformat plays the start of the media during an empty edit, unless that is the first.
void HideIfInGap(const std::vector<Mp4Track::Gap>& gaps, AVRational time_base, AVPacket& packet) {
  if (gaps.empty() || packet.pts == AV_NOPTS_VALUE) return;
  const Micros middle = ToMicros(av_sat_add64(packet.pts, packet.duration / 2), time_base);
  const auto gap = std::ranges::upper_bound(gaps, middle, {}, &Mp4Track::Gap::end);
  if (gap != gaps.end() && middle >= gap->begin) packet.flags |= AV_PKT_FLAG_DISCARD;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Demuxer>> Demuxer::OpenAgain() const {
  ASSIGN_OR_RETURN(std::unique_ptr<Demuxer> again,
                   Open(*source_, limits_, probing_, wanted_program_));
  if (index_ != nullptr) again->UseIndex(*index_, indexed_track_);
  return again;
}

void Demuxer::UseIndex(const plan::TsIndex& index, int video_track) {
  index_ = &index;
  indexed_track_ = video_track;
  for (const PacketPtr& packet : waiting_) ApplyIndex(*packet);
}

void Demuxer::ApplyIndex(AVPacket& packet) {
  int64_t& position = positions_[packet.stream_index];
  if (packet.pos >= 0) position = packet.pos;
  MoveToSteadyClock(*index_, indexed_track_, position, packet);
}

absl::Status Demuxer::SeekByIndex(Micros time) {
  const auto& keyframes = index_->keyframes;
  const auto after = std::ranges::upper_bound(keyframes, ToTicks(time, kTsTimeBase), {},
                                              &plan::TsIndex::Keyframe::time);
  // Audio may be stored before the first keyframe.
  const bool beginning = after - keyframes.begin() <= 1;
  if (beginning && at_beginning_) return absl::OkStatus();
  const int64_t position = beginning ? 0 : std::prev(after)->position;
  const int result = av_seek_frame(format_.get(), -1, position, AVSEEK_FLAG_BYTE);
  ForgetPlace();
  for (int track = 0; track < track_count_; ++track) positions_[track] = position;
  return avio_.Check(result, "seeking in the input", kBadInput);
}

void Demuxer::Attach(ByteSource& source) {
  source_ = &source;
  avio_.Attach(source);
  damage_ = {};
}

const ContainerCrop* Demuxer::CropOf(int track) const {
  const auto found = crops_.find(track);
  return found != crops_.end() ? &found->second : nullptr;
}

plan::TrackStructure Demuxer::StructureOf(int track) const {
  const auto found = mp4_tracks_.find(track);
  return found != mp4_tracks_.end() ? found->second.structure : plan::TrackStructure{};
}

bool Demuxer::IsFragmented() const {
  return !mp4_tracks_.empty() && mp4_tracks_.begin()->second.fragmented;
}

bool Demuxer::MayStateEndAsDuration() const {
  return IsOneOf(*format_->iformat, "asf,nut,flv") || IsFragmented();
}

const AVStream& Demuxer::CarrierOf(const AVPacket& packet) const {
  return packet.opaque != nullptr ? *static_cast<const AVStream*>(packet.opaque)
                                  : stream(packet.stream_index);
}

absl::StatusOr<bool> Demuxer::ReadMore() {
  const LogWatch watch = damage_.Listen(*format_);
  for (int errors = 0; errors < kMostErrorsInARow;) {
    PacketPtr packet = NewPacket();
    const int result = av_read_frame(format_.get(), packet.get());
    RETURN_IF_ERROR(avio_.status());
    if (result == AVERROR_EOF) {
      damage_.ExamineTail(*format_, avio_.size(), IsFragmented(), header_reader());
      break;
    }
    if (result < 0) {
      if (result != AVERROR(EAGAIN)) damage_.Report();
      ++errors;
      continue;
    }
    if (av_packet_get_side_data(packet.get(), AV_PKT_DATA_ENCRYPTION_INFO, nullptr) != nullptr) {
      return EncryptedInput();
    }
    const size_t before = waiting_.size();
    // To a decoder or a filter, an empty packet means the end.
    if (packet->size > 0) Route(std::move(packet));
    if (waiting_.size() > before) return true;
  }
  return false;
}

void Demuxer::Route(PacketPtr packet) {
  const int carrier = packet->stream_index;
  // What libavformat held of a stream that a track has left comes out when it is used again.
  if (const auto left = left_at_.find(carrier); left != left_at_.end()) {
    if (packet->pos < left->second) return;
    left_at_.erase(left);
  }
  const TsProgram::Route route = program_                 ? program_->RouteOf(carrier)
                                 : carrier < track_count_ ? TsProgram::Route{.track = carrier}
                                                          : TsProgram::Route{.lost = true};
  left_out_late_tracks_ |= route.lost;
  if (!route.track) return;
  if (route.left && seekable()) {
    for (PacketPtr& held : ReadHeldPackets(header_reader(), stream(*route.left).id,
                                           given_[*route.left], packet->pos)) {
      Queue(std::move(held), *route.track, *route.left);
    }
  }
  if (route.left) {
    given_.erase(*route.left);
    left_at_[*route.left] = packet->pos;
    // What a stream's last frames were cannot be read again.
    if (!seekable()) damage_.Report();
  }
  damage_.Examine(*format_, *packet, header_reader());
  if (program_) given_[carrier].Add(*packet);
  Queue(std::move(packet), *route.track, carrier);
}

void Demuxer::Queue(PacketPtr packet, int track, int carrier) {
  if (packet->pts == AV_NOPTS_VALUE && stream(carrier).codecpar->video_delay == 0) {
    packet->pts = packet->dts;
  }
  packet->stream_index = track;
  packet->opaque = format_->streams[carrier];
  if (index_ != nullptr) ApplyIndex(*packet);
  waiting_bytes_ += packet->size + kPacketOverhead;
  waiting_.push_back(std::move(packet));
}

absl::StatusOr<PacketPtr> Demuxer::Read() {
  if (waiting_.empty()) {
    ASSIGN_OR_RETURN(const bool more, ReadMore());
    if (!more) return nullptr;
  }
  at_beginning_ = false;
  PacketPtr packet = std::move(waiting_.front());
  waiting_.pop_front();
  waiting_bytes_ -= packet->size + kPacketOverhead;
  if (const auto aligner = aligners_.find(packet->stream_index); aligner != aligners_.end()) {
    RETURN_IF_ERROR(aligner->second.Align(*packet, std::bind_front(&Demuxer::Peek, this)));
  }
  if (const auto edited = mp4_tracks_.find(packet->stream_index); edited != mp4_tracks_.end()) {
    HideIfInGap(edited->second.gaps, stream(packet->stream_index).time_base, *packet);
  }
  return packet;
}

absl::StatusOr<const AVPacket*> Demuxer::Peek(size_t skip) {
  const size_t most_bytes = (seekable() ? 128 : 3) * kMiB;
  while (waiting_.size() <= skip) {
    if (waiting_bytes_ > most_bytes) return nullptr;
    ASSIGN_OR_RETURN(const bool more, ReadMore());
    if (!more) return nullptr;
  }
  return waiting_[skip].get();
}

absl::StatusOr<const AVPacket*> Demuxer::PeekKeyframe(int track) {
  for (size_t skip = 0;; ++skip) {
    ASSIGN_OR_RETURN(const AVPacket* packet, Peek(skip));
    if (packet == nullptr || (packet->stream_index == track && IsKeyframe(*packet))) return packet;
  }
}

int Demuxer::CountKeyframes(int track, Micros from, Micros until) {
  if (index_ != nullptr) {
    return static_cast<int>(std::ranges::count_if(index_->keyframes, [&](const auto& keyframe) {
      const Micros time = ToMicros(keyframe.time, kTsTimeBase);
      return time >= from - kAudioLead && time < until;
    }));
  }
  return static_cast<int>(std::ranges::count_if(IndexedKeyframes(track), [&](const auto& keyframe) {
    return keyframe.time >= from - kAudioLead && keyframe.time < until;
  }));
}

std::vector<Demuxer::IndexEntry> Demuxer::IndexedKeyframes(int track) const {
  constexpr int kNeighbours = 4;
  AVStream* indexed = format_->streams[track];
  const int count = avformat_index_get_entries_count(indexed);
  const auto time_of = [&](int i) {
    return ToBoundedMicros(avformat_index_get_entry(indexed, i)->timestamp, indexed->time_base);
  };
  const bool is_video = indexed->codecpar->codec_type == AVMEDIA_TYPE_VIDEO;
  std::vector<IndexEntry> keyframes;
  for (int i = 0; i < count; ++i) {
    const AVIndexEntry entry = *avformat_index_get_entry(indexed, i);
    if ((entry.flags & AVINDEX_KEYFRAME) == 0) continue;
    Micros unevenness{0};
    for (int j = std::max(i - kNeighbours, 1); is_video && j < std::min(i + kNeighbours, count - 1);
         ++j)
      unevenness =
          std::max(unevenness, std::chrono::abs(time_of(j + 1) - 2 * time_of(j) + time_of(j - 1)));
    keyframes.push_back({time_of(i), entry.pos, unevenness});
  }
  return keyframes;
}

void Demuxer::Ignore(int track) {
  // FLV would spare no reading, and only its packets show how far it was read.
  if (!IsOneOf(*format_->iformat, "flv")) format_->streams[track]->discard = AVDISCARD_ALL;
}

void Demuxer::ForgetPlace() {
  at_beginning_ = false;
  waiting_.clear();
  waiting_bytes_ = 0;
  given_.clear();
  left_at_.clear();
  damage_.ForgetPlace();
}

absl::Status Demuxer::DistrustRestartingClock() {
  constexpr int kSamples = 32;
  constexpr Micros kLeastStepBack = std::chrono::seconds(1);
  // libavformat takes a step to well before the start for a wrap, and adds a day.
  constexpr Micros kLeastWrap = std::chrono::hours(6);
  if (!seekable() || !IsOneOf(*format_->iformat, "mpegts,mpeg")) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::unique_ptr<Demuxer> scout, OpenAgain());
  std::optional<Micros> last;
  std::optional<int> track;
  for (int sample = 0; sample < kSamples && !clock_restarts_; ++sample) {
    if (sample > 0 && av_seek_frame(scout->format_.get(), -1, avio_.size() / kSamples * sample,
                                    AVSEEK_FLAG_BYTE) < 0)
      break;
    if (sample > 0) scout->ForgetPlace();
    for (size_t skip = 0; skip < kMostPacketsToATime; ++skip) {
      ASSIGN_OR_RETURN(const AVPacket* packet, scout->Peek(skip));
      if (packet == nullptr) break;
      const AVStream& own = scout->stream(packet->stream_index);
      const AVMediaType type = own.codecpar->codec_type;
      if (packet->dts == AV_NOPTS_VALUE || own.index != track.value_or(own.index) ||
          (type != AVMEDIA_TYPE_VIDEO && type != AVMEDIA_TYPE_AUDIO))
        continue;
      track = own.index;
      const Micros time = ToMicros(packet->dts, own.time_base);
      clock_restarts_ = last && (time < *last - kLeastStepBack || time > *last + kLeastWrap);
      last = time;
      break;
    }
  }
  if (clock_restarts_) format_->duration = AV_NOPTS_VALUE;
  return absl::OkStatus();
}

absl::StatusOr<bool> Demuxer::SoundRunsAhead() {
  constexpr Micros kUsualInterleave = std::chrono::seconds(5);
  const auto is_video = [](const AVStream* each) {
    return each->codecpar->codec_type == AVMEDIA_TYPE_VIDEO &&
           (each->disposition & AV_DISPOSITION_ATTACHED_PIC) == 0;
  };
  // MP4's tracks are each sought on their own.
  if (IsOneOf(*format_->iformat, "mov") ||
      std::ranges::none_of(std::span(format_->streams, format_->nb_streams), is_video))
    return false;
  Micros heard = Micros::min();
  for (size_t skip = 0;; ++skip) {
    ASSIGN_OR_RETURN(const AVPacket* packet, Peek(skip));
    if (packet == nullptr) return false;
    const AVStream& own = stream(packet->stream_index);
    if (packet->pts == AV_NOPTS_VALUE) {
      if (is_video(&own)) return false;
      continue;
    }
    const Micros time = ToBoundedMicros(packet->pts, own.time_base);
    if (is_video(&own)) return heard > time + kUsualInterleave;
    if (own.codecpar->codec_type == AVMEDIA_TYPE_AUDIO &&
        RoleOf(own.index) == plan::TrackRole::kOwn)
      heard = time;
  }
}

absl::Status Demuxer::SeekBefore(int track, Micros time, Micros lead) {
  if (index_ != nullptr) return SeekByIndex(time - lead);
  if (!seekable() || clock_restarts_ || StructureOf(track).several_edits) return absl::OkStatus();
  // A program stream's audio can be stored seconds from its pictures.
  if (IsOneOf(*format_->iformat, "mpeg")) lead *= 10;
  if (!first_keyframes_.contains(track)) {
    ASSIGN_OR_RETURN(const AVPacket* first, PeekKeyframe(track));
    if (first == nullptr || first->pts == AV_NOPTS_VALUE) return absl::OkStatus();
    first_keyframes_[track] = ToMicros(first->pts, stream(track).time_base);
  }
  if (lead > Micros(0) && at_beginning_) {
    ASSIGN_OR_RETURN(const bool would_pass_sound, SoundRunsAhead());
    if (would_pass_sound) return absl::OkStatus();
  }
  const Micros start = first_keyframes_[track];
  // Some formats seek to any packet, not to a keyframe, and some by decoding time. So look at what
  // is there, and step further back if need be.
  for (;; lead = std::max(4 * lead, kAudioLead)) {
    const bool beginning = time - lead <= start;
    if (beginning && at_beginning_) return absl::OkStatus();
    // The first keyframe is decoded some frames before it is shown.
    const Micros earliest = start - std::chrono::seconds(10);
    const int64_t aim = ToTicks(beginning ? earliest : time - lead, stream(track).time_base);
    int result = av_seek_frame(format_.get(), track, aim, AVSEEK_FLAG_BACKWARD);
    if (result < 0 && at_beginning_) return avio_.status();
    if (result < 0 && beginning) result = av_seek_frame(format_.get(), track, aim, 0);
    ForgetPlace();
    if (beginning) return avio_.Check(result, "seeking in the input", kBadInput);
    ASSIGN_OR_RETURN(const AVPacket* keyframe, PeekKeyframe(track));
    if (keyframe == nullptr) continue;
    const int64_t stamp = keyframe->pts != AV_NOPTS_VALUE ? keyframe->pts : keyframe->dts;
    if (stamp != AV_NOPTS_VALUE && ToMicros(stamp, stream(track).time_base) <= time)
      return absl::OkStatus();
  }
}

}  // namespace transcoded::media
