#pragma once

#include <memory>
#include <optional>

#include "codec/pipeline/output_writer.h"
#include "codec/pipeline/report.h"

namespace transcoded::pipeline {

// One of a job's outputs, as a task writes it. Its variants all have the same tracks in the same
// order.
class TaskOutput {
 public:
  // `plan` must outlive this.
  TaskOutput(const plan::Plan& plan, std::unique_ptr<media::OutputWriter> writer);

  // Makes its frames the task's progress; with `from`, also the time that its first track has come
  // since then. `tracker` must outlive this.
  void ReportProgressTo(media::ProgressTracker& tracker, std::optional<Micros> from);

  // Declare tracks before Open. Each returns the track's number. What the header points to must
  // last until then.
  int AddTrack(size_t variant, const media::TrackHeader& header);
  int AddTrackToAll(const media::TrackHeader& header);

  absl::Status Open();
  absl::Status Write(size_t variant, int track, media::PacketPtr packet);
  absl::Status WriteToAll(int track, const AVPacket& packet);
  void CountFrame();
  // Completes the report's files and duration.
  absl::Status Finish();

  const plan::Plan& plan() const { return plan_; }
  // Not in an audio part, though its plan has.
  bool has_video() const { return has_video_; }
  Report& report() { return report_; }
  const Report& report() const { return report_; }
  AVRational time_base(int track) const { return headers_.front()[track].time_base; }
  // Where the latest packet so far ends.
  Micros reached() const { return reached_; }
  // The same for one track, in the variant that has least of it.
  Micros reached(int track) const;
  // Where its latest packet begins.
  Micros last_begin(int track) const { return last_begins_[track]; }

 private:
  const plan::Plan& plan_;
  std::unique_ptr<media::OutputWriter> writer_;
  media::ProgressTracker* tracker_ = nullptr;
  std::optional<Micros> progress_from_;
  media::VariantHeaders headers_;
  Report report_;
  bool has_video_ = false;
  Micros reached_{0};
  // Of all but the video.
  int64_t other_bytes_ = 0;
  // By variant, and then by track.
  std::vector<std::vector<Micros>> ends_;
  // By track.
  std::vector<Micros> last_begins_;
};

}  // namespace transcoded::pipeline
