#pragma once

#include <memory>
#include <optional>

#include "codec/channel/owned_headers.h"

namespace transcoded::channel {

// One file or push that begins in the middle of a channel, with timestamps that count from its own
// first packet. That must be a keyframe of the first track.
class StreamWriter final : public media::OutputWriter {
 public:
  // The plan and `source`, which has the tags, must outlive this.
  StreamWriter(std::unique_ptr<media::ByteSink> sink, const plan::Plan& plan,
               const AVFormatContext& source)
      : sink_(std::move(sink)), plan_(plan), source_(source) {}

  absl::Status Open(const media::VariantHeaders& headers) override {
    for (const media::TrackHeader& track : headers.front()) time_bases_.push_back(track.time_base);
    ASSIGN_OR_RETURN(muxer_, media::Muxer::Open(std::move(sink_), plan_, plan_.variants.front(),
                                                source_, headers.front()));
    return absl::OkStatus();
  }

  absl::Status Write(size_t /*variant*/, int track, media::PacketPtr packet) override {
    if (!origin_) origin_ = ToMicros(packet->pts, time_bases_[track]);
    const int64_t origin = ToTicks(*origin_, time_bases_[track]);
    // In an open GOP, such a picture leans on earlier ones.
    if (track == 0 && packet->pts < origin) return absl::OkStatus();
    packet->pts -= origin;
    packet->dts -= origin;
    return muxer_->Write(track, std::move(packet));
  }

  absl::Status Flush() { return muxer_->Flush(); }
  absl::Status Finish() override { return muxer_->Finish(); }
  int64_t size(size_t /*variant*/) const override { return muxer_ ? muxer_->size() : 0; }

 private:
  std::unique_ptr<media::ByteSink> sink_;
  const plan::Plan& plan_;
  const AVFormatContext& source_;
  std::vector<AVRational> time_bases_;
  std::unique_ptr<media::Muxer> muxer_;
  std::optional<Micros> origin_;
};

}  // namespace transcoded::channel
