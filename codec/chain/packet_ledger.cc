#include "codec/chain/packet_ledger.h"

#include <algorithm>

#include "base/status_macros.h"
#include "codec/media/bitstream.h"

namespace transcoded::chain {
namespace {

// A GOP longer than this cannot be replayed from its start.
constexpr size_t kMostBytes = size_t{96} << 20;
constexpr size_t kMostEntries = 2000;

constexpr AVRational kParserTimeBase{1, 10'000'000};

absl::Status Amiss(absl::string_view message) { return Error(nvidia::kPicturesAmiss, message); }

bool IsLater(int64_t pts, int64_t other) {
  return pts != AV_NOPTS_VALUE && other != AV_NOPTS_VALUE && pts > other;
}

}  // namespace

PacketLedger::PacketLedger(const AVStream& stream, bool has_timestamps)
    : codec_(stream.codecpar->codec_id),
      time_base_(stream.time_base),
      has_timestamps_(has_timestamps),
      reorder_delay_(std::max(stream.codecpar->video_delay, 0)),
      hdr_reader_(*stream.codecpar) {}

void PacketLedger::Keep(const AVPacket& packet) {
  entries_.push_back(
      {.packet = media::ClonePacket(packet), .pts = has_timestamps_ ? packet.pts : AV_NOPTS_VALUE});
  bytes_ += packet.size;
  while ((entries_.size() > kMostEntries || bytes_ > kMostBytes) && entries_.size() > 1 &&
         !owed_.contains(first_number_)) {
    ForgetBefore(first_number_ + 1);
    truncated_ = true;
  }
}

nvidia::NvdecPacket PacketLedger::Add(const AVPacket& packet, const AVPacket& bare,
                                      const media::CodedPicture& coded) {
  Keep(packet);
  nvidia::NvdecPacket given{first_number_ + std::ssize(entries_) - 1, bare, coded};
  Entry& entry = entries_.back();
  entry.coded = coded;
  entry.dynamic_hdr = hdr_reader_.Read(packet);
  const bool cut_off = IsCutOffLeadingPicture(bare, coded);
  if (!coded.shows_picture) return given;

  if (media::ReordersPackets(codec_) && entry.pts != AV_NOPTS_VALUE) {
    given.stamp = av_rescale_q(entry.pts, time_base_, kParserTimeBase);
  }
  given.decodable = !cut_off;
  // The time of a picture that the parser passes over goes to the next one.
  times_in_order_ = times_in_order_ && !cut_off && given.stamp && KeepsTimesInOrder(entry);
  if (cut_off || (packet.flags & AV_PKT_FLAG_DISCARD) != 0) return given;
  owed_.insert(given.number);
  entry.captions = media::ExtractCaptions(codec_, media::BytesOf(bare));
  if (!has_timestamps_) decode_times_.emplace_back(given.number, packet.dts);
  return given;
}

bool PacketLedger::IsCutOffLeadingPicture(const AVPacket& bare, const media::CodedPicture& coded) {
  if (!opening_keyframe_) {
    opening_keyframe_ = media::ClonePacket(bare);
    opening_order_ = coded.order;
  }
  return coded.order < opening_order_ &&
         media::NeedsEarlierPictures(codec_, media::BytesOf(*opening_keyframe_),
                                     media::BytesOf(bare));
}

bool PacketLedger::KeepsTimesInOrder(const Entry& entry) const {
  return entry.pts > last_pts_ && std::ranges::all_of(owed_, [&](int64_t number) {
           const Entry& other = At(number);
           return (other.coded.order <= entry.coded.order) == (other.pts < entry.pts);
         });
}

absl::StatusOr<bool> PacketLedger::Settle(nvidia::NvdecPicture& picture) {
  if (picture.packet < first_number_ || At(picture.packet).delivered) {
    return Amiss("NVDEC showed a picture twice");
  }
  if (!owed_.contains(picture.packet)) {
    // NVDEC may repeat the last picture for an MPEG-4 frame that is not coded.
    if (!At(picture.packet).coded.shows_picture && codec_ != AV_CODEC_ID_MPEG4) {
      return Amiss("NVDEC showed a hidden picture");
    }
    return false;
  }
  if (picture.frame.info().damaged) return absl::DataLossError("the video is damaged");
  RETURN_IF_ERROR(CheckTurn(picture));
  Deliver(picture);
  return true;
}

absl::Status PacketLedger::CheckTurn(const nvidia::NvdecPicture& picture) const {
  const Entry& own = At(picture.packet);
  for (const int64_t number : owed_) {
    const Entry& other = At(number);
    if (number == picture.second_field_packet || other.coded.order >= own.coded.order) continue;
    // H.264 can restart its count within a GOP, so there the container's times have a say.
    if (other.coded.order.gop < own.coded.order.gop || !IsLater(other.pts, own.pts)) {
      return Amiss("NVDEC lost a picture, or showed it out of turn");
    }
  }
  if (times_in_order_ && picture.stamp != av_rescale_q(own.pts, time_base_, kParserTimeBase)) {
    return Amiss("NVDEC gave a picture the wrong time");
  }
  return absl::OkStatus();
}

void PacketLedger::Deliver(nvidia::NvdecPicture& picture) {
  Entry& own = At(picture.packet);
  stage::FrameInfo& info = picture.frame.info();
  info.dynamic_hdr = std::move(own.dynamic_hdr);
  for (const int64_t number : {picture.packet, picture.second_field_packet}) {
    if (owed_.erase(number) == 0) continue;
    Entry& field = At(number);
    field.delivered = true;
    info.duration += field.packet->duration;
    info.captions.insert(info.captions.end(), field.captions.begin(), field.captions.end());
  }
  for (const int64_t number : owed_) {
    Entry& other = At(number);
    other.overtaken = other.overtaken || other.coded.order < own.coded.order;
    // Some muxers write times in decoding order. They are then dealt out in the order of showing.
    if (number < picture.packet && IsLater(own.pts, other.pts)) std::swap(own.pts, other.pts);
  }
  info.pts = has_timestamps_ ? last_pts_ = own.pts : TakeDecodeTime(picture);

  // Whatever is decoded before a keyframe is shown before it. After one that only begins a gradual
  // refresh, a decoder needs time to recover, so it must start from the one before.
  std::optional<int64_t> start;
  if (own.coded.begins_gop) {
    start = picture.packet;
  } else if (media::IsKeyframe(*own.packet) && codec_ == AV_CODEC_ID_H264) {
    start = std::exchange(last_refresh_, picture.packet);
  }
  if (start && *start >= first_number_ && (owed_.empty() || *owed_.begin() > *start)) {
    ForgetBefore(*start);
    truncated_ = false;
  }
}

int64_t PacketLedger::TakeDecodeTime(const nvidia::NvdecPicture& picture) {
  if (picture.second_field_packet != picture.packet) {
    std::erase_if(decode_times_,
                  [&](const auto& time) { return time.first == picture.second_field_packet; });
  }
  // As libavcodec does it: a frame takes the time of the packet that pushed it out.
  const int64_t time =
      decode_times_.size() > reorder_delay_ ? decode_times_[reorder_delay_].second : AV_NOPTS_VALUE;
  if (!decode_times_.empty()) decode_times_.pop_front();
  return time;
}

bool PacketLedger::IsOverfull() const { return entries_.size() > kMostEntries; }

absl::Status PacketLedger::CheckNothingIsOwed() const {
  return owed_.empty() ? absl::OkStatus() : Amiss("NVDEC lost a picture");
}

absl::StatusOr<std::vector<media::PacketPtr>> PacketLedger::TakeForReplay() {
  if (truncated_) {
    const auto keyframe =
        std::ranges::find_if(entries_, [](const Entry& entry) { return entry.coded.closed_gop; });
    const int64_t start = first_number_ + (keyframe - entries_.begin());
    if (keyframe == entries_.end() || (!owed_.empty() && *owed_.begin() < start)) {
      return Error(kCannotReplay, "its last keyframe is too far back to replay from");
    }
    ForgetBefore(start);
  }
  if (std::ranges::any_of(owed_, [this](int64_t number) { return At(number).overtaken; })) {
    return Error(kCannotReplay, "later pictures had been encoded already");
  }
  std::vector<media::PacketPtr> packets;
  for (Entry& entry : entries_) {
    if (entry.delivered) entry.packet->flags |= AV_PKT_FLAG_DISCARD;
    packets.push_back(media::ClonePacket(*entry.packet));
  }
  if (!packets.empty() && !forgotten_header_.empty() &&
      media::NewHeaderOf(*packets.front()).empty()) {
    std::ranges::copy(forgotten_header_, media::Allocated(av_packet_new_side_data(
                                             packets.front().get(), AV_PKT_DATA_NEW_EXTRADATA,
                                             forgotten_header_.size())));
  }
  Clear();
  return packets;
}

void PacketLedger::Clear() {
  ForgetBefore(first_number_ + std::ssize(entries_));
  truncated_ = false;
  owed_.clear();
  opening_keyframe_.reset();
  decode_times_.clear();
}

void PacketLedger::ForgetBefore(int64_t number) {
  for (; first_number_ < number; ++first_number_) {
    const AVPacket& packet = *entries_.front().packet;
    if (const media::Bytes header = media::NewHeaderOf(packet); !header.empty()) {
      forgotten_header_.assign(header.begin(), header.end());
    }
    bytes_ -= packet.size;
    entries_.pop_front();
  }
}

}  // namespace transcoded::chain
