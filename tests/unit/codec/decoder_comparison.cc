#include "tests/unit/codec/decoder_comparison.h"

#include <fcntl.h>

#include <algorithm>
#include <deque>
#include <set>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/unique_fd.h"
#include "codec/chain/hardware_decoder.h"
#include "codec/media/probe.h"
#include "codec/pipeline/inspect.h"
#include "codec/pipeline/part_range.h"
#include "codec/software/software_stages.h"
#include "tests/unit/codec/image.h"
#include "tests/unit/codec/must.h"

namespace transcoded::test {
namespace {

absl::StatusOr<std::unique_ptr<media::Demuxer>> OpenDemuxer(media::ByteSource& bytes) {
  return media::Demuxer::Open(bytes, {}, media::Demuxer::Probing::kThorough);
}

// With more threads, libavcodec conceals damage differently from run to run.
absl::StatusOr<std::unique_ptr<stage::Decoder>> OpenSoftware(const AVStream& stream) {
  return software::OpenSoftwareDecoder(stream, {}, 1, false);
}

plan::Size ChromaOf(const stage::Frame& frame) {
  const AVPixFmtDescriptor& format = *av_pix_fmt_desc_get(frame.picture().format);
  return {format.log2_chroma_w, format.log2_chroma_h};
}

// Null at the end.
media::PacketPtr NextPacket(media::Demuxer& demuxer, int track) {
  while (true) {
    media::PacketPtr packet = Must(demuxer.Read());
    if (!packet || packet->stream_index == track) return packet;
  }
}

// libavcodec's frames, made as they are needed so that a long file takes little memory.
class Reference {
 public:
  Reference(media::ByteSource& bytes, int track)
      : demuxer_(Must(OpenDemuxer(bytes))),
        track_(track),
        decoder_(Must(OpenSoftware(demuxer_->stream(track)))) {}

  std::optional<stage::Frame> Next() {
    while (ready_.empty() && !ended_) {
      const media::PacketPtr packet = NextPacket(*demuxer_, track_);
      ended_ = !packet;
      Must(decoder_->Decode(packet.get(), [this](stage::Frame frame) {
        ready_.push_back(std::move(frame));
        return absl::OkStatus();
      }));
    }
    if (ready_.empty()) return std::nullopt;
    stage::Frame frame = std::move(ready_.front());
    ready_.pop_front();
    return frame;
  }

  bool saw_damage() const { return decoder_->damaged_packets() > 0 || demuxer_->saw_damage(); }

 private:
  std::unique_ptr<media::Demuxer> demuxer_;
  int track_;
  std::unique_ptr<stage::Decoder> decoder_;
  std::deque<stage::Frame> ready_;
  bool ended_ = false;
};

class Comparer {
 public:
  Comparer(nvidia::GpuQueue& gpu_queue, media::ByteSource& bytes, const plan::Plan& plan,
           const plan::VideoPlan& video)
      : gpu_queue_(gpu_queue),
        bytes_(bytes),
        plan_(plan),
        video_(video),
        reference_(bytes, video.source.track) {}

  absl::Status DecodeWhole(bool low_latency) {
    return Decode(*Must(OpenDemuxer(bytes_)), low_latency, nullptr);
  }

  absl::Status DecodeInParts() {
    if (!plan_.splittable) return Error(kCannotSplit, "such a file is never split");
    pipeline::JobDescription job{.requests = {{}}};
    ASSIGN_OR_RETURN(const pipeline::Inspection analysed, pipeline::Analyse(bytes_, job, tracker_));
    job.analysis = analysed.analysis;
    const std::vector<Micros> cuts = ListCuts();
    for (size_t i = 0; i + 1 < cuts.size(); ++i) {
      const auto demuxer = Must(OpenDemuxer(bytes_));
      if (const auto& index = job.analysis.index) demuxer->UseIndex(*index, video_.source.track);
      ASSIGN_OR_RETURN(const pipeline::PartRange range,
                       pipeline::SeekToPart(*demuxer, {&plan_, 1}, cuts[i], cuts[i + 1]));
      RETURN_IF_ERROR(Decode(*demuxer, false, &range));
    }
    return absl::OkStatus();
  }

  DecoderComparison Finish() {
    while (reference_.Next()) ++result_.reference_frames;
    result_.codec = video_.source.codec;
    result_.software_reason = video_.software_reason;
    result_.decoder = absl::StrJoin(decoders_, "+");
    result_.notes = absl::StrJoin(notes_.lines(), "; ");
    result_.damaged = reference_.saw_damage();
    return result_;
  }

 private:
  // Just after each keyframe but the first, between the zeros that stand for the two ends.
  std::vector<Micros> ListCuts() const {
    const auto demuxer = Must(OpenDemuxer(bytes_));
    std::vector<Micros> cuts;
    while (const media::PacketPtr packet = NextPacket(*demuxer, video_.source.track)) {
      if (!media::IsKeyframe(*packet)) continue;
      const Micros time = ToMicros(packet->pts, video_.source.time_base) - plan_.origin;
      cuts.push_back(cuts.empty() ? Micros(0) : time + std::chrono::milliseconds(1));
    }
    cuts.resize(std::max<size_t>(cuts.size(), 1) + 1);
    return cuts;
  }

