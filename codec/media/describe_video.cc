#include "codec/media/describe_video.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <numeric>

#include "absl/strings/match.h"
#include "base/status_macros.h"
#include "codec/media/dolby_vision.h"
#include "codec/media/hdr_side_data.h"

extern "C" {
#include <libavutil/dovi_meta.h>
#include <libavutil/stereo3d.h>
}

namespace transcoded::media {
namespace {

constexpr double kHighestFrameRate = 480;

template <class T>
std::optional<T> SideDataAs(const AVStream& stream, AVPacketSideDataType type) {
  const Bytes bytes = StreamSideData(stream, type);
  if (bytes.size() < sizeof(T)) return std::nullopt;
  T value;
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

bool IsCredibleRate(AVRational rate) {
  return IsPositive(rate) && av_q2d(rate) <= kHighestFrameRate && av_q2d(rate) >= 0.001;
}

std::optional<AVRational> StatedFrameRate(const AVFormatContext& format, const AVStream& stream,
                                          const AVCodecContext& decoder) {
  // A bare stream's own timing beats the 25 that libavformat assumes for it.
  const bool bare = (format.iformat->flags & AVFMT_NOTIMESTAMPS) != 0;
  if (bare && IsCredibleRate(decoder.framerate)) return decoder.framerate;
  // One long pause drags the average down.
  const bool average_misleads = IsCredibleRate(stream.r_frame_rate) &&
                                av_q2d(stream.avg_frame_rate) < 1 &&
                                av_q2d(stream.avg_frame_rate) < av_q2d(stream.r_frame_rate) / 4;
  if (IsCredibleRate(stream.avg_frame_rate) && !average_misleads) return stream.avg_frame_rate;
  for (const AVRational rate : {stream.r_frame_rate, decoder.framerate}) {
    if (IsCredibleRate(rate)) return rate;
  }
  return std::nullopt;
}

// From the first packets' times. A browser's recording states no rate, and its times jitter.
absl::StatusOr<std::optional<AVRational>> MeasureFrameRate(Demuxer& demuxer, int track) {
  // A live stream must not be held up for long.
  const size_t enough = demuxer.format().pb->seekable != 0 ? 120 : 12;
  std::vector<int64_t> times;
  for (size_t skip = 0; times.size() < enough; ++skip) {
    ASSIGN_OR_RETURN(const AVPacket* packet, demuxer.Peek(skip));
    if (packet == nullptr) break;
    if (packet->stream_index != track) continue;
    if (packet->pts == AV_NOPTS_VALUE) break;
    times.push_back(packet->pts);
  }
  if (times.size() < 3) return std::nullopt;
  std::ranges::sort(times);
  std::vector<double> steps(times.size() - 1);
  for (size_t i = 0; i < steps.size(); ++i) {
    steps[i] = static_cast<double>(av_sat_sub64(times[i + 1], times[i]));
  }
  // The mean of the steps that are no pause.
  std::ranges::sort(steps);
  const double longest = 1.75 * steps[steps.size() / 2];
  std::erase_if(steps, [&](double step) { return step > longest; });
  const double seconds =
      std::accumulate(steps.begin(), steps.end(), 0.0) * av_q2d(demuxer.stream(track).time_base);
  if (seconds <= 0) return std::nullopt;
  const double measured = static_cast<double>(steps.size()) / seconds;
  for (const int usual : {30, 60, 25, 50, 24}) {
    if (std::abs(measured / usual - 1) < 0.02) return AVRational{usual, 1};
  }
  const AVRational rate = av_d2q(measured >= 5 ? std::round(measured) : measured, 1000);
  return IsCredibleRate(rate) ? std::optional(rate) : std::nullopt;
}

int ChromaOf(const AVPixFmtDescriptor& format) {
  if ((format.flags & (AV_PIX_FMT_FLAG_RGB | AV_PIX_FMT_FLAG_PAL)) != 0) return 0;
  if (format.nb_components < 3) return 0;
  if (format.log2_chroma_w == 0) return format.log2_chroma_h == 0 ? 444 : 0;
  if (format.log2_chroma_w == 1) return format.log2_chroma_h == 0 ? 422 : 420;
  return 0;
}

void ReadDynamicHdr(const AVStream& stream, const FirstPicture& first, plan::VideoInfo& video) {
  const Bytes record = StreamSideData(stream, AV_PKT_DATA_DOVI_CONF);
  const auto& [hdr10_plus, rpu] = first.dynamic_hdr;
  video.has_hdr10_plus =
      !hdr10_plus.empty() ||
      av_frame_get_side_data(first.frame.get(), AV_FRAME_DATA_DYNAMIC_HDR_PLUS) != nullptr;
  video.has_dolby_vision = !record.empty() || !rpu.empty();
  constexpr size_t kProfileAt = offsetof(AVDOVIDecoderConfigurationRecord, dv_profile);
  const int profile = record.size() > kProfileAt ? record[kProfileAt] : 0;
  video.needs_dolby_vision = profile == 5;
  video.dolby_vision_is_portable = (profile == 8 || record.empty()) && IsPortableRpu(rpu);
}

bool HasTransparency(const FirstPicture& first) {
  const AVFrame& frame = first.alpha ? *first.alpha : *first.frame;
  const AVPixFmtDescriptor& format = *av_pix_fmt_desc_get(static_cast<AVPixelFormat>(frame.format));
  const int alpha = first.alpha ? 0 : format.nb_components - 1;
  const bool own_channel = (format.flags & AV_PIX_FMT_FLAG_ALPHA) != 0 && alpha > 0;
  if (!(first.alpha || own_channel) || frame.data[0] == nullptr) return false;
  // Many an opaque video has the channel. Lossy codecs leave it just short of full.
  const int opaque = (1 << format.comp[alpha].depth) * 63 / 64;
  std::vector<uint16_t> row(frame.width);
  for (int y = 0; y < frame.height; ++y) {
    av_read_image_line(row.data(), const_cast<const uint8_t**>(frame.data), frame.linesize, &format,
                       0, y, alpha, frame.width, 0);
    if (std::ranges::min(row) < opaque) return true;
  }
  return false;
}

plan::PictureExtras ExtrasOf(const AVStream& stream, const FirstPicture& first) {
  plan::PictureExtras extras{
      .transparency = HasTransparency(first),
      .dolby_vision_record = !StreamSideData(stream, AV_PKT_DATA_DOVI_CONF).empty()};
  const auto sphere = SideDataAs<AVSphericalMapping>(stream, AV_PKT_DATA_SPHERICAL);
  if (sphere && !IsFlat(*sphere)) {
    extras.projection = sphere->projection <= AV_SPHERICAL_EQUIRECTANGULAR_TILE
                            ? plan::Marking::kCommon
                            : plan::Marking::kRare;
  }
  const auto views = SideDataAs<AVStereo3D>(stream, AV_PKT_DATA_STEREO3D);
  if (views && views->type != AV_STEREO3D_2D && !IsMultilayer(stream)) {
    const bool halves =
        views->type == AV_STEREO3D_SIDEBYSIDE || views->type == AV_STEREO3D_TOPBOTTOM;
    extras.stereo = halves && views->flags == 0 ? plan::Marking::kCommon : plan::Marking::kRare;
  }
  extras.stereo_in_bitstream =
      IsMultilayer(stream) || (first.packs_two_views && extras.stereo == plan::Marking::kNone);
  return extras;
}

std::optional<bool> ContainerSaysTopFieldFirst(const AVCodecParameters& video) {
  // Each frame of these has a flag of its own.
  constexpr AVCodecID kFlagged[] = {AV_CODEC_ID_H264,   AV_CODEC_ID_HEVC,  AV_CODEC_ID_MPEG2VIDEO,
                                    AV_CODEC_ID_MPEG4,  AV_CODEC_ID_VC1,   AV_CODEC_ID_DVVIDEO,
                                    AV_CODEC_ID_PRORES, AV_CODEC_ID_DNXHD, AV_CODEC_ID_FFV1};
  if (video.field_order <= AV_FIELD_PROGRESSIVE ||
      std::ranges::count(kFlagged, video.codec_id) > 0) {
    return std::nullopt;
  }
  // As FFmpeg writes and reads them.
  return video.field_order == AV_FIELD_TT || video.field_order == AV_FIELD_TB;
}

// Two fields make a frame of twice the height, and half the rate.
void DescribeAsFrames(plan::VideoInfo& video) {
  plan::Shape& shape = video.shape;
  // The pixels' shape should be the frame's, but some writers give the one that shows a lone field
  // rightly.
  const double field_aspect = shape.size.width * av_q2d(shape.pixel_aspect) / shape.size.height;
  if (field_aspect < 2) shape.pixel_aspect = av_mul_q(shape.pixel_aspect, {2, 1});
  shape.size.height *= 2;
  if (video.aperture) {
    video.aperture->y *= 2;
    video.aperture->height *= 2;
  }
  video.container_sets_aspect = video.interlaced = video.coded_as_fields = true;
  video.frame_rate = av_div_q(video.frame_rate, {2, 1});
}

}  // namespace

plan::Orientation OrientationOf(Bytes bytes) {
  int32_t matrix[9];
  if (bytes.size() < sizeof matrix) return {};
  std::memcpy(matrix, bytes.data(), sizeof matrix);
  // x' = a x + c y, and y' = b x + d y. Any angle goes to the nearest quarter turn.
  const int64_t a = matrix[0];
  const int64_t b = matrix[1];
  const int64_t c = matrix[3];
  const int64_t d = matrix[4];
  if (std::abs(a) + std::abs(d) >= std::abs(b) + std::abs(c)) return {false, a < 0, d < 0};
  return {true, c < 0, b < 0};
}

plan::Color ColorOf(const AVFrame& frame) {
  const AVPixFmtDescriptor& format = *av_pix_fmt_desc_get(static_cast<AVPixelFormat>(frame.format));
  if ((format.flags & (AV_PIX_FMT_FLAG_RGB | AV_PIX_FMT_FLAG_PAL)) != 0) {
    return {frame.color_primaries, frame.color_trc, AVCOL_SPC_BT709, false};
  }
  const bool full_by_nature = format.nb_components < 3 || absl::StartsWith(format.name, "yuvj");
  return {frame.color_primaries, frame.color_trc, frame.colorspace,
          frame.color_range == AVCOL_RANGE_JPEG ||
              (frame.color_range == AVCOL_RANGE_UNSPECIFIED && full_by_nature)};
}

absl::StatusOr<plan::VideoInfo> DescribeVideoTrack(Demuxer& demuxer, int track,
                                                   const FirstPicture& first) {
  const AVStream& stream = demuxer.stream(track);
  const ContainerCrop* crop = demuxer.CropOf(track);
  std::optional<AVRational> frame_rate = StatedFrameRate(demuxer.format(), stream, *first.decoder);
  if (!frame_rate) {
    ASSIGN_OR_RETURN(frame_rate, MeasureFrameRate(demuxer, track));
  }
  const AVFrame& frame = *first.frame;
  const auto [container_aspect, is_guess] =
      crop != nullptr ? crop->PixelAspectFor(stream.sample_aspect_ratio, frame.sample_aspect_ratio)
                      : ContainerCrop::PixelAspect{stream.sample_aspect_ratio};
  const AVPixFmtDescriptor& format = *av_pix_fmt_desc_get(static_cast<AVPixelFormat>(frame.format));
  const char* profile = avcodec_profile_name(first.decoder->codec_id, first.decoder->profile);
  plan::VideoInfo video{
      .track = stream.index,
      .codec = avcodec_get_name(stream.codecpar->codec_id),
      .profile = profile != nullptr ? profile : "",
      .software_decoder = first.decoder->codec->name,
      .pixel_format = format.name,
      .bit_depth = format.comp[0].depth,
      .chroma = ChromaOf(format),
      .shape = {{frame.width, frame.height}},
      .aperture_can_be_copied = kReadsContainerCrop,
      .container_sets_aspect = plan::IsCrediblePixelAspect(container_aspect),
      .orientation = OrientationOf(StreamSideData(stream, AV_PKT_DATA_DISPLAYMATRIX)),
      .color = ColorOf(frame),
      .hdr = ReadHdrMetadata(frame, stream),
      .extras = ExtrasOf(stream, first),
      .interlaced = IsInterlaced(frame),
      .has_timestamps = first.has_timestamps,
      .frame_rate = frame_rate.value_or(AVRational{25, 1}),
      .time_base = stream.time_base};
  if (crop != nullptr) video.aperture = crop->ApertureFor(video.shape.size);
  if (!video.interlaced) {
    video.container_says_top_field_first = ContainerSaysTopFieldFirst(*stream.codecpar);
    video.interlaced = video.container_says_top_field_first.has_value();
  }
  video.extras.guessed_aspect = is_guess && video.aperture;
  video.turned_by_bitstream = video.orientation.IsUpright() && !first.orientation.IsUpright();
  if (video.turned_by_bitstream) video.orientation = first.orientation;
  const AVRational aspect =
      video.container_sets_aspect ? container_aspect : frame.sample_aspect_ratio;
  if (plan::IsCrediblePixelAspect(aspect)) video.shape.pixel_aspect = av_d2q(av_q2d(aspect), 4096);

  // A bitstream that says nothing overwrites, in the decoder, what the container said.
  const AVCodecParameters& tags = *stream.codecpar;
  plan::Color& color = video.color;
  if (color.primaries == AVCOL_PRI_UNSPECIFIED) color.primaries = tags.color_primaries;
  if (color.transfer == AVCOL_TRC_UNSPECIFIED) color.transfer = tags.color_trc;
  if (color.matrix == AVCOL_SPC_UNSPECIFIED) color.matrix = tags.color_space;
  ReadDynamicHdr(stream, first, video);
  if (first.is_field) DescribeAsFrames(video);
  return video;
}

}  // namespace transcoded::media
