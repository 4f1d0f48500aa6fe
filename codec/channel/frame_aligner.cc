#include "codec/channel/frame_aligner.h"

#include <algorithm>

namespace transcoded::channel {
namespace {

constexpr size_t kMostWaitingPictures = 1024;

// The first time, at or after `least`, up to which the pictures are all there and none is beyond.
std::optional<int64_t> FirstCut(const std::deque<live::EncodedPicture>& pictures, int64_t least) {
  int64_t latest = INT64_MIN;
  for (const live::EncodedPicture& picture : pictures) {
    latest = std::max(latest, picture.packet->pts);
    if (!picture.awaits_b_frame && latest >= least) return latest;
  }
  return std::nullopt;
}

}  // namespace

FrameAligner::FrameAligner(const std::vector<int>& encodes, AVRational time_base)
    : time_base_(time_base) {
  for (const int encode : encodes) waiting_.try_emplace(encode);
}

void FrameAligner::Add(live::EncodedPicture picture) {
  waiting_.at(picture.encode).push_back(std::move(picture));
}

void FrameAligner::Clear() {
  for (auto& [encode, waiting] : waiting_) waiting.clear();
}

// The earliest time at which every encode can be cut.
std::optional<int64_t> FrameAligner::NextCut(bool all) const {
  std::optional<int64_t> cut;
  for (bool moved = true; std::exchange(moved, false);) {
    for (const auto& [encode, waiting] : waiting_) {
      const std::optional<int64_t> own = FirstCut(waiting, cut.value_or(INT64_MIN));
      if (!own && !all) return std::nullopt;
      if (own && std::exchange(cut, own) != own) moved = true;
    }
  }
  return cut;
}

std::optional<AlignedFrames> FrameAligner::Take(bool all) {
  const std::optional<int64_t> cut =
      NextCut(all || std::ranges::any_of(waiting_, [](const auto& entry) {
                return entry.second.size() > kMostWaitingPictures;
              }));
  if (!cut) return std::nullopt;
  AlignedFrames frames;
  int64_t first = *cut;
  for (auto& [encode, waiting] : waiting_) {
    std::vector<media::PacketPtr>& packets = frames.packets[encode];
    if (!waiting.empty()) first = std::min(first, waiting.front().packet->pts);
    for (; !waiting.empty() && waiting.front().packet->pts <= *cut; waiting.pop_front())
      packets.push_back(std::move(waiting.front().packet));
    frames.count = std::max<int64_t>(frames.count, std::ssize(packets));
  }
  frames.first = ToMicros(first, time_base_);
  frames.last = ToMicros(*cut, time_base_);
  taken_until_ = cut;
  return frames;
}

}  // namespace transcoded::channel
