#include "tests/sim_driver/nvenc/bitstream.h"

#include <bit>

namespace transcoded::sim {
namespace {

void AppendLeb128(size_t value, Bytes& out) {
  for (; value >= 128; value >>= 7) out.push_back(128 | (value & 127));
  out.push_back(value);
}

void AppendSeiNumber(size_t value, Bytes& out) {
  for (; value >= 255; value -= 255) out.push_back(255);
  out.push_back(value);
}

}  // namespace

std::vector<Bytes> ReadNalUnits(ByteView stream) {
  std::vector<Bytes> units;
  int zeros = 0;
  for (const uint8_t byte : stream) {
    if (zeros >= 2 && byte == 1) {
      units.emplace_back();
    } else if (!units.empty() && !(zeros >= 2 && byte == 3)) {
      units.back().push_back(byte);
    }
    zeros = byte == 0 ? zeros + 1 : 0;
  }
  for (Bytes& unit : units) {
    while (!unit.empty() && unit.back() == 0) unit.pop_back();
  }
  return units;
}

void AppendNalUnit(ByteView unit, Bytes& out) {
  for (const uint8_t byte : {0, 0, 0, 1}) out.push_back(byte);
  int zeros = 0;
  for (const uint8_t byte : unit) {
    if (zeros == 2 && byte <= 3) {
      out.push_back(3);
      zeros = 0;
    }
    out.push_back(byte);
    zeros = byte == 0 ? zeros + 1 : 0;
  }
}

int NalType(Codec codec, const Bytes& unit) {
  return codec == Codec::kH264 ? unit.at(0) & 31 : unit.at(0) >> 1 & 63;
}

std::vector<ByteView> SplitObus(ByteView stream) {
  std::vector<ByteView> obus;
  while (!stream.empty()) {
    size_t header = stream[0] & 4 ? 2 : 1;
    size_t size = 0;
    for (int shift = 0; header < stream.size(); shift += 7) {
      size |= size_t{stream[header] & 127U} << shift;
      if (stream[header++] < 128) break;
    }
    if (header + size > stream.size()) Die("the AV1 encoder wrote a broken OBU");
    obus.push_back(stream.first(header + size));
    stream = stream.subspan(header + size);
  }
  return obus;
}

void AppendMetadata(Codec codec, const Metadata& metadata, Bytes& out) {
  Bytes body;
  if (codec == Codec::kAv1) {
    AppendLeb128(metadata.type, body);
  } else {
    body = codec == Codec::kH264 ? Bytes{6} : Bytes{39 << 1, 1};
    AppendSeiNumber(metadata.type, body);
    AppendSeiNumber(metadata.payload.size(), body);
  }
  Append(metadata.payload, body);
  body.push_back(0x80);
  if (codec != Codec::kAv1) return AppendNalUnit(body, out);
  out.push_back(kMetadataObu << 3 | 2);
  AppendLeb128(body.size(), out);
  Append(body, out);
}

void AppendDelimiter(Codec codec, Bytes& out) {
  if (codec == Codec::kAv1) return Append(Bytes{kTemporalDelimiterObu << 3 | 2, 0}, out);
  AppendNalUnit(codec == Codec::kH264 ? Bytes{9, 0xf0} : Bytes{35 << 1, 1, 0x50}, out);
}

uint32_t BitEditor::Read(int bits) {
  uint32_t value = 0;
  for (; bits > 0; --bits, ++read_bits_) {
    if (read_bits_ / 8 >= in_.size()) Die("the software encoder wrote an unexpected header");
    value = value << 1 | (in_[read_bits_ / 8] >> (7 - read_bits_ % 8) & 1);
  }
  return value;
}

uint32_t BitEditor::ReadGolomb() {
  int zeros = 0;
  while (Read(1) == 0) ++zeros;
  return (uint64_t{1} << zeros) - 1 + Read(zeros);
}

void BitEditor::Write(uint32_t value, int bits) {
  for (; bits > 0; --bits, ++written_bits_) {
    if (written_bits_ % 8 == 0) out_.push_back(0);
    out_.back() |= (value >> (bits - 1) & 1) << (7 - written_bits_ % 8);
  }
}

void BitEditor::WriteGolomb(uint32_t value) {
  const int bits = std::bit_width(value + 1);
  Write(0, bits - 1);
  Write(value + 1, bits);
}

uint32_t BitEditor::Copy(int bits) {
  const uint32_t value = Read(bits);
  Write(value, bits);
  return value;
}

uint32_t BitEditor::CopyGolomb() {
  const uint32_t value = ReadGolomb();
  WriteGolomb(value);
  return value;
}

void BitEditor::Replace(uint32_t golomb_value) {
  ReadGolomb();
  WriteGolomb(golomb_value);
}

void BitEditor::CopyAlignment() {
  if (Copy(1) != 1 || Read(-read_bits_ % 8) != 0) {
    Die("the software encoder wrote an unexpected header");
  }
  Write(0, -written_bits_ % 8);
}

Bytes BitEditor::Finish() {
  if (read_bits_ % 8 == written_bits_ % 8) {
    Copy(-read_bits_ % 8);
    Append(ByteView(in_).subspan(read_bits_ / 8), out_);
  } else {
    const size_t stop_bit = in_.size() * 8 - 1 - std::countr_zero(in_.back());
    while (read_bits_ < stop_bit) Copy(1);
    CopyAlignment();
  }
  return std::move(out_);
}

}  // namespace transcoded::sim
