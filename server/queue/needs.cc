#include "server/queue/needs.h"

#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/url.h"
#include "transcode/v1/service.pb.h"

namespace transcoded {
namespace {

namespace v1 = transcode::v1;

v1::VideoCodec DefaultCodec(const v1::TranscodeStart& start) {
  const std::string output = absl::AsciiStrToLower(
      start.has_output_url() ? RedactUrl(start.output_url()) : start.output_path());
  const auto is = [&](v1::Container container, const char* extension) {
    const v1::Container named = start.spec().container();
    return named == v1::CONTAINER_UNSPECIFIED ? output.ends_with(extension) : named == container;
  };
  if (is(v1::CONTAINER_JPEG, ".jpg") || is(v1::CONTAINER_JPEG, ".jpeg") ||
      is(v1::CONTAINER_PNG, ".png")) {
    return v1::VIDEO_CODEC_UNSPECIFIED;
  }
  return is(v1::CONTAINER_WEBM, ".webm") ? v1::VIDEO_CODEC_AV1 : v1::VIDEO_CODEC_H264;
}

std::string DeviceName(const std::string& typed) {
  const std::string name = absl::AsciiStrToLower(typed);
  return name == "auto" ? "" : name;
}

}  // namespace

Needs Needs::Of(const v1::TranscodeStart& start) {
  Needs needs{.device = DeviceName(start.device()),
              .decode_device = DeviceName(start.decode_device())};
  const auto add = [&](v1::VideoCodec codec) {
    if (codec == v1::VIDEO_CODEC_UNSPECIFIED) codec = DefaultCodec(start);
    if (codec == v1::VIDEO_CODEC_H264) needs.codecs.insert("h264");
    if (codec == v1::VIDEO_CODEC_HEVC) needs.codecs.insert("hevc");
    if (codec == v1::VIDEO_CODEC_AV1) needs.codecs.insert("av1");
  };
  for (const v1::Rendition& rendition : start.spec().renditions()) {
    add(rendition.codec());
    needs.nvenc = needs.nvenc || rendition.encoder() == v1::ENCODER_NVENC;
  }
  if (start.spec().renditions().empty()) add(v1::VIDEO_CODEC_UNSPECIFIED);
  return needs;
}

std::string Needs::Text() const {
  return absl::StrCat(absl::StrJoin(codecs, "+"), ",", device, ",", decode_device,
                      nvenc ? ",nvenc" : "");
}

Needs Needs::FromText(const std::string& text) {
  std::vector<std::string> fields = absl::StrSplit(text, ',');
  fields.resize(4);
  return {absl::StrSplit(fields[0], '+', absl::SkipEmpty()), fields[1], fields[2],
          !fields[3].empty()};
}

}  // namespace transcoded
