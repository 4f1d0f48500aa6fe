#include "codec/channel/interleaver.h"

#include <algorithm>

#include "base/status_macros.h"

namespace transcoded::channel {
namespace {

// Audio that is further ahead of the pictures is written without them.
constexpr Micros kLongestWait = std::chrono::seconds(1);
constexpr size_t kMostWaitingPackets = 1024;

std::vector<uint8_t> HeadersOf(const AVCodecParameters& parameters) {
  return {parameters.extradata, parameters.extradata + parameters.extradata_size};
}

}  // namespace

Interleaver::Interleaver(const ChannelPlan& channel_plan, size_t output,
                         std::unique_ptr<media::OutputWriter> writer, const WallClock* clock)
    : layout_(channel_plan.layout().outputs[output]),
      plan_(layout_.plan),
      clock_(clock),
      writer_(*writer),
      output_(plan_, std::move(writer)),
      headers_(plan_.variants.size()),
      videos_(plan_.variants.size()) {
  for (std::vector<media::TrackHeader>& headers : headers_) {
    for (const int track : layout_.tracks) headers.push_back(channel_plan.tracks()[track]);
  }
  output_.ReportProgressTo(tracker_, Micros(0));
}

absl::Status Interleaver::SetVideo(size_t variant, const AVCodecParameters& parameters) {
  ASSIGN_OR_RETURN(videos_[variant].parameters, media::CopyParameters(parameters));
  headers_[variant].front().parameters = videos_[variant].parameters.get();
  return absl::OkStatus();
}

absl::Status Interleaver::StartSource(const AVCodecParameters* video, bool is_slate) {
  if (IsEncoded()) return absl::OkStatus();
  RETURN_IF_ERROR(Drain());
  paused_ = plan_.video && video != nullptr &&
            (is_slate || !layout_.TakesVideo(avcodec_get_name(video->codec_id)));
  awaits_picture_ = plan_.video.has_value();
  if (paused_) return absl::OkStatus();
  if (plan_.video && video != nullptr) RETURN_IF_ERROR(SetVideo(0, *video));
  return OpenOrResume();
}

absl::Status Interleaver::SetEncoders(const std::map<int, live::EncoderOpened>& encoders) {
  if (!IsEncoded()) return absl::OkStatus();
  for (size_t variant = 0; variant < layout_.encodes.size(); ++variant) {
    const live::EncoderOpened& encoder = encoders.at(layout_.encodes[variant]);
    const std::optional<plan::RenditionPlan>& rendition = plan_.variants[variant].rendition;
    if (!rendition) return Error(kInternal, "an encoded variant has no rendition");
    RETURN_IF_ERROR(SetVideo(variant, *encoder.parameters));
    media::TrackHeader& header = headers_[variant].front();
    header.time_base = rendition->encoder.time_base;
    header.frame_rate = rendition->encoder.frame_rate;
    header.hdr = rendition->hdr;
    header.encoder = encoder.name;
  }
  // A sequence that is lost before its first frame leaves no mark.
  must_resume_ = open_;
  return open_ ? absl::OkStatus() : OpenOrResume();
}

absl::Status Interleaver::OpenOrResume() {
  for (Video& video : videos_) {
    if (!video.parameters) continue;
    if (!open_) video.announced = HeadersOf(*video.parameters);
    video.in_band = video.in_band || (!plan_.package && !writer_.TakesNewHeaders() &&
                                      video.announced != HeadersOf(*video.parameters));
  }
  for (size_t variant = 0; variant < layout_.encodes.size(); ++variant)
    output_.report().files[variant].encoder = headers_[variant].front().encoder;
  if (clock_ != nullptr) writer_.SetTimeOfDay(position(), clock_->TimeOfDay(position()));
  if (std::exchange(open_, true)) return writer_.Resume(headers_);
  for (size_t variant = 0; variant < headers_.size(); ++variant) {
    for (const media::TrackHeader& header : headers_[variant]) output_.AddTrack(variant, header);
  }
  return output_.Open();
}

absl::Status Interleaver::AddEncoded(const AlignedFrames& frames) {
  if (!IsEncoded() || !frames.packets.contains(layout_.encodes.front())) return absl::OkStatus();
  RETURN_IF_ERROR(WriteUnencoded(frames.first - Micros(1)));
  if (std::exchange(must_resume_, false)) RETURN_IF_ERROR(OpenOrResume());
  for (size_t variant = 0; variant < layout_.encodes.size(); ++variant) {
    for (const media::PacketPtr& packet : frames.packets.at(layout_.encodes[variant]))
      RETURN_IF_ERROR(WritePicture(variant, media::ClonePacket(*packet)));
  }
  pictures_until_ = frames.last;
  frames_ += frames.count;
  return absl::OkStatus();
}

absl::Status Interleaver::WritePicture(size_t variant, media::PacketPtr packet) {
  const Video& video = videos_[variant];
  if (!video.in_band || !media::IsKeyframe(*packet))
    return output_.Write(variant, 0, std::move(packet));
  std::vector<uint8_t> bytes = HeadersOf(*video.parameters);
  if (!IsEncoded() || plan_.container == plan::Container::kFlv) {
    std::copy(bytes.begin(), bytes.end(),
              media::Allocated(
                  av_packet_new_side_data(packet.get(), AV_PKT_DATA_NEW_EXTRADATA, bytes.size())));
  } else if (video.parameters->codec_id != AV_CODEC_ID_AV1) {
    bytes.insert(bytes.end(), packet->data, packet->data + packet->size);
    ASSIGN_OR_RETURN(packet, media::WithBytes(*packet, bytes));
  }
  return output_.Write(variant, 0, std::move(packet));
}

absl::Status Interleaver::AddUnencoded(int channel_track, const AVPacket& packet) {
  for (int track = IsEncoded() ? 1 : 0; !paused_ && track < std::ssize(layout_.tracks); ++track) {
    if (layout_.tracks[track] != channel_track) continue;
    std::deque<media::PacketPtr>& waiting = unencoded_[track];
    waiting.push_back(media::ClonePacket(packet));
    const bool picture = plan_.video && track == 0;
    const Micros until = IsEncoded() || (awaits_picture_ && !picture)
                             ? std::max(pictures_until_, TimeOf(track, packet) - kLongestWait)
                             : Micros::max();
    while (!waiting.empty() &&
           (waiting.size() > kMostWaitingPackets || TimeOf(track, *waiting.front()) <= until)) {
      RETURN_IF_ERROR(WriteOldest(track, waiting));
    }
    if (picture && std::exchange(awaits_picture_, false)) RETURN_IF_ERROR(Drain());
  }
  return absl::OkStatus();
}

absl::Status Interleaver::AddCue(const media::SpliceCue& cue) {
  return open_ ? writer_.AddCue(cue) : absl::OkStatus();
}

absl::Status Interleaver::WriteUnencoded(Micros until) {
  for (auto& [track, waiting] : unencoded_) {
    while (!waiting.empty() && TimeOf(track, *waiting.front()) <= until) {
      RETURN_IF_ERROR(WriteOldest(track, waiting));
    }
  }
  return absl::OkStatus();
}

absl::Status Interleaver::WriteOldest(int track, std::deque<media::PacketPtr>& waiting) {
  media::PacketPtr packet = std::move(waiting.front());
  waiting.pop_front();
  if (!plan_.video || track != 0) return output_.WriteToAll(track, *packet);
  if (!media::IsHidden(*packet)) ++frames_;
  return WritePicture(0, std::move(packet));
}

Micros Interleaver::TimeOf(int track, const AVPacket& packet) const {
  return ToMicros(packet.dts, headers_.front()[track].time_base);
}

absl::Status Interleaver::Finish() {
  if (!open_) return Error(kCancelled, "the output had not begun");
  RETURN_IF_ERROR(Drain());
  return output_.Finish();
}

absl::Status Interleaver::Suspend() {
  if (!open_) return absl::OkStatus();
  RETURN_IF_ERROR(Drain());
  return writer_.Suspend();
}

}  // namespace transcoded::channel
