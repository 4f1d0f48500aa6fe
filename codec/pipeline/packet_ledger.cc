#include "codec/pipeline/packet_ledger.h"

#include <algorithm>

#include "codec/media/bitstream.h"

namespace transcoded {
namespace {

// A GOP longer than this cannot be replayed from its start.
constexpr size_t kMostBytes = size_t{96} << 20;
constexpr size_t kMostEntries = 2000;
constexpr size_t kMostDecodeTimes = 64;

// The parser's own clock. It takes the numbers for times, so they must look like times.
constexpr AVRational kParserTimeBase{1, 10'000'000};
constexpr int64_t kMadeUpFramePeriod = 400'000;

}  // namespace

PacketLedger::PacketLedger(const AVStream& stream, bool has_timestamps)
    : codec_(stream.codecpar->codec_id),
      time_base_(stream.time_base),
      has_timestamps_(has_timestamps),
      reorder_delay_(std::max(stream.codecpar->video_delay, 0)) {}

int64_t PacketLedger::Add(const AVPacket& packet, const AVPacket* bare) {
  Entry& entry = entries_.emplace_back(Entry{ClonePacket(packet)});
  bytes_ += packet.size;
  if (bare != nullptr) {
    if (!has_timestamps_) {
      entry.number = ++serial_ * kMadeUpFramePeriod;
      decode_times_.push_back(packet.dts);
      if (decode_times_.size() > kMostDecodeTimes) decode_times_.pop_front();
    } else if (packet.pts != AV_NOPTS_VALUE) {
      entry.number = av_rescale_q(packet.pts, time_base_, kParserTimeBase);
    }
    entry.captions = ExtractCaptions(codec_, BytesOf(*bare));
    entry.shown =
        !IsCutOffLeadingPicture(packet, *bare) && (packet.flags & AV_PKT_FLAG_DISCARD) == 0;
  }
  const int64_t number = entry.number;
  while (entries_.size() > kMostEntries || (bytes_ > kMostBytes && entries_.front().delivered)) {
    Forget(1);
  }
  return number;
}

bool PacketLedger::IsCutOffLeadingPicture(const AVPacket& packet, const AVPacket& bare) {
  if (!std::exchange(opened_, true)) {
    opening_keyframe_ = ClonePacket(bare);
    opening_keyframe_->pts = packet.pts;
    return false;
  }
  if (IsKeyframe(packet)) opening_keyframe_.reset();
  return opening_keyframe_ && packet.pts != AV_NOPTS_VALUE && packet.pts < opening_keyframe_->pts &&
         NeedsEarlierPictures(codec_, BytesOf(*opening_keyframe_), BytesOf(bare));
}

std::optional<size_t> PacketLedger::Find(int64_t number) const {
  // The parser makes up a number for a packet that had none.
  for (const int64_t wanted : {number, AV_NOPTS_VALUE}) {
    const auto found = std::find_if(entries_.begin(), entries_.end(), [&](const Entry& entry) {
      return !entry.delivered && entry.number == wanted;
    });
    if (found != entries_.end()) return found - entries_.begin();
  }
  return std::nullopt;
}

bool PacketLedger::IsShown(int64_t number) const {
  const std::optional<size_t> position = Find(number);
  return !position || entries_[*position].shown;
}

int64_t PacketLedger::TimeFromDecodingOrder() {
  // As libavcodec does it: a frame takes the time of the packet that pushed it out.
  const int64_t time =
      decode_times_.size() > reorder_delay_ ? decode_times_[reorder_delay_] : AV_NOPTS_VALUE;
  if (!decode_times_.empty()) decode_times_.pop_front();
  return time;
}

void PacketLedger::Deliver(FrameInfo& frame) {
  const std::optional<size_t> position = Find(frame.pts);
  frame.pts = has_timestamps_ ? AV_NOPTS_VALUE : TimeFromDecodingOrder();
  if (!position) return;
  Entry& own = entries_[*position];
  if (has_timestamps_) frame.pts = own.packet->pts;
  frame.duration = own.packet->duration;

  // A second field in a packet of its own never comes out as a frame, but has captions.
  for (size_t i = 0; i < entries_.size() && has_timestamps_; ++i) {
    Entry& passed = entries_[i];
    if (i >= *position || passed.number == AV_NOPTS_VALUE || passed.number >= own.number) continue;
    if (passed.shown)
      frame.captions.insert(frame.captions.end(), passed.captions.begin(), passed.captions.end());
    passed.captions.clear();
  }
  frame.captions.insert(frame.captions.end(), own.captions.begin(), own.captions.end());
  own.captions.clear();
  own.delivered = true;
  // Everything decoded before a keyframe is also shown before it.
  if (IsKeyframe(*own.packet)) Forget(*position);
}

std::vector<PacketPtr> PacketLedger::TakeForReplay() {
  std::vector<PacketPtr> packets;
  for (Entry& entry : entries_) {
    if (entry.delivered) entry.packet->flags |= AV_PKT_FLAG_DISCARD;
    packets.push_back(std::move(entry.packet));
  }
  Clear();
  return packets;
}

void PacketLedger::Clear() {
  entries_.clear();
  decode_times_.clear();
  bytes_ = 0;
  opening_keyframe_.reset();
  opened_ = false;
}

void PacketLedger::Forget(size_t count) {
  for (; count > 0; --count) {
    bytes_ -= entries_.front().packet->size;
    entries_.pop_front();
  }
}

}  // namespace transcoded
