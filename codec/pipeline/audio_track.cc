#include <algorithm>
#include <cstdlib>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "codec/media/audio_encoder.h"
#include "codec/media/audio_header.h"
#include "codec/pipeline/track.h"
#include "codec/plan/container.h"

extern "C" {
#include <libavcodec/bsf.h>
}

namespace transcoded {
namespace {

// A decoder needs the packet or two before the first sound that it is to play.
constexpr Micros kPreroll = std::chrono::milliseconds(50);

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
    const int64_t time = clock_.Place(RescaleStamp(stamp, stream_.time_base, time_base_), duration);
    complete_ = task_.plan.end && time >= ToTicks(*task_.plan.end, time_base_);
    return time;
  }

  absl::Status StartEncoding(const TrackPlan& track, PacketSink sink) {
    ASSIGN_OR_RETURN(decoder_, NewDecoder(stream_));
    RETURN_IF_ERROR(CheckAv(avcodec_open2(decoder_.get(), nullptr, nullptr),
                            "the audio cannot be decoded", kBadInput));
    ASSIGN_OR_RETURN(encoder_, AudioEncoder::Open(track, task_.plan.end,
                                                  RulesOf(task_.plan.container).global_header,
                                                  task_.audio_threads, std::move(sink)));
    return absl::OkStatus();
  }

  // Null drains the decoder.
  absl::Status Encode(const AVPacket* packet) {
    int result = avcodec_send_packet(decoder_.get(), packet);
    const AvFramePtr frame = NewAvFrame();
    if (result >= 0 || result == AVERROR(EAGAIN)) {
      while ((result = avcodec_receive_frame(decoder_.get(), frame.get())) >= 0) {
        RETURN_IF_ERROR(task_.monitor.Step());
        if (frame->sample_rate <= 0) continue;
        const int64_t duration =
            RescaleStamp(frame->nb_samples, {1, frame->sample_rate}, time_base_);
        const int64_t time = Place(frame->best_effort_timestamp, duration);
        if (!complete_)
          RETURN_IF_ERROR(encoder_->Encode(
              *frame, RescaleStamp(time, time_base_, encoder_->context().time_base)));
      }
    }
    if (result != AVERROR(EAGAIN) && result != AVERROR_EOF) ++skipped_packets_;
    return absl::OkStatus();
  }

  absl::Status StopEncoding() {
    if (!encoder_) return absl::OkStatus();
    RETURN_IF_ERROR(Encode(nullptr));
    RETURN_IF_ERROR(encoder_->Flush());
    encoder_.reset();
    return absl::OkStatus();
  }

  absl::Status Finish(Report& /*report*/) override {
    RETURN_IF_ERROR(StopEncoding());
    if (skipped_packets_ > 0) {
      task_.notes.Add(absl::StrFormat("audio track %d is damaged: %d packets were left out",
                                      stream_.index, skipped_packets_));
    }
    return absl::OkStatus();
  }

  TaskContext task_;
  const AVStream& stream_;
  AVRational time_base_;
  TrackClock clock_;
  CodecContextPtr decoder_;
  std::unique_ptr<AudioEncoder> encoder_;
  int output_track_ = 0;
  int64_t skipped_packets_ = 0;
  bool complete_ = false;
};

// Where the container states the layout and rate once, a stretch of sound that has others is
// encoded to match, in the same codec.
class CopiedAudio final : public AudioTrack {
 public:
  CopiedAudio(const TaskContext& task, int track)
      : AudioTrack(task, track, task.demuxer.stream(track).codecpar->sample_rate),
        codec_(stream_.codecpar->codec_id),
        is_adts_(codec_ == AV_CODEC_ID_AAC && stream_.codecpar->extradata_size == 0),
        one_format_(RulesOf(task.plan.container).global_header) {
    output_track_ = task.outputs.AddTrackToAll({stream_.codecpar, time_base_, &stream_});
  }

  absl::Status Open() {
    if (!is_adts_ || !one_format_) return absl::OkStatus();
    // The muxers would do this themselves, but not in a live MP4, and a damaged packet would end
    // the whole job.
    constexpr const char* kDoing = "creating a bitstream filter";
    AVBSFContext* filter = nullptr;
    RETURN_IF_ERROR(CheckAv(av_bsf_list_parse_str("aac_adtstoasc", &filter), kDoing));
    adts_remover_.reset(filter);
    RETURN_IF_ERROR(CheckAv(avcodec_parameters_copy(filter->par_in, stream_.codecpar), kDoing));
    return CheckAv(av_bsf_init(filter), kDoing);
  }

