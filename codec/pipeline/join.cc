#include "codec/pipeline/join.h"

#include <algorithm>
#include <set>

#include "base/status_macros.h"
#include "codec/pipeline/part_file.h"
#include "codec/stage/decode_times.h"
#include "codec/stage/video_parameters.h"

namespace transcoded {
namespace {

using Entry = std::optional<PartReader::Entry>;

// Makes one output's video continuous over the seams.
class JoinedVideo {
 public:
  JoinedVideo(const RenditionPlan& plan, const PartReader::Encoding& first)
      : settings_(plan.encoder),
        hdr_(plan.hdr),
        first_(first),
        reorder_delay_(first.reorder_delay) {}

  absl::Status Admit(const PartReader::Encoding& part) {
    reorder_delay_ = std::max(reorder_delay_, part.reorder_delay);
    headers_in_band_ = headers_in_band_ || part.headers != first_.headers;
    // Encoders differ in look, and AV1 allows a track only one sequence header.
    if (part.encoder != first_.encoder ||
        (headers_in_band_ && settings_.codec == VideoCodec::kAv1)) {
      return Error(kCannotSplit, "the parts were not encoded alike");
    }
    return absl::OkStatus();
  }

  // Once every part has been admitted.
  TrackHeader Header(const AVStream& source) {
    parameters_ = DescribeVideo(settings_, reorder_delay_, first_.headers);
    return {.parameters = parameters_.get(),
            .time_base = settings_.time_base,
            .source = &source,
            .frame_rate = settings_.frame_rate,
            .hdr = hdr_,
            .encoder = first_.encoder,
            .headers_in_band = headers_in_band_};
  }

  absl::StatusOr<PacketPtr> Splice(PacketPtr packet, const PartReader::Encoding& part) {
    // Each part made up its own first few.
    if (!times_) times_.emplace(settings_, reorder_delay_);
    times_->Add(packet->pts);
    packet->dts = times_->Next();
    if (packet->dts <= std::exchange(last_dts_, packet->dts))
      return Error(kCannotSplit, "the encoder reorders further than it said");
    if (!headers_in_band_ || !IsKeyframe(*packet)) return packet;
    // Cards can write different parameter sets, so each keyframe brings its own.
    std::vector<uint8_t> bytes = part.headers;
    bytes.insert(bytes.end(), packet->data, packet->data + packet->size);
    return WithBytes(*packet, bytes);
  }

 private:
  const EncoderSettings& settings_;
  const HdrMetadata& hdr_;
  PartReader::Encoding first_;
  int reorder_delay_;
  bool headers_in_band_ = false;
  ParametersPtr parameters_;
  int64_t last_dts_ = INT64_MIN;
  std::optional<DecodeTimes> times_;
};

// Reads some tracks of the sound part.
struct Cursor {
  std::set<int> tracks;
  std::unique_ptr<PartReader> part;
  Entry next;

  absl::Status Advance() {
    do {
      ASSIGN_OR_RETURN(next, part->Read());
    } while (next && !tracks.contains(next->track));
    return absl::OkStatus();
  }
};

// Tracks are stored in order of time, except that each AAC encoder's packets come late.
std::vector<Cursor> CursorsFor(const Plan& plan) {
  std::vector<Cursor> cursors(1);
  for (int track = 0; track < std::ssize(plan.tracks); ++track) {
    (plan.tracks[track].encoder == "aac" ? cursors.emplace_back() : cursors.front())
        .tracks.insert(track);
  }
  std::erase_if(cursors, [](const Cursor& cursor) { return cursor.tracks.empty(); });
  return cursors;
}

class Join {
 public:
  Join(const TaskContext& task, Folder& folder) : task_(task), folder_(folder) {}

