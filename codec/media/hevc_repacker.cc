#include "codec/media/hevc_repacker.h"

#include <algorithm>
#include <string_view>
#include <vector>

#include "base/status_macros.h"
#include "codec/media/bit_reader.h"
#include "codec/media/bitstream.h"
#include "codec/media/inline_headers.h"
#include "codec/plan/container.h"

extern "C" {
#include <libavutil/intreadwrite.h>
}

namespace transcoded::media {
namespace {

constexpr int kVideoParameterSet = 32;
constexpr int kPictureParameterSet = 34;
constexpr int kDelimiter = 35;
constexpr int kEndOfBitstream = 37;
constexpr size_t kUnitHeaderBytes = 2;

int HevcTypeOf(Bytes unit) { return NalType(AV_CODEC_ID_HEVC, unit); }

bool IsHevcParameterSet(Bytes unit) {
  return HevcTypeOf(unit) >= kVideoParameterSet && HevcTypeOf(unit) <= kPictureParameterSet;
}

// Both of these take from the front of `rest`, and give less where it ends.
Bytes TakeBytes(Bytes& rest, size_t count) {
  const Bytes taken = rest.first(std::min(count, rest.size()));
  rest = rest.subspan(taken.size());
  return taken;
}

size_t TakeNumber(Bytes& rest, size_t width) {
  size_t number = 0;
  for (const uint8_t byte : TakeBytes(rest, width)) number = number << 8 | byte;
  return number;
}

// False if the unit is shorter than it says.
bool TakeUnit(Bytes& rest, size_t length_bytes, std::vector<Bytes>& units) {
  const size_t length = TakeNumber(rest, length_bytes);
  const Bytes unit = TakeBytes(rest, length);
  if (unit.size() >= kUnitHeaderBytes) units.push_back(unit);
  return unit.size() == length;
}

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

absl::Status HevcRepacker::Open(plan::Container container, AVCodecParameters& video) {
  if (video.codec_id != AV_CODEC_ID_HEVC || video.extradata_size == 0) return absl::OkStatus();
  if (LengthBytes(video) == 0 && plan::IsQuickTimeFamily(container)) {
    ASSIGN_OR_RETURN(const std::vector<uint8_t> record, MakeHevcRecord(video));
    SetExtradata(video, record);
    length_bytes_ = LengthBytes(video);
  } else if (LengthBytes(video) > 0 && container == plan::Container::kTs) {
    gives_start_codes_ = true;
    ReadHeader(HeaderOf(video));
    length_bytes_ = LengthBytes(video);
  }
  return absl::OkStatus();
}

absl::Status HevcRepacker::Apply(PacketPtr& packet) {
  if (length_bytes_ == 0) return absl::OkStatus();
  if (gives_start_codes_) return GiveStartCodes(packet);
  ASSIGN_OR_RETURN(packet, WithLengths(*packet, length_bytes_));
  // A new header would have start codes again, and the packets repeat what is in it.
  av_packet_free_side_data(packet.get());
  return absl::OkStatus();
}

void HevcRepacker::ReadHeader(Bytes record) {
  constexpr size_t kFixedFields = 22;
  TakeBytes(record, kFixedFields);
  std::vector<Bytes> units;
  // An array is a type, a count, and so many units.
  for (size_t arrays = TakeNumber(record, 1); arrays > 0; --arrays) {
    TakeBytes(record, 1);
    for (size_t count = TakeNumber(record, 2); count > 0 && !record.empty(); --count)
      TakeUnit(record, 2, units);
  }
  preamble_.clear();
  Remember(units, /*from_header=*/true);
}

void HevcRepacker::Remember(const std::vector<Bytes>& units, bool from_header) {
  constexpr uint32_t kLastPictureSetId = 63;
  decltype(preamble_) newer;
  for (const Bytes unit : units) {
    if (!from_header && !IsHevcParameterSet(unit)) continue;
    const uint32_t id = HevcTypeOf(unit) == kPictureParameterSet
                            ? BitReader(unit.subspan(kUnitHeaderBytes)).Golomb()
                            : 0;
    const Slot slot(HevcTypeOf(unit), AV_RB16(unit.data()) >> 3 & 0x3F,
                    std::min(id, kLastPictureSetId));
    preamble_.erase(slot);
    newer.emplace(slot, std::vector(unit.begin(), unit.end()));
  }
  preamble_.merge(newer);
}

absl::Status HevcRepacker::GiveStartCodes(PacketPtr& packet) {
  if (const Bytes header = NewHeaderOf(*packet); !header.empty() && header[0] == 1)
    ReadHeader(header);
  std::vector<Bytes> units;
  bool whole = true;
  for (Bytes rest = BytesOf(*packet); !rest.empty();) whole = TakeUnit(rest, length_bytes_, units);
  if (!whole || units.empty()) return Error(kBadInput, "a picture is too damaged to be copied");
  Remember(units, /*from_header=*/false);
  if (IsKeyframe(*packet)) {
    std::erase_if(units, IsHevcParameterSet);
    constexpr size_t kMostPreambleBytes = 1 << 20;
    std::vector<Bytes> preamble;
    size_t bytes = 0;
    for (const auto& [slot, unit] : preamble_) bytes += preamble.emplace_back(unit).size();
    if (bytes > kMostPreambleBytes)
      return Error(kBadInput, "the video's parameter sets are damaged");
    const auto place = std::ranges::find_if(units, [](Bytes unit) {
      return HevcTypeOf(unit) < kDelimiter || HevcTypeOf(unit) > kEndOfBitstream;
    });
    units.insert(place, preamble.begin(), preamble.end());
  }
  std::vector<uint8_t> bare;
  for (const Bytes unit : units) {
    bare.insert(bare.end(), {0, 0, 0, 1});
    bare.insert(bare.end(), unit.begin(), unit.end());
  }
  ASSIGN_OR_RETURN(packet, WithBytes(*packet, bare));
  return absl::OkStatus();
}

}  // namespace transcoded::media
