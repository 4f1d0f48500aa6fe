#include "codec/package/describe_stream.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "codec/media/output_tags.h"
#include "codec/plan/language.h"

extern "C" {
#include <libavutil/avstring.h>
}

namespace transcoded::package {
namespace {

constexpr size_t kLongestTitle = 200;
constexpr size_t kLongestLanguage = 35;

// Players match a viewer's language by the shortest code, which containers do not use.
std::string LanguageOf(const media::TrackHeader& header) {
  const std::string tag = media::TagOf(header.source->metadata, "language");
  const auto plain = [](char c) { return absl::ascii_isalnum(c) || c == '-'; };
  if (tag.size() > kLongestLanguage || !std::all_of(tag.begin(), tag.end(), plain)) return "";
  return plan::ShortestLanguageCode(tag);
}

// A playlist has no way to quote a line break or a double quote, and XML none for what is not text.
std::string PlainTitleOf(const media::TrackHeader& header) {
  const std::string tag = media::TitleOf(*header.source);
  const auto* next = reinterpret_cast<const uint8_t*>(tag.data());
  const uint8_t* const end = next + tag.size();
  std::string title;
  while (next < end && title.size() < kLongestTitle) {
    const uint8_t* const character = next;
    int32_t code = 0;
    if (av_utf8_decode(&code, &next, end, 0) < 0 || code < ' ' || (code >= 0x7f && code < 0xa0)) {
      title += ' ';
    } else if (code == '"') {
      title += '\'';
    } else {
      title.append(character, next);
    }
  }
  return std::string(absl::StripAsciiWhitespace(title));
}

MediaStream DescribeStream(plan::TrackKind kind, const media::TrackHeader& header,
                           const std::string& label, const plan::PackagePlan& plan) {
  // DASH counts time in whole fractions of a second.
  const int ticks_per_second =
      kind == plan::TrackKind::kAudio ? header.parameters->sample_rate : header.time_base.den;
  return {.kind = kind,
          .label = label,
          .stem = plan.prefix + label,
          .ts_segments = plan.ts_segments,
          .time_base = {1, ticks_per_second},
          .bitrate = BitrateMeter(plan.segment_duration)};
}

// Audio must have one default, and subtitles at most one.
void ChooseDefault(plan::TrackKind kind, std::vector<MediaStream>& streams) {
  MediaStream* chosen = nullptr;
  for (MediaStream& stream : streams) {
    if (stream.kind != kind) continue;
    if (chosen == nullptr || (stream.is_default && !chosen->is_default)) chosen = &stream;
    if (chosen != &stream) stream.is_default = false;
  }
  if (chosen != nullptr && kind == plan::TrackKind::kAudio) chosen->is_default = true;
}

}  // namespace

MediaStream DescribeVideoStream(const media::TrackHeader& header, const std::string& label,
                                const plan::PackagePlan& plan) {
  const AVCodecParameters& parameters = *header.parameters;
  MediaStream stream = DescribeStream(plan::TrackKind::kVideo, header, label, plan);
  stream.size = {parameters.width, parameters.height};
  if (IsPositive(parameters.sample_aspect_ratio)) {
    stream.pixel_aspect = parameters.sample_aspect_ratio;
  }
  stream.frame_rate = header.frame_rate;
  stream.color.primaries = parameters.color_primaries;
  stream.color.transfer = parameters.color_trc;
  stream.color.matrix = parameters.color_space;
  return stream;
}

std::vector<MediaStream> DescribeOtherStreams(std::span<const media::TrackHeader> headers,
                                              const plan::PackagePlan& plan) {
  std::vector<MediaStream> streams;
  std::map<plan::TrackKind, std::set<std::string>> titles;
  for (const media::TrackHeader& header : headers) {
    const bool audio = header.parameters->codec_type == AVMEDIA_TYPE_AUDIO;
    const plan::TrackKind kind = audio ? plan::TrackKind::kAudio : plan::TrackKind::kSubtitle;
    std::set<std::string>& taken = titles[kind];
    const size_t number = taken.size() + 1;
    MediaStream stream = DescribeStream(kind, header, plan::TrackLabel(kind, number), plan);
    if (audio) {
      stream.channels = header.parameters->ch_layout.nb_channels;
      stream.sample_rate = header.parameters->sample_rate;
    }
    stream.language = LanguageOf(header);
    stream.title = PlainTitleOf(header);
    if (stream.title.empty()) stream.title = stream.language;
    if (stream.title.empty()) stream.title = absl::StrCat(audio ? "Audio " : "Subtitles ", number);
    while (!taken.insert(stream.title).second) absl::StrAppend(&stream.title, " ", number);
    stream.is_default = (header.source->disposition & AV_DISPOSITION_DEFAULT) != 0;
    stream.is_forced = !audio && (header.source->disposition & AV_DISPOSITION_FORCED) != 0;
    streams.push_back(std::move(stream));
  }
  ChooseDefault(plan::TrackKind::kAudio, streams);
  ChooseDefault(plan::TrackKind::kSubtitle, streams);
  return streams;
}

}  // namespace transcoded::package
