#include "codec/media/hevc_repacker.h"

#include <algorithm>
#include <string_view>
#include <vector>

#include "base/status_macros.h"
#include "codec/media/bitstream.h"
#include "codec/media/inline_headers.h"
#include "codec/plan/container.h"

extern "C" {
#include <libavutil/intreadwrite.h>
}

namespace transcoded {
namespace {

void FreeBuffer(AVIOContext* buffer) {
  uint8_t* bytes = nullptr;
  avio_close_dyn_buf(buffer, &bytes);
  av_free(bytes);
}

// MP4's configuration record. libavformat can write one, but only as part of a file.
absl::StatusOr<std::vector<uint8_t>> MakeHevcRecord(const AVCodecParameters& video) {
  constexpr const char* kDoing = "the video's header cannot be written as MP4";
  AVIOContext* io = nullptr;
  RETURN_IF_ERROR(CheckAv(avio_open_dyn_buf(&io), kDoing));
  const std::unique_ptr<AVIOContext, FreeByValue<FreeBuffer>> buffer(io);
  AVFormatContext* made = nullptr;
  RETURN_IF_ERROR(CheckAv(avformat_alloc_output_context2(&made, nullptr, "mp4", nullptr), kDoing));
  const std::unique_ptr<AVFormatContext, FreeByValue<avformat_free_context>> format(made);
  format->pb = io;
  AVStream& stream = *Allocated(avformat_new_stream(made, nullptr));
  RETURN_IF_ERROR(CheckAv(avcodec_parameters_copy(stream.codecpar, &video), kDoing));
  stream.codecpar->codec_tag = MKTAG('h', 'v', 'c', '1');
  Options options;
  options.Set("movflags", "empty_moov");
  RETURN_IF_ERROR(CheckAv(avformat_write_header(made, options.address()), kDoing, kBadInput));

  uint8_t* bytes = nullptr;
  const int size = avio_get_dyn_buf(io, &bytes);
  const Bytes file(bytes, size);
  // A box is its length, its name and its contents.
  const auto name = std::ranges::search(file, std::string_view("hvcC"));
  const int64_t length = name.empty() ? 0 : int64_t{AV_RB32(name.data() - 4)} - 8;
  if (length <= 0 || length > file.end() - name.end()) return Error(kBadInput, kDoing);
  return std::vector<uint8_t>(name.end(), name.end() + length);
}

}  // namespace

absl::Status HevcRepacker::Open(Container container, AVCodecParameters& video) {
  if (video.codec_id != AV_CODEC_ID_HEVC || video.extradata_size == 0) return absl::OkStatus();
  if (LengthBytes(video) == 0 && IsQuickTimeFamily(container)) {
    ASSIGN_OR_RETURN(const std::vector<uint8_t> record, MakeHevcRecord(video));
    SetExtradata(video, record);
    length_bytes_ = LengthBytes(video);
  } else if (LengthBytes(video) > 0 && container == Container::kTs) {
    ASSIGN_OR_RETURN(filter_, ElementaryStreamFilter::Create(video));
    length_bytes_ = LengthBytes(video);
  }
  return absl::OkStatus();
}

absl::Status HevcRepacker::Apply(PacketPtr& packet) {
  if (length_bytes_ == 0) return absl::OkStatus();
  if (filter_) return GiveStartCodes(packet);
  ASSIGN_OR_RETURN(packet, WithLengths(*packet, length_bytes_));
  // A new header would have start codes again, and the packets repeat what is in it.
  av_packet_free_side_data(packet.get());
  return absl::OkStatus();
}

absl::Status HevcRepacker::GiveStartCodes(PacketPtr& packet) {
  constexpr int kSequenceParameterSet = 33;
  std::vector<uint8_t> bare;
  bool has_own_sets = false;
  for (Bytes rest = BytesOf(*packet); std::ssize(rest) > length_bytes_;) {
    size_t length = 0;
    for (const uint8_t byte : rest.first(length_bytes_)) length = length << 8 | byte;
    rest = rest.subspan(length_bytes_);
    const Bytes unit = rest.first(std::min(length, rest.size()));
    rest = rest.subspan(unit.size());
    if (unit.empty()) continue;
    has_own_sets |= NalType(AV_CODEC_ID_HEVC, unit) == kSequenceParameterSet;
    bare.insert(bare.end(), {0, 0, 0, 1});
    bare.insert(bare.end(), unit.begin(), unit.end());
  }
  const bool new_header = !std::exchange(begun_, true) || !NewHeaderOf(*packet).empty();
  if (new_header || (IsKeyframe(*packet) && !has_own_sets)) {
    ASSIGN_OR_RETURN(packet, filter_->Apply(*packet));
    return packet ? absl::OkStatus() : Error(kBadInput, "a keyframe is too damaged to be copied");
  }
  ASSIGN_OR_RETURN(packet, WithBytes(*packet, bare));
  return absl::OkStatus();
}

}  // namespace transcoded
