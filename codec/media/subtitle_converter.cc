#include "codec/media/subtitle_converter.h"

#include <algorithm>
#include <vector>

#include "base/status_macros.h"

namespace transcoded {
namespace {

// MP4 counts a cue's bytes in 16 bits.
constexpr size_t kLargestCue = 64 * 1024;

}  // namespace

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

absl::StatusOr<PacketPtr> SubtitleConverter::Convert(AVPacket& cue) {
  constexpr const char* kDoing = "a subtitle cannot be read";
  AVSubtitle subtitle{};
  const std::unique_ptr<AVSubtitle, FreeByValue<avsubtitle_free>> owner(&subtitle);
  int decoded = 0;
  RETURN_IF_ERROR(CheckAv(avcodec_decode_subtitle2(decoder_.get(), &subtitle, &decoded, &cue),
                          kDoing, kBadInput));
  if (decoded == 0 || subtitle.num_rects == 0) return nullptr;
  subtitle.start_display_time = 0;
  std::vector<uint8_t> text(kLargestCue);
  const int size = avcodec_encode_subtitle(encoder_.get(), text.data(), kLargestCue, &subtitle);
  RETURN_IF_ERROR(CheckAv(size, kDoing, kBadInput));
  if (size == 0) return nullptr;
  return PacketOf(Bytes(text).first(size));
}

}  // namespace transcoded
