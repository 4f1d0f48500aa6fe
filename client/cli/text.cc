#include "client/cli/text.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"
#include "base/package_name.h"
#include "client/utf8.h"

namespace transcoded::cli {
namespace {

namespace v1 = transcode::v1;

template <typename... Parts>
std::string Line(const Parts&... parts) {
  return Printable(absl::StrCat(parts...)) + "\n";
}

std::string Notes(const v1::TranscodeResult& result) {
  std::string text;
  for (const std::string& note : result.notes()) text += Line("note: ", note);
  if (!result.warnings().empty())
    text += Line("warnings: ", absl::StrJoin(result.warnings(), ", "));
  return text;
}

// "gpu:0 (nvdec > cuda > nvenc)".
std::string Route(const v1::TranscodeResult& result) {
  std::vector<std::string> stages{result.decoder(), result.converter(), result.encoder()};
  std::erase(stages, "");
  const std::string devices = absl::StrJoin(result.devices(), ", ");
  return stages.empty() ? devices : absl::StrCat(devices, " (", absl::StrJoin(stages, " > "), ")");
}

std::string CodecNames(const google::protobuf::RepeatedPtrField<v1::CodecSupport>& formats,
                       bool cuda_encoder = false) {
  std::vector<std::string> names;
  for (const v1::CodecSupport& format : formats) {
    if (std::count(names.begin(), names.end(), format.codec()) == 0)
      names.push_back(format.codec());
  }
  if (cuda_encoder) names.emplace_back("cuda-h264");
  return names.empty() ? "-" : absl::StrJoin(names, ",");
}

std::string DescribeVideo(const v1::VideoInfo& video) {
  std::string text = absl::StrFormat("%s %dx%d %s, %.5g frames/s", video.codec(), video.width(),
                                     video.height(), video.pixel_format(), video.frame_rate());
  if (video.pixel_aspect() > 0 && video.pixel_aspect() != 1) {
    absl::StrAppendFormat(&text, ", pixel aspect %.4g", video.pixel_aspect());
  }
  if (video.rotation_degrees() != 0) absl::StrAppend(&text, ", rotated ", video.rotation_degrees());
  if (video.mirrored()) text += ", mirrored";
  if (!video.hdr().empty()) absl::StrAppend(&text, ", HDR (", video.hdr(), ")");
  return text;
}

std::string DescribeTrack(const v1::TrackInfo& track) {
  const std::string kind = absl::AsciiStrToLower(v1::TrackInfo::Kind_Name(track.kind()));
  std::string text = absl::StrCat(
      absl::StrReplaceAll(absl::StripPrefix(kind, "kind_"), {{"_", " "}}), ", ", track.codec());
  if (track.channels() > 0) {
    absl::StrAppend(&text, ", ", track.channels(), " ch, ", track.sample_rate(), " Hz");
  }
  if (!track.language().empty()) absl::StrAppend(&text, ", ", track.language());
  if (track.program() != 0) absl::StrAppend(&text, ", programme ", track.program());
  return text;
}

}  // namespace

std::string Printable(absl::string_view text) {
  if (!IsUtf8(std::string(text))) return absl::CHexEscape(text);
  std::string printable;
  while (!text.empty()) {
    // U+0080 to U+009F are controls too.
    const bool wide_control = text[0] == '\xc2' && static_cast<unsigned char>(text[1]) < 0xa0;
    const absl::string_view next = text.substr(0, wide_control ? 2 : 1);
    printable +=
        wide_control || absl::ascii_iscntrl(next[0]) ? absl::CHexEscape(next) : std::string(next);
    text.remove_prefix(next.size());
  }
  return printable;
}

double Seconds(const google::protobuf::Duration& time) {
  return (static_cast<double>(time.seconds()) * 1e9 + time.nanos()) / 1e9;
}

std::string ClockText(double seconds) {
  const int64_t whole = std::llround(std::clamp(seconds, 0.0, 1e12));
  if (whole < 3600) return absl::StrFormat("%d:%02d", whole / 60, whole % 60);
  return absl::StrFormat("%d:%02d:%02d", whole / 3600, whole / 60 % 60, whole % 60);
}

std::string TimeText(const google::protobuf::Timestamp& time) {
  if (time.seconds() == 0) return "";
  return absl::FormatTime("%Y-%m-%d %H:%M:%S", absl::FromUnixSeconds(time.seconds()),
                          absl::LocalTimeZone());
}

std::string SizeText(int64_t bytes) {
  if (bytes < 1024) return absl::StrCat(bytes, " B");
  constexpr std::array kUnits{"KiB", "MiB", "GiB", "TiB"};
  double size = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; size >= 1024 && unit + 1 < kUnits.size(); ++unit) size /= 1024;
  return absl::StrFormat("%.1f %s", size, kUnits[unit]);
}

