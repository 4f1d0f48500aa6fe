#include "codec/media/ts_indexer.h"

#include <algorithm>
#include <map>

#include "base/status_macros.h"
#include "codec/media/bitstream.h"
#include "codec/media/ts_clock.h"

extern "C" {
#include <libavutil/intreadwrite.h>
#include <libavutil/opt.h>
}

namespace transcoded::media {
namespace {

constexpr uint8_t kSyncByte = 0x47;
constexpr size_t kTsPacketBytes = 188;
constexpr int kPidCount = 1 << 13;
// Small enough to stay in the processor's cache between the copy and the look at it.
constexpr size_t kScanBytes = 256 << 10;
// Room for what an encoder puts between a keyframe's parameter sets and its first slice.
constexpr size_t kKeyframeHeadBytes = 8 << 10;

int64_t PesStamp(const uint8_t* field) {
  return int64_t{field[0] >> 1 & 7} << 30 | AV_RB16(field + 1) >> 1 << 15 | AV_RB16(field + 3) >> 1;
}

// A decoder that starts in the middle needs them.
bool BringsParameterSets(AVCodecID codec, Bytes head) {
  constexpr int kH264Sps = 7;
  constexpr int kHevcVps = 32;
  constexpr uint8_t kMpegSequenceHeader = 0xB3;
  return std::ranges::any_of(SplitAtStartCodes(head), [codec](Bytes unit) {
    if (unit.empty()) return false;
    if (codec == AV_CODEC_ID_MPEG2VIDEO) return unit[0] == kMpegSequenceHeader;
    return NalType(codec, unit) == (codec == AV_CODEC_ID_H264 ? kH264Sps : kHevcVps);
  });
}

bool BeginsIntraPicture(AVCodecID codec, Bytes head) {
  constexpr int kFirstHevcIrap = 16;
  if (codec == AV_CODEC_ID_H264) return IsH264IntraPicture(head);
  for (const Bytes unit : SplitAtStartCodes(head)) {
    if (unit.size() < 3) continue;
    if (codec == AV_CODEC_ID_MPEG2VIDEO && unit[0] == 0) return (unit[2] >> 3 & 7) == 1;
    if (codec == AV_CODEC_ID_HEVC && IsSlice(codec, unit)) {
      return NalType(codec, unit) >= kFirstHevcIrap;
    }
  }
  return false;
}

class TsScanner {
 public:
  TsScanner(const Demuxer& demuxer, const plan::SourceInfo& source, int video_track)
      : video_track_(video_track),
        codec_(demuxer.stream(video_track).codecpar->codec_id),
        program_(demuxer.ProgramOf(video_track)),
        clock_(video_track, source.start) {
    for (int track = 0; track < demuxer.track_count(); ++track) {
      const bool audio = source.tracks[track].kind == plan::TrackKind::kAudio;
      if (track == video_track || (audio && demuxer.RoleOf(track) == plan::TrackRole::kOwn)) {
        use_of_pid_[demuxer.stream(track).id % kPidCount] = track;
      }
    }
    use_of_pid_[0] = kTable;
    for (const AVProgram* program :
         std::span(demuxer.format().programs, demuxer.format().nb_programs)) {
      if (program->id == program_ && program->pmt_pid > 0) use_of_pid_[program->pmt_pid] = kTable;
    }
  }

  const TsClock& clock() const { return clock_; }

  absl::Status Scan(Bytes packet, int64_t position) {
    const int pid = AV_RB16(packet.data() + 1) % kPidCount;
    const int use = use_of_pid_[pid];
    const bool begins_unit = (packet[1] & 0x40) != 0;
    if (begins_unit ? use == kUnused : use != video_track_ || head_.empty())
      return absl::OkStatus();
    const bool has_error = (packet[1] & 0x80) != 0;
    const size_t skip = (packet[3] & 0x20) != 0 ? 5 + packet[4] : 4;
    if (has_error || (packet[3] & 0x10) == 0 || skip >= packet.size()) return absl::OkStatus();
    const Bytes payload = packet.subspan(skip);
    if (use == kTable) return WatchTable(pid, payload);
    if (begins_unit) return BeginUnit(use, payload, position);
    head_.insert(head_.end(), payload.begin(), payload.end());
    if (head_.size() >= kKeyframeHeadBytes) JudgeHead();
    return absl::OkStatus();
  }

 private:
  static constexpr int kUnused = -1;
  static constexpr int kTable = -2;

