#include "codec/media/subtitle_converter.h"

#include <algorithm>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/status_macros.h"
#include "base/utf8.h"

extern "C" {
#include <libavutil/intreadwrite.h>
}

namespace transcoded::media {
namespace {

// MP4 counts a cue's bytes in 16 bits.
constexpr size_t kLargestCue = 64 * 1024;
constexpr const char* kReading = "a subtitle cannot be read";

// libavcodec's encoder leaves the text as it is. ASS has its own marks in braces.
std::string EscapedForWebVtt(const std::string& event, bool has_entities) {
  std::string escaped;
  bool in_mark = false;
  for (size_t at = 0; at < event.size(); ++at) {
    const char c = event[at];
    in_mark = in_mark ? c != '}' : c == '{' && event[at + 1] == '\\';
    const char* entity = c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : nullptr;
    const auto begins = [&](const char* text) {
      return std::string_view(event).substr(at).starts_with(text);
    };
    const bool is_escaped =
        has_entities && (begins("&amp;") || begins("&lt;") || begins("&gt;") || begins("&nbsp;"));
    escaped += entity != nullptr && !in_mark && !is_escaped ? entity : std::string(1, c);
  }
  return escaped;
}

// What "&#39;" or "&#x27;" stands for, given the part between "&#" and ";".
std::optional<std::string> NumberedCharacter(absl::string_view number) {
  uint32_t code = 0;
  const bool parsed = absl::StartsWithIgnoreCase(number, "x")
                          ? absl::SimpleHexAtoi(number.substr(1), &code)
                          : absl::SimpleAtoi(number, &code);
  const bool is_control = code < ' ' || (code >= 0x7F && code < 0xA0);
  if (!parsed || is_control || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF))
    return std::nullopt;
  std::string character;
  utf8::append(code, std::back_inserter(character));
  return absl::StrReplaceAll(character, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}});
}

}  // namespace

absl::StatusOr<PacketPtr> ResolveCharacterReferences(AVCodecID codec, const AVPacket& cue) {
  constexpr size_t kLongestNumber = 8;
  if (codec != AV_CODEC_ID_WEBVTT) return ClonePacket(cue);
  std::string text =
      absl::StrReplaceAll({reinterpret_cast<const char*>(cue.data), static_cast<size_t>(cue.size)},
                          {{"&quot;", "\""}, {"&apos;", "'"}});
  for (size_t at = 0; (at = text.find("&#", at)) != std::string::npos; ++at) {
    const std::string rest = text.substr(at + 2, kLongestNumber + 1);
    const size_t length = rest.find(';');
    if (length == std::string::npos) continue;
    if (const std::optional<std::string> character = NumberedCharacter(rest.substr(0, length)))
      text.replace(at, length + 3, *character);
  }
  return WithBytes(cue, {reinterpret_cast<const uint8_t*>(text.data()), text.size()});
}

absl::StatusOr<PacketPtr> RepairCueText(AVCodecID codec, const AVPacket& cue) {
  constexpr uint32_t kReplacementCharacter = 0xFFFD;
  const absl::string_view bytes(reinterpret_cast<const char*>(cue.data), cue.size);
  // MP4 has the text's length before it, and its styles after it.
  const bool mp4 = codec == AV_CODEC_ID_MOV_TEXT && bytes.size() >= 2;
  if (!mp4 && codec != AV_CODEC_ID_SUBRIP && codec != AV_CODEC_ID_ASS &&
      codec != AV_CODEC_ID_WEBVTT && codec != AV_CODEC_ID_TEXT) {
    return nullptr;
  }
  const absl::string_view text = mp4 ? bytes.substr(2, AV_RB16(cue.data)) : bytes;
  std::string repaired = ReplaceInvalidUtf8(text, kReplacementCharacter);
  if (repaired == text) return nullptr;
  if (mp4) {
    // It may also be in UTF-16, which is no fault.
    if (absl::StartsWith(text, "\xFE\xFF") || repaired.size() > UINT16_MAX) return nullptr;
    repaired.insert(0,
                    {static_cast<char>(repaired.size() >> 8), static_cast<char>(repaired.size())});
    absl::StrAppend(&repaired, bytes.substr(2 + text.size()));
  }
  return WithBytes(cue, {reinterpret_cast<const uint8_t*>(repaired.data()), repaired.size()});
}

