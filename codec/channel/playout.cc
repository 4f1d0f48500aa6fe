#include "codec/channel/playout.h"

#include <algorithm>

#include "base/status_macros.h"

namespace transcoded::channel {
namespace {

// Audio that is further ahead of the pictures is written without them.
constexpr Micros kLongestWait = std::chrono::seconds(1);
constexpr size_t kMostWaitingPackets = 1024;

std::unique_ptr<media::OutputWriter> Remember(std::unique_ptr<media::OutputWriter> writer,
                                              media::OutputWriter*& copy) {
  copy = writer.get();
  return writer;
}

std::vector<uint8_t> HeadersOf(const AVCodecParameters& parameters) {
  return {parameters.extradata, parameters.extradata + parameters.extradata_size};
}

// The first time, at or after `least`, up to which the pictures are all there and none is beyond.
std::optional<int64_t> FirstCut(const std::deque<live::EncodedPicture>& pictures, int64_t least) {
  int64_t latest = INT64_MIN;
  for (const live::EncodedPicture& picture : pictures) {
    latest = std::max(latest, picture.packet->pts);
    if (!picture.awaits_b_frame && latest >= least) return latest;
  }
  return std::nullopt;
}

absl::Status UnexpectedFromTask() {
  return Error(kInternal, "a live task sent something unexpected");
}

}  // namespace

Playout::Playout(const ChannelPlan& channel_plan, media::Destination& destination)
    : channel_plan_(channel_plan),
      plan_(channel_plan.plan()),
      encoded_(channel_plan.EncodedVariants()),
      output_(plan_, Remember(pipeline::MakeFileWriter(plan_, destination, channel_plan.source()),
                              writer_)),
      headers_(plan_.variants.size(), channel_plan.tracks()),
      videos_(plan_.variants.size()),
      encoders_awaited_(encoded_.size()) {
  output_.ReportProgressTo(tracker_, Micros(0));
}

absl::Status Playout::StartSource(const AVCodecParameters* video) {
  for (size_t variant = 0; video != nullptr && variant < videos_.size(); ++variant) {
    if (plan_.variants[variant].rendition) continue;
    ASSIGN_OR_RETURN(videos_[variant].parameters, media::CopyParameters(*video));
    headers_[variant].front().parameters = videos_[variant].parameters.get();
  }
  return encoded_.empty() ? OpenOrResume() : absl::OkStatus();
}

void Playout::StartSequence() {
  for (Video& video : videos_) video.waiting.clear();
  encoders_awaited_ = encoded_.size();
}

absl::Status Playout::Add(live::EncoderOpened encoder) {
  if (std::count(encoded_.begin(), encoded_.end(), encoder.variant) == 0 || has_encoders()) {
    return UnexpectedFromTask();
  }
  const std::optional<plan::RenditionPlan>& rendition = plan_.variants[encoder.variant].rendition;
  if (!rendition || !plan_.video) return UnexpectedFromTask();
  Video& video = videos_[encoder.variant];
  video.parameters = std::move(encoder.parameters);
  media::TrackHeader& header = headers_[encoder.variant].front();
  header.parameters = video.parameters.get();
  header.frame_rate = rendition->encoder.frame_rate;
  header.hdr = rendition->hdr;
  header.encoder = std::move(encoder.name);
  if (--encoders_awaited_ > 0) return absl::OkStatus();
  // A sequence that is lost before its first frame leaves no mark.
  must_resume_ = open_;
  return open_ ? absl::OkStatus() : OpenOrResume();
}

absl::Status Playout::OpenOrResume() {
  for (Video& video : videos_) {
    if (!video.parameters) continue;
    if (!open_) video.announced = HeadersOf(*video.parameters);
    // HLS and DASH get a new header instead.
    video.in_band = video.in_band || (!plan::IsPackage(plan_.container) &&
                                      video.announced != HeadersOf(*video.parameters));
  }
  for (const size_t variant : encoded_) {
    output_.report().files[variant].encoder = headers_[variant].front().encoder;
  }
  if (std::exchange(open_, true)) return writer_->Resume(headers_);
  for (size_t variant = 0; variant < headers_.size(); ++variant) {
    for (const media::TrackHeader& header : headers_[variant]) output_.AddTrack(variant, header);
  }
  return output_.Open();
}

absl::Status Playout::Add(live::EncodedPicture picture) {
  if (std::count(encoded_.begin(), encoded_.end(), picture.variant) == 0 || !has_encoders()) {
    return UnexpectedFromTask();
  }
  std::deque<live::EncodedPicture>& waiting = videos_[picture.variant].waiting;
  waiting.push_back(std::move(picture));
  return WriteFrames(waiting.size() > kMostWaitingPackets);
}

// The earliest time at which every rendition can be cut. With `all`, one that has no such time does
// not hold the others up.
std::optional<int64_t> Playout::NextCut(bool all) const {
  std::optional<int64_t> cut;
  for (bool moved = true; std::exchange(moved, false);) {
    for (const int variant : encoded_) {
      const std::optional<int64_t> own =
          FirstCut(videos_[variant].waiting, cut.value_or(INT64_MIN));
      if (!own && !all) return std::nullopt;
      if (own && std::exchange(cut, own) != own) moved = true;
    }
  }
  return cut;
}

absl::Status Playout::WriteFrames(bool all) {
  while (const std::optional<int64_t> cut = NextCut(all)) {
    int64_t first = *cut;
    for (const int variant : encoded_) {
      const std::deque<live::EncodedPicture>& waiting = videos_[variant].waiting;
      if (!waiting.empty()) first = std::min(first, waiting.front().packet->pts);
    }
    RETURN_IF_ERROR(WriteUnencoded(ToMicros(first, output_.time_base(0)) - Micros(1)));
    if (std::exchange(must_resume_, false)) RETURN_IF_ERROR(OpenOrResume());
    int64_t frames = 0;
    for (const int variant : encoded_) {
      std::deque<live::EncodedPicture>& waiting = videos_[variant].waiting;
      int64_t written = 0;
      for (; !waiting.empty() && waiting.front().packet->pts <= *cut; ++written) {
        media::PacketPtr packet = std::move(waiting.front().packet);
        waiting.pop_front();
        RETURN_IF_ERROR(WritePicture(variant, std::move(packet)));
      }
      frames = std::max(frames, written);
    }
    written_until_ = cut;
    frames_ += frames;
  }
  return absl::OkStatus();
}

absl::Status Playout::WritePicture(size_t variant, media::PacketPtr packet) {
  const Video& video = videos_[variant];
  if (!video.in_band || !media::IsKeyframe(*packet))
    return output_.Write(variant, 0, std::move(packet));
  std::vector<uint8_t> bytes = HeadersOf(*video.parameters);
  if (!plan_.variants[variant].rendition || plan_.container == plan::Container::kFlv) {
    std::copy(bytes.begin(), bytes.end(),
              media::Allocated(
                  av_packet_new_side_data(packet.get(), AV_PKT_DATA_NEW_EXTRADATA, bytes.size())));
  } else if (video.parameters->codec_id != AV_CODEC_ID_AV1) {
    bytes.insert(bytes.end(), packet->data, packet->data + packet->size);
    ASSIGN_OR_RETURN(packet, media::WithBytes(*packet, bytes));
  }
  return output_.Write(variant, 0, std::move(packet));
}

absl::Status Playout::AddUnencoded(int track, media::PacketPtr packet) {
  if (plan_.video && track == 0 && encoded_.size() == videos_.size()) return absl::OkStatus();
  const Micros time = TimeOf(track, *packet);
  std::deque<media::PacketPtr>& waiting = unencoded_[track];
  waiting.push_back(std::move(packet));
  if (encoded_.empty()) return WriteOldest(track, waiting);
  const Micros pictures =
      written_until_ ? ToMicros(*written_until_, output_.time_base(0)) : Micros::min();
  while (!waiting.empty() &&
         (waiting.size() > kMostWaitingPackets ||
          TimeOf(track, *waiting.front()) <= std::max(pictures, time - kLongestWait))) {
    RETURN_IF_ERROR(WriteOldest(track, waiting));
  }
  return absl::OkStatus();
}

absl::Status Playout::WriteUnencoded(Micros until) {
  for (auto& [track, waiting] : unencoded_) {
    while (!waiting.empty() && TimeOf(track, *waiting.front()) <= until) {
      RETURN_IF_ERROR(WriteOldest(track, waiting));
    }
  }
  return absl::OkStatus();
}

absl::Status Playout::WriteOldest(int track, std::deque<media::PacketPtr>& waiting) {
  const media::PacketPtr packet = std::move(waiting.front());
  waiting.pop_front();
  if (!plan_.video || track != 0) return output_.WriteToAll(track, *packet);
  for (size_t variant = 0; variant < videos_.size(); ++variant) {
    if (plan_.variants[variant].rendition) continue;
    RETURN_IF_ERROR(WritePicture(variant, media::ClonePacket(*packet)));
  }
  if (encoded_.empty() && (packet->flags & AV_PKT_FLAG_DISCARD) == 0) ++frames_;
  return absl::OkStatus();
}

Micros Playout::TimeOf(int track, const AVPacket& packet) const {
  return ToMicros(packet.dts, channel_plan_.tracks()[track].time_base);
}

absl::Status Playout::Drain() {
  RETURN_IF_ERROR(WriteFrames(/*all=*/true));
  return WriteUnencoded(Micros::max());
}

absl::Status Playout::Finish(pipeline::Report& report) {
  if (!open_) return Error(kCancelled, "the output had not begun");
  RETURN_IF_ERROR(WriteUnencoded(Micros::max()));
  RETURN_IF_ERROR(output_.Finish());
  report = output_.report();
  report.frames = frames_;
  return absl::OkStatus();
}

}  // namespace transcoded::channel
