#include "codec/package/dash.h"

#include <algorithm>
#include <map>
#include <pugixml.hpp>
#include <sstream>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace transcoded::package {
namespace {

using Streams = std::vector<const MediaStream*>;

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
  // `media_start` is the time in the segments that `start` stands for.
  Period(Element manifest, int64_t number, Micros start, Micros media_start)
      : number_(number),
        media_start_(media_start),
        element_(Add(manifest, "Period", {{"id", number}, {"start", Duration(start)}})) {}

  void SetDuration(Micros duration) const { Set(element_, {{"duration", Duration(duration)}}); }

  // Before Fill.
  void AddEvents(const std::vector<DashEvent>& events) const {
    constexpr AVRational kClock{1, 90'000};
    if (events.empty()) return;
    const Element stream =
        Add(element_, "EventStream",
            {{"schemeIdUri", "urn:scte:scte35:2014:xml+bin"}, {"timescale", kClock.den}});
    for (const DashEvent& event : events) {
      const Element element = Add(
          stream, "Event", {{"id", event.id}, {"presentationTime", ToTicks(event.time, kClock)}});
      if (event.duration > Micros(0)) Set(element, {{"duration", ToTicks(event.duration, kClock)}});
      const Element signal =
          Add(element, "Signal", {{"xmlns", "http://www.scte.org/schemas/35/2016"}});
      Add(signal, "Binary").text() = absl::Base64Escape(event.section).c_str();
    }
  }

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
    const std::deque<Segment>& segments = stream.segments;
    const Element representation =
        Add(set, "Representation",
            {{"id", stream.label}, {"codecs", stream.codec}, {"bandwidth", stream.bitrate.peak()}});
    const Element pattern =
        Add(representation, "SegmentTemplate",
            {{"timescale", stream.time_base.den},
             {"presentationTimeOffset", ToTicks(media_start_, stream.time_base)},
             {"startNumber", segments.front().number},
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
  Micros media_start_;
  Element element_;
  int sets_ = 0;
};

Element AddRoot(pugi::xml_document& document, Micros segment_duration) {
  Set(document.append_child(pugi::node_declaration), {{"version", "1.0"}, {"encoding", "UTF-8"}});
  return Add(document, "MPD",
             {{"xmlns", "urn:mpeg:dash:schema:mpd:2011"},
              {"profiles", "urn:mpeg:dash:profile:isoff-live:2011"},
              {"minBufferTime", Duration(segment_duration)}});
}

std::string TextOf(const pugi::xml_document& document) {
  std::ostringstream text;
  document.save(text, "  ");
  return text.str();
}

}  // namespace

std::string DashManifest(const Presentation& presentation) {
  pugi::xml_document document;
  const Element manifest = AddRoot(document, presentation.segment_duration);
  Micros end{0};
  for (const MediaStream* stream : presentation.streams) {
    end = std::max(end, stream->EndOf(stream->segments.back()));
  }
  Set(manifest, {{"type", "static"}, {"mediaPresentationDuration", Duration(end)}});
  Period(manifest, 0, Micros(0), Micros(0)).Fill(presentation);
  return TextOf(document);
}

std::string LiveDashManifest(const DashTiming& timing, const std::vector<DashPeriod>& periods) {
  pugi::xml_document document;
  const Element manifest = AddRoot(document, timing.segment_duration);
  if (timing.finished) {
    Set(manifest,
        {{"type", "static"},
         {"mediaPresentationDuration", Duration(periods.back().start + periods.back().duration)}});
  } else {
    Set(manifest, {{"type", "dynamic"},
                   {"availabilityStartTime", TimeOfDay(timing.zero)},
                   {"minimumUpdatePeriod", Duration(timing.segment_duration)},
                   {"timeShiftBufferDepth", Duration(timing.window)},
                   {"suggestedPresentationDelay", Duration(timing.delay)}});
  }
  Set(manifest, {{"publishTime", TimeOfDay(timing.published)}});
  for (const DashPeriod& listed : periods) {
    Period period(manifest, listed.number, listed.start, listed.media_start);
    // With both this and the next one's start, a period may end early, at an outage.
    if (&listed != &periods.back()) period.SetDuration(listed.duration);
    period.AddEvents(listed.events);
    Presentation contents{.captions = listed.captions};
    for (const MediaStream& stream : listed.streams) contents.streams.push_back(&stream);
    period.Fill(contents);
  }
  if (!timing.finished) {
    AddDescriptor(manifest, "UTCTiming", "mpeg:dash:utc:direct:2014", TimeOfDay(timing.published));
  }
  return TextOf(document);
}

}  // namespace transcoded::package
