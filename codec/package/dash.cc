#include "codec/package/dash.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

namespace transcoded {
namespace {

using Streams = std::vector<const MediaStream*>;

// Players start this many segments behind a live stream's edge.
constexpr int kLiveDelaySegments = 3;

std::string Duration(Micros time) { return absl::StrFormat("PT%.3fS", ToSeconds(time)); }

std::string Escaped(const std::string& text) {
  return absl::StrReplaceAll(text, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}});
}

// Writes one period's part of the manifest.
class Period {
 public:
  Period(int64_t number, Micros start, std::string& text)
      : number_(number), start_(start), text_(text) {}

  void Append(const Presentation& presentation) {
    absl::StrAppendFormat(&text_, "  <Period id=\"%d\" start=\"%s\">\n", number_, Duration(start_));
    // A player switches only within a set, and cannot change codec or transfer function.
    std::map<std::pair<std::string, bool>, Streams> switchable;
    for (const MediaStream* video : presentation.OfKind(TrackKind::kVideo)) {
      switchable[{video->codec.substr(0, 4), video->color.IsHdr()}].push_back(video);
    }
    for (const auto& [family, videos] : switchable) AppendVideos(videos, presentation.captions);
    for (const MediaStream* audio : presentation.OfKind(TrackKind::kAudio)) AppendAudio(*audio);
    for (const MediaStream* text : presentation.OfKind(TrackKind::kSubtitle)) AppendText(*text);
    text_ += "  </Period>\n";
  }

 private:
  void OpenSet(const char* type, const char* mime, const MediaStream& first) {
    absl::StrAppendFormat(&text_, R"(    <AdaptationSet id="%d" contentType="%s" mimeType="%s")",
                          sets_++, type, mime);
    if (!first.language.empty()) absl::StrAppend(&text_, " lang=\"", first.language, "\"");
    text_ += first.kind == TrackKind::kVideo ? " segmentAlignment=\"true\">\n" : ">\n";
  }

  void AppendProperty(const char* element, const std::string& scheme, const absl::AlphaNum& value) {
    absl::StrAppendFormat(&text_, "      <%s schemeIdUri=\"urn:mpeg:%s\" value=\"%s\"/>\n", element,
                          scheme, value.Piece());
  }

  void AppendLabel(const MediaStream& stream, const char* role) {
    absl::StrAppend(&text_, "      <Label>", Escaped(stream.title), "</Label>\n");
    AppendProperty("Role", "dash:role:2011", role);
  }

  void AppendCaptions(const std::set<std::string>& channels) {
    std::vector<std::string> line21;
    for (const std::string& channel : channels) {
      if (channel.starts_with("CC")) line21.push_back(channel + "=und");
    }
    const auto announce = [this](int standard, const std::string& value) {
      absl::StrAppendFormat(
          &text_,
          "      <Accessibility schemeIdUri=\"urn:scte:dash:cc:cea-%d:2015\" value=\"%s\"/>\n",
          standard, value);
    };
    if (!line21.empty()) announce(608, absl::StrJoin(line21, ";"));
    if (channels.contains("SERVICE1")) announce(708, "1=lang:und");
  }

  void AppendVideos(const Streams& videos, const std::set<std::string>& captions) {
    OpenSet("video", "video/mp4", *videos.front());
    if (const Color& color = videos.front()->color; color.IsHdr()) {
      for (const auto& [name, value] :
           {std::pair<const char*, int>{"ColourPrimaries", color.primaries},
            {"TransferCharacteristics", color.transfer},
            {"MatrixCoefficients", color.matrix}}) {
        AppendProperty("SupplementalProperty", absl::StrCat("mpegB:cicp:", name), value);
      }
    }
    AppendCaptions(captions);
    for (const MediaStream* video : videos) {
      AppendRepresentation(
          *video,
          absl::StrFormat(R"(width="%d" height="%d" sar="%d:%d" frameRate="%d/%d")",
                          video->size.width, video->size.height, video->pixel_aspect.num,
                          video->pixel_aspect.den, video->frame_rate.num, video->frame_rate.den));
    }
    text_ += "    </AdaptationSet>\n";
  }

  void AppendAudio(const MediaStream& audio) {
    OpenSet("audio", "audio/mp4", audio);
    AppendProperty("AudioChannelConfiguration", "dash:23003:3:audio_channel_configuration:2011",
                   audio.channels);
    AppendLabel(audio, audio.is_default ? "main" : "alternate");
    AppendRepresentation(audio, absl::StrFormat(R"(audioSamplingRate="%d")", audio.sample_rate));
    text_ += "    </AdaptationSet>\n";
  }

