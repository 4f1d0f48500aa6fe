#include "server/daemon/queue/needs.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/spec_revision.h"
#include "base/url.h"

namespace transcoded::queue {
namespace {

constexpr char kNvencPrefix[] = "nvenc-";
constexpr char kCudaPrefix[] = "cuda-";
constexpr char kRevisionPrefix[] = "spec-";

// The container that the output names, or else its extension, among those that matter here.
v1::Container ContainerOf(const jobs::JobOutput& output) {
  if (output.spec.container() != v1::CONTAINER_UNSPECIFIED) return output.spec.container();
  const std::string extension =
      absl::AsciiStrToUpper(output.name.substr(output.name.rfind('.') + 1));
  if (v1::Container named; v1::Container_Parse("CONTAINER_" + extension, &named)) return named;
  return extension == "JPG" ? v1::CONTAINER_JPEG : v1::CONTAINER_UNSPECIFIED;
}

v1::VideoCodec DefaultCodec(v1::Container container) {
  if (container == v1::CONTAINER_JPEG || container == v1::CONTAINER_PNG ||
      container >= v1::CONTAINER_MP3) {
    return v1::VIDEO_CODEC_UNSPECIFIED;
  }
  return container == v1::CONTAINER_WEBM ? v1::VIDEO_CODEC_AV1 : v1::VIDEO_CODEC_H264;
}

// As far as their codecs and encoders go. A rung takes the first's, unless it has a codec of its
// own.
std::vector<v1::Rendition> RenditionsOf(const v1::TranscodeSpec& spec) {
  std::vector<v1::Rendition> named(spec.renditions().begin(), spec.renditions().end());
  if (named.empty()) named.emplace_back();
  if (spec.ladder().rungs().empty()) return named;
  std::vector<v1::Rendition> rungs;
  for (const v1::Ladder::Rung& rung : spec.ladder().rungs()) {
    rungs.push_back(named.front());
    if (rung.codec() != v1::VIDEO_CODEC_UNSPECIFIED) rungs.back().set_codec(rung.codec());
  }
  return rungs;
}

// Hosts share a few numbers, since each lane adds to the cost of a claim.
std::string SourceOf(const v1::TranscodeStart& start) {
  constexpr unsigned kSources = 61;
  const auto further = std::ranges::find_if(start.inputs(), &v1::FurtherInput::has_url);
  const std::string& text = start.input_url().empty() && further != start.inputs().end()
                                ? further->url()
                                : start.input_url();
  const absl::StatusOr<UrlParts> url = UrlParts::Parse(text);
  if (text.empty() || !url.ok()) return "";
  unsigned source = 0;
  for (const unsigned char c : url->HostAndPort()) source = (source * 31 + c) % kSources;
  return absl::StrCat(source);
}

std::string DeviceName(const std::string& typed) {
  const std::string name = absl::AsciiStrToLower(typed);
  return name == "auto" ? "" : name;
}

}  // namespace

Needs Needs::Of(const v1::TranscodeStart& start, const std::vector<jobs::JobOutput>& outputs) {
  Needs needs{.device = DeviceName(start.device()),
              .decode_device = DeviceName(start.decode_device()),
              .source = SourceOf(start),
              .spec_revision = RevisionOf(start)};
  const auto add = [](v1::VideoCodec codec, std::set<std::string>& names) {
    if (codec == v1::VIDEO_CODEC_H264) names.insert("h264");
    if (codec == v1::VIDEO_CODEC_HEVC) names.insert("hevc");
    if (codec == v1::VIDEO_CODEC_AV1) names.insert("av1");
    if (codec == v1::VIDEO_CODEC_VP9) names.insert("vp9");
  };
  for (const jobs::JobOutput& output : outputs) {
    v1::TranscodeSpec spec = output.spec;
    spec.set_container(ContainerOf(output));
    needs.spec_revision = std::max(needs.spec_revision, RevisionOf(spec));
    for (const v1::Rendition& rendition : RenditionsOf(spec)) {
      const v1::VideoCodec codec = rendition.codec() == v1::VIDEO_CODEC_UNSPECIFIED
                                       ? DefaultCodec(spec.container())
                                       : rendition.codec();
      add(codec, needs.codecs);
      if (rendition.encoder() == v1::ENCODER_NVENC) add(codec, needs.nvenc_codecs);
      if (rendition.encoder() != v1::ENCODER_CUDA) continue;
      add(codec, needs.cuda_codecs);
      if (spec.container() == v1::CONTAINER_JPEG) needs.cuda_codecs.insert("mjpeg");
    }
  }
  return needs;
}

std::string Needs::Text() const {
  std::string text = absl::StrJoin(codecs, "+");
  for (const std::string& codec : nvenc_codecs) absl::StrAppend(&text, "+", kNvencPrefix, codec);
  for (const std::string& codec : cuda_codecs) absl::StrAppend(&text, "+", kCudaPrefix, codec);
  if (spec_revision > 0) absl::StrAppend(&text, "+", kRevisionPrefix, spec_revision);
  return absl::StrCat(text, ",", device, ",", decode_device, source.empty() ? "" : ",", source);
}

Needs Needs::FromText(const std::string& text) {
  std::vector<std::string> fields = absl::StrSplit(text, ',');
  fields.resize(4);
  Needs needs{.device = fields[1], .decode_device = fields[2], .source = fields[3]};
  for (absl::string_view codec : absl::StrSplit(fields[0], '+', absl::SkipEmpty())) {
    if (absl::ConsumePrefix(&codec, kRevisionPrefix) &&
        absl::SimpleAtoi(codec, &needs.spec_revision))
      continue;
    const bool nvenc = absl::ConsumePrefix(&codec, kNvencPrefix);
    const bool cuda = absl::ConsumePrefix(&codec, kCudaPrefix);
    (nvenc ? needs.nvenc_codecs : cuda ? needs.cuda_codecs : needs.codecs).emplace(codec);
  }
  return needs;
}

}  // namespace transcoded::queue
