#include "codec/self_test/test_stream.h"

#include "base/status_macros.h"

namespace transcoded::self_test {
namespace {

// `statistics` are written by the first of two passes, and read by the second.
absl::StatusOr<TestStream> RunPass(
    const StreamRecipe& recipe, int pass_flag, std::string& statistics,
    const std::function<absl::StatusOr<media::AvFramePtr>(int)>& draw) {
  ASSIGN_OR_RETURN(const media::CodecContextPtr encoder, media::NewEncoder(recipe.encoder));
  encoder->width = recipe.size.width;
  encoder->height = recipe.size.height;
  encoder->pix_fmt = recipe.format;
  encoder->time_base = TestStream::kTimeBase;
  encoder->framerate = av_inv_q(TestStream::kTimeBase);
  encoder->thread_count = 1;
  encoder->flags |= pass_flag | (recipe.global_header ? AV_CODEC_FLAG_GLOBAL_HEADER : 0);
  if (pass_flag == AV_CODEC_FLAG_PASS2) encoder->stats_in = statistics.data();
  media::Options options;
  RETURN_IF_ERROR(
      media::CheckAv(av_dict_parse_string(options.address(), recipe.options.c_str(), "=", " ", 0),
                     recipe.options));
  RETURN_IF_ERROR(
      media::CheckAv(avcodec_open2(encoder.get(), nullptr, options.address()), recipe.encoder));
  if (av_dict_count(*options.address()) > 0) {
    return Error(kInternal, recipe.encoder + " lacks some of " + recipe.options);
  }
  TestStream stream;
  ASSIGN_OR_RETURN(stream.parameters, media::ParametersOf(*encoder));
  const media::PacketSink keep = [&](media::PacketPtr packet) {
    packet->duration = 1;
    stream.packets.push_back(std::move(packet));
    return absl::OkStatus();
  };
  for (int number = 0; number < recipe.frames; ++number) {
    ASSIGN_OR_RETURN(const media::AvFramePtr frame, draw(number));
    frame->pts = number;
    RETURN_IF_ERROR(media::EncodeFrame(*encoder, frame.get(), keep));
  }
  RETURN_IF_ERROR(media::EncodeFrame(*encoder, nullptr, keep));
  if (pass_flag == AV_CODEC_FLAG_PASS1 && encoder->stats_out != nullptr) {
    statistics = encoder->stats_out;
  }
  return stream;
}

}  // namespace

absl::StatusOr<TestStream> MakeTestStream(
    const StreamRecipe& recipe, const std::function<absl::StatusOr<media::AvFramePtr>(int)>& draw) {
  if (avcodec_find_encoder_by_name(recipe.encoder.c_str()) == nullptr) {
    return absl::UnimplementedError("this FFmpeg has no " + recipe.encoder);
  }
  std::string statistics;
  if (!recipe.two_passes) return RunPass(recipe, 0, statistics, draw);
  RETURN_IF_ERROR(RunPass(recipe, AV_CODEC_FLAG_PASS1, statistics, draw).status());
  return RunPass(recipe, AV_CODEC_FLAG_PASS2, statistics, draw);
}

absl::Status HideVp8Frame(AVPacket& packet) {
  constexpr uint8_t kShowFrame = 0x10;
  RETURN_IF_ERROR(media::CheckAv(av_packet_make_writable(&packet), "copying a packet"));
  packet.data[0] &= ~kShowFrame;
  return absl::OkStatus();
}

absl::StatusOr<media::PacketPtr> Vp9ShowExistingFrame(int slot, int64_t time) {
  const uint8_t header[] = {static_cast<uint8_t>(0x88 | slot)};
  ASSIGN_OR_RETURN(media::PacketPtr packet, media::PacketOf(header));
  packet->pts = packet->dts = time;
  packet->duration = 1;
  return packet;
}

}  // namespace transcoded::self_test
