#include "server/common/codec_proto/to_proto.h"

#include <google/protobuf/util/time_util.h>

#include <cmath>
#include <utility>

#include "codec/plan/cuda_plan.h"
#include "codec/plan/nvenc_plan.h"
#include "codec/plan/score_plan.h"
#include "server/common/control/failure.h"

namespace transcoded::codec_proto {
namespace {

namespace v1 = transcode::v1;
namespace wire = transcode::worker;
using google::protobuf::util::TimeUtil;

constexpr double kUsualBitsPerPixel = 0.1;
// A sparse selection decodes about one picture in this many.
constexpr int kUsualThinning = 2;

// For enums that list the same things in the same order, after the protocol's "unspecified".
template <class ProtoEnum, class Enum>
ProtoEnum Numbered(Enum value) {
  return static_cast<ProtoEnum>(static_cast<int>(value) + 1);
}

void DescribeVideo(const plan::VideoInfo& video, v1::VideoInfo& info) {
  info.set_codec(video.codec);
  info.set_width(video.shape.size.width);
  info.set_height(video.shape.size.height);
  info.set_shown_width(video.ShownSize().width);
  info.set_shown_height(video.ShownSize().height);
  info.set_pixel_aspect(av_q2d(video.shape.pixel_aspect));
  info.set_rotation_degrees(video.orientation.ClockwiseDegrees());
  info.set_mirrored(video.orientation.IsMirrored());
  info.set_frame_rate(av_q2d(video.frame_rate));
  info.set_bit_depth(video.bit_depth);
  info.set_pixel_format(video.pixel_format);
  if (video.color.IsHdr()) info.set_hdr(video.color.transfer == AVCOL_TRC_SMPTE2084 ? "pq" : "hlg");
}

wire::VideoWork WorkOf(plan::Size size, AVRational frame_rate, double seconds) {
  wire::VideoWork work;
  work.set_width(size.width);
  work.set_height(size.height);
  work.set_frame_rate(av_q2d(frame_rate));
  work.set_frames(static_cast<int64_t>(std::min(std::ceil(seconds * av_q2d(frame_rate)), 1e12)));
  return work;
}

void SummariseVideo(const plan::Plan& plan, const plan::VideoPlan& video, int64_t input_bytes,
                    wire::PlanSummary& summary) {
  const plan::VideoInfo& source = video.source;
  const plan::Size size = source.shape.size;
  const double guess = 8.0 * static_cast<double>(input_bytes) /
                       (kUsualBitsPerPixel * size.width * size.height * av_q2d(source.frame_rate));
  const double seconds = plan.live                ? 0
                         : plan.expected_duration ? ToSeconds(*plan.expected_duration)
                                                  : guess;
  wire::VideoWork& decode = *summary.mutable_decode() = WorkOf(size, source.frame_rate, seconds);
  if (video.can_skip_frames && plan.splittable) decode.set_frames(decode.frames() / kUsualThinning);
  decode.set_codec(source.codec);
  decode.set_bit_depth(source.bit_depth);
  decode.set_chroma(source.chroma);
  decode.set_software_name(source.software_decoder);
  decode.set_software_reason(video.software_reason);
  for (const plan::VariantPlan& variant : plan.variants) {
    if (!variant.rendition) continue;
    const plan::EncoderSettings& settings = variant.rendition->encoder;
    wire::VideoWork& encode = *summary.add_encodes() =
        WorkOf(settings.size, settings.frame_rate, seconds);
    encode.set_codec(plan::NameOf(settings.codec));
    encode.set_bit_depth(settings.bit_depth);
    encode.set_chroma(420);
    encode.set_preset(Numbered<v1::Preset>(settings.preset));
    encode.set_software_name(variant.rendition->software_encoder);
    encode.set_encoder(static_cast<v1::Encoder>(variant.rendition->choice));
    const plan::NvencTools tools = plan::ChooseNvencTools(settings);
    encode.set_nvenc_preset(tools.preset);
    encode.set_nvenc_buffers(tools.Buffers());
    encode.set_nvenc_low_latency(tools.low_latency);
    encode.set_cuda_reason(plan::WhyNotCudaEncoder(settings, variant.rendition->choice));
    encode.set_low_latency(settings.low_latency);
    if (variant.rendition->scored || plan.comparison) {
      *encode.mutable_reference() =
          WorkOf(plan::ScoredSize(source, *variant.rendition), settings.frame_rate, seconds);
    }
    if (variant.rendition->choice == plan::EncoderChoice::kSoftware) {
      encode.set_software_reason("software was asked for");
    } else if (plan::IsImageCodec(settings.codec)) {
      encode.set_software_reason("NVENC does not make stills");
    } else if (settings.codec == plan::VideoCodec::kVp9) {
      encode.set_software_reason("NVENC does not encode VP9");
    } else {
      encode.set_software_reason(std::string(plan::ChooseNvencRate(settings).status().message()));
    }
  }
}

// The fields that the scheduler reads.
wire::PlanSummary WorkOfPlan(const plan::Plan& plan, int64_t input_bytes) {
  wire::PlanSummary summary;
  summary.set_duration_us(plan.expected_duration.value_or(Micros(0)).count());
  if (plan.video && plan.video->decoded) {
    SummariseVideo(plan, *plan.video, input_bytes, summary);
  }
  for (const plan::TrackPlan& track : plan.tracks) {
    const bool encoded = track.kind == plan::TrackKind::kAudio && !track.encoder.empty();
    if (encoded) summary.set_audio_encodes(summary.audio_encodes() + 1);
  }
  return summary;
}

// Parts that the first release stored of such a job must not be joined with new ones.
bool WasMisreadByFirstRelease(const plan::SourceInfo& source, const plan::Plan& plan) {
  const auto misread = [&](const plan::TrackPlan& planned) {
    const plan::TrackInfo& track = source.Input(planned.input).tracks[planned.track];
    // It lost cues that overlap or are not UTF-8, and took a third channel for the bass.
    return track.is_iso_pcm || track.structure.several_descriptions ||
           (!planned.encoder.empty() && (track.is_text || track.channels == 3));
  };
  const std::optional<plan::VideoInfo>& video = source.video;
  return (video && (video->aperture || video->container_says_top_field_first)) ||
         std::ranges::any_of(plan.tracks, misread);
}

void Store(const plan::TsIndex& index, transcode::store::TsIndex& stored) {
  stored.set_duration_us(index.duration.count());
  stored.set_leaps(index.leaps);
  for (const plan::TsIndex::ClockAnchor& anchor : index.anchors) {
    auto& entry = *stored.add_anchors();
    entry.set_track(anchor.track);
    entry.set_position(anchor.position);
    entry.set_stamp(anchor.stamp);
    entry.set_time(anchor.time);
  }
  for (const plan::TsIndex::Keyframe& keyframe : index.keyframes) {
    auto& entry = *stored.add_keyframes();
    entry.set_position(keyframe.position);
    entry.set_time(keyframe.time);
  }
}

v1::ChosenQuality ChosenQualityOf(const pipeline::Report::Quality& found) {
  v1::ChosenQuality chosen;
  v1::TimeRange& range = *chosen.mutable_range();
  *range.mutable_start() = TimeUtil::MicrosecondsToDuration(found.range.start.count());
  *range.mutable_end() = TimeUtil::MicrosecondsToDuration(found.range.end.count());
  chosen.set_quality(found.quality);
  chosen.set_vmaf(found.vmaf);
  chosen.set_trials(found.trials);
  return chosen;
}

v1::Loudness LoudnessOf(const pipeline::Report::Level& level) {
  const auto rounded = [](double decibels) { return std::round(decibels * 100) / 100; };
  v1::Loudness loudness;
  loudness.set_track(level.track);
  loudness.set_input_lufs(rounded(level.input.lufs));
  loudness.set_input_true_peak(rounded(level.input.true_peak));
  loudness.set_gain(rounded(level.gain.gain));
  loudness.set_limited(level.gain.limit.has_value());
  loudness.set_output_lufs(rounded(level.output.lufs));
  loudness.set_output_true_peak(rounded(level.output.true_peak));
  return loudness;
}

}  // namespace

v1::MediaInfo MediaInfoOf(const plan::SourceInfo& source) {
  v1::MediaInfo info;
  info.set_container(source.container);
  info.set_chapter_count(static_cast<int>(source.chapters.size()));
  if (source.duration)
    *info.mutable_duration() = TimeUtil::MicrosecondsToDuration(source.duration->count());
  if (source.video) DescribeVideo(*source.video, *info.mutable_video());
  for (const plan::TrackInfo& track : source.tracks) {
    v1::TrackInfo& entry = *info.add_tracks();
    entry.set_kind(Numbered<v1::TrackInfo::Kind>(track.kind));
    entry.set_codec(track.codec);
    entry.set_language(track.language);
    entry.set_channels(track.channels);
    entry.set_sample_rate(track.sample_rate);
    entry.set_program(track.program);
  }
  return info;
}

wire::PlanSummary SummaryOf(const plan::SourceInfo& source, const plan::Plan& plan,
                            std::optional<int64_t> input_bytes) {
  wire::PlanSummary summary = WorkOfPlan(plan, input_bytes.value_or(0));
  summary.set_single_still(plan.IsSingleStill());
  summary.set_needs_audio_part(!plan.tracks.empty());
  summary.set_misread_by_first_release(WasMisreadByFirstRelease(source, plan));
  summary.set_skipped(plan.skipped);
  summary.set_numbered_stills(plan.numbered_stills);
  summary.set_sprites(plan.sprites && !plan.package);
  if (plan.sprites && !plan.package) summary.set_numbered_files(plan.sprites->sheet_pattern);
  if (plan.IsClips()) summary.set_numbered_files(plan.variants.front().file_name);
  for (const plan::VariantPlan& variant : plan.variants) summary.add_file_names(variant.file_name);
  if (const std::optional<plan::PackagePlan>& package = plan.package) {
    summary.set_packaged(true);
    const bool dash = plan.container == plan::Container::kDash;
    if (!package->manifest.empty())
      summary.add_file_names(dash ? package->playlist : package->manifest);
    summary.add_file_names(dash ? package->manifest : package->playlist);
  }
  for (const std::string& step : plan::DescribePlan(plan, source)) summary.add_steps(step);
  for (const std::string& note : plan.notes.lines()) summary.add_notes(control::ValidUtf8(note));
  for (const std::string& code : plan.notes.WarningCodes()) summary.add_warnings(code);
  return summary;
}

wire::Inspection InspectionOf(const pipeline::Inspection& found,
                              std::optional<int64_t> input_bytes) {
  wire::Inspection inspection;
  *inspection.mutable_media() = MediaInfoOf(found.source);
  for (const plan::Plan& plan : found.plans) {
    // A package's poster is no output of its own.
    if (std::cmp_less(plan.output, inspection.plans_size())) break;
    wire::PlanSummary& summary = *inspection.add_plans() =
        SummaryOf(found.source, plan, input_bytes);
    summary.set_max_parts(plan.splittable ? found.max_parts : 0);
    summary.set_max_cuda_parts(plan.splittable ? found.max_cuda_parts : 0);
    summary.set_needs_analysis(plan.splittable && found.needs_analysis);
  }
  if (const std::optional<plan::TsIndex>& index = found.analysis.index) {
    Store(*index, *inspection.mutable_analysis()->mutable_index());
  }
  if (const std::optional<plan::Rect>& picture = found.analysis.picture) {
    transcode::store::Picture& stored = *inspection.mutable_analysis()->mutable_picture();
    stored.set_x(picture->x);
    stored.set_y(picture->y);
    stored.set_width(picture->width);
    stored.set_height(picture->height);
  }
  return inspection;
}

wire::Outline OutlineOf(const on_demand::Outline& outline) {
  wire::Outline message;
  for (const on_demand::Outline::Stream& stream : outline.streams) {
    wire::Outline::Stream& entry = *message.add_streams();
    entry.set_prefix(stream.prefix);
    entry.set_suffix(stream.suffix);
    entry.set_init_name(stream.init_name);
    entry.set_interval_us(stream.interval.count());
    entry.set_segments(stream.segments);
    entry.set_end_us(stream.end.count());
    entry.set_copied(stream.copied);
    entry.set_continuous(stream.continuous);
    *entry.mutable_work() = WorkOfPlan(stream.work, 0);
  }
  for (size_t i = 1; i < outline.cuts.size(); ++i)
    message.add_cut_steps_us((outline.cuts[i] - outline.cuts[i - 1]).count());
  message.set_sprites_name(outline.sprites_name);
  return message;
}

wire::TaskProgress ProgressOf(uint64_t id, const media::ProgressTracker& tracker) {
  wire::TaskProgress progress;
  progress.set_id(id);
  progress.set_steps(tracker.steps());
  progress.set_activity(static_cast<wire::TaskProgress::Activity>(tracker.activity()));
  progress.set_frames(tracker.frames());
  progress.set_position_us(tracker.position().count());
  return progress;
}

v1::TranscodeResult ResultOf(const pipeline::Report& report) {
  v1::TranscodeResult result;
  result.set_frames(report.frames);
  *result.mutable_duration() = TimeUtil::MicrosecondsToDuration(report.duration.count());
  result.set_decoder(report.decoder);
  result.set_converter(report.converter);
  if (!report.files.empty()) result.set_encoder(report.files.front().encoder);
  for (const std::string& note : report.notes.lines()) result.add_notes(control::ValidUtf8(note));
  for (const std::string& code : report.notes.WarningCodes()) result.add_warnings(code);
  for (const pipeline::Report::File& file : report.files) {
    v1::OutputFile& entry = *result.add_files();
    entry.set_file_name(file.name);
    entry.set_size_bytes(file.bytes);
    entry.set_encoder(file.encoder);
    entry.set_width(file.size.width);
    entry.set_height(file.size.height);
    if (file.vmaf) entry.set_vmaf(*file.vmaf);
    for (const Micros time : file.frame_times) entry.add_frame_times(ToSeconds(time));
    for (const pipeline::Report::Quality& found : file.qualities)
      *entry.add_qualities() = ChosenQualityOf(found);
    for (const TimeRange& clip : file.clips) {
      v1::TimeRange& range = *entry.add_clips();
      *range.mutable_start() = TimeUtil::MicrosecondsToDuration(clip.start.count());
      *range.mutable_end() = TimeUtil::MicrosecondsToDuration(clip.end.count());
    }
  }
  for (const pipeline::Report::Level& level : report.levels)
    *result.add_loudness() = LoudnessOf(level);
  return result;
}

}  // namespace transcoded::codec_proto
