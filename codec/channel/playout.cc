#include "codec/channel/playout.h"

#include <algorithm>

#include "base/status_macros.h"

namespace transcoded::channel {
namespace {

absl::Status UnexpectedFromTask() {
  return Error(kInternal, "a live task sent something unexpected");
}

}  // namespace

Playout::Playout(const ChannelPlan& channel_plan, const WriterFactory& make_writer,
                 const WallClock& clock, bool tells_time)
    : layout_(channel_plan.layout()) {
  for (int branch = 0; branch < std::ssize(layout_.branches); ++branch) {
    std::vector<int> encodes;
    for (int encode = 0; encode < std::ssize(layout_.encodes); ++encode) {
      if (layout_.encodes[encode].branch == branch) encodes.push_back(encode);
    }
    aligners_.emplace_back(encodes, layout_.VideoOf(branch).time_base);
  }
  for (size_t output = 0; output < layout_.outputs.size(); ++output) {
    outputs_.emplace_back(channel_plan, output, make_writer(channel_plan, output, clock),
                          tells_time ? &clock : nullptr);
  }
}

absl::Status Playout::StartSource(const AVCodecParameters* video, bool is_slate) {
  for (Interleaver& output : outputs_) RETURN_IF_ERROR(output.StartSource(video, is_slate));
  return absl::OkStatus();
}

void Playout::StartSequence() {
  for (FrameAligner& aligner : aligners_) aligner.Clear();
  encoders_.clear();
}

absl::Status Playout::Add(live::EncoderOpened encoder) {
  const int encode = encoder.encode;
  if (encode < 0 || encode >= std::ssize(layout_.encodes) ||
      !encoders_.emplace(encode, std::move(encoder)).second) {
    return UnexpectedFromTask();
  }
  if (!has_encoders()) return absl::OkStatus();
  for (Interleaver& output : outputs_) RETURN_IF_ERROR(output.SetEncoders(encoders_));
  return absl::OkStatus();
}

absl::Status Playout::Add(live::EncodedPicture picture) {
  if (!has_encoders() || !encoders_.contains(picture.encode)) return UnexpectedFromTask();
  FrameAligner& aligner = aligners_[layout_.encodes[picture.encode].branch];
  aligner.Add(std::move(picture));
  return WriteFrames(aligner, /*all=*/false);
}

absl::Status Playout::WriteFrames(FrameAligner& aligner, bool all) {
  while (const std::optional<AlignedFrames> frames = aligner.Take(all)) {
    for (Interleaver& output : outputs_) RETURN_IF_ERROR(output.AddEncoded(*frames));
  }
  return absl::OkStatus();
}

absl::Status Playout::AddUnencoded(int track, const AVPacket& packet) {
  for (Interleaver& output : outputs_) RETURN_IF_ERROR(output.AddUnencoded(track, packet));
  return absl::OkStatus();
}

absl::Status Playout::AddCue(const media::SpliceCue& cue) {
  for (Interleaver& output : outputs_) RETURN_IF_ERROR(output.AddCue(cue));
  return absl::OkStatus();
}

absl::Status Playout::Drain() {
  for (FrameAligner& aligner : aligners_) RETURN_IF_ERROR(WriteFrames(aligner, /*all=*/true));
  for (Interleaver& output : outputs_) RETURN_IF_ERROR(output.Drain());
  return absl::OkStatus();
}

absl::Status Playout::Finish() {
  absl::Status status;
  for (Interleaver& output : outputs_) status.Update(output.Finish());
  return status;
}

absl::Status Playout::Suspend() {
  absl::Status status;
  for (Interleaver& output : outputs_) status.Update(output.Suspend());
  return status;
}

std::vector<std::optional<int64_t>> Playout::written_until() const {
  std::vector<std::optional<int64_t>> times;
  times.reserve(aligners_.size());
  for (const FrameAligner& aligner : aligners_) times.push_back(aligner.taken_until());
  return times;
}

Micros Playout::all_written_until() const {
  Micros least = Micros::max();
  for (int branch = 0; branch < std::ssize(aligners_); ++branch) {
    least = std::min(least, ToMicros(aligners_[branch].taken_until().value_or(0),
                                     layout_.VideoOf(branch).time_base));
  }
  return least;
}

int64_t Playout::frames() const {
  return std::ranges::max_element(outputs_, {}, &Interleaver::frames)->frames();
}

Micros Playout::position() const {
  return std::ranges::max_element(outputs_, {}, &Interleaver::position)->position();
}

}  // namespace transcoded::channel