  // A task that begins in the middle would take the tracks to be where the first table put them.
  absl::Status WatchTable(int pid, Bytes payload) {
    constexpr size_t kHeaderBytes = 8;
    constexpr size_t kCrcBytes = 4;
    constexpr uint8_t kProgramMap = 2;
    Bytes section = payload.subspan(std::min<size_t>(1 + payload[0], payload.size()));
    if (section.size() < kHeaderBytes) return absl::OkStatus();
    if (pid != 0 && (section[0] != kProgramMap || AV_RB16(section.data() + 3) != program_)) {
      return absl::OkStatus();
    }
    const size_t end = 3 + (AV_RB16(section.data() + 1) & 0xFFF);
    if (end < kHeaderBytes + kCrcBytes) return absl::OkStatus();
    section = section.first(std::min(section.size(), end - kCrcBytes)).subspan(kHeaderBytes);
    const auto [first, added] = tables_.try_emplace(pid, section.begin(), section.end());
    if (added || std::ranges::equal(first->second, section)) return absl::OkStatus();
    return Error(kCannotSplit, "the programme's table changes");
  }

  absl::Status BeginUnit(int track, Bytes pes, int64_t position) {
    constexpr size_t kFixedBytes = 9;
    constexpr size_t kStampBytes = 5;
    if (track == video_track_) JudgeHead();
    if (pes.size() < kFixedBytes || AV_RB24(pes.data()) != 1) return absl::OkStatus();
    const bool has_dts = (pes[7] & 0x40) != 0;
    const size_t header = kFixedBytes + pes[8];
    if ((pes[7] & 0x80) == 0 || pes[8] < (has_dts ? 2 : 1) * kStampBytes || header > pes.size()) {
      return absl::OkStatus();
    }
    const uint8_t* stamps = pes.data() + kFixedBytes;
    RETURN_IF_ERROR(clock_.Add(track, {.position = position,
                                       .pts = PesStamp(stamps),
                                       .dts = PesStamp(has_dts ? stamps + kStampBytes : stamps),
                                       .bytes = AV_RB16(pes.data() + 4)}));
    if (track == video_track_ && BringsParameterSets(codec_, pes.subspan(header))) {
      head_.assign(pes.begin() + static_cast<ptrdiff_t>(header), pes.end());
    }
    return absl::OkStatus();
  }

  void JudgeHead() {
    if (!head_.empty() && BeginsIntraPicture(codec_, head_)) clock_.MarkKeyframe();
    head_.clear();
  }

  int video_track_;
  AVCodecID codec_;
  int program_;
  TsClock clock_;
  // A track's number, or one of the two constants.
  std::vector<int> use_of_pid_ = std::vector<int>(kPidCount, kUnused);
  // By PID, as they first came.
  std::map<int, std::vector<uint8_t>> tables_;
  // The first bytes of a picture that may be a keyframe.
  std::vector<uint8_t> head_;
};

}  // namespace

absl::StatusOr<plan::TsIndex> IndexTransportStream(ByteSource& bytes, const Demuxer& demuxer,
                                                   const plan::SourceInfo& source,
                                                   std::optional<Micros> enough,
                                                   ProgressTracker& tracker) {
  // Cameras and satellite receivers put some bytes of their own between the packets.
  int64_t packet_size = 0;
  if (!source.video || demuxer.ProgramOf(source.video->track) == 0 ||
      av_opt_get_int(demuxer.format().priv_data, "ts_packetsize", 0, &packet_size) < 0) {
    return Error(kCannotSplit, "the transport stream has no tables");
  }
  const size_t stride = std::max<size_t>(packet_size, kTsPacketBytes);
  TsScanner scanner(demuxer, source, source.video->track);
  std::vector<uint8_t> buffer(kScanBytes);
  size_t filled = 0;
  // `start` is the position of the buffer's first byte.
  for (int64_t start = 0; scanner.clock().video_played() < enough.value_or(Micros::max());) {
    RETURN_IF_ERROR(tracker.Step());
    ASSIGN_OR_RETURN(const size_t count, bytes.Read(start + static_cast<int64_t>(filled),
                                                    std::span(buffer).subspan(filled)));
    filled += count;
    // A packet is trusted when the next one is in its place too, or the input ends.
    const size_t needed = count == 0 ? kTsPacketBytes : stride + 1;
    size_t at = 0;
    while (at + needed <= filled) {
      if (buffer[at] != kSyncByte || (at + stride < filled && buffer[at + stride] != kSyncByte)) {
        ++at;
        continue;
      }
      // libavformat counts the bytes between two packets with the second.
      const int64_t position = start + static_cast<int64_t>(at + kTsPacketBytes - stride);
      RETURN_IF_ERROR(scanner.Scan(Bytes(buffer).subspan(at, kTsPacketBytes), position));
      at += stride;
    }
    if (count == 0) break;
    std::copy(buffer.data() + at, buffer.data() + filled, buffer.data());
    filled -= at;
    start += static_cast<int64_t>(at);
  }
  return scanner.clock().Finish();
}

}  // namespace transcoded::media
