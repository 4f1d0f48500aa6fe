#include <algorithm>
#include <cstdlib>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "codec/media/audio_header.h"
#include "codec/pipeline/audio_track.h"
#include "codec/plan/container.h"

extern "C" {
#include <libavcodec/bsf.h>
}

namespace transcoded::pipeline {
namespace {

// A decoder needs the packet or two before the first audio that it is to play.
constexpr Micros kPreroll = std::chrono::milliseconds(50);

// Where the container states the layout and rate once, audio that has others is
// encoded to match, in the same codec.
class CopiedAudio final : public AudioTrack {
 public:
  CopiedAudio(const OutputContext& context, int track)
      : AudioTrack(context, track, context.demuxer.stream(track).codecpar->sample_rate),
        codec_(stream_.codecpar->codec_id),
        is_adts_(codec_ == AV_CODEC_ID_AAC && stream_.codecpar->extradata_size == 0),
        one_format_(plan::RulesOf(context.plan.container).global_header),
        has_edits_(context.demuxer.StructureOf(track).several_edits) {
    output_track_ = context.output.AddTrackToAll({stream_.codecpar, time_base_, &stream_});
  }

  absl::Status Open() {
    if (!is_adts_ || !one_format_) return absl::OkStatus();
    // The muxers would do this themselves, but not in a live MP4, and a damaged packet would end
    // the whole job.
    constexpr const char* kDoing = "creating a bitstream filter";
    AVBSFContext* filter = nullptr;
    RETURN_IF_ERROR(media::CheckAv(av_bsf_list_parse_str("aac_adtstoasc", &filter), kDoing));
    adts_remover_.reset(filter);
    RETURN_IF_ERROR(
        media::CheckAv(avcodec_parameters_copy(filter->par_in, stream_.codecpar), kDoing));
    return media::CheckAv(av_bsf_init(filter), kDoing);
  }

