#include "codec/package/packager.h"

#include <algorithm>
#include <deque>
#include <map>

#include "base/status_macros.h"
#include "codec/package/caption_finder.h"
#include "codec/package/dash.h"
#include "codec/package/describe_stream.h"
#include "codec/package/hls.h"
#include "codec/package/live_packager.h"
#include "codec/package/segmenter.h"
#include "codec/package/webvtt.h"

namespace transcoded::package {
namespace {

class Packager final : public media::OutputWriter {
 public:
  Packager(const plan::Plan& plan, const plan::PackagePlan& package,
           media::Destination& destination)
      : plan_(plan), package_(package), destination_(destination), has_video_(plan.video) {}

  absl::Status Open(const media::VariantHeaders& headers) override {
    for (const media::TrackHeader& header : headers.front())
      time_bases_.push_back(header.time_base);
    for (size_t variant = 0; has_video_ && variant < headers.size(); ++variant) {
      videos_.emplace_back(
          DescribeVideoStream(headers[variant].front(), plan_.variants[variant].label, package_),
          package_, destination_);
    }
    int track = has_video_ ? 1 : 0;
    for (MediaStream& stream :
         DescribeOtherStreams(std::span(headers.front()).subspan(track), package_)) {
      if (stream.kind == plan::TrackKind::kAudio) {
        audio_.try_emplace(track++, std::move(stream), package_, destination_);
      } else {
        subtitles_.emplace(track++, Subtitles{std::move(stream), WebVttFile(package_.ts_segments)});
      }
    }
    for (auto& [number, audio] : audio_) RETURN_IF_ERROR(audio.SetHeader(headers.front()[number]));
    return SetVideoHeaders(headers);
  }

  absl::Status Write(size_t variant, int track, media::PacketPtr packet) override {
    if (has_video_ && track == 0) return WriteVideo(variant, std::move(packet));
    // Every variant is given the same audio and subtitles.
    if (variant > 0) return absl::OkStatus();
    if (const auto subtitles = subtitles_.find(track); subtitles != subtitles_.end()) {
      return subtitles->second.file.Add(*packet, time_bases_[track]);
    }
    return Pass(track, std::move(packet), audio_.at(track));
  }

  absl::Status Finish() override {
    for (Segmenter* segmenter : Segmenters()) RETURN_IF_ERROR(segmenter->Finish());
    RETURN_IF_ERROR(FinishSubtitles());
    return WriteListings();
  }

  int64_t size(size_t variant) const override {
    return has_video_ ? videos_[variant].bytes() : audio_.begin()->second.bytes();
  }

 private:
  struct Subtitles {
    MediaStream stream;
    WebVttFile file;
  };

  std::vector<Segmenter*> Segmenters() {
    std::vector<Segmenter*> all;
    all.reserve(videos_.size() + audio_.size());
    for (Segmenter& video : videos_) all.push_back(&video);
    for (auto& [track, audio] : audio_) all.push_back(&audio);
    return all;
  }

  absl::Status SetVideoHeaders(const media::VariantHeaders& headers) {
    for (size_t variant = 0; variant < videos_.size(); ++variant) {
      const media::TrackHeader& header = headers[variant].front();
      RETURN_IF_ERROR(videos_[variant].SetHeader(header));
      if (variant == 0) RETURN_IF_ERROR(captions_.SetHeader(*header.parameters));
      // Another rung may reach its end before this one's encoder has given a packet.
      ShareEdit(ToMicros(header.parameters->video_delay, av_inv_q(header.frame_rate)));
    }
    return absl::OkStatus();
  }

  // Keeps the rungs' cuts alike, though their encoders may not reorder alike. A measured edit comes
  // too late for a clip that opens with a pause and is shorter than an encoder's lookahead.
  void ShareEdit(Micros edit) {
    for (Segmenter& rung : videos_) rung.AllowForEditList(edit);
  }

  absl::Status Pass(int track, media::PacketPtr packet, Segmenter& segmenter) const {
    av_packet_rescale_ts(packet.get(), time_bases_[track], segmenter.stream().time_base);
    return segmenter.Write(std::move(packet));
  }

  absl::Status WriteVideo(size_t variant, media::PacketPtr packet) {
    Segmenter& video = videos_[variant];
    if (variant == 0) RETURN_IF_ERROR(captions_.Read(*packet));
    RETURN_IF_ERROR(Pass(0, std::move(packet), video));
    ShareEdit(video.longest_edit());
    return absl::OkStatus();
  }

  absl::Status FinishSubtitles() {
    Micros end{0};
    for (const Segmenter* segmenter : Segmenters()) {
      const MediaStream& stream = segmenter->stream();
      if (!stream.segments.empty()) end = std::max(end, stream.EndOf(stream.segments.back()));
    }
    for (auto& [track, subtitles] : subtitles_) {
      auto& [stream, file] = subtitles;
      RETURN_IF_ERROR(WriteText(stream.SegmentName(1), file.text()));
      stream.segments.push_back({.number = 1, .duration = ToTicks(end, stream.time_base)});
      stream.longest_segment = end;
      stream.bitrate.Add(end, std::ssize(file.text()));
    }
    return absl::OkStatus();
  }

  absl::Status WriteListings() {
    Presentation presentation{.segment_duration = package_.segment_duration,
                              .independent_segments = !has_video_ || plan_.variants[0].rendition,
                              .iframe_playlists = package_.iframe_playlists,
                              .captions = captions_.channels()};
    std::vector<const MediaStream*>& streams = presentation.streams;
    for (const Segmenter* segmenter : Segmenters()) {
      if (!segmenter->stream().segments.empty()) streams.push_back(&segmenter->stream());
    }
    if (streams.empty()) return Error(kBadInput, "nothing in the input can be played");
    for (const auto& [track, subtitles] : subtitles_) streams.push_back(&subtitles.stream);

    for (const MediaStream* stream : streams) {
      RETURN_IF_ERROR(WriteText(stream->PlaylistName(), MediaPlaylist(presentation, *stream)));
      if (package_.iframe_playlists && stream->kind == plan::TrackKind::kVideo) {
        RETURN_IF_ERROR(WriteText(stream->IFramePlaylistName(),
                                  MediaPlaylist(presentation, *stream, /*iframes_only=*/true)));
      }
    }
    if (!package_.manifest.empty()) {
      RETURN_IF_ERROR(WriteText(package_.manifest, DashManifest(presentation)));
    }
    return WriteText(package_.playlist, MultivariantPlaylist(presentation));
  }

  absl::Status WriteText(const std::string& name, const std::string& text) {
    return destination_.Replace(name, media::BytesOf(text));
  }

  const plan::Plan& plan_;
  const plan::PackagePlan& package_;
  media::Destination& destination_;
  bool has_video_;
  // By track.
  std::vector<AVRational> time_bases_;
  // By variant.
  std::deque<Segmenter> videos_;
  // By track.
  std::map<int, Segmenter> audio_;
  std::map<int, Subtitles> subtitles_;
  CaptionFinder captions_;
};

}  // namespace

std::unique_ptr<media::OutputWriter> MakePackager(const plan::Plan& plan,
                                                  const plan::PackagePlan& package,
                                                  media::Destination& destination) {
  if (package.window) return MakeLivePackager(plan, package, destination);
  return std::make_unique<Packager>(plan, package, destination);
}

}  // namespace transcoded::package
