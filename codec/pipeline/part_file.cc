#include "codec/pipeline/part_file.h"

#include <algorithm>
#include <bit>

#include "base/status_macros.h"

namespace transcoded::pipeline {
namespace {

// In place of a variant's number, so that a file that was cut short is never taken for whole.
constexpr unsigned kEndMark = 0xFFFFFFFF;

constexpr int64_t kFindingsBytes = 5 * sizeof(int64_t);

absl::Status Damaged() { return Error(kOutputFailed, "a temporary file of the job is damaged"); }

class PartWriter final : public media::OutputWriter {
 public:
  PartWriter(media::Destination& destination, std::string name,
             std::span<const PartFindings> findings)
      : destination_(destination), name_(std::move(name)), findings_(findings) {}

  absl::Status Open(const media::VariantHeaders& headers) override {
    ASSIGN_OR_RETURN(sink_, destination_.Create(name_));
    avio_ = std::make_unique<media::Avio>(*sink_);
    for (const std::vector<media::TrackHeader>& tracks : headers) {
      const media::TrackHeader& first = tracks.front();
      WriteBlock(first.encoder.data(), first.encoder.size());
      avio_wl32(avio_->get(), first.parameters->video_delay);
      WriteBlock(first.parameters->extradata, first.parameters->extradata_size);
    }
    return avio_->status();
  }

  absl::Status Write(size_t variant, int track, media::PacketPtr packet) override {
    AVIOContext* io = avio_->get();
    for (const int field : {static_cast<int>(variant), track, packet->flags}) avio_wl32(io, field);
    for (const int64_t time : {packet->pts, packet->dts, packet->duration}) avio_wl64(io, time);
    WriteBlock(packet->data, packet->size);
    avio_wl32(io, packet->side_data_elems);
    for (const AVPacketSideData& side : std::span(packet->side_data, packet->side_data_elems)) {
      avio_wl32(io, side.type);
      WriteBlock(side.data, side.size);
    }
    return avio_->status();
  }

  absl::Status Finish() override {
    avio_wl32(avio_->get(), kEndMark);
    for (const auto& [totals, headers_vary] : findings_) {
      for (const int64_t field : {totals.bytes, totals.frames, totals.missed_frames,
                                  std::bit_cast<int64_t>(totals.vmaf_sum), int64_t{headers_vary}})
        avio_wl64(avio_->get(), field);
    }
    avio_flush(avio_->get());
    return avio_->status();
  }

  int64_t size(size_t /*variant*/) const override { return avio_->size(); }

 private:
  void WriteBlock(const void* data, size_t size) {
    avio_wl32(avio_->get(), size);
    if (size > 0)
      avio_write(avio_->get(), static_cast<const uint8_t*>(data), static_cast<int>(size));
  }

  media::Destination& destination_;
  std::string name_;
  std::span<const PartFindings> findings_;
  std::unique_ptr<media::ByteSink> sink_;
  std::unique_ptr<media::Avio> avio_;
};

}  // namespace

std::unique_ptr<media::OutputWriter> MakePartWriter(media::Destination& destination,
                                                    std::string name,
                                                    std::span<const PartFindings> findings) {
  return std::make_unique<PartWriter>(destination, std::move(name), findings);
}

absl::StatusOr<std::vector<PartFindings>> ReadPartFindings(media::ByteSource& part,
                                                           size_t variants) {
  std::vector<PartFindings> all(variants);
  const media::Avio avio(part);
  AVIOContext* io = avio.get();
  const int64_t mark = part.size().value_or(0) - std::ssize(all) * kFindingsBytes - 4;
  const bool marked = mark >= 0 && avio_seek(io, mark, SEEK_SET) >= 0 && avio_rl32(io) == kEndMark;
  for (auto& [totals, headers_vary] : all) {
    for (int64_t* field : {&totals.bytes, &totals.frames, &totals.missed_frames})
      *field = static_cast<int64_t>(avio_rl64(io));
    totals.vmaf_sum = std::bit_cast<double>(avio_rl64(io));
    headers_vary = avio_rl64(io) != 0;
  }
  RETURN_IF_ERROR(avio.status());
  if (!marked) return Damaged();
  return all;
}

absl::StatusOr<std::unique_ptr<PartReader>> PartReader::Open(
    std::unique_ptr<media::ByteSource> source, const std::vector<bool>& wanted) {
  std::unique_ptr<PartReader> reader(new PartReader(std::move(source)));
  for (const bool is_wanted : wanted) {
    Encoding encoding;
    ASSIGN_OR_RETURN(const std::vector<uint8_t> name, reader->ReadBlock());
    encoding.encoder.assign(name.begin(), name.end());
    encoding.reorder_delay = static_cast<int>(avio_rl32(reader->avio_.get()));
    ASSIGN_OR_RETURN(encoding.headers, reader->ReadBlock());
    reader->numbers_.push_back(is_wanted ? std::optional(reader->encodings_.size()) : std::nullopt);
    if (is_wanted) reader->encodings_.push_back(std::move(encoding));
  }
  return reader;
}

absl::StatusOr<std::optional<PartReader::Entry>> PartReader::Read() {
  for (;;) {
    ASSIGN_OR_RETURN(std::optional<Entry> entry, ReadAny());
    if (!entry) return std::nullopt;
    if (const std::optional<size_t> number = numbers_[entry->variant]) {
      entry->variant = *number;
      return entry;
    }
  }
}

absl::StatusOr<std::optional<PartReader::Entry>> PartReader::ReadAny() {
  AVIOContext* io = avio_.get();
  Entry entry{avio_rl32(io)};
  RETURN_IF_ERROR(Check());
  if (entry.variant == kEndMark) return std::nullopt;
  if (entry.variant >= numbers_.size()) return Damaged();
  entry.track = static_cast<int>(avio_rl32(io));
  const auto flags = static_cast<int>(avio_rl32(io));
  int64_t times[3];
  for (int64_t& time : times) time = static_cast<int64_t>(avio_rl64(io));
  ASSIGN_OR_RETURN(const std::vector<uint8_t> data, ReadBlock());
  ASSIGN_OR_RETURN(entry.packet, media::PacketOf(data));
  AVPacket& packet = *entry.packet;
  packet.flags = flags;
  packet.pts = times[0];
  packet.dts = times[1];
  packet.duration = times[2];
  for (unsigned left = avio_rl32(io); left > 0; --left) {
    const unsigned type = avio_rl32(io);
    ASSIGN_OR_RETURN(const std::vector<uint8_t> side, ReadBlock());
    if (type >= AV_PKT_DATA_NB) return Damaged();
    std::copy(side.begin(), side.end(),
              media::Allocated(av_packet_new_side_data(
                  &packet, static_cast<AVPacketSideDataType>(type), side.size())));
  }
  return entry;
}

absl::StatusOr<std::vector<uint8_t>> PartReader::ReadBlock() {
  const auto size = static_cast<int>(avio_rl32(avio_.get()));
  RETURN_IF_ERROR(Check());
  if (size < 0 || size > avio_.size()) return Damaged();
  std::vector<uint8_t> bytes(size);
  if (size == 0 || avio_read(avio_.get(), bytes.data(), size) == size) return bytes;
  RETURN_IF_ERROR(avio_.status());
  return Damaged();
}

absl::Status PartReader::Check() const {
  RETURN_IF_ERROR(avio_.status());
  return avio_.get()->eof_reached != 0 ? Damaged() : absl::OkStatus();
}

}  // namespace transcoded::pipeline
