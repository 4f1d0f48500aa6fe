#pragma once

#include <deque>
#include <optional>
#include <set>
#include <vector>

#include "codec/media/dynamic_hdr_reader.h"
#include "codec/media/frame_header_parser.h"
#include "codec/nvidia/nvdec_decoder.h"

namespace transcoded::chain {

// The account of the packets given to NVDEC. Each that should show a picture must get exactly one,
// in its turn, which then takes the packet's time and metadata. The ledger keeps enough packets for
// a software decoder to take over at any moment. Used by one thread.
class PacketLedger {
 public:
  PacketLedger(const AVStream& stream, bool has_timestamps);

  // For a packet that NVDEC is not given.
  void Keep(const AVPacket& packet);
  // Returns what to give to NVDEC, which refers to `bare` and `coded`.
  nvidia::NvdecPacket Add(const AVPacket& packet, const AVPacket& bare,
                          const media::CodedPicture& coded);

  // Fills in the frame, and returns whether it is to be passed on: an edit list or a missing
  // reference can hide it. Fails with kPicturesAmiss, or DataLoss for a damaged frame, and then
  // leaves the account as it was.
  absl::StatusOr<bool> Settle(nvidia::NvdecPicture& picture);
  // Whether it holds more than it should, because a picture is long overdue.
  bool IsOverfull() const;
  // At the end of the stream.
  absl::Status CheckNothingIsOwed() const;

  // The packets from which libavcodec gives the rest of the frames. Those that have had their frame
  // are flagged to be discarded. Fails with kCannotReplay when it is too late for that. Leaves the
  // ledger empty.
  absl::StatusOr<std::vector<media::PacketPtr>> TakeForReplay();

  void Clear();

 private:
  struct Entry {
    media::PacketPtr packet;
    media::CodedPicture coded;
    // The packet's own, unless the container has the times in decoding order.
    int64_t pts = AV_NOPTS_VALUE;
    media::Captions captions;
    media::DynamicHdr dynamic_hdr;
    bool delivered = false;
    // A frame that may belong after this one has been passed on.
    bool overtaken = false;
  };

  Entry& At(int64_t number) { return entries_[number - first_number_]; }
  const Entry& At(int64_t number) const { return entries_[number - first_number_]; }
  bool IsCutOffLeadingPicture(const AVPacket& bare, const media::CodedPicture& coded);
  bool KeepsTimesInOrder(const Entry& entry) const;
  absl::Status CheckTurn(const nvidia::NvdecPicture& picture) const;
  void Deliver(nvidia::NvdecPicture& picture);
  int64_t TakeDecodeTime(const nvidia::NvdecPicture& picture);
  void ForgetBefore(int64_t number);

  AVCodecID codec_;
  AVRational time_base_;
  bool has_timestamps_;
  size_t reorder_delay_;
  media::DynamicHdrReader hdr_reader_;

  // Numbered from `first_number_` on.
  std::deque<Entry> entries_;
  int64_t first_number_ = 0;
  size_t bytes_ = 0;
  // The entries do not reach back to a keyframe.
  bool truncated_ = false;
  // The latest change of header among the packets that are forgotten.
  std::vector<uint8_t> forgotten_header_;
  std::optional<int64_t> last_refresh_;

  // The packets whose frame is still to come.
  std::set<int64_t> owed_;
  // The keyframe that decoding began with, and its place.
  media::PacketPtr opening_keyframe_;
  media::DisplayOrder opening_order_;
  // So far the times have risen with the display order, and so the parser should not change them.
  bool times_in_order_ = true;
  int64_t last_pts_ = AV_NOPTS_VALUE;
  // By packet, for a container that gives no other times.
  std::deque<std::pair<int64_t, int64_t>> decode_times_;
};

}  // namespace transcoded::chain