  void AppendText(const MediaStream& subtitles) {
    OpenSet("text", "text/vtt", subtitles);
    AppendLabel(subtitles, subtitles.is_forced ? "forced-subtitle" : "subtitle");
    absl::StrAppendFormat(&text_,
                          "      <Representation id=\"%s\" bandwidth=\"%d\">\n"
                          "        <BaseURL>%s</BaseURL>\n"
                          "      </Representation>\n"
                          "    </AdaptationSet>\n",
                          subtitles.label, std::max<int64_t>(subtitles.bitrate.peak(), 1),
                          subtitles.SegmentName(1));
  }

  void AppendRepresentation(const MediaStream& stream, const std::string& attributes) {
    std::vector<Segment> segments(stream.segments.begin(), stream.segments.end());
    std::erase_if(segments, [this](const Segment& segment) { return segment.period != number_; });
    absl::StrAppendFormat(
        &text_,
        "      <Representation id=\"%s\" codecs=\"%s\" bandwidth=\"%d\" %s>\n"
        "        <SegmentTemplate timescale=\"%d\" presentationTimeOffset=\"%d\" startNumber=\"%d\""
        " initialization=\"%s\" media=\"%s\">\n"
        "          <SegmentTimeline>\n",
        stream.label, stream.codec, stream.bitrate.peak(), attributes, stream.time_base.den,
        ToTicks(start_, stream.time_base), segments.empty() ? 1 : segments.front().number,
        stream.InitName(number_), stream.SegmentTemplate());
    for (auto run = segments.begin(); run != segments.end();) {
      const auto end = std::find_if(
          run, segments.end(), [&](const Segment& next) { return next.duration != run->duration; });
      absl::StrAppendFormat(&text_, R"(            <S t="%d" d="%d")", run->start, run->duration);
      text_ += end - run > 1 ? absl::StrCat(" r=\"", end - run - 1, "\"/>\n") : "/>\n";
      run = end;
    }
    text_ +=
        "          </SegmentTimeline>\n"
        "        </SegmentTemplate>\n"
        "      </Representation>\n";
  }

  int64_t number_;
  Micros start_;
  std::string& text_;
  int sets_ = 0;
};

std::string TimingAttributes(const Presentation& presentation) {
  if (presentation.window && !presentation.finished) {
    return absl::StrFormat(
        R"(type="dynamic" availabilityStartTime="%s" publishTime="%s" minimumUpdatePeriod="%s")"
        R"( timeShiftBufferDepth="%s" suggestedPresentationDelay="%s")",
        TimeOfDay(presentation.began), TimeOfDay(presentation.now),
        Duration(presentation.segment_duration), Duration(*presentation.window),
        Duration(kLiveDelaySegments * presentation.segment_duration));
  }
  Micros end{0};
  for (const MediaStream* stream : presentation.streams) {
    end = std::max(end, stream->EndOf(stream->segments.back()));
  }
  return absl::StrFormat(R"(type="static" mediaPresentationDuration="%s")", Duration(end));
}

bool HasPeriod(const MediaStream* stream, int64_t period) {
  return std::any_of(stream->segments.begin(), stream->segments.end(),
                     [period](const Segment& segment) { return segment.period == period; });
}

}  // namespace

std::string DashManifest(const Presentation& presentation) {
  std::string text = absl::StrFormat(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
      "<MPD xmlns=\"urn:mpeg:dash:schema:mpd:2011\""
      " profiles=\"urn:mpeg:dash:profile:isoff-live:2011\" minBufferTime=\"%s\" %s>\n",
      Duration(presentation.segment_duration), TimingAttributes(presentation));
  const MediaStream& lead = *presentation.streams.front();
  std::optional<int64_t> period;
  for (const Segment& segment : lead.segments) {
    if (std::exchange(period, segment.period) == segment.period) continue;
    // Players refuse a period in which a stream has nothing yet, or nothing left.
    if (!std::all_of(
            presentation.streams.begin(), presentation.streams.end(),
            [&](const MediaStream* stream) { return HasPeriod(stream, segment.period); })) {
      continue;
    }
    // Once a live stream has ended, it begins with what is left of it.
    const bool cut = presentation.finished && segment.number > 1;
    const Micros start = cut ? lead.StartOf(segment) : segment.period_start;
    Period(segment.period, std::chrono::floor<std::chrono::milliseconds>(start), text)
        .Append(presentation);
  }
  if (presentation.window && !presentation.finished) {
    absl::StrAppend(&text, R"(  <UTCTiming schemeIdUri="urn:mpeg:dash:utc:direct:2014" value=")",
                    TimeOfDay(presentation.now), "\"/>\n");
  }
  return text + "</MPD>\n";
}

}  // namespace transcoded
