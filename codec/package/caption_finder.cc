#include "codec/package/caption_finder.h"

#include "base/status_macros.h"
#include "codec/media/embedded_data.h"

namespace transcoded::package {

absl::Status CaptionFinder::SetHeader(const AVCodecParameters& video) {
  codec_ = video.codec_id;
  ASSIGN_OR_RETURN(filter_, media::ElementaryStreamFilter::Create(video));
  return absl::OkStatus();
}

absl::Status CaptionFinder::Read(const AVPacket& packet) {
  if (!filter_) return absl::OkStatus();
  ASSIGN_OR_RETURN(const media::PacketPtr bare, filter_->Apply(packet));
  const media::Captions captions =
      bare ? media::ExtractCaptions(codec_, media::BytesOf(*bare)) : media::Captions();
  for (size_t at = 0; at + 3 <= captions.size(); at += 3) {
    // A flag for valid, and a type: the first or second field of CEA-608, or CEA-708's data.
    const int kind = captions[at] & 0x07;
    const int first = captions[at + 1] & 0x7F;
    // A live playlist is read before anyone speaks, so for the usual channel padding is enough.
    if (kind == 4) channels_.insert("CC1");
    // The second field also carries programme data, which has no such control codes.
    if (kind == 5 && first >= 0x10 && first <= 0x17) channels_.insert("CC3");
    // A packet's start is followed by its first block's service number.
    if (kind == 7 && captions[at + 2] >> 5 == 1) channels_.insert("SERVICE1");
  }
  return absl::OkStatus();
}

}  // namespace transcoded::package
