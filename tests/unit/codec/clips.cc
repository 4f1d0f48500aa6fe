#include "tests/unit/codec/clips.h"

#include <fcntl.h>

#include <algorithm>
#include <deque>

#include "absl/strings/str_join.h"
#include "base/unique_fd.h"
#include "codec/media/probe.h"
#include "codec/pipeline/hardware_decoder.h"
#include "codec/software/host_frames.h"
#include "codec/software/software_stages.h"
#include "tests/unit/codec/image.h"
#include "tests/unit/codec/must.h"

namespace transcoded::test {
namespace {

constexpr AVRational kFramePeriod{1, 25};

void CloseOutput(AVFormatContext* format) {
  avio_closep(&format->pb);
  avformat_free_context(format);
}

CodecContextPtr OpenEncoder(const Scene& scene, bool global_header) {
  CodecContextPtr encoder = Must(NewEncoder(scene.encoder));
  encoder->width = scene.size.width;
  encoder->height = scene.size.height;
  encoder->pix_fmt = scene.format;
  encoder->time_base = kFramePeriod;
  encoder->framerate = av_inv_q(kFramePeriod);
  encoder->thread_count = 1;
  Options options;
  Must(CheckAv(av_dict_parse_string(options.address(), scene.options.c_str(), "=", " ", 0),
               scene.options));
  if (global_header) encoder->flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
  Must(CheckAv(avcodec_open2(encoder.get(), nullptr, options.address()), scene.encoder));
  if (av_dict_count(*options.address()) > 0) Must(Error(kInternal, "unused: " + scene.options));
  return encoder;
}

AvFramePtr MakeFrame(const Scene& scene, int number) {
  AvFramePtr frame = ShareAsAvFrame(Paint(scene.format, scene.size, Waves(number)));
  frame->pts = number;
#ifdef AV_FRAME_FLAG_TOP_FIELD_FIRST
  if (scene.top_field_first) frame->flags |= AV_FRAME_FLAG_TOP_FIELD_FIRST;
#else
  frame->top_field_first = scene.top_field_first ? 1 : 0;
#endif
  return frame;
}

void ComparePair(const Frame& frame, const Frame& reference, DecoderComparison& result) {
  const Difference difference = Compare(frame, reference);
  result.greatest_difference = std::max(result.greatest_difference, difference.greatest);
  result.mean_difference = std::max(result.mean_difference, difference.mean);
  if (result.sizes.empty() || result.sizes.back() != frame.picture().size) {
    result.sizes.push_back(frame.picture().size);
  }
  const FrameInfo& got = frame.info();
  const FrameInfo& expected = reference.info();
  if (got.interlaced) ++result.interlaced_frames;
  if (got.pts != expected.pts) ++result.different_timestamps;
  if (got.captions != expected.captions) ++result.different_captions;
  if (got.interlaced != expected.interlaced ||
      (got.interlaced && got.top_field_first != expected.top_field_first)) {
    ++result.different_interlacing;
  }
}

// In step, so that a long file takes little memory.
absl::Status DecodeBoth(Lane& lane, Demuxer& demuxer, int track, Decoder& hardware,
                        Decoder& software, DecoderComparison& result) {
  std::deque<Frame> frames;
  std::deque<Frame> references;
  const auto keep_in = [](std::deque<Frame>& queue, int& count) {
    return [&queue, &count](Frame frame) {
      queue.push_back(std::move(frame));
      ++count;
      return absl::OkStatus();
    };
  };
  for (bool more = true; more;) {
    ASSIGN_OR_RETURN(const PacketPtr packet, demuxer.Read());
    more = packet != nullptr;
    if (more && packet->stream_index != track) continue;
    RETURN_IF_ERROR(hardware.Decode(packet.get(), keep_in(frames, result.frames)));
    RETURN_IF_ERROR(software.Decode(packet.get(), keep_in(references, result.reference_frames)));
    for (; !frames.empty() && !references.empty(); frames.pop_front(), references.pop_front()) {
      ComparePair(ToHost(lane, frames.front()), references.front(), result);
    }
  }
  return absl::OkStatus();
}

}  // namespace

void WriteClip(const std::filesystem::path& path, const std::vector<Scene>& scenes) {
  AVFormatContext* opened = nullptr;
  Must(CheckAv(avformat_alloc_output_context2(&opened, nullptr, nullptr, path.c_str()), "muxer"));
  const std::unique_ptr<AVFormatContext, FreeByValue<CloseOutput>> format(opened);
  Must(CheckAv(avio_open(&format->pb, path.c_str(), AVIO_FLAG_WRITE), path.c_str()));
  AVStream& stream = *Allocated(avformat_new_stream(format.get(), nullptr));
  int number = 0;
  for (const Scene& scene : scenes) {
    const CodecContextPtr encoder =
        OpenEncoder(scene, (format->oformat->flags & AVFMT_GLOBALHEADER) != 0);
    if (number == 0) {
      Must(CheckAv(avcodec_parameters_from_context(stream.codecpar, encoder.get()), "parameters"));
      stream.time_base = kFramePeriod;
      Must(CheckAv(avformat_write_header(format.get(), nullptr), "header"));
    }
    int keyframes = 0;
    const PacketSink write = [&](PacketPtr packet) {
      if (IsKeyframe(*packet)) ++keyframes;
      if (scene.without_first_gop && keyframes < 2) return absl::OkStatus();
      packet->duration = 1;
      av_packet_rescale_ts(packet.get(), kFramePeriod, stream.time_base);
      return CheckAv(av_write_frame(format.get(), packet.get()), "packet");
    };
    for (int i = 0; i < scene.frames; ++i) {
      Must(EncodeFrame(*encoder, MakeFrame(scene, number++).get(), write));
    }
    Must(EncodeFrame(*encoder, nullptr, write));
  }
  Must(CheckAv(av_write_trailer(format.get()), "trailer"));
}

absl::StatusOr<DecoderComparison> CompareDecoders(Lane& lane, const std::filesystem::path& path) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.get() < 0) return Error(kInputNotFound, "the file cannot be opened");
  Monitor monitor;
  ASSIGN_OR_RETURN(const auto bytes, SourceOfDescriptor(file.get(), monitor));
  ASSIGN_OR_RETURN(const auto demuxer, Demuxer::Open(*bytes, {}, Demuxer::Analysis::kThorough));
  ASSIGN_OR_RETURN(const SourceInfo source, Probe(*demuxer, {}));
  if (!source.video) return Error(kBadInput, "there is no video");
  const AVStream& stream = demuxer->stream(source.video->track);
  // With more threads, libavcodec conceals damage differently from run to run.
  const auto open_software = [&] { return OpenSoftwareDecoder(stream, {}, 1, false); };
  Notes notes;
  ASSIGN_OR_RETURN(const auto software, open_software());
  ASSIGN_OR_RETURN(const auto hardware,
                   OpenHardwareDecoder(lane, stream, source.video->has_timestamps, false,
                                       open_software, monitor, notes));
  DecoderComparison result{.codec = source.video->codec};
  RETURN_IF_ERROR(DecodeBoth(lane, *demuxer, stream.index, *hardware, *software, result));
  result.decoder = hardware->name();
  result.notes = absl::StrJoin(notes.lines(), "; ");
  result.damaged = software->damaged_packets() > 0 || demuxer->saw_damage();
  const absl::StatusOr<Plan> plan = MakePlan(source, {}, {});
  if (plan.ok() && plan->video) result.software_only = plan->video->software_only;
  return result;
}

}  // namespace transcoded::test