  absl::Status Process(AVPacket& packet) override {
    // An edit list hides more only between its edits, and after the last.
    if (begun_ && media::IsHidden(packet)) return absl::OkStatus();
    begun_ = !media::IsHidden(packet);
    const bool same_codec = context_.demuxer.CarrierOf(packet).codecpar->codec_id == codec_;
    const std::optional<media::AudioHeader> header =
        same_codec ? media::ReadAudioHeader(codec_, media::BytesOf(packet)) : std::nullopt;
    if (!first_header_) first_header_ = header;
    FollowConfiguration(packet);
    if (!same_codec || reconfigured_ || (one_format_ && header && header != first_header_)) {
      if (const std::optional<media::AudioHeader> format = MatchableFormat()) {
        if (!encoder_) RETURN_IF_ERROR(StartMatching(*format));
        return Decode(packet, encode_);
      }
      if (!same_codec) {
        return Error(kBadInput, absl::StrFormat("audio track %d changes its codec, so it cannot be "
                                                "copied: choose an audio codec",
                                                stream_.index));
      }
    }
    if ((is_adts_ && !header) || !RemoveAdts(packet)) {
      CountSkippedPacket(&packet);
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(StopMatching());
    packet.duration = DurationOf(packet);
    const int64_t time = Place(packet.pts, packet.duration);
    last_duration_ = packet.duration = WithoutPause(packet);
    return IsComplete() ? absl::OkStatus() : Write(packet, time);
  }

  absl::Status Finish() override {
    RETURN_IF_ERROR(StopMatching());
    WarnOfSkippedPackets();
    return absl::OkStatus();
  }

 private:
  // FLV can send another configuration for its AAC at any time.
  void FollowConfiguration(const AVPacket& packet) {
    const AVCodecParameters& first = *stream_.codecpar;
    const media::Bytes configuration = media::NewHeaderOf(packet);
    if (codec_ != AV_CODEC_ID_AAC || is_adts_ || configuration.empty()) return;
    // Its first two bytes have the profile, the rate and the layout.
    reconfigured_ = configuration.size() >= 2 && first.extradata_size >= 2 &&
                    !std::ranges::equal(configuration.first(2), media::HeaderOf(first).first(2));
    first_header_ = stated_format_;
  }

  // Unset when audio cannot be encoded to match the track's start.
  std::optional<media::AudioHeader> MatchableFormat() const {
    if (codec_ == AV_CODEC_ID_MP2) return stated_format_;
    // In a transport stream, encoded AAC would need ADTS headers.
    if (!first_header_ || first_header_->channels == 0 || (is_adts_ && !one_format_)) return {};
    return first_header_;
  }

  absl::Status StartMatching(media::AudioHeader format) {
    // A rate that MP2 allows at any of its sample rates.
    constexpr int64_t kMp2BitsPerChannel = 80'000;
    const int64_t bits_per_channel =
        codec_ == AV_CODEC_ID_MP2 ? kMp2BitsPerChannel : int64_t{2} * format.sample_rate;
    context_.notes.Add(
        absl::StrFormat("audio track %d changes its layout or rate, or its codec: those parts were "
                        "encoded to match its start",
                        stream_.index));
    const plan::TrackPlan plan{.encoder = avcodec_get_name(codec_),
                               .channels = format.channels,
                               .sample_rate = format.sample_rate,
                               .bitrate = bits_per_channel * format.channels};
    // With spectral band replication, AAC's header has half of the track's rate.
    ASSIGN_OR_RETURN(encoder_, OpenEncoder(plan, [this, format](media::PacketPtr packet) {
                       av_packet_rescale_ts(packet.get(), {1, format.sample_rate}, time_base_);
                       return Write(*packet, packet->pts);
                     }));
    return absl::OkStatus();
  }

  absl::Status StopMatching() {
    if (!encoder_) return absl::OkStatus();
    RETURN_IF_ERROR(DrainDecoder(encode_));
    RETURN_IF_ERROR(encoder_->Flush());
    encoder_.reset();
    return absl::OkStatus();
  }

  bool RemoveAdts(AVPacket& packet) {
    return !adts_remover_ || (av_bsf_send_packet(adts_remover_.get(), &packet) >= 0 &&
                              av_bsf_receive_packet(adts_remover_.get(), &packet) >= 0);
  }

  absl::Status Write(AVPacket& packet, int64_t time) {
    // The packet that tells the muxer AAC's configuration may be one that is left out.
    const media::Bytes configuration = media::NewHeaderOf(packet);
    if (!configuration.empty())
      unsent_configuration_.assign(configuration.begin(), configuration.end());
    if (time + packet.duration < -ToTicks(kPreroll, time_base_)) return absl::OkStatus();
    if (next_time_) {
      // A coarse clock's rounding is no gap. Audio that overlaps by a packet must go, or all
      // that follows it would be late. The edits of an edit list meet only to within a packet, and
      // many players would add up the differences.
      const int64_t slack =
          has_edits_ ? packet.duration - 1 : media::RescaleStamp(1, stream_.time_base, time_base_);
      if (std::abs(time - *next_time_) <= slack) time = *next_time_;
      if (packet.duration > 0 && time + packet.duration <= *next_time_) return absl::OkStatus();
    }
    if (configuration.empty() && !unsent_configuration_.empty()) {
      std::copy(unsent_configuration_.begin(), unsent_configuration_.end(),
                media::Allocated(av_packet_new_side_data(&packet, AV_PKT_DATA_NEW_EXTRADATA,
                                                         unsent_configuration_.size())));
    }
    unsent_configuration_.clear();
    packet.pts = packet.dts = time;
    next_time_ = time + packet.duration;
    return context_.output.WriteToAll(output_track_, packet);
  }

  int64_t DurationOf(const AVPacket& packet) const {
    const int64_t stated = media::RescaleStamp(packet.duration, stream_.time_base, time_base_);
    const int64_t coded = av_get_audio_frame_duration2(stream_.codecpar, packet.size);
    const int64_t tick = media::RescaleStamp(1, stream_.time_base, time_base_);
    return stated <= 0 || std::abs(coded - stated) <= tick ? coded : stated;
  }

  // MP4 stores a pause as the length of the packet before it. If the video has removed that pause
  // as a leap, the audio after it must not be taken for an overlap.
  int64_t WithoutPause(const AVPacket& packet) const {
    if (packet.duration < ToTicks(media::kLongestPause, time_base_)) return packet.duration;
    const int64_t coded = av_get_audio_frame_duration2(stream_.codecpar, packet.size);
    if (coded > 0) return coded;
    return last_duration_ > 0 ? last_duration_ : packet.duration;
  }

  AVCodecID codec_;
  bool is_adts_;
  bool one_format_;
  bool has_edits_;
  int output_track_ = 0;
  bool begun_ = false;
  bool reconfigured_ = false;
  // Set while audio is encoded to match.
  std::unique_ptr<media::AudioEncoder> encoder_;
  AudioSink encode_ = [this](const AVFrame& frame, int64_t time) {
    return encoder_->Encode(frame,
                            media::RescaleStamp(time, time_base_, encoder_->context().time_base));
  };
  std::unique_ptr<AVBSFContext, media::FreeByAddress<av_bsf_free>> adts_remover_;
  media::AudioHeader stated_format_{stream_.codecpar->ch_layout.nb_channels,
                                    stream_.codecpar->sample_rate};
  std::optional<media::AudioHeader> first_header_;
  std::vector<uint8_t> unsent_configuration_;
  int64_t last_duration_ = 0;
  std::optional<int64_t> next_time_;
};

}  // namespace

absl::Status OpenCopiedAudio(const OutputContext& context, const plan::TrackPlan& plan,
                             Tracks& tracks) {
  auto copied = std::make_unique<CopiedAudio>(context, plan.track);
  RETURN_IF_ERROR(copied->Open());
  tracks.emplace(plan.track, std::move(copied));
  return absl::OkStatus();
}

}  // namespace transcoded::pipeline
