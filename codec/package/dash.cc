#include "codec/package/dash.h"

#include <algorithm>
#include <map>
#include <pugixml.hpp>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace transcoded::package {
namespace {

using Streams = std::vector<const MediaStream*>;

// Players start this many segments behind a live stream's edge.
constexpr int kLiveDelaySegments = 3;

std::string Duration(Micros time) { return absl::StrFormat("PT%.3fS", ToSeconds(time)); }

using Element = pugi::xml_node;

struct Attribute {
  template <class Value>
  Attribute(const char* key, const Value& text_or_number)
      : name(key), value(absl::StrCat(text_or_number)) {}

  const char* name;
  std::string value;
};

using Attributes = std::initializer_list<Attribute>;

void Set(Element element, Attributes attributes) {
  for (const auto& [name, value] : attributes) element.append_attribute(name) = value.c_str();
}

Element Add(Element parent, const char* name, Attributes attributes = {}) {
  const Element element = parent.append_child(name);
  Set(element, attributes);
  return element;
}

void AddDescriptor(Element parent, const char* name, const std::string& scheme,
                   const std::string& value) {
  Add(parent, name, {{"schemeIdUri", "urn:" + scheme}, {"value", value}});
}

void AddLabel(Element set, const MediaStream& stream, const char* role) {
  Add(set, "Label").text() = stream.title.c_str();
  AddDescriptor(set, "Role", "mpeg:dash:role:2011", role);
}

void AddCaptions(Element set, const std::set<std::string>& channels) {
  std::vector<std::string> line21;
  for (const std::string& channel : channels) {
    if (channel.starts_with("CC")) line21.push_back(channel + "=und");
  }
  if (!line21.empty()) {
    AddDescriptor(set, "Accessibility", "scte:dash:cc:cea-608:2015", absl::StrJoin(line21, ";"));
  }
  if (channels.contains("SERVICE1")) {
    AddDescriptor(set, "Accessibility", "scte:dash:cc:cea-708:2015", "1=lang:und");
  }
}

// Writes one period of the manifest.
class Period {
 public:
  Period(Element manifest, int64_t number, Micros start)
      : number_(number),
        start_(start),
        element_(Add(manifest, "Period", {{"id", number}, {"start", Duration(start)}})) {}

  void Fill(const Presentation& presentation) {
    // A player switches only within a set, and cannot change codec or transfer function.
    std::map<std::pair<std::string, bool>, Streams> switchable;
    for (const MediaStream* video : presentation.OfKind(plan::TrackKind::kVideo)) {
      switchable[{video->codec.substr(0, 4), video->color.IsHdr()}].push_back(video);
    }
    for (const auto& [family, videos] : switchable) AddVideos(videos, presentation.captions);
    for (const MediaStream* audio : presentation.OfKind(plan::TrackKind::kAudio)) AddAudio(*audio);
    for (const MediaStream* text : presentation.OfKind(plan::TrackKind::kSubtitle)) AddText(*text);
  }

 private:
  Element AddSet(const char* type, const char* mime, const MediaStream& first) {
    const Element set = Add(element_, "AdaptationSet",
                            {{"id", sets_++}, {"contentType", type}, {"mimeType", mime}});
    if (!first.language.empty()) Set(set, {{"lang", first.language}});
    return set;
  }

  void AddVideos(const Streams& videos, const std::set<std::string>& captions) {
    const Element set = AddSet("video", "video/mp4", *videos.front());
    Set(set, {{"segmentAlignment", "true"}});
    if (const plan::Color& color = videos.front()->color; color.IsHdr()) {
      for (const auto& [name, value] :
           {std::pair<const char*, int>{"ColourPrimaries", color.primaries},
            {"TransferCharacteristics", color.transfer},
            {"MatrixCoefficients", color.matrix}}) {
        AddDescriptor(set, "SupplementalProperty", absl::StrCat("mpeg:mpegB:cicp:", name),
                      absl::StrCat(value));
      }
    }
    AddCaptions(set, captions);
    for (const MediaStream* video : videos) {
      Set(AddRepresentation(set, *video),
          {{"width", video->size.width},
           {"height", video->size.height},
           {"sar", absl::StrCat(video->pixel_aspect.num, ":", video->pixel_aspect.den)},
           {"frameRate", absl::StrCat(video->frame_rate.num, "/", video->frame_rate.den)}});
    }
  }

