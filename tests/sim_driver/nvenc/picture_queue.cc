#include "tests/sim_driver/nvenc/picture_queue.h"

namespace transcoded::sim {

bool PictureQueue::Push(const EncoderConfig& config, std::shared_ptr<Submission> submission) {
  lookahead_.push_back(std::move(submission));
  if (std::ssize(lookahead_) <= config.lookahead) return false;
  Decide(config);
  return group_.empty();
}

void PictureQueue::Flush(const EncoderConfig& config) {
  while (!lookahead_.empty()) Decide(config);
  CloseGroup(config);
}

std::shared_ptr<Submission> PictureQueue::Pop() {
  if (ready_.empty()) return nullptr;
  std::shared_ptr<Submission> next = std::move(ready_.front());
  ready_.pop_front();
  return next;
}

void PictureQueue::Decide(const EncoderConfig& config) {
  const std::shared_ptr<Submission> next = std::move(lookahead_.front());
  lookahead_.pop_front();
  const bool first = position_ < 0;
  if (first || next->force_idr || position_ + 1 >= config.idr_period) {
    CloseGroup(config);
    next->type = NV_ENC_PIC_TYPE_IDR;
    next->picture.position = position_ = 0;
    next->picture.with_headers |= config.repeat_headers || (first && !config.omit_headers);
    ready_.push_back(next);
    return;
  }
  next->picture.position = ++position_;
  group_.push_back(next);
  if (std::ssize(group_) > config.b_frames) CloseGroup(config);
}

void PictureQueue::CloseGroup(const EncoderConfig& config) {
  if (group_.empty()) return;
  for (const auto& submission : group_) submission->type = NV_ENC_PIC_TYPE_B;
  group_.back()->type = NV_ENC_PIC_TYPE_P;
  // AV1 hides the frame that it codes early in the next packet, so its packets keep their order.
  if (config.codec != Codec::kAv1) {
    ready_.push_back(group_.back());
    group_.pop_back();
  }
  ready_.insert(ready_.end(), group_.begin(), group_.end());
  group_.clear();
}

}  // namespace transcoded::sim
