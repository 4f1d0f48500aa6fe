#include "codec/graphics/cue_reader.h"

#include <algorithm>

#include "base/status_macros.h"
#include "codec/media/clock.h"
#include "codec/media/subtitle_converter.h"

namespace transcoded::graphics {
namespace {

constexpr size_t kMostTextBytes = 64 << 20;
constexpr size_t kMostWaitingBitmaps = 64;
constexpr int kLongestCanvasSide = 4096;

absl::Status TooLongToSplit() {
  return Error(kCannotSplit, "a subtitle stays for longer than a part looks back");
}

PlacedImage ImageOf(const AVSubtitleRect& rect) {
  PlacedImage placed{Image({rect.w, rect.h}), rect.x, rect.y};
  const auto* palette = reinterpret_cast<const uint32_t*>(rect.data[1]);
  for (int y = 0; y < rect.h; ++y) {
    for (int x = 0; x < rect.w; ++x) {
      const uint32_t color = palette[rect.data[0][y * rect.linesize[0] + x]];
      if (color >> 24 != 0) placed.image.Paint(x, y, color, static_cast<float>(color >> 24) / 255);
    }
  }
  return placed;
}

}  // namespace

absl::StatusOr<std::unique_ptr<CueReader>> CueReader::Open(Source source, plan::Notes& notes,
                                                           media::ProgressTracker& tracker) {
  std::unique_ptr<CueReader> self(new CueReader(std::move(source), notes, tracker));
  RETURN_IF_ERROR(self->Restart());
  return self;
}

absl::Status CueReader::Restart() {
  ASSIGN_OR_RETURN(demuxer_, source_.open());
  ASSIGN_OR_RETURN(decoder_, media::NewDecoder(demuxer_->stream(source_.track)));
  RETURN_IF_ERROR(media::CheckAv(avcodec_open2(decoder_.get(), nullptr, nullptr),
                                 "the subtitles cannot be decoded", kBadInput));
  is_text_ = (avcodec_descriptor_get(decoder_->codec_id)->props & AV_CODEC_PROP_TEXT_SUB) != 0;
  now_ = read_until_ = Micros::min();
  bitmaps_.clear();
  // MP4 finds a track's packets by its index. Elsewhere all must be read, and the video tells how
  // far that has come.
  const int clock =
      source_.video && !media::IsOneOf(*format().iformat, "mov") ? source_.video->track : -1;
  const bool looks_back = clock >= 0 && source_.part_begin;
  refuses_long_cues_ = looks_back && !source_.may_lose_long_cues;
  if (const Micros from = source_.part_begin.value_or(Micros(0)) - kLookBack;
      looks_back && from > Micros(0)) {
    RETURN_IF_ERROR(demuxer_->SeekBefore(clock, source_.origin + from));
  }
  for (int track = 0; track < demuxer_->track_count(); ++track) {
    if (track != source_.track && track != clock) demuxer_->Ignore(track);
  }
  return absl::OkStatus();
}

absl::Status CueReader::ReadUntil(Micros time) {
  if (!is_text_ && time < now_) RETURN_IF_ERROR(Restart());
  now_ = time;
  while (read_until_ <= time) {
    RETURN_IF_ERROR(tracker_.Step());
    ASSIGN_OR_RETURN(const media::PacketPtr packet, demuxer_->Read());
    if (!packet) read_until_ = Micros::max();
    if (!packet || packet->pts == AV_NOPTS_VALUE) continue;
    const Micros stamp =
        ToBoundedMicros(packet->pts, demuxer_->stream(packet->stream_index).time_base) -
        source_.origin;
    const bool is_cue = packet->stream_index == source_.track;
    read_until_ = std::max(read_until_, is_cue ? stamp : stamp - media::kLongestPause);
    if (is_cue) RETURN_IF_ERROR(Decode(*packet, stamp));
    while (bitmaps_.size() > 1 && bitmaps_[1].time.start <= time) bitmaps_.pop_front();
  }
  while (bitmaps_.size() > 1 && bitmaps_[1].time.start <= time) bitmaps_.pop_front();
  const BitmapCue* shown = bitmap();
  return refuses_long_cues_ && shown != nullptr && time - shown->time.start > kLookBack / 2
             ? TooLongToSplit()
             : absl::OkStatus();
}

absl::Status CueReader::Decode(AVPacket& packet, Micros time) {
  ASSIGN_OR_RETURN(const media::PacketPtr repaired,
                   media::RepairCueText(decoder_->codec_id, packet));
  if (repaired)
    notes_.Warn(plan::Warning::kSubtitleTextReplaced,
                "some burnt subtitles are not UTF-8, so some of their letters were replaced");
  AVSubtitle subtitle{};
  const std::unique_ptr<AVSubtitle, media::FreeByValue<avsubtitle_free>> owner(&subtitle);
  int decoded = 0;
  ASSIGN_OR_RETURN(
      const media::PacketPtr resolved,
      media::ResolveCharacterReferences(decoder_->codec_id, repaired ? *repaired : packet));
  if (avcodec_decode_subtitle2(decoder_.get(), &subtitle, &decoded, resolved.get()) < 0) {
    // A seek can land among the packets of one bitmap.
    if (time >= source_.part_begin.value_or(Micros(0)))
      notes_.Warn(plan::Warning::kInputDamaged,
                  "some of the subtitles to burn in could not be read");
    return absl::OkStatus();
  }
  if (decoded == 0) return absl::OkStatus();
  const Micros duration =
      std::max(ToBoundedMicros(packet.duration, decoder_->pkt_timebase), Micros(0));
  if (!is_text_) {
    AddBitmap(subtitle,
              subtitle.pts != AV_NOPTS_VALUE ? Micros(subtitle.pts) - source_.origin : time,
              duration);
    return bitmaps_.size() <= kMostWaitingBitmaps
               ? absl::OkStatus()
               : Error(kBadInput, "the subtitles' times are out of order");
  }
  if (text_.empty() || time >= overlapping_.end) overlapping_ = {time, time};
  overlapping_.end = std::max(overlapping_.end, time + duration);
  if (refuses_long_cues_ && overlapping_.end - overlapping_.start > kLookBack)
    return TooLongToSplit();
  for (const AVSubtitleRect* line : std::span(subtitle.rects, subtitle.num_rects)) {
    if (line->ass == nullptr) continue;
    text_.push_back({{time, time + duration}, line->ass});
    text_bytes_ += sizeof(TextCue) + text_.back().event.size();
  }
  return text_bytes_ <= kMostTextBytes
             ? absl::OkStatus()
             : Error(kInputOverLimit, "the subtitles have more than 64 MiB of text");
}

// Each replaces the one before, and one without images only clears the screen.
void CueReader::AddBitmap(const AVSubtitle& subtitle, Micros time, Micros duration) {
  using std::chrono::milliseconds;
  BitmapCue& cue = bitmaps_.emplace_back();
  cue.time = {time + milliseconds(subtitle.start_display_time),
              duration > Micros(0) ? time + duration : Micros::max()};
  if (subtitle.end_display_time > 0 && subtitle.end_display_time != UINT32_MAX)
    cue.time.end = time + milliseconds(subtitle.end_display_time);
  cue.canvas = {decoder_->width, decoder_->height};
  if (source_.video && (cue.canvas.width <= 0 || cue.canvas.height <= 0))
    cue.canvas = source_.video->shape.size;
  // Those that are over before they are read need no pixels.
  if (cue.time.end <= now_) return;
  for (const AVSubtitleRect* rect : std::span(subtitle.rects, subtitle.num_rects)) {
    if (rect->w <= 0 || rect->h <= 0 || rect->data[0] == nullptr ||
        std::max(rect->x + rect->w, rect->y + rect->h) > kLongestCanvasSide)
      continue;
    cue.images.push_back(ImageOf(*rect));
    cue.canvas = {std::max(cue.canvas.width, rect->x + rect->w),
                  std::max(cue.canvas.height, rect->y + rect->h)};
  }
}

std::string_view CueReader::header() const {
  return {reinterpret_cast<const char*>(decoder_->subtitle_header),
          static_cast<size_t>(decoder_->subtitle_header_size)};
}

const CueReader::BitmapCue* CueReader::bitmap() const {
  if (bitmaps_.empty()) return nullptr;
  const BitmapCue& latest = bitmaps_.front();
  return latest.time.start <= now_ && now_ < latest.time.end && !latest.images.empty() ? &latest
                                                                                       : nullptr;
}

}  // namespace transcoded::graphics
