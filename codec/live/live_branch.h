#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <set>
#include <vector>

#include "codec/chain/picture_chain.h"
#include "codec/plan/channel_layout.h"

namespace transcoded::live {

// Decides which frames one branch of a channel encodes, and puts keyframes where cues need them.
class LiveBranch final : private chain::DropPolicy {
 public:
  // Frames up to `written_until` are left out. `on_drop` is told of each other one that is.
  LiveBranch(const plan::ChannelLayout& layout, int number, chain::PictureChain::Branch& branch,
             std::optional<int64_t> written_until, std::function<void(int64_t pts)> on_drop)
      : branch_(branch),
        time_base_(layout.VideoOf(number).time_base),
        written_until_(written_until),
        on_drop_(std::move(on_drop)) {
    // Of every rendition, whichever task makes it.
    for (int encode = 0; encode < std::ssize(layout.encodes); ++encode) {
      const std::optional<Micros>& interval = layout.RenditionOf(encode).keyframe_interval;
      if (layout.encodes[encode].branch == number && interval) intervals_.push_back(*interval);
    }
    branch.DropBy(*this);
  }
  LiveBranch(const LiveBranch&) = delete;
  LiveBranch& operator=(const LiveBranch&) = delete;

  chain::PictureChain::Branch& chain_branch() const { return branch_; }
  // While the channel is late, only keyframes are encoded.
  void set_late(bool late) { late_ = late; }

  void PutKeyframeAt(Micros time) {
    if (!written_until_ || time > ToMicros(*written_until_, time_base_)) forced_.insert(time);
  }

 private:
  bool Keeps(const stage::FrameInfo& info) override {
    if (written_until_ && info.pts <= *written_until_) return false;
    const auto later = forced_.upper_bound(ToMicros(info.pts, time_base_));
    if (later != forced_.begin()) {
      forced_.erase(forced_.begin(), later);
      branch_.ForceKeyframe();
    } else if (late_ && written_until_ && !BeginsInterval(*written_until_, info.pts)) {
      on_drop_(info.pts);
      return false;
    }
    written_until_ = info.pts;
    return true;
  }

  // Keeping these frames keeps a ladder's segments aligned, and of the promised length.
  bool BeginsInterval(int64_t earlier, int64_t pts) const {
    return std::ranges::any_of(intervals_, [&](Micros interval) {
      return IntervalAt(ToMicros(earlier, time_base_), interval) !=
             IntervalAt(ToMicros(pts, time_base_), interval);
    });
  }

  chain::PictureChain::Branch& branch_;
  AVRational time_base_;
  std::vector<Micros> intervals_;
  std::optional<int64_t> written_until_;
  std::function<void(int64_t)> on_drop_;
  std::set<Micros> forced_;
  bool late_ = false;
};

}  // namespace transcoded::live
