#include "tests/unit/codec/clips.h"

#include "codec/software/host_frames.h"
#include "tests/unit/codec/image.h"
#include "tests/unit/codec/must.h"

namespace transcoded::test {
namespace {

void CloseOutput(AVFormatContext* format) {
  avio_closep(&format->pb);
  avformat_free_context(format);
}

AvFramePtr MakeFrame(const Scene& scene, int number) {
  AvFramePtr frame = ShareAsAvFrame(Paint(scene.format, scene.size, Waves(number / scene.repeats)));
#ifdef AV_FRAME_FLAG_TOP_FIELD_FIRST
  if (scene.top_field_first) frame->flags |= AV_FRAME_FLAG_TOP_FIELD_FIRST;
#else
  frame->top_field_first = scene.top_field_first ? 1 : 0;
#endif
  return frame;
}

}  // namespace

TestStream EncodeScenes(const std::vector<Scene>& scenes, bool global_header) {
  TestStream whole;
  int first = 0;
  for (const Scene& scene : scenes) {
    if (avcodec_find_encoder_by_name(scene.encoder.c_str()) == nullptr) {
      throw MissingEncoder("this FFmpeg has no " + scene.encoder);
    }
    TestStream part =
        Must(MakeTestStream({scene.encoder, scene.options, scene.size, scene.format, scene.frames,
                             scene.two_passes, global_header},
                            [&](int number) { return MakeFrame(scene, first + number); }));
    if (!whole.parameters) whole.parameters = std::move(part.parameters);
    for (PacketPtr& packet : part.packets) {
      for (int64_t* time : {&packet->pts, &packet->dts}) {
        if (*time != AV_NOPTS_VALUE) *time += first;
      }
      whole.packets.push_back(std::move(packet));
    }
    first += scene.frames;
  }
  return whole;
}

bool NeedsGlobalHeader(const std::filesystem::path& path) {
  return (Allocated(av_guess_format(nullptr, path.c_str(), nullptr))->flags & AVFMT_GLOBALHEADER) !=
         0;
}

void WriteClip(const std::filesystem::path& path, const TestStream& stream) {
  AVFormatContext* opened = nullptr;
  Must(CheckAv(avformat_alloc_output_context2(&opened, nullptr, nullptr, path.c_str()), "muxer"));
  const std::unique_ptr<AVFormatContext, FreeByValue<CloseOutput>> format(opened);
  Must(CheckAv(avio_open(&format->pb, path.c_str(), AVIO_FLAG_WRITE), path.c_str()));
  AVStream& track = *Allocated(avformat_new_stream(format.get(), nullptr));
  Must(CheckAv(avcodec_parameters_copy(track.codecpar, stream.parameters.get()), "parameters"));
  track.time_base = TestStream::kTimeBase;
  Must(CheckAv(avformat_write_header(format.get(), nullptr), "header"));
  for (const PacketPtr& original : stream.packets) {
    const PacketPtr packet = ClonePacket(*original);
    av_packet_rescale_ts(packet.get(), TestStream::kTimeBase, track.time_base);
    Must(CheckAv(av_write_frame(format.get(), packet.get()), "packet"));
  }
  Must(CheckAv(av_write_trailer(format.get()), "trailer"));
}

void WriteClip(const std::filesystem::path& path, const std::vector<Scene>& scenes) {
  // A header that changes has to be in the stream.
  WriteClip(path, EncodeScenes(scenes, scenes.size() == 1 && NeedsGlobalHeader(path)));
}

}  // namespace transcoded::test
