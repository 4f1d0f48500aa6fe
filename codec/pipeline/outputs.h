#pragma once

#include <memory>
#include <optional>

#include "codec/pipeline/output_writer.h"
#include "codec/pipeline/report.h"

namespace transcoded {

// A task's outputs, which all have the same tracks in the same order.
class Outputs {
 public:
  // `plan` and `tracker` must outlive this. Progress is reported as the time that the first track
  // has come since `progress_from`.
  Outputs(const Plan& plan, std::unique_ptr<OutputWriter> writer, ProgressTracker& tracker,
          std::optional<Micros> progress_from);

  // Declare tracks before Open. Each returns the track's number. What the header points to must
  // last until then.
  int AddTrack(size_t output, const TrackHeader& header);
  int AddTrackToAll(const TrackHeader& header);

  absl::Status Open();
  absl::Status Write(size_t output, int track, PacketPtr packet);
  absl::Status WriteToAll(int track, const AVPacket& packet);
  // Fills in the report's files and duration.
  absl::Status Finish(Report& report);

  AVRational time_base(int track) const { return headers_.front()[track].time_base; }
  // Where the latest packet so far ends.
  Micros reached() const { return reached_; }
  // The same for one track, in the output that has least of it.
  Micros reached(int track) const;

 private:
  std::unique_ptr<OutputWriter> writer_;
  ProgressTracker& tracker_;
  std::optional<Micros> progress_from_;
  OutputHeaders headers_;
  std::vector<Report::File> files_;
  Micros reached_{0};
  // By output, and then by track.
  std::vector<std::vector<Micros>> ends_;
};

}  // namespace transcoded
