#include "codec/media/audio_joiner.h"

#include <algorithm>

#include "base/status_macros.h"

namespace transcoded::media {
namespace {

constexpr int kFrameSize = 1024;
// Tracks are interleaved more closely than this, so one that is further behind has paused.
constexpr int64_t kLongestLagSeconds = 10;

}  // namespace

AudioJoiner::AudioJoiner(const std::vector<int>& channels, int sample_rate,
                         AudioConformer::Sink sink)
    : sample_rate_(sample_rate), sink_(std::move(sink)) {
  for (const int count : channels) {
    channels_ += count;
    Member& member = members_.emplace_back();
    member.channels = count;
    // Starting at zero makes every member's frames cover the same times.
    member.conformer = std::make_unique<AudioConformer>(
        AudioConformer::Format{.layout = UsualLayout(count),
                               .sample_rate = sample_rate,
                               .frame_size = kFrameSize,
                               .from_zero = true},
        [this, &member](AvFramePtr frame) {
          member.waiting.push_back(std::move(frame));
          const auto behind = [](const Member& one) { return one.waiting.empty(); };
          return std::ranges::any_of(members_, behind) ? absl::OkStatus() : JoinNext();
        });
  }
}

absl::Status AudioJoiner::Push(size_t member, const AVFrame& frame, int64_t time) {
  for (Member& one : members_) {
    if (&one == &members_[member]) continue;
    RETURN_IF_ERROR(one.conformer->PadUntil(time - kLongestLagSeconds * sample_rate_));
  }
  return members_[member].conformer->Push(frame, time);
}

absl::Status AudioJoiner::Flush() {
  for (Member& member : members_) RETURN_IF_ERROR(member.conformer->Flush());
  for (const Member& member : members_) {
    while (!member.waiting.empty()) RETURN_IF_ERROR(JoinNext());
  }
  return absl::OkStatus();
}

absl::Status AudioJoiner::JoinNext() {
  AvFramePtr joined = NewAvFrame();
  joined->format = AV_SAMPLE_FMT_FLTP;
  joined->sample_rate = sample_rate_;
  joined->ch_layout.nb_channels = channels_;
  for (const Member& member : members_) {
    if (member.waiting.empty()) continue;
    joined->nb_samples = std::max(joined->nb_samples, member.waiting.front()->nb_samples);
    joined->pts = std::max(joined->pts, member.waiting.front()->pts);
  }
  RETURN_IF_ERROR(CheckAv(av_frame_get_buffer(joined.get(), 0), "allocating audio"));
  RETURN_IF_ERROR(CheckAv(
      av_samples_set_silence(joined->data, 0, joined->nb_samples, channels_, AV_SAMPLE_FMT_FLTP),
      "making silence"));
  uint8_t** planes = joined->data;
  for (Member& member : members_) {
    if (!member.waiting.empty()) {
      const AVFrame& own = *member.waiting.front();
      RETURN_IF_ERROR(CheckAv(av_samples_copy(planes, own.data, 0, 0, own.nb_samples,
                                              member.channels, AV_SAMPLE_FMT_FLTP),
                              "joining audio"));
      member.waiting.pop_front();
    }
    planes += member.channels;
  }
  return sink_(std::move(joined));
}

}  // namespace transcoded::media
