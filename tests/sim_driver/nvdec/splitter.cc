#include "tests/sim_driver/nvdec/splitter.h"

#include <algorithm>

namespace transcoded::sim {
namespace {

// A packet's start code may be counted with the unit before it.
constexpr int kStartCodeBytes = 4;

bool StartsSlice(cudaVideoCodec codec, uint8_t code) {
  switch (codec) {
    case cudaVideoCodec_H264:
      return (code & 31) == 1 || (code & 31) == 5;
    case cudaVideoCodec_HEVC:
      return code >> 1 < 32;
    case cudaVideoCodec_MPEG4:
      return code == 0xb6;
    case cudaVideoCodec_VC1:
      return code == 0x0d;
    default:
      return code >= 0x01 && code <= 0xaf;
  }
}

}  // namespace

CodedSlices SlicesOf(const DecoderCodec& codec, const AccessUnit& unit) {
  if (!codec.start_codes) return {unit.bytes, {0}};
  const bool bottom = unit.structure == AV_PICTURE_STRUCTURE_BOTTOM_FIELD;
  CodedSlices slices{.field = codec.type == cudaVideoCodec_H264 &&
                              (bottom || unit.structure == AV_PICTURE_STRUCTURE_TOP_FIELD)};
  slices.bottom_field = slices.field && bottom;
  constexpr uint8_t kStartCode[] = {0, 0, 1};
  const auto end = unit.bytes.end();
  const auto find = [&](auto from) { return std::search(from, end, kStartCode, kStartCode + 3); };
  for (auto start = find(unit.bytes.begin()); end - start > 3;) {
    const auto next = find(start + 3);
    if (StartsSlice(codec.type, start[3])) {
      slices.offsets.push_back(slices.bytes.size());
      slices.bytes.insert(slices.bytes.end(), start, next);
    }
    start = next;
  }
  return slices;
}

Splitter::Splitter(const DecoderCodec& codec) : codec_(codec) {
  if (!codec.start_codes) return;
  context_.reset(avcodec_alloc_context3(avcodec_find_decoder_by_name(codec.libav_decoder)));
  if (!context_) Die("out of memory");
  context_->log_level_offset = kSilentLogOffset;
  Restart();
}

void Splitter::Restart() {
  parser_.reset(av_parser_init(context_->codec_id));
  if (!parser_) Die(std::string("libavcodec cannot parse ") + codec_.name);
  bytes_in_ = bytes_out_ = 0;
  timestamps_.clear();
}

int Splitter::Parse(const uint8_t* bytes, int size, std::vector<AccessUnit>& units) {
  uint8_t* out = nullptr;
  int out_size = 0;
  const int taken = av_parser_parse2(parser_.get(), context_.get(), &out, &out_size, bytes, size,
                                     AV_NOPTS_VALUE, AV_NOPTS_VALUE, 0);
  if (out_size == 0) return size;
  AccessUnit& unit = units.emplace_back();
  unit.bytes.assign(out, out + out_size);
  unit.structure = parser_->picture_structure;
  unit.interlaced = parser_->field_order > AV_FIELD_PROGRESSIVE ||
                    unit.structure == AV_PICTURE_STRUCTURE_TOP_FIELD ||
                    unit.structure == AV_PICTURE_STRUCTURE_BOTTOM_FIELD;
  bytes_out_ += out_size;
  while (!timestamps_.empty() && timestamps_.front().first + kStartCodeBytes < bytes_out_) {
    unit.timestamp = timestamps_.front().second;
    timestamps_.pop_front();
  }
  return taken;
}

std::vector<AccessUnit> Splitter::Split(std::span<const uint8_t> bytes,
                                        std::optional<int64_t> timestamp, bool last) {
  std::vector<AccessUnit> units;
  if (!codec_.start_codes) {
    if (!bytes.empty()) units.push_back({{bytes.begin(), bytes.end()}, timestamp});
    return units;
  }
  if (timestamp && !bytes.empty()) timestamps_.emplace_back(bytes_in_, *timestamp);
  bytes_in_ += std::ssize(bytes);
  std::vector<uint8_t> padded(bytes.begin(), bytes.end());
  padded.resize(padded.size() + AV_INPUT_BUFFER_PADDING_SIZE);
  for (int done = 0; done < std::ssize(bytes);) {
    done += Parse(&padded[done], bytes.size() - done, units);
  }
  if (last) {
    Parse(nullptr, 0, units);
    Restart();
  }
  return units;
}

}  // namespace transcoded::sim
