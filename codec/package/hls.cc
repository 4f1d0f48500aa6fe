#include "codec/package/hls.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace transcoded::package {
namespace {

using Streams = std::vector<const MediaStream*>;

std::string Heading(const Presentation& presentation) {
  return PlaylistHeading(presentation.streams.front()->ts_segments,
                         presentation.independent_segments);
}

const char* VideoRange(const plan::Color& color) {
  if (!color.IsHdr()) return "SDR";
  return color.transfer == AVCOL_TRC_SMPTE2084 ? "PQ" : "HLG";
}

void AppendGroup(const Streams& group, const char* type, const char* id, std::string& text) {
  for (const MediaStream* stream : group) {
    absl::StrAppendFormat(&text, R"(#EXT-X-MEDIA:TYPE=%s,GROUP-ID="%s",NAME="%s")", type, id,
                          stream->title);
    if (!stream->language.empty()) absl::StrAppend(&text, ",LANGUAGE=\"", stream->language, "\"");
    absl::StrAppend(&text, ",DEFAULT=", stream->is_default ? "YES" : "NO", ",AUTOSELECT=YES");
    if (stream->channels > 0) absl::StrAppend(&text, ",CHANNELS=\"", stream->channels, "\"");
    if (stream->is_forced) text += ",FORCED=YES";
    absl::StrAppend(&text, ",URI=\"", stream->PlaylistName(), "\"\n");
  }
}

void AppendCaptions(const Presentation& presentation, std::string& text) {
  for (const std::string& channel : presentation.captions) {
    absl::StrAppendFormat(&text,
                          R"(#EXT-X-MEDIA:TYPE=CLOSED-CAPTIONS,GROUP-ID="captions",NAME="%s",)"
                          R"(DEFAULT=NO,AUTOSELECT=YES,INSTREAM-ID="%s")"
                          "\n",
                          channel, channel);
  }
}

// `video` is null when there is only audio.
void AppendVariant(const MediaStream* video, const Streams& audio, bool has_subtitles,
                   bool has_captions, bool live, std::string& text) {
  int64_t peak = 0;
  int64_t average = 0;
  std::vector<std::string> codecs;
  if (video != nullptr) codecs.push_back(video->codec);
  for (const MediaStream* track : audio) {
    peak = std::max(peak, track->bitrate.peak());
    average = std::max(average, track->bitrate.average());
    if (std::count(codecs.begin(), codecs.end(), track->codec) == 0) codecs.push_back(track->codec);
  }
  if (video != nullptr) {
    peak += video->bitrate.peak();
    average += video->bitrate.average();
  }
  absl::StrAppend(&text, "#EXT-X-STREAM-INF:BANDWIDTH=", peak);
  if (!live) absl::StrAppend(&text, ",AVERAGE-BANDWIDTH=", average);
  absl::StrAppend(&text, ",CODECS=\"", absl::StrJoin(codecs, ","), "\"");
  if (video != nullptr) {
    absl::StrAppendFormat(&text, ",RESOLUTION=%dx%d,FRAME-RATE=%.3f,VIDEO-RANGE=%s",
                          video->size.width, video->size.height, av_q2d(video->frame_rate),
                          VideoRange(video->color));
  }
  if (audio.size() > (video != nullptr ? 0 : 1)) text += R"(,AUDIO="audio")";
  if (has_subtitles) text += R"(,SUBTITLES="subtitles")";
  if (has_captions) text += R"(,CLOSED-CAPTIONS="captions")";
  absl::StrAppend(&text, "\n", (video != nullptr ? video : audio.front())->PlaylistName(), "\n");
}

void AppendIFrameVariant(const Presentation& presentation, const MediaStream& video,
                         std::string& text) {
  BitrateMeter bitrate(presentation.segment_duration);
  for (const Segment& segment : video.segments)
    bitrate.Add(video.EndOf(segment) - video.StartOf(segment), segment.first_frame_bytes);
  absl::StrAppendFormat(
      &text,
      R"(#EXT-X-I-FRAME-STREAM-INF:BANDWIDTH=%d,CODECS="%s",RESOLUTION=%dx%d,VIDEO-RANGE=%s,URI="%s")"
      "\n",
      bitrate.peak(), video.codec, video.size.width, video.size.height, VideoRange(video.color),
      video.IFramePlaylistName());
}

// The video's and the audio's must agree.
int64_t TargetSeconds(const Presentation& presentation, const MediaStream& stream) {
  Micros longest = std::max(stream.longest_segment, presentation.segment_duration);
  for (const MediaStream* other : presentation.streams) {
    if (other->kind != plan::TrackKind::kSubtitle)
      longest = std::max(longest, other->longest_segment);
  }
  return (longest + std::chrono::milliseconds(500)) / std::chrono::seconds(1);
}

}  // namespace

std::string PlaylistHeading(bool ts_segments, bool independent_segments) {
  // EXT-X-MAP needs 6. The players that need TS segments may know no more than 4.
  return absl::StrCat("#EXTM3U\n#EXT-X-VERSION:", ts_segments ? 4 : 6, "\n",
                      independent_segments ? "#EXT-X-INDEPENDENT-SEGMENTS\n" : "");
}

std::string MultivariantPlaylist(const Presentation& presentation) {
  const Streams video = presentation.OfKind(plan::TrackKind::kVideo);
  const Streams audio = presentation.OfKind(plan::TrackKind::kAudio);
  const Streams subtitles = presentation.OfKind(plan::TrackKind::kSubtitle);
  std::string text = Heading(presentation);
  if (!video.empty() || audio.size() > 1) AppendGroup(audio, "AUDIO", "audio", text);
  AppendGroup(subtitles, "SUBTITLES", "subtitles", text);
  const bool has_captions = !video.empty() && !presentation.captions.empty();
  if (has_captions) AppendCaptions(presentation, text);
  for (const MediaStream* stream : video) {
    AppendVariant(stream, audio, !subtitles.empty(), has_captions, presentation.live, text);
  }
  for (const MediaStream* stream : video) {
    if (presentation.iframe_playlists) AppendIFrameVariant(presentation, *stream, text);
  }
  if (video.empty())
    AppendVariant(nullptr, audio, !subtitles.empty(), false, presentation.live, text);
  return text;
}

std::string MediaPlaylist(const Presentation& presentation, const MediaStream& stream,
                          bool iframes_only) {
  std::string text = Heading(presentation);
  absl::StrAppend(&text, "#EXT-X-TARGETDURATION:", TargetSeconds(presentation, stream),
                  "\n#EXT-X-MEDIA-SEQUENCE:", stream.segments.front().number,
                  "\n#EXT-X-PLAYLIST-TYPE:VOD\n");
  if (iframes_only) text += "#EXT-X-I-FRAMES-ONLY\n";
  if (!stream.ts_segments && stream.kind != plan::TrackKind::kSubtitle) {
    absl::StrAppend(&text, "#EXT-X-MAP:URI=\"", stream.InitName(), "\"\n");
  }
  for (const Segment& segment : stream.segments) {
    absl::StrAppendFormat(&text, "#EXTINF:%.6f,\n",
                          ToSeconds(stream.EndOf(segment) - stream.StartOf(segment)));
    if (iframes_only)
      absl::StrAppend(&text, "#EXT-X-BYTERANGE:", segment.first_frame_bytes, "@0\n");
    absl::StrAppend(&text, stream.SegmentName(segment.number), "\n");
  }
  return text + "#EXT-X-ENDLIST\n";
}

}  // namespace transcoded::package
