#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "tests/sim_driver/cuda/driver.h"
#include "tests/sim_driver/nvdec/software_decoder.h"
#include "tests/sim_driver/nvdec/splitter.h"

namespace transcoded::sim {

// A CUvideoparser: turns packets into sequence, decode and display callbacks. It needs no context
// and knows no decoder. Thread-compatible.
class Parser : public Resource {
 public:
  static constexpr const char* kKind = "parser";

  Parser(const DecoderCodec& codec, const CUVIDPARSERPARAMS& params);

  // False when a callback failed.
  bool Parse(const CUVIDSOURCEDATAPACKET& packet);

 private:
  // A picture index. It is taken from the decode callback until the display callback, and in VP9
  // for as long as the picture is a reference.
  struct Slot {
    std::shared_ptr<Picture> picture;
    bool queued_for_display = false;
    uint64_t freed_at = 0;
  };

  bool Decode(const AccessUnit& unit);
  bool Report(const DecodeResult& result);
  bool AnnounceWaiting();
  bool Announce(const std::shared_ptr<Picture>& picture);
  bool AnnounceParts(const std::shared_ptr<Picture>& picture);
  bool StartSequence(const Picture& first);
  bool Show(const ShownPicture& shown);
  int64_t TakeTimestamp(const ShownPicture& shown);
  bool DisplayDownTo(size_t count);
  int IndexOf(const std::shared_ptr<Picture>& picture) const;
  size_t FreeSlots();
  void Release(Slot& slot);

  const DecoderCodec& codec_;
  const CUVIDPARSERPARAMS params_;
  int serial_number_ = 0;
  Splitter splitter_;
  SoftwareDecoder decoder_;
  std::vector<uint8_t> header_;  // From pExtVideoInfo, until the first packet.
  std::optional<CUVIDEOFORMAT> format_;
  std::vector<Slot> slots_;
  uint64_t releases_ = 0;
  std::deque<std::shared_ptr<Picture>> waiting_;  // For their decode callback.
  std::deque<CUVIDPARSERDISPINFO> display_queue_;
  std::optional<CUVIDPARSERDISPINFO> delayed_;  // By a fault, until after the next picture.
  int64_t last_timestamp_ = 0;
  int64_t next_timestamp_ = 0;
  // Those of pictures that were not shown, which later pictures are given in place of their own.
  std::multiset<int64_t> stray_timestamps_;
};

}  // namespace transcoded::sim
