#include "tests/unit/codec/clips.h"

#include <array>

#include "codec/software/host_frames.h"
#include "tests/unit/codec/image.h"
#include "tests/unit/codec/must.h"

namespace transcoded::test {
namespace {

void CloseOutput(AVFormatContext* format) {
  avio_closep(&format->pb);
  avformat_free_context(format);
}

media::AvFramePtr MakeFrame(const Scene& scene, int number) {
  media::AvFramePtr frame =
      software::ShareAsAvFrame(Paint(scene.format, scene.size, Waves(number / scene.repeats)));
#ifdef AV_FRAME_FLAG_TOP_FIELD_FIRST
  if (scene.top_field_first) frame->flags |= AV_FRAME_FLAG_TOP_FIELD_FIRST;
#else
  frame->top_field_first = scene.top_field_first ? 1 : 0;
#endif
  return frame;
}

}  // namespace

self_test::TestStream EncodeScenes(const std::vector<Scene>& scenes, bool global_header) {
  self_test::TestStream whole;
  int first = 0;
  for (const Scene& scene : scenes) {
    if (avcodec_find_encoder_by_name(scene.encoder.c_str()) == nullptr) {
      throw MissingEncoder("this FFmpeg has no " + scene.encoder);
    }
    self_test::TestStream part = Must(
        self_test::MakeTestStream({scene.encoder, scene.options, scene.size, scene.format,
                                   scene.frames, scene.two_passes, global_header},
                                  [&](int number) { return MakeFrame(scene, first + number); }));
    if (!whole.parameters) whole.parameters = std::move(part.parameters);
    for (media::PacketPtr& packet : part.packets) {
      for (int64_t* time : {&packet->pts, &packet->dts}) {
        if (*time != AV_NOPTS_VALUE) *time += first;
      }
      whole.packets.push_back(std::move(packet));
    }
    first += scene.frames;
  }
  return whole;
}

media::ParametersPtr StereoAac() {
  media::ParametersPtr audio = media::NewParameters();
  audio->codec_type = AVMEDIA_TYPE_AUDIO;
  audio->codec_id = AV_CODEC_ID_AAC;
  audio->sample_rate = 48000;
  audio->frame_size = 1024;
  av_channel_layout_default(&audio->ch_layout, 2);
  media::SetExtradata(*audio, std::array<uint8_t, 2>{0x11, 0x90});
  return audio;
}

bool NeedsGlobalHeader(const std::filesystem::path& path) {
  return (media::Allocated(av_guess_format(nullptr, path.c_str(), nullptr))->flags &
          AVFMT_GLOBALHEADER) != 0;
}

void WriteClip(const std::filesystem::path& path, const self_test::TestStream& stream) {
  AVFormatContext* opened = nullptr;
  Must(media::CheckAv(avformat_alloc_output_context2(&opened, nullptr, nullptr, path.c_str()),
                      "muxer"));
  const std::unique_ptr<AVFormatContext, media::FreeByValue<CloseOutput>> format(opened);
  Must(media::CheckAv(avio_open(&format->pb, path.c_str(), AVIO_FLAG_WRITE), path.c_str()));
  AVStream& track = *media::Allocated(avformat_new_stream(format.get(), nullptr));
  Must(media::CheckAv(avcodec_parameters_copy(track.codecpar, stream.parameters.get()),
                      "parameters"));
  track.time_base = self_test::TestStream::kTimeBase;
  Must(media::CheckAv(avformat_write_header(format.get(), nullptr), "header"));
  for (const media::PacketPtr& original : stream.packets) {
    const media::PacketPtr packet = media::ClonePacket(*original);
    av_packet_rescale_ts(packet.get(), self_test::TestStream::kTimeBase, track.time_base);
    Must(media::CheckAv(av_write_frame(format.get(), packet.get()), "packet"));
  }
  Must(media::CheckAv(av_write_trailer(format.get()), "trailer"));
}

void WriteClip(const std::filesystem::path& path, const std::vector<Scene>& scenes) {
  // A header that changes has to be in the stream.
  WriteClip(path, EncodeScenes(scenes, scenes.size() == 1 && NeedsGlobalHeader(path)));
}

}  // namespace transcoded::test
