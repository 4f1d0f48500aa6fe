#include <cstdlib>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "codec/media/audio_encoder.h"
#include "codec/pipeline/track.h"
#include "codec/plan/container.h"

namespace transcoded {
namespace {

// A decoder needs the packet or two before the first sound that it is to play.
constexpr Micros kPreroll = std::chrono::milliseconds(50);

int64_t Rescale(int64_t stamp, AVRational from, AVRational to) {
  return av_rescale_q_rnd(stamp, from, to,
                          static_cast<AVRounding>(AV_ROUND_NEAR_INF | AV_ROUND_PASS_MINMAX));
}

// Counts time in the output's samples.
class AudioTrack : public Track {
 public:
  bool IsComplete() const override { return complete_; }

 protected:
  AudioTrack(const TaskContext& task, int track, int sample_rate)
      : task_(task),
        stream_(task.demuxer.stream(track)),
        time_base_{1, sample_rate},
        clock_(task.timeline, time_base_, sample_rate / 50) {}

  int64_t Place(int64_t stamp, int64_t duration) {
    const int64_t time = clock_.Place(Rescale(stamp, stream_.time_base, time_base_), duration);
    complete_ = task_.plan.end && time >= ToTicks(*task_.plan.end, time_base_);
    return time;
  }

  void NoteSkipped() {
    if (skipped_packets_ == 0) return;
    task_.notes.Add(absl::StrFormat("audio track %d is damaged: %d packets were left out",
                                    stream_.index, skipped_packets_));
  }

  TaskContext task_;
  const AVStream& stream_;
  AVRational time_base_;
  TrackClock clock_;
  int output_track_ = 0;
  int64_t skipped_packets_ = 0;
  bool complete_ = false;
};

class CopiedAudio final : public AudioTrack {
 public:
  CopiedAudio(const TaskContext& task, int track)
      : AudioTrack(task, track, task.demuxer.stream(track).codecpar->sample_rate) {
    output_track_ = task.outputs.AddTrackToAll({stream_.codecpar, time_base_, &stream_});
  }

  absl::Status Process(AVPacket& packet) override {
    if (IsBrokenAdts(packet)) {
      ++skipped_packets_;
      return absl::OkStatus();
    }
    packet.duration = DurationOf(packet);
    int64_t time = Place(packet.pts, packet.duration);
    if (complete_ || time + packet.duration < -ToTicks(kPreroll, time_base_)) {
      return absl::OkStatus();
    }
    if (next_time_) {
      // A coarse clock's rounding is no gap. Sound that overlaps by a packet must go, or all
      // that follows it would be late.
      const int64_t tick = Rescale(1, stream_.time_base, time_base_);
      if (std::abs(time - *next_time_) <= tick) time = *next_time_;
      if (packet.duration > 0 && time + packet.duration <= *next_time_) return absl::OkStatus();
    }
    packet.pts = packet.dts = time;
    next_time_ = time + packet.duration;
    return task_.outputs.WriteToAll(output_track_, packet);
  }

  absl::Status Finish(Report& /*report*/) override {
    NoteSkipped();
    return absl::OkStatus();
  }

 private:
  int64_t DurationOf(const AVPacket& packet) const {
    const int64_t stated = Rescale(packet.duration, stream_.time_base, time_base_);
    const int64_t coded = av_get_audio_frame_duration2(stream_.codecpar, packet.size);
    const int64_t tick = Rescale(1, stream_.time_base, time_base_);
    return stated <= 0 || std::abs(coded - stated) <= tick ? coded : stated;
  }

  // The muxers give up on the whole file at one such packet.
  bool IsBrokenAdts(const AVPacket& packet) const {
    constexpr int kHeaderBytes = 7;
    const AVCodecParameters& parameters = *stream_.codecpar;
    if (parameters.codec_id != AV_CODEC_ID_AAC || parameters.extradata_size > 0) return false;
    const uint8_t* header = packet.data;
    return packet.size <= kHeaderBytes + 2 || header[0] != 0xFF || (header[1] & 0xF6) != 0xF0 ||
           ((header[2] >> 2) & 0x0F) > 12;
  }

  std::optional<int64_t> next_time_;
};

class EncodedAudio final : public AudioTrack {
 public:
  EncodedAudio(const TaskContext& task, const TrackPlan& track)
      : AudioTrack(task, track.track, track.sample_rate) {}

  absl::Status Open(const TrackPlan& track) {
    ASSIGN_OR_RETURN(decoder_, NewDecoder(stream_));
    RETURN_IF_ERROR(CheckAv(avcodec_open2(decoder_.get(), nullptr, nullptr),
                            "the audio cannot be decoded", kBadInput));
    const auto write = [this](PacketPtr packet) {
      return task_.outputs.WriteToAll(output_track_, *packet);
    };
    ASSIGN_OR_RETURN(encoder_,
                     AudioEncoder::Open(track, task_.plan.end,
                                        RulesOf(task_.plan.container).global_header, write));
    ASSIGN_OR_RETURN(parameters_, ParametersOf(encoder_->context()));
    output_track_ = task_.outputs.AddTrackToAll({parameters_.get(), time_base_, &stream_});
    return absl::OkStatus();
  }

  absl::Status Process(AVPacket& packet) override { return Decode(&packet); }

  absl::Status Finish(Report& /*report*/) override {
    RETURN_IF_ERROR(Decode(nullptr));
    NoteSkipped();
    return encoder_->Flush();
  }

 private:
  absl::Status Decode(const AVPacket* packet) {
    int result = avcodec_send_packet(decoder_.get(), packet);
    const AvFramePtr frame = NewAvFrame();
    if (result >= 0 || result == AVERROR(EAGAIN)) {
      while ((result = avcodec_receive_frame(decoder_.get(), frame.get())) >= 0) {
        RETURN_IF_ERROR(task_.monitor.Step());
        if (frame->sample_rate <= 0) continue;
        const int64_t duration = Rescale(frame->nb_samples, {1, frame->sample_rate}, time_base_);
        const int64_t time = Place(frame->best_effort_timestamp, duration);
        if (!complete_) RETURN_IF_ERROR(encoder_->Encode(*frame, time));
      }
    }
    if (result != AVERROR(EAGAIN) && result != AVERROR_EOF) ++skipped_packets_;
    return absl::OkStatus();
  }

  CodecContextPtr decoder_;
  std::unique_ptr<AudioEncoder> encoder_;
  ParametersPtr parameters_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Track>> OpenAudioTrack(const TaskContext& task,
                                                      const TrackPlan& track) {
  if (track.encoder.empty()) return std::make_unique<CopiedAudio>(task, track.track);
  auto encoded = std::make_unique<EncodedAudio>(task, track);
  RETURN_IF_ERROR(encoded->Open(track));
  return encoded;
}

}  // namespace transcoded
