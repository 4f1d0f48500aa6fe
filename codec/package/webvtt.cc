#include "codec/package/webvtt.h"

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "codec/package/segment_muxer.h"

namespace transcoded::package {
namespace {

constexpr size_t kLargestFile = 32 << 20;

// An empty line would end the cue, and an arrow would begin another.
std::string Contained(media::Bytes bytes, const char* line_break) {
  const absl::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  const std::string lines = absl::StrJoin(
      absl::StrSplit(text, absl::ByAnyChar({"\r\n\0", 3}), absl::SkipWhitespace()), line_break);
  return absl::StrReplaceAll(lines, {{"-->", "--&gt;"}});
}

}  // namespace

std::string WebVttTime(Micros time) {
  const int64_t ms = time / std::chrono::milliseconds(1);
  return absl::StrFormat("%02d:%02d:%02d.%03d", ms / 3'600'000, ms / 60'000 % 60, ms / 1000 % 60,
                         ms % 1000);
}

WebVttFile::WebVttFile(bool ts_clock)
    : text_(absl::StrCat(
          "WEBVTT\nX-TIMESTAMP-MAP=MPEGTS:", ts_clock ? ToTicks(kTsClockOffset, {1, 90'000}) : 0,
          ",LOCAL:00:00:00.000\n")) {}

absl::Status WebVttFile::Add(const AVPacket& cue, AVRational time_base) {
  const std::string words = Contained(media::BytesOf(cue), "\n");
  if (words.empty()) return absl::OkStatus();
  size_t size = 0;
  const uint8_t* settings = av_packet_get_side_data(&cue, AV_PKT_DATA_WEBVTT_SETTINGS, &size);
  absl::StrAppend(&text_, "\n", WebVttTime(ToMicros(cue.pts, time_base)), " --> ",
                  WebVttTime(ToMicros(cue.pts + cue.duration, time_base)), size > 0 ? " " : "",
                  Contained({settings, size}, " "), "\n", words, "\n");
  if (text_.size() <= kLargestFile) return absl::OkStatus();
  return Error(kInputOverLimit, "a subtitle track has more than 32 MiB of text");
}

}  // namespace transcoded::package