  absl::Status Process(AVPacket& packet) override {
    const std::optional<AudioHeader> header = ReadAudioHeader(codec_, BytesOf(packet));
    if (!first_header_) first_header_ = header;
    if (one_format_ && header && header != first_header_ && first_header_->channels > 0) {
      if (!encoder_) RETURN_IF_ERROR(StartMatching(*first_header_));
      return Encode(&packet);
    }
    if ((is_adts_ && !header) || !RemoveAdts(packet)) {
      ++skipped_packets_;
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(StopEncoding());
    packet.duration = DurationOf(packet);
    const int64_t time = Place(packet.pts, packet.duration);
    return complete_ ? absl::OkStatus() : Write(packet, time);
  }

 private:
  absl::Status StartMatching(AudioHeader format) {
    constexpr int64_t kBitsPerSample = 2;
    task_.notes.Add(absl::StrFormat(
        "audio track %d changes its layout or rate: those parts were encoded to match its start",
        stream_.index));
    const TrackPlan plan{.encoder = avcodec_get_name(codec_),
                         .channels = format.channels,
                         .sample_rate = format.sample_rate,
                         .bitrate = kBitsPerSample * format.sample_rate * format.channels};
    // With spectral band replication, AAC's header has half of the track's rate.
    return StartEncoding(plan, [this, format](PacketPtr packet) {
      av_packet_rescale_ts(packet.get(), {1, format.sample_rate}, time_base_);
      return Write(*packet, packet->pts);
    });
  }

  bool RemoveAdts(AVPacket& packet) {
    return !adts_remover_ || (av_bsf_send_packet(adts_remover_.get(), &packet) >= 0 &&
                              av_bsf_receive_packet(adts_remover_.get(), &packet) >= 0);
  }

  absl::Status Write(AVPacket& packet, int64_t time) {
    // The packet that tells the muxer AAC's configuration may be one that is left out.
    size_t size = 0;
    if (const uint8_t* data = av_packet_get_side_data(&packet, AV_PKT_DATA_NEW_EXTRADATA, &size)) {
      unsent_configuration_.assign(data, data + size);
    }
    if (time + packet.duration < -ToTicks(kPreroll, time_base_)) return absl::OkStatus();
    if (next_time_) {
      // A coarse clock's rounding is no gap. Sound that overlaps by a packet must go, or all
      // that follows it would be late.
      const int64_t tick = RescaleStamp(1, stream_.time_base, time_base_);
      if (std::abs(time - *next_time_) <= tick) time = *next_time_;
      if (packet.duration > 0 && time + packet.duration <= *next_time_) return absl::OkStatus();
    }
    if (size == 0 && !unsent_configuration_.empty()) {
      std::copy(unsent_configuration_.begin(), unsent_configuration_.end(),
                Allocated(av_packet_new_side_data(&packet, AV_PKT_DATA_NEW_EXTRADATA,
                                                  unsent_configuration_.size())));
    }
    unsent_configuration_.clear();
    packet.pts = packet.dts = time;
    next_time_ = time + packet.duration;
    return task_.outputs.WriteToAll(output_track_, packet);
  }

  int64_t DurationOf(const AVPacket& packet) const {
    const int64_t stated = RescaleStamp(packet.duration, stream_.time_base, time_base_);
    const int64_t coded = av_get_audio_frame_duration2(stream_.codecpar, packet.size);
    const int64_t tick = RescaleStamp(1, stream_.time_base, time_base_);
    return stated <= 0 || std::abs(coded - stated) <= tick ? coded : stated;
  }

  AVCodecID codec_;
  bool is_adts_;
  bool one_format_;
  std::unique_ptr<AVBSFContext, FreeByAddress<av_bsf_free>> adts_remover_;
  std::optional<AudioHeader> first_header_;
  std::vector<uint8_t> unsent_configuration_;
  std::optional<int64_t> next_time_;
};

class EncodedAudio final : public AudioTrack {
 public:
  EncodedAudio(const TaskContext& task, const TrackPlan& track)
      : AudioTrack(task, track.track, track.sample_rate) {}

  absl::Status Open(const TrackPlan& track) {
    RETURN_IF_ERROR(StartEncoding(track, [this](PacketPtr packet) {
      return task_.outputs.WriteToAll(output_track_, *packet);
    }));
    ASSIGN_OR_RETURN(parameters_, ParametersOf(encoder_->context()));
    output_track_ = task_.outputs.AddTrackToAll({parameters_.get(), time_base_, &stream_});
    return absl::OkStatus();
  }

  absl::Status Process(AVPacket& packet) override { return Encode(&packet); }

 private:
  ParametersPtr parameters_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Track>> OpenAudioTrack(const TaskContext& task,
                                                      const TrackPlan& track) {
  if (track.encoder.empty()) {
    auto copied = std::make_unique<CopiedAudio>(task, track.track);
    RETURN_IF_ERROR(copied->Open());
    return copied;
  }
  auto encoded = std::make_unique<EncodedAudio>(task, track);
  RETURN_IF_ERROR(encoded->Open(track));
  return encoded;
}

}  // namespace transcoded
