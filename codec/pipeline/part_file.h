#pragma once

// A part file holds one task's packets exactly as they were made, until they are joined. A durable
// job's parts can outlive an upgrade, so a change here must raise server/daemon/queue's
// kPartFormat.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "codec/media/avio.h"
#include "codec/pipeline/output_writer.h"

namespace transcoded::pipeline {

std::unique_ptr<media::OutputWriter> MakePartWriter(media::Destination& destination,
                                                    std::string name);

class PartReader {
 public:
  // What the encoder of a variant's first track said of itself.
  struct Encoding {
    std::string encoder;
    int reorder_delay = 0;
    std::vector<uint8_t> headers;
    bool operator==(const Encoding&) const = default;
  };

  struct Entry {
    size_t variant = 0;
    int track = 0;
    media::PacketPtr packet;
  };

  static absl::StatusOr<std::unique_ptr<PartReader>> Open(std::unique_ptr<media::ByteSource> source,
                                                          size_t variants);

  const std::vector<Encoding>& encodings() const { return encodings_; }
  // Unset at the end.
  absl::StatusOr<std::optional<Entry>> Read();

 private:
  explicit PartReader(std::unique_ptr<media::ByteSource> source)
      : source_(std::move(source)), avio_(*source_) {}
  absl::StatusOr<std::vector<uint8_t>> ReadBlock();
  absl::Status Check() const;

  std::unique_ptr<media::ByteSource> source_;
  media::Avio avio_;
  std::vector<Encoding> encodings_;
};

}  // namespace transcoded::pipeline