absl::StatusOr<SubtitleConverter> SubtitleConverter::Open(const AVStream& source,
                                                          const std::string& encoder) {
  constexpr const char* kDoing = "the subtitles cannot be converted";
  SubtitleConverter self;
  ASSIGN_OR_RETURN(self.decoder_, NewDecoder(source));
  RETURN_IF_ERROR(CheckAv(avcodec_open2(self.decoder_.get(), nullptr, nullptr), kDoing, kBadInput));
  ASSIGN_OR_RETURN(self.encoder_, NewEncoder(encoder));
  self.encoder_->time_base = {1, 1000};
  // The styles that the cues refer to.
  const int size = self.encoder_->subtitle_header_size = self.decoder_->subtitle_header_size;
  self.encoder_->subtitle_header = static_cast<uint8_t*>(Allocated(av_mallocz(size + 1)));
  std::copy_n(self.decoder_->subtitle_header, size, self.encoder_->subtitle_header);
  RETURN_IF_ERROR(CheckAv(avcodec_open2(self.encoder_.get(), nullptr, nullptr), kDoing, kBadInput));
  return self;
}

absl::StatusOr<CueLines> SubtitleConverter::Decode(AVPacket& cue) {
  AVSubtitle subtitle{};
  const std::unique_ptr<AVSubtitle, FreeByValue<avsubtitle_free>> owner(&subtitle);
  int decoded = 0;
  ASSIGN_OR_RETURN(const PacketPtr resolved, ResolveCharacterReferences(decoder_->codec_id, cue));
  RETURN_IF_ERROR(
      CheckAv(avcodec_decode_subtitle2(decoder_.get(), &subtitle, &decoded, resolved.get()),
              kReading, kBadInput));
  CueLines lines;
  for (const AVSubtitleRect* line :
       std::span(subtitle.rects, decoded != 0 ? subtitle.num_rects : 0)) {
    if (line->ass == nullptr) continue;
    lines.emplace_back(line->ass);
    // Each version of these decoders escapes braces for libass, and no encoder undoes that.
    if (decoder_->codec_id == AV_CODEC_ID_WEBVTT || decoder_->codec_id == AV_CODEC_ID_TEXT)
      absl::StrReplaceAll({{"\\{{}", "{"}, {"\\{", "{"}, {"\\}", "}"}}, &lines.back());
  }
  return lines;
}

absl::StatusOr<PacketPtr> SubtitleConverter::Encode(CueLines lines) {
  if (lines.empty()) return nullptr;
  std::vector<AVSubtitleRect> events(lines.size());
  std::vector<AVSubtitleRect*> pointers;
  pointers.reserve(lines.size());
  for (size_t i = 0; i < lines.size(); ++i) {
    if (encoder_->codec_id == AV_CODEC_ID_WEBVTT)
      lines[i] = EscapedForWebVtt(lines[i], decoder_->codec_id == AV_CODEC_ID_SUBRIP);
    // The encoders put nothing between two events.
    if (i + 1 < lines.size()) lines[i] += "\\N";
    events[i].type = SUBTITLE_ASS;
    events[i].ass = lines[i].data();
    pointers.push_back(&events[i]);
  }
  AVSubtitle subtitle{};
  subtitle.num_rects = pointers.size();
  subtitle.rects = pointers.data();
  std::vector<uint8_t> text(kLargestCue);
  const int size = avcodec_encode_subtitle(encoder_.get(), text.data(), kLargestCue, &subtitle);
  RETURN_IF_ERROR(CheckAv(size, kReading, kBadInput));
  if (size == 0) return nullptr;
  return PacketOf(Bytes(text).first(size));
}

}  // namespace transcoded::media
