#include "codec/live/link.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

namespace transcoded {
namespace {

// Room for a raw picture of the largest size.
constexpr uint32_t kMostMessageBytes = 1 << 30;

template <class T>
concept Flat = std::is_trivially_copyable_v<T>;

// Each struct's fields, for both directions. A binding stops compiling when its struct gains one.
template <class Archive, class T>
void Fields(Archive& archive, T& value) {
  using Plain = std::remove_const_t<T>;
  if constexpr (std::is_same_v<Plain, VideoInfo>) {
    auto& [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x] = value;
    archive.All(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x);
  } else if constexpr (std::is_same_v<Plain, AVCodecParameters>) {
    archive.All(value.codec_type, value.codec_id, value.codec_tag, value.format, value.bit_rate,
                value.bits_per_coded_sample, value.bits_per_raw_sample, value.profile, value.level,
                value.width, value.height, value.sample_aspect_ratio, value.field_order,
                value.color_range, value.color_primaries, value.color_trc, value.color_space,
                value.chroma_location, value.video_delay);
  } else if constexpr (std::is_same_v<Plain, AVPacket>) {
    archive.All(value.pts, value.dts, value.duration, value.flags);
  } else if constexpr (std::is_same_v<Plain, BeginTake> || std::is_same_v<Plain, TakeEnded>) {
    auto& [a, b, c, d, e] = value;
    archive.All(a, b, c, d, e);
  } else if constexpr (std::is_same_v<Plain, EncoderOpened> ||
                       std::is_same_v<Plain, EncodedPicture>) {
    auto& [a, b, c] = value;
    archive.All(a, b, c);
  } else {
    auto& [a, b] = value;
    archive.All(a, b);
  }
}

class Packer {
 public:
  explicit Packer(std::vector<uint8_t>& bytes) : bytes_(bytes) {}

  template <class... T>
  void All(const T&... values) {
    (Put(values), ...);
  }

 private:
  template <class T>
  void Put(const T& value) {
    if constexpr (Flat<T>) {
      Append(&value, sizeof value);
    } else {
      Fields(*this, value);
    }
  }

  template <class T>
  void Put(const std::vector<T>& values) {
    Put(static_cast<uint32_t>(values.size()));
    for (const T& value : values) Put(value);
  }

  void Put(const std::string& text) { Block(text.data(), text.size()); }

  void Put(const ParametersPtr& parameters) {
    Fields(*this, *parameters);
    Block(parameters->extradata, parameters->extradata_size);
  }

  void Put(const PacketPtr& packet) {
    Block(packet->data, packet->size);
    Fields(*this, *packet);
    Put(packet->side_data_elems);
    for (const AVPacketSideData& side : std::span(packet->side_data, packet->side_data_elems)) {
      Put(static_cast<int>(side.type));
      Block(side.data, side.size);
    }
  }

  void Block(const void* data, size_t size) {
    Put(static_cast<uint32_t>(size));
    Append(data, size);
  }

  void Append(const void* data, size_t size) {
    const Bytes more(static_cast<const uint8_t*>(data), size);
    bytes_.insert(bytes_.end(), more.begin(), more.end());
  }

  std::vector<uint8_t>& bytes_;
};

// Past the end it leaves values as they are, and is no longer ok.
class Unpacker {
 public:
  explicit Unpacker(Bytes bytes) : rest_(bytes) {}

  bool ok() const { return ok_; }

  template <class... T>
  void All(T&... values) {
    (Get(values), ...);
  }

 private:
  template <class T>
  void Get(T& value) {
    if constexpr (Flat<T>) {
      const Bytes bytes = Take(sizeof value);
      if (ok_) std::memcpy(static_cast<void*>(&value), bytes.data(), sizeof value);
    } else {
      Fields(*this, value);
    }
  }

  template <class T>
  void Get(std::vector<T>& values) {
    for (uint32_t left = Count(); left > 0 && ok_; --left) Get(values.emplace_back());
  }

  void Get(std::string& text) {
    const Bytes bytes = Take(Count());
    text.assign(bytes.begin(), bytes.end());
  }

  void Get(ParametersPtr& parameters) {
    parameters = NewParameters();
    Fields(*this, *parameters);
    if (const Bytes headers = Take(Count()); !headers.empty()) SetExtradata(*parameters, headers);
  }

  void Get(PacketPtr& packet) {
    absl::StatusOr<PacketPtr> made = PacketOf(Take(Count()));
    ok_ = ok_ && made.ok();
    if (!ok_) return;
    packet = *std::move(made);
    Fields(*this, *packet);
    for (uint32_t left = Count(); left > 0 && ok_; --left) {
      const uint32_t type = Count();
      const Bytes side = Take(Count());
      if (type >= AV_PKT_DATA_NB) continue;
      std::copy(side.begin(), side.end(),
                Allocated(av_packet_new_side_data(
                    packet.get(), static_cast<AVPacketSideDataType>(type), side.size())));
    }
  }

  uint32_t Count() {
    uint32_t count = 0;
    Get(count);
    return count;
  }

  Bytes Take(size_t size) {
    ok_ = ok_ && size <= rest_.size();
    return ok_ ? std::exchange(rest_, rest_.subspan(size)).first(size) : Bytes();
  }

  Bytes rest_;
  bool ok_ = true;
};

template <class... Kinds>
bool BecomeKind(size_t kind, std::variant<Kinds...>& body) {
  size_t next = 0;
  return ((next++ == kind && (body.template emplace<Kinds>(), true)) || ...);
}

absl::Status Garbled() { return Error(kInternal, "a live channel's link to a worker is garbled"); }

}  // namespace

void AppendMessage(const LinkMessage& message, std::vector<uint8_t>& bytes) {
  const size_t start = bytes.size();
  Packer packer(bytes);
  packer.All(uint32_t{0}, message.take, static_cast<uint8_t>(message.body.index()));
  std::visit([&](const auto& body) { packer.All(body); }, message.body);
  const auto size = static_cast<uint32_t>(bytes.size() - start);
  std::memcpy(bytes.data() + start, &size, sizeof size);
}

void LinkReader::Add(Bytes bytes) {
  bytes_.erase(bytes_.begin(), bytes_.begin() + std::exchange(used_, 0));
  bytes_.insert(bytes_.end(), bytes.begin(), bytes.end());
}

absl::StatusOr<std::optional<LinkMessage>> LinkReader::Next() {
  const Bytes waiting = Bytes(bytes_).subspan(used_);
  uint32_t size = 0;
  if (waiting.size() < sizeof size) return std::nullopt;
  std::memcpy(&size, waiting.data(), sizeof size);
  if (size > kMostMessageBytes) return Garbled();
  if (waiting.size() < size) return std::nullopt;
  used_ += size;

  Unpacker unpacker(waiting.first(size));
  LinkMessage message;
  uint8_t kind = 0;
  unpacker.All(size, message.take, kind);
  if (!BecomeKind(kind, message.body)) return Garbled();
  std::visit([&](auto& body) { unpacker.All(body); }, message.body);
  if (!unpacker.ok()) return Garbled();
  return message;
}

}  // namespace transcoded
