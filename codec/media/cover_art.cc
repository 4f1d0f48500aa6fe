#include "codec/media/cover_art.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "codec/media/output_tags.h"

namespace transcoded::media {
namespace {

// Matroska has cover art as an attached file, which players find by its name.
absl::Status AttachCover(const AVStream& cover, size_t number, AVStream& to) {
  const bool png = cover.codecpar->codec_id == AV_CODEC_ID_PNG;
  to.codecpar->codec_type = AVMEDIA_TYPE_ATTACHMENT;
  SetExtradata(*to.codecpar, BytesOf(cover.attached_pic));
  RETURN_IF_ERROR(SetTag(to.metadata, "mimetype", png ? "image/png" : "image/jpeg"));
  if (!TagOf(to.metadata, "filename").empty()) return absl::OkStatus();
  return SetTag(
      to.metadata, "filename",
      absl::StrCat("cover", number > 1 ? absl::StrCat(number) : "", png ? ".png" : ".jpg"));
}

}  // namespace

absl::StatusOr<std::vector<PacketPtr>> AddCoverArt(const AVFormatContext& source,
                                                   const plan::Plan& plan, AVFormatContext& to) {
  std::vector<PacketPtr> packets;
  for (size_t i = 0; i < plan.covers.size(); ++i) {
    const AVStream& cover = *source.streams[plan.covers[i]];
    if (cover.attached_pic.size == 0) return Error(kBadInput, "the cover art is empty");
    AVStream& stream = *Allocated(avformat_new_stream(&to, nullptr));
    RETURN_IF_ERROR(CheckAv(av_dict_copy(&stream.metadata, cover.metadata, 0), "adding cover art"));
    if (plan.container == plan::Container::kMkv) {
      RETURN_IF_ERROR(AttachCover(cover, i + 1, stream));
      continue;
    }
    stream.disposition = AV_DISPOSITION_ATTACHED_PIC;
    stream.codecpar->codec_type = AVMEDIA_TYPE_VIDEO;
    stream.codecpar->codec_id = cover.codecpar->codec_id;
    stream.codecpar->format = cover.codecpar->format;
    // libavformat insists on a size, which a quick probe does not find and no reader relies on.
    stream.codecpar->width = std::max(cover.codecpar->width, 1);
    stream.codecpar->height = std::max(cover.codecpar->height, 1);
    ASSIGN_OR_RETURN(PacketPtr packet, PacketOf(BytesOf(cover.attached_pic)));
    packet->stream_index = stream.index;
    packet->pts = packet->dts = 0;
    packet->flags = AV_PKT_FLAG_KEY;
    packets.push_back(std::move(packet));
  }
  return packets;
}

}  // namespace transcoded::media