std::string Table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<int> widths(rows.front().size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max<int>(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i)
      absl::StrAppendFormat(&line, "%-*s  ", widths[i], row[i]);
    text += Line(absl::StripTrailingAsciiWhitespace(line));
  }
  return text;
}

std::string DescribeResult(const v1::TranscodeResult& result,
                           const std::vector<std::string>& outputs) {
  if (!result.skipped().empty()) return Line("skipped: ", result.skipped());
  std::string text = Notes(result);
  for (const v1::Loudness& track : result.loudness()) {
    text += absl::StrFormat("loudness: %.1f LUFS %+.1f dB%s = %.1f LUFS, true peak %.1f dBTP\n",
                            track.input_lufs(), track.gain(), track.limited() ? ", limited" : "",
                            track.output_lufs(), track.output_true_peak());
  }
  for (const v1::OutputFile& file : result.files()) {
    if (file.has_vmaf())
      text += Line(absl::StrFormat("VMAF %.2f: ", file.vmaf()), file.file_name());
  }
  for (int output = 0; output < std::ssize(outputs); ++output) {
    int64_t bytes = 0;
    std::vector<std::string> names;
    for (const v1::OutputFile& file : result.files()) {
      if (file.output() != output) continue;
      bytes += file.size_bytes();
      names.push_back(file.file_name());
    }
    // Renditions are named after OUT, which is then not itself a file.
    const bool renditions = names.size() > 1 && !NamesPackage(outputs[output]);
    const std::string name = renditions ? absl::StrJoin(names, ", ") : outputs[output];
    const std::string frames =
        result.frames() > 0 ? absl::StrCat(result.frames(), " frames, ") : "";
    text += output > 0
                ? Line(name, ": ", SizeText(bytes))
                : Line(absl::StrFormat("%s: %s%s, %s, in %.2f s on %s", name, frames,
                                       ClockText(Seconds(result.duration())), SizeText(bytes),
                                       Seconds(result.elapsed()), Route(result)));
  }
  return text;
}

std::string DescribePlan(const v1::TranscodeResult& result) {
  if (!result.skipped().empty()) return Line("skipped: ", result.skipped());
  std::string text =
      Line("device: ", Route(result)) + Line("reason: ", result.plan().placement_reason());
  if (result.plan().has_estimated_time()) {
    text += absl::StrFormat("estimate: %.1f s\n", Seconds(result.plan().estimated_time()));
  }
  for (const std::string& step : result.plan().steps()) text += Line("step: ", step);
  return text + Notes(result);
}

std::string DescribeMedia(const v1::MediaInfo& media) {
  std::vector<std::vector<std::string>> rows{
      {"container", media.container()},
      {"duration",
       media.has_duration() ? absl::StrFormat("%.3f s", Seconds(media.duration())) : "unknown"}};
  if (media.has_video()) rows.push_back({"video", DescribeVideo(media.video())});
  for (int i = 0; i < media.tracks_size(); ++i) {
    rows.push_back({absl::StrCat("track ", i), DescribeTrack(media.tracks(i))});
  }
  if (media.chapter_count() > 0) rows.push_back({"chapters", absl::StrCat(media.chapter_count())});
  return Table(rows);
}

std::string DescribeDevices(const v1::ListDevicesResponse& list) {
  std::vector<std::vector<std::string>> rows{
      {"DEVICE", "NAME", "STATE", "TASKS", "FREE", "DECODES", "ENCODES"}};
  std::string details;
  for (const v1::Device& device : list.devices()) {
    rows.push_back({device.id(), device.name(), v1::Device::State_Name(device.state()),
                    absl::StrCat(device.running_tasks())});
    if (device.has_capabilities()) {
      const v1::Capabilities& can = device.capabilities();
      rows.back().insert(rows.back().end(),
                         {SizeText(device.free_memory_bytes()), CodecNames(can.decoders()),
                          CodecNames(can.encoders(), can.cuda_encoder())});
    }
    if (!device.detail().empty()) details += Line(device.id(), ": ", device.detail());
  }
  return Table(rows) + details;
}

std::string DescribeState(const v1::Device& device) {
  return Line(device.id(), " is ", v1::Device::State_Name(device.state()));
}

}  // namespace transcoded::cli