  absl::Status Run(const JoinOfParts& parts) {
    RETURN_IF_ERROR(AddVideoTracks(parts.video));
    // Opened only for their headers, which come out as they did for the sound part.
    ASSIGN_OR_RETURN(const Tracks others, OpenSoundTracks(task_));
    RETURN_IF_ERROR(task_.outputs.Open());
    sound_ = CursorsFor(task_.plan);
    for (Cursor& cursor : sound_) {
      ASSIGN_OR_RETURN(cursor.part, Open(parts.sound));
      RETURN_IF_ERROR(cursor.Advance());
    }
    for (const std::string& name : parts.video) RETURN_IF_ERROR(CopyVideo(name));
    return CopySoundUntil(Micros::max());
  }

 private:
  absl::StatusOr<std::unique_ptr<PartReader>> Open(const std::string& name) {
    ASSIGN_OR_RETURN(std::unique_ptr<ByteSource> file, folder_.Open(name));
    return PartReader::Open(std::move(file), task_.plan.outputs.size());
  }

  absl::Status AddVideoTracks(const std::vector<std::string>& names) {
    const Plan& plan = task_.plan;
    if (names.empty() || !plan.video) return Error(kInternal, "there is no video to join");
    videos_.reserve(plan.outputs.size());
    for (const std::string& name : names) {
      ASSIGN_OR_RETURN(const std::unique_ptr<PartReader> part, Open(name));
      for (size_t output = 0; output < plan.outputs.size(); ++output) {
        const PartReader::Encoding& encoding = part->encodings()[output];
        const std::optional<RenditionPlan>& rendition = plan.outputs[output].rendition;
        if (!rendition) return Error(kInternal, "copied video has no parts");
        if (output == videos_.size()) videos_.emplace_back(*rendition, encoding);
        RETURN_IF_ERROR(videos_[output].Admit(encoding));
      }
    }
    const AVStream& source = task_.demuxer.stream(plan.video->source.track);
    for (size_t output = 0; output < videos_.size(); ++output) {
      task_.outputs.AddTrack(output, videos_[output].Header(source));
    }
    return absl::OkStatus();
  }

  absl::Status CopyVideo(const std::string& name) {
    ASSIGN_OR_RETURN(const std::unique_ptr<PartReader> part, Open(name));
    for (;;) {
      ASSIGN_OR_RETURN(Entry entry, part->Read());
      if (!entry) return absl::OkStatus();
      const size_t output = entry->output;
      ASSIGN_OR_RETURN(PacketPtr packet,
                       videos_[output].Splice(std::move(entry->packet), part->encodings()[output]));
      RETURN_IF_ERROR(CopySoundUntil(ToMicros(packet->dts, task_.outputs.time_base(0))));
      RETURN_IF_ERROR(task_.outputs.Write(output, 0, std::move(packet)));
      if (output == 0) task_.monitor.CountFrame();
    }
  }

  absl::Status CopySoundUntil(Micros time) {
    // The sound part had no video track before the others.
    const auto time_of = [this](const Cursor& cursor) {
      return cursor.next ? ToMicros(cursor.next->packet->dts,
                                    task_.outputs.time_base(cursor.next->track + 1))
                         : Micros::max();
    };
    for (;;) {
      const auto first = std::min_element(
          sound_.begin(), sound_.end(),
          [&](const Cursor& a, const Cursor& b) { return time_of(a) < time_of(b); });
      if (first == sound_.end()) return absl::OkStatus();
      Entry& entry = first->next;
      if (!entry || time_of(*first) > time) return absl::OkStatus();
      RETURN_IF_ERROR(
          task_.outputs.Write(entry->output, entry->track + 1, std::move(entry->packet)));
      RETURN_IF_ERROR(first->Advance());
    }
  }

  TaskContext task_;
  Folder& folder_;
  std::vector<JoinedVideo> videos_;
  std::vector<Cursor> sound_;
};

}  // namespace

absl::Status JoinParts(const TaskContext& task, const JoinOfParts& parts) {
  return Join(task, *parts.folder).Run(parts);
}

}  // namespace transcoded
