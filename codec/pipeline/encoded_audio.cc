#include <vector>

#include "base/status_macros.h"
#include "codec/media/audio_joiner.h"
#include "codec/pipeline/audio_track.h"

namespace transcoded::pipeline {
namespace {

// One track of an output, which its sources share.
struct Encoding {
  std::unique_ptr<media::AudioEncoder> encoder;
  media::ParametersPtr parameters;
  int output_track = 0;
  // Set when there are several sources.
  std::optional<media::AudioJoiner> joiner;
  size_t unfinished_sources = 0;
};

class EncodedAudio final : public AudioTrack {
 public:
  EncodedAudio(const OutputContext& context, int track, int sample_rate,
               std::shared_ptr<Encoding> encoding)
      : AudioTrack(context, track, sample_rate),
        encoding_(std::move(encoding)),
        member_(encoding_->unfinished_sources++) {}

  // For the first source, which describes the track.
  absl::Status OpenEncoding(const plan::TrackPlan& plan) {
    Encoding& encoding = *encoding_;
    ASSIGN_OR_RETURN(encoding.encoder, OpenEncoder(plan, [&output = context_.output,
                                                          &encoding](media::PacketPtr packet) {
                       return output.WriteToAll(encoding.output_track, *packet);
                     }));
    ASSIGN_OR_RETURN(encoding.parameters, media::ParametersOf(encoding.encoder->context()));
    encoding.output_track =
        context_.output.AddTrackToAll({encoding.parameters.get(), time_base_, &stream_});
    if (plan.joined.empty()) return absl::OkStatus();
    std::vector<int> channels;
    channels.reserve(plan.joined.size());
    for (const int track : plan.joined) {
      channels.push_back(context_.demuxer.stream(track).codecpar->ch_layout.nb_channels);
    }
    encoding.joiner.emplace(channels, plan.sample_rate, [&encoding](media::AvFramePtr frame) {
      return encoding.encoder->Encode(*frame, frame->pts);
    });
    return absl::OkStatus();
  }

  absl::Status Process(AVPacket& packet) override { return Decode(packet, encode_); }

  absl::Status Finish() override {
    RETURN_IF_ERROR(DrainDecoder(encode_));
    WarnOfSkippedPackets();
    if (--encoding_->unfinished_sources > 0) return absl::OkStatus();
    if (encoding_->joiner) RETURN_IF_ERROR(encoding_->joiner->Flush());
    return encoding_->encoder->Flush();
  }

 private:
  std::shared_ptr<Encoding> encoding_;
  size_t member_;
  AudioSink encode_ = [this](const AVFrame& frame, int64_t time) {
    return encoding_->joiner ? encoding_->joiner->Push(member_, frame, time)
                             : encoding_->encoder->Encode(frame, time);
  };
};

}  // namespace

absl::Status OpenEncodedAudio(const OutputContext& context, const plan::TrackPlan& plan,
                              Tracks& tracks) {
  const auto encoding = std::make_shared<Encoding>();
  for (const int track : plan.joined.empty() ? std::vector{plan.track} : plan.joined) {
    auto source = std::make_unique<EncodedAudio>(context, track, plan.sample_rate, encoding);
    if (track == plan.track) RETURN_IF_ERROR(source->OpenEncoding(plan));
    tracks.emplace(track, std::move(source));
  }
  return absl::OkStatus();
}

}  // namespace transcoded::pipeline