  absl::Status Decode(media::Demuxer& demuxer, bool low_latency, const pipeline::PartRange* range) {
    const AVStream& stream = demuxer.stream(video_.source.track);
    ASSIGN_OR_RETURN(const auto decoder,
                     chain::OpenHardwareDecoder(
                         gpu_queue_, stream, video_.source.has_timestamps, low_latency,
                         [&] { return OpenSoftware(stream); }, tracker_, notes_));
    std::optional<pipeline::PartGuard> guard;
    if (range != nullptr) guard.emplace(*range, plan_, video_);
    const stage::FrameSink compare = [&](const stage::Frame& frame) -> absl::Status {
      if (guard) {
        const int64_t time = guard->TimeOf(frame.info().pts);
        RETURN_IF_ERROR(guard->AdmitFrame(time, frame.info().damaged));
        if (time < range->begin || (range->end && time >= range->end)) return absl::OkStatus();
      }
      CompareWithNext(ToHost(gpu_queue_, frame));
      return absl::OkStatus();
    };
    while (const media::PacketPtr packet = NextPacket(demuxer, stream.index)) {
      if (guard) RETURN_IF_ERROR(guard->AdmitPacket(*packet));
      if (guard && guard->IsComplete()) break;
      RETURN_IF_ERROR(decoder->Decode(packet.get(), compare));
    }
    RETURN_IF_ERROR(decoder->Decode(nullptr, compare));
    ++result_.parts;
    decoders_.insert(decoder->name());
    return guard ? guard->Finish(true) : absl::OkStatus();
  }

  void CompareWithNext(const stage::Frame& frame) {
    ++result_.frames;
    const std::optional<stage::Frame> reference = reference_.Next();
    if (!reference) return;
    ++result_.reference_frames;
    // NVDEC gives every JPEG as 4:2:0.
    const bool same_chroma = ChromaOf(frame) == ChromaOf(*reference);
    const Difference difference =
        Compare(frame, *reference, same_chroma || video_.source.codec != "mjpeg" ? 3 : 1);
    result_.greatest_difference = std::max(result_.greatest_difference, difference.greatest);
    result_.mean_difference = std::max(result_.mean_difference, difference.mean);
    if (result_.sizes.empty() || result_.sizes.back() != frame.picture().size) {
      result_.sizes.push_back(frame.picture().size);
    }
    const stage::FrameInfo& got = frame.info();
    const stage::FrameInfo& expected = reference->info();
    if (got.interlaced) ++result_.interlaced_frames;
    // Where the container has no times, the job's clock fills in those that a decoder leaves out.
    const bool timed = video_.source.has_timestamps || got.pts != AV_NOPTS_VALUE;
    if (timed && got.pts != expected.pts) ++result_.different_timestamps;
    if (got.captions != expected.captions) ++result_.different_captions;
    if (got.interlaced != expected.interlaced ||
        (got.interlaced && got.top_field_first != expected.top_field_first)) {
      ++result_.different_interlacing;
    }
  }

  nvidia::GpuQueue& gpu_queue_;
  media::ByteSource& bytes_;
  const plan::Plan& plan_;
  const plan::VideoPlan& video_;
  Reference reference_;
  media::ProgressTracker tracker_;
  plan::Notes notes_;
  std::set<std::string> decoders_;
  DecoderComparison result_;
};

}  // namespace

std::string DecoderComparison::Discrepancies() const {
  // The older standards leave the rounding of the inverse DCT open, and its errors add up in a GOP.
  const bool exact = !codec.starts_with("mpeg") && codec != "mjpeg";
  const std::pair<bool, std::string> faults[] = {
      {frames != reference_frames, absl::StrCat(frames, " frames for ", reference_frames)},
      {greatest_difference > (exact ? 0 : 8) || mean_difference > 0.5,
       absl::StrCat("pixels differ by up to ", greatest_difference, ", mean ", mean_difference)},
      {different_timestamps > 0, absl::StrCat(different_timestamps, " times differ")},
      {different_interlacing > 0, absl::StrCat(different_interlacing, " interlace flags differ")},
      {different_captions > 0, absl::StrCat(different_captions, " captions differ")}};
  std::vector<std::string> found;
  for (const auto& [fault, text] : faults) {
    if (fault) found.push_back(text);
  }
  return absl::StrJoin(found, "; ");
}

std::string DecoderComparison::Summary() const {
  return absl::StrFormat(
      "%-10s by %-12s %5d frames in %3d parts, greatest difference %g%s %s %s %s", codec, decoder,
      frames, parts, greatest_difference, damaged ? " (damaged)" : "", Discrepancies(), notes,
      software_reason);
}

absl::StatusOr<DecoderComparison> CompareDecoders(nvidia::GpuQueue& gpu_queue,
                                                  const std::filesystem::path& path,
                                                  Decoding decoding) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.get() < 0) return Error(kInputNotFound, "the file cannot be opened");
  media::ProgressTracker tracker;
  ASSIGN_OR_RETURN(const auto bytes, media::SourceOfDescriptor(file.get(), tracker));
  ASSIGN_OR_RETURN(const auto demuxer, OpenDemuxer(*bytes));
  ASSIGN_OR_RETURN(const plan::SourceInfo source, media::Probe(*demuxer, {}));
  ASSIGN_OR_RETURN(const plan::Plan plan, plan::MakePlan(source, {}, {}));
  if (!plan.video) return Error(kBadInput, "there is no video");
  Comparer comparer(gpu_queue, *bytes, plan, *plan.video);
  RETURN_IF_ERROR(decoding == Decoding::kSplit
                      ? comparer.DecodeInParts()
                      : comparer.DecodeWhole(decoding == Decoding::kLowLatency));
  return comparer.Finish();
}

}  // namespace transcoded::test
