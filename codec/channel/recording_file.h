#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "base/unique_fd.h"
#include "codec/channel/recording.h"
#include "codec/channel/stream_writer.h"

namespace transcoded::channel {

// One file of a recording. It stays in memory until it has media, so that a crash does not leave a
// file that cannot be opened. After a failure it is cut back to what is whole, or removed.
class RecordingFile {
 public:
  // `options` must outlive this. It is named for `time_of_day`, which is `start` on the channel.
  RecordingFile(const RecordingOptions& options, Micros start, absl::Time time_of_day)
      : options_(options), start_(start), time_of_day_(time_of_day) {}
  RecordingFile(const RecordingFile&) = delete;
  RecordingFile& operator=(const RecordingFile&) = delete;
  ~RecordingFile();

  absl::Status Open(const media::VariantHeaders& headers);
  // An MP4's header says when each track begins, so one that comes after the header cannot be
  // added.
  bool Takes(int track) const { return !left_out_.contains(track); }
  absl::Status Write(int track, media::PacketPtr packet, Micros time);

  // It has media in memory, which grows until PutOnDisk is called.
  bool IsDueOnDisk() const { return !is_on_disk() && writer_->size(0) > header_bytes_; }
  // Under the first name that is free, which it tells the monitor.
  absl::Status PutOnDisk();
  // Puts all that it has been given on the disk, without waiting for any track.
  absl::Status Flush();
  absl::Status CheckStillThere() const;
  absl::Status Finish();

  bool is_on_disk() const { return file_.valid(); }
  Micros start() const { return start_; }
  // On the disk, after the last write that succeeded.
  int64_t size() const { return whole_bytes_; }

 private:
  class Sink;

  absl::Status Reserve();
  bool HasItsName() const;
  absl::Status Note(absl::Status status);

  const RecordingOptions& options_;
  const Micros start_;
  const absl::Time time_of_day_;
  std::string name_;
  UniqueFd file_;
  // The muxer's bytes go to `held_` until there is a `disk_`.
  std::vector<uint8_t> held_;
  std::unique_ptr<media::ByteSink> disk_;
  std::unique_ptr<StreamWriter> writer_;
  // The muxer writes nothing until these tracks have had a packet.
  std::set<int> awaited_;
  std::set<int> left_out_;
  int64_t header_bytes_ = 0;
  int64_t whole_bytes_ = 0;
  bool failed_ = false;
};

}  // namespace transcoded::channel
