#include "tests/differential/samples.h"

#include "tests/differential/edits.h"
#include "tests/differential/synthesis.h"
#include "tests/unit/codec/clips.h"

namespace transcoded::test {
namespace {

using Maker = std::function<self_test::TestStream(bool)>;
using Edit = void (*)(self_test::TestStream&);

constexpr bool kWholeOnly = false;
constexpr int kFrames = 30;
constexpr int kNoFramePictures = 1000;
constexpr char kClosedGops[] = "IPbbPbbPPIPbPbbPIPPbb";
constexpr char kOpenGops[] = "IPbbPbbIbbPbbIbbPbP";

Maker Encoded(const Scene& scene, Edit edit = nullptr) {
  return [=](bool global_header) {
    self_test::TestStream stream = EncodeScenes({scene}, global_header);
    if (edit != nullptr) edit(stream);
    return stream;
  };
}

// Down, and then beyond the first size, at keyframes.
Maker Resized(Scene scene) {
  scene.frames = 10;
  std::vector<Scene> scenes(3, scene);
  scenes[1].size = {200, 150};
  scenes[2].size = {416, 240};
  return [=](bool /*global_header*/) { return EncodeScenes(scenes, false); };
}

Scene SceneOf(const char* encoder, const std::string& options) {
  return {.encoder = encoder, .options = options, .frames = kFrames};
}

Scene In(AVPixelFormat format, Scene scene) {
  scene.format = format;
  return scene;
}

Scene TenBit(const Scene& scene) { return In(AV_PIX_FMT_YUV420P10, scene); }

Scene Still(Scene scene) {
  scene.repeats = 7;
  return scene;
}

Scene Interlaced(Scene scene) {
  scene.options += " flags=+ildct+ilme";
  scene.top_field_first = true;
  return scene;
}

Scene TwoPass(Scene scene) {
  scene.two_passes = true;
  scene.frames = 60;
  return scene;
}

std::vector<Sample> H264Samples() {
  const auto x264 = [](const std::string& more) {
    return SceneOf(
        "libx264",
        "preset=veryfast x264-params=keyint=10:min-keyint=10:scenecut=0:bframes=3:b-adapt=0" +
            more);
  };
  const auto fields = [](const char* script, bool top_first, int frame_period) -> Maker {
    return [=](bool /*global_header*/) { return H264Fields(script, top_first, frame_period); };
  };
  return {
      {"h264_b_pyramid.mp4", Encoded(x264(""))},
      {"h264_b_pyramid.mkv", Encoded(x264(""))},
      {"h264_b_pyramid.ts", Encoded(x264("")), kWholeOnly},
      {"h264_b_pyramid.avi", Encoded(x264("")), kWholeOnly},
      {"h264_temporal_layers.mp4", Encoded(x264(":keyint=16:bframes=7:b-pyramid=strict:ref=16"))},
      {"h264_open_gops.mp4", Encoded(x264(":open-gop=1"))},
      {"h264_open_gop_first.ts", Encoded(x264(":open-gop=1"), DropFirstGop), kWholeOnly},
      {"h264_intra_refresh.mkv", Encoded(x264(":intra-refresh=1:bframes=0")), kWholeOnly},
      {"h264_many_slices.mp4", Encoded(x264(":slice-max-mbs=3"))},
      {"h264_repeated_frames.mp4", Encoded(Still(x264("")))},
      {"h264_weights_and_matrices.mp4",
       Encoded(x264(":weightp=2:cqm=jvt:constrained-intra=1:direct=temporal:cabac=0"))},
      {"h264_mbaff.mp4", Encoded(Interlaced(x264("")))},
      {"h264_fields.mp4", fields(kClosedGops, true, kNoFramePictures)},
      {"h264_fields.ts", fields(kClosedGops, true, kNoFramePictures), kWholeOnly},
      {"h264_fields_and_frames_bottom_first.mp4", fields(kClosedGops, false, 3)},
      {"h264_fields_and_frames_bottom_first.ts", fields(kClosedGops, false, 3), kWholeOnly},
      {"h264_order_count_restarts.mp4", fields("IPbbPRPbbPRPPbIPbRPb", true, 1)},
      {"h264_sizes.ts", Resized(x264("")), kWholeOnly}};
}

std::vector<Sample> HevcSamples() {
  const auto x265 = [](const std::string& more) {
    return SceneOf("libx265",
                   "preset=ultrafast "
                   "x265-params=log-level=none:pools=1:frame-threads=1:keyint=10:min-keyint=10:"
                   "scenecut=0:bframes=3:b-adapt=0" +
                       more);
  };
  return {
      {"hevc_closed_gops.mp4", Encoded(x265(":open-gop=0"))},
      {"hevc_open_gops.mkv", Encoded(x265(""))},
      {"hevc_open_gops.mp4", Encoded(x265(":keyint=12"))},
      {"hevc_open_gop_first.ts", Encoded(x265(""), DropFirstGop), kWholeOnly},
      {"hevc_decodable_leading_pictures.mp4", Encoded(x265(":open-gop=0:radl=2"))},
      {"hevc_temporal_layers.mp4", Encoded(x265(":temporal-layers=2"))},
      {"hevc_intra_refresh.mkv", Encoded(x265(":intra-refresh=1:bframes=0:open-gop=0")),
       kWholeOnly},
      {"hevc_many_slices.mp4", Encoded(x265(":ctu=16:slices=6"))},
      {"hevc_repeated_frames.mp4", Encoded(Still(x265("")))},
      {"hevc_weights_and_matrices.mp4",
       Encoded(x265(":weightp=1:weightb=1:scaling-list=default:tskip=1:rd=3:amp=1:rect=1:sao=1"))},
      {"hevc_lossless.mp4", Encoded(x265(":lossless=1"))},
      {"hevc_10_bits.mp4", Encoded(TenBit(x265("")))},
      {"hevc_12_bits.mp4", Encoded(In(AV_PIX_FMT_YUV420P12, x265("")))},
      {"hevc_444.mp4", Encoded(In(AV_PIX_FMT_YUV444P, x265("")))},
      {"hevc_444_10_bits.mp4", Encoded(In(AV_PIX_FMT_YUV444P10, x265("")))},
      {"hevc_444_12_bits.mp4", Encoded(In(AV_PIX_FMT_YUV444P12, x265("")))},
      {"hevc_sizes.ts", Resized(x265("")), kWholeOnly}};
}

constexpr char kThreeLayers[] =
    " b=300k error-resilient=1 lag-in-frames=0 ts-parameters=ts_number_layers=3"
    ":ts_target_bitrate=100,200,300:ts_layering_mode=3";

std::vector<Sample> Vp8Samples() {
  const auto vp8 = [](const std::string& more) {
    return SceneOf("libvpx", "cpu-used=5 g=10 b=300k" + more);
  };
  Scene odd = vp8("");
  odd.size = {175, 143};
  return {{"vp8_odd_size.webm", Encoded(odd)},
          {"vp8_alternate_references.webm",
           Encoded(TwoPass(Still(vp8(" g=30 auto-alt-ref=1 lag-in-frames=16"))),
                   RequireHiddenVp8Frames)},
          {"vp8_hidden_frames.webm", Encoded(vp8(""), HideSomeVp8Frames)},
          {"vp8_temporal_layers.webm", Encoded(vp8(kThreeLayers))},
          {"vp8_many_partitions.webm", Encoded(vp8(" slices=8"))},
          {"vp8_sizes.webm", Resized(vp8(""))}};
}

std::vector<Sample> Vp9Samples() {
  const auto vp9 = [](const std::string& more) {
    return SceneOf("libvpx-vp9", "cpu-used=5 g=10 b=200k" + more);
  };
  const Scene layered = TwoPass(Still(vp9(" g=30 auto-alt-ref=6 lag-in-frames=25")));
  const Scene quick = vp9(" deadline=realtime lag-in-frames=0");
  Scene tiled = vp9(" deadline=realtime tile-columns=2 tile-rows=2");
  tiled.size = {1024, 130};
  return {
      {"vp9_segments.webm", Encoded(vp9(" deadline=realtime aq-mode=3 minrate=200k maxrate=200k"))},
      {"vp9_hidden_frames.webm", Encoded(layered, RequireVp9SuperframesAndRepeats)},
      {"vp9_hidden_frames.mp4", Encoded(layered, RequireVp9SuperframesAndRepeats)},
      {"vp9_hidden_frames_10_bits.webm", Encoded(TenBit(layered), RequireVp9SuperframesAndRepeats)},
      {"vp9_hidden_frames_apart.mkv", Encoded(layered, SplitVp9Superframes)},
      {"vp9_repeats_inside_superframes.webm", Encoded(layered, RepeatInsideVp9Superframes)},
      {"vp9_references_shown_again.webm", Encoded(quick, ShowVp9ReferencesAgain)},
      {"vp9_temporal_layers.webm", Encoded(vp9(std::string(" deadline=realtime") + kThreeLayers))},
      {"vp9_12_bits.webm", Encoded(In(AV_PIX_FMT_YUV420P12, quick))},
      {"vp9_many_tiles.webm", Encoded(tiled)},
      {"vp9_sizes.webm", Resized(quick)}};
}

std::vector<Sample> Av1Samples() {
  const auto svt = [](const std::string& more) {
    return SceneOf("libsvtav1", "preset=12 g=12 svtav1-params=lp=1" + more);
  };
  // Half of this is still no less than NVDEC's least size.
  const auto scaled = [&](const std::string& how) {
    Scene scene = svt(how);
    scene.size = {384, 288};
    return scene;
  };
  return {{"av1_hidden_frames.mp4", Encoded(svt(""), RequireAv1Repeats)},
          {"av1_hidden_frames_10_bits.mkv", Encoded(TenBit(svt("")), RequireAv1Repeats)},
          {"av1_film_grain.mp4", Encoded(svt(":film-grain=20"), RequireAv1Repeats)},
          {"av1_open_gops.mp4", Encoded(svt(":irefresh-type=1"), RequireAv1Repeats), kWholeOnly},
          {"av1_many_tiles.mp4", Encoded(svt(":tile-columns=2:tile-rows=1"))},
          {"av1_sizes.mp4", Resized(svt(""))},
          {"av1_below_the_stated_size.mp4",
           Encoded(scaled(":resize-mode=1:resize-denom=12:resize-kf-denom=12"))},
          {"av1_sizes_between_keyframes.mp4", Encoded(scaled(":resize-mode=2"))}};
}

std::vector<Sample> Mpeg1And2Samples() {
  const auto mpeg = [](const char* encoder, const std::string& more = "") {
    return SceneOf(encoder, "bf=2 g=9 b=1M sc_threshold=1000000000" + more);
  };
  const auto fields = [](const char* script, bool top_first, int frame_period) -> Maker {
    return [=](bool /*global_header*/) { return Mpeg2Fields(script, top_first, frame_period); };
  };
  return {
      {"mpeg1video_open_gops.mkv", Encoded(mpeg("mpeg1video"))},
      {"mpeg1video_open_gops.mpg", Encoded(mpeg("mpeg1video")), kWholeOnly},
      {"mpeg2video_open_gops.mkv", Encoded(mpeg("mpeg2video"))},
      {"mpeg2video_open_gop_first.ts", Encoded(mpeg("mpeg2video"), DropFirstGop), kWholeOnly},
      {"mpeg2video_closed_gops.mov", Encoded(mpeg("mpeg2video", " flags=+cgop"))},
      {"mpeg2video_many_slices.mkv", Encoded(mpeg("mpeg2video", " ps=100"))},
      {"mpeg2video_repeated_frames.mkv", Encoded(Still(mpeg("mpeg2video")))},
      {"mpeg2video_repeated_fields.ts", Encoded(mpeg("mpeg2video"), AddMpeg2Pulldown), kWholeOnly},
      {"mpeg2video_other_tables.mkv",
       Encoded(mpeg("mpeg2video", " intra_vlc=1 non_linear_quant=1 qmax=28 dc=2"))},
      {"mpeg2video_interlaced.mkv", Encoded(Interlaced(mpeg("mpeg2video")))},
      {"mpeg2video_fields.mkv", fields(kOpenGops, true, kNoFramePictures)},
      {"mpeg2video_fields_and_frames_bottom_first.ts", fields(kOpenGops, false, 3), kWholeOnly},
      // With B-frames, libavcodec itself loses a picture at each change.
      {"mpeg2video_sizes.ts", Resized(mpeg("mpeg2video", " bf=0 flags=+low_delay")), kWholeOnly}};
}

std::vector<Sample> Mpeg4Samples() {
  const auto mpeg4 = [](const std::string& more) {
    return SceneOf("mpeg4", "bf=2 g=9 b=1M" + more);
  };
  const Scene xvid = SceneOf("libxvid", "bf=2 g=12 b=1M");
  return {
      {"mpeg4_open_gops.mp4", Encoded(mpeg4(""))},
      {"mpeg4_open_gops.avi", Encoded(mpeg4("")), kWholeOnly},
      {"mpeg4_packed_b_frames.avi", Encoded(mpeg4(""), PackMpeg4BFrames), kWholeOnly},
      {"mpeg4_packed_b_frames_closed_gops.avi",
       Encoded(mpeg4(" bf=1 flags=+cgop sc_threshold=1000000000"), PackMpeg4BFrames), kWholeOnly},
      {"mpeg4_packed_by_xvid.avi", Encoded(xvid, RequirePackedBFrames), kWholeOnly},
      {"mpeg4_uncoded_frames.mp4", Encoded(mpeg4(" bf=0"), UncodeSomeMpeg4Frames)},
      {"mpeg4_uncoded_frames.avi", Encoded(mpeg4(" bf=0"), UncodeSomeMpeg4Frames), kWholeOnly},
      {"mpeg4_many_slices.mp4", Encoded(mpeg4(" ps=100"))},
      {"mpeg4_partitions.mp4", Encoded(mpeg4(" ps=300 data_partitioning=1")), true, "mpeg4"},
      {"mpeg4_global_motion.avi", Encoded(SceneOf("libxvid", "b=1M gmc=1")), kWholeOnly, "mpeg4"},
      {"mpeg4_own_matrices.mp4", Encoded(mpeg4(" mpeg_quant=1"))},
      {"mpeg4_quarter_pixels.mp4", Encoded(mpeg4(" flags=+qpel+mv4"))},
      {"mpeg4_interlaced.mp4", Encoded(Interlaced(mpeg4(""))), kWholeOnly},
      {"mpeg4_sizes.ts", Resized(mpeg4(" bf=0")), kWholeOnly}};
}

std::vector<Sample> JpegAndVc1Samples() {
  const Scene jpeg{"mjpeg", "b=4M color_range=pc", {320, 180}, AV_PIX_FMT_YUVJ420P, 6};
  Scene jpeg_422 = jpeg;
  jpeg_422.format = AV_PIX_FMT_YUVJ422P;
  const auto vc1 = [](bool start_codes) -> Maker {
    return [=](bool /*global_header*/) { return Vc1(kClosedGops, start_codes); };
  };
  return {{"mjpeg_frames.mov", Encoded(jpeg)},
          {"mjpeg_422.avi", Encoded(jpeg_422), kWholeOnly},
          {"mjpeg_sizes.mkv", Resized(jpeg)},
          {"vc1_b_and_skipped_frames.mp4", vc1(true)},
          {"vc1_b_and_skipped_frames.ts", vc1(true), kWholeOnly},
          {"vc1_b_and_skipped_frames.wmv", vc1(false), kWholeOnly}};
}

}  // namespace

std::vector<Sample> AllSamples() {
  std::vector<Sample> all;
  for (const auto list : {H264Samples, HevcSamples, Vp8Samples, Vp9Samples, Av1Samples,
                          Mpeg1And2Samples, Mpeg4Samples, JpegAndVc1Samples}) {
    std::ranges::move(list(), std::back_inserter(all));
  }
  return all;
}

}  // namespace transcoded::test
