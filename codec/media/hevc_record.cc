#include "codec/media/hevc_record.h"

#include <algorithm>
#include <string_view>

#include "base/status_macros.h"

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

}  // namespace

// libavformat can write one, but only as part of a file.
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

}  // namespace transcoded
