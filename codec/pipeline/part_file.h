#pragma once

// A part file holds one task's packets exactly as they were made, until they are joined. A durable
// job's parts can outlive an upgrade, so a change here must raise server/daemon/queue's
// kPartFormat.

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "codec/media/avio.h"
#include "codec/pipeline/output_writer.h"
#include "codec/plan/target_plan.h"

namespace transcoded::pipeline {

// What the join must know of a variant that has been made to a target VMAF.
struct PartFindings {
  plan::VideoTotals totals;
  // Some keyframes bring parameter sets that differ from the part's.
  bool headers_vary = false;
};

// The findings, one for each variant, are stored after the packets as they are by then.
std::unique_ptr<media::OutputWriter> MakePartWriter(media::Destination& destination,
                                                    std::string name,
                                                    std::span<const PartFindings> findings = {});
absl::StatusOr<std::vector<PartFindings>> ReadPartFindings(media::ByteSource& part,
                                                           size_t variants);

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

  // `wanted` has an entry for each of the part's variants. The reader gives only those, numbered
  // from zero.
  static absl::StatusOr<std::unique_ptr<PartReader>> Open(std::unique_ptr<media::ByteSource> source,
                                                          const std::vector<bool>& wanted);

  const std::vector<Encoding>& encodings() const { return encodings_; }
  // Unset at the end.
  absl::StatusOr<std::optional<Entry>> Read();

 private:
  explicit PartReader(std::unique_ptr<media::ByteSource> source)
      : source_(std::move(source)), avio_(*source_) {}
  absl::StatusOr<std::optional<Entry>> ReadAny();
  absl::StatusOr<std::vector<uint8_t>> ReadBlock();
  absl::Status Check() const;

  std::unique_ptr<media::ByteSource> source_;
  media::Avio avio_;
  std::vector<Encoding> encodings_;
  // By the part's own variants.
  std::vector<std::optional<size_t>> numbers_;
};

}  // namespace transcoded::pipeline