  void AddAudio(const MediaStream& audio) {
    const Element set = AddSet("audio", "audio/mp4", audio);
    AddDescriptor(set, "AudioChannelConfiguration",
                  "mpeg:dash:23003:3:audio_channel_configuration:2011",
                  absl::StrCat(audio.channels));
    AddLabel(set, audio, audio.is_default ? "main" : "alternate");
    Set(AddRepresentation(set, audio), {{"audioSamplingRate", audio.sample_rate}});
  }

  void AddText(const MediaStream& subtitles) {
    const Element set = AddSet("text", "text/vtt", subtitles);
    AddLabel(set, subtitles, subtitles.is_forced ? "forced-subtitle" : "subtitle");
    const Element representation = Add(
        set, "Representation",
        {{"id", subtitles.label}, {"bandwidth", std::max<int64_t>(subtitles.bitrate.peak(), 1)}});
    Add(representation, "BaseURL").text() = subtitles.SegmentName(1).c_str();
  }

  Element AddRepresentation(Element set, const MediaStream& stream) const {
    std::vector<Segment> segments(stream.segments.begin(), stream.segments.end());
    std::erase_if(segments, [this](const Segment& segment) { return segment.period != number_; });
    const Element representation =
        Add(set, "Representation",
            {{"id", stream.label}, {"codecs", stream.codec}, {"bandwidth", stream.bitrate.peak()}});
    const Element pattern = Add(representation, "SegmentTemplate",
                                {{"timescale", stream.time_base.den},
                                 {"presentationTimeOffset", ToTicks(start_, stream.time_base)},
                                 {"startNumber", segments.empty() ? 1 : segments.front().number},
                                 {"initialization", stream.InitName(number_)},
                                 {"media", stream.SegmentTemplate()}});
    const Element timeline = Add(pattern, "SegmentTimeline");
    for (auto run = segments.begin(); run != segments.end();) {
      const auto end = std::find_if(
          run, segments.end(), [&](const Segment& next) { return next.duration != run->duration; });
      const Element entry = Add(timeline, "S", {{"t", run->start}, {"d", run->duration}});
      if (end - run > 1) Set(entry, {{"r", end - run - 1}});
      run = end;
    }
    return representation;
  }

  int64_t number_;
  Micros start_;
  Element element_;
  int sets_ = 0;
};

void SetTiming(Element manifest, const Presentation& presentation) {
  if (presentation.window && !presentation.finished) {
    Set(manifest, {{"type", "dynamic"},
                   {"availabilityStartTime", TimeOfDay(presentation.began)},
                   {"publishTime", TimeOfDay(presentation.now)},
                   {"minimumUpdatePeriod", Duration(presentation.segment_duration)},
                   {"timeShiftBufferDepth", Duration(*presentation.window)},
                   {"suggestedPresentationDelay",
                    Duration(kLiveDelaySegments * presentation.segment_duration)}});
    return;
  }
  Micros end{0};
  for (const MediaStream* stream : presentation.streams) {
    end = std::max(end, stream->EndOf(stream->segments.back()));
  }
  Set(manifest, {{"type", "static"}, {"mediaPresentationDuration", Duration(end)}});
}

bool HasPeriod(const MediaStream* stream, int64_t period) {
  return std::any_of(stream->segments.begin(), stream->segments.end(),
                     [period](const Segment& segment) { return segment.period == period; });
}

}  // namespace

std::string DashManifest(const Presentation& presentation) {
  pugi::xml_document document;
  Set(document.append_child(pugi::node_declaration), {{"version", "1.0"}, {"encoding", "UTF-8"}});
  const Element manifest = Add(document, "MPD",
                               {{"xmlns", "urn:mpeg:dash:schema:mpd:2011"},
                                {"profiles", "urn:mpeg:dash:profile:isoff-live:2011"},
                                {"minBufferTime", Duration(presentation.segment_duration)}});
  SetTiming(manifest, presentation);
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
    Period(manifest, segment.period, std::chrono::floor<std::chrono::milliseconds>(start))
        .Fill(presentation);
  }
  if (presentation.window && !presentation.finished) {
    AddDescriptor(manifest, "UTCTiming", "mpeg:dash:utc:direct:2014", TimeOfDay(presentation.now));
  }
  std::ostringstream text;
  document.save(text, "  ");
  return text.str();
}

}  // namespace transcoded::package
