#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "codec/media/ffmpeg_versions.h"
#include "codec/plan/level.h"
#include "codec/software/host_frames.h"
#include "codec/software/software_stages.h"

namespace transcoded::software {
namespace {

using Mode = plan::RateControl::Mode;

// That of a B-pyramid, which every preset uses.
constexpr int kX265ReorderDelay = 2;
// Its defaults.
constexpr int kX265BFrames = 4;
constexpr int kX265Lookahead = 20;
// AV1 has four steps of QP for each step of its software encoders' scale.
constexpr int kAv1QpSteps = 4;

// By Preset.
constexpr const char* kX26xPresets[] = {"ultrafast", "veryfast", "medium", "slow", "veryslow"};
constexpr int kSvtPresets[] = {12, 10, 8, 6, 4};
constexpr int kVpxSpeeds[] = {8, 5, 3, 2, 0};
constexpr int kMostVpxThreads = 16;
// By Profile.
constexpr const char* kProfiles[] = {"baseline", "main", "high", "main10"};

void SetRateCap(const plan::RateControl& rate, AVCodecContext& context) {
  context.rc_max_rate = rate.max_bitrate;
  context.rc_buffer_size = static_cast<int>(rate.buffer_bits);
  context.rc_initial_buffer_occupancy = static_cast<int>(rate.initial_buffer_bits);
}

double QualityOf(const plan::EncoderSettings& settings) {
  return settings.tuning.fine_quality.value_or(settings.rate.software_quality);
}

void ConfigureX26x(const plan::EncoderSettings& settings, AVCodecContext& context,
                   media::Options& options) {
  options.Set("preset", kX26xPresets[static_cast<size_t>(settings.preset)]);
  options.Set("profile", kProfiles[static_cast<size_t>(settings.profile)]);
  options.Set("forced-idr", 1);
  if (settings.low_latency) options.Set("tune", "zerolatency");
  if (settings.rate.mode == Mode::kQuality) options.Set("crf", absl::StrCat(QualityOf(settings)));
  SetRateCap(settings.rate, context);
}

// B-frames as references need B-frames, which x264 and x265 may otherwise do without.
plan::Tuning SoftwareTuning(const plan::EncoderSettings& settings) {
  plan::Tuning tuning = settings.tuning;
  const bool plain = settings.preset == plan::Preset::kFastest || settings.low_latency;
  if (plain && tuning.b_references == true && !tuning.b_frames) tuning.b_frames = 2;
  return tuning;
}

// In the words that x264 and x265 share. Each begins with a colon.
std::string X26xTuning(const plan::Tuning& tuning) {
  std::string text;
  const auto add = [&](const char* name, std::optional<int> value) {
    if (value) absl::StrAppend(&text, ":", name, "=", *value);
  };
  add("bframes", tuning.b_frames);
  add("rc-lookahead", tuning.lookahead);
  add("ref", tuning.references);
  add("aq-mode", tuning.spatial_aq);
  add("qp", tuning.qp);
  return text;
}

void ConfigureX264(const plan::EncoderSettings& settings, int threads, AVCodecContext& context,
                   media::Options& options) {
  ConfigureX26x(settings, context, options);
  // x264's own rule: half as many again as there are cores, but no more than one for every two
  // rows of macroblocks, beyond which the threads cramp the motion search.
  context.thread_count = std::clamp(threads * 3 / 2, 1, std::max(1, settings.size.height / 32));
  // Sliced threads add no delay, but cost 7% in size.
  context.thread_type = settings.low_latency ? FF_THREAD_SLICE : FF_THREAD_FRAME;
  if (settings.level != 0) options.Set("level", plan::LevelName(settings.level));
  if (settings.rate.mode == Mode::kConstant) options.Set("nal-hrd", "cbr");
  const plan::Tuning tuning = SoftwareTuning(settings);
  std::string extra = X26xTuning(tuning);
  if (tuning.b_references) extra += *tuning.b_references ? ":b-pyramid=normal" : ":b-pyramid=none";
  // The tree of references switches adaptive quantisation on again, at this strength.
  if (tuning.spatial_aq == false) extra += ":aq-strength=0";
  // A keyframe of its own just before a planned one would be a waste.
  if (settings.fixed_gop) extra += ":keyint=infinite:scenecut=0";
  // Otherwise its picture parameter set states the quality.
  if (tuning.fine_quality) extra += ":stitchable=1";
  if (!extra.empty()) options.Set("x264-params", extra.substr(1));
}

void ConfigureX265(const plan::EncoderSettings& settings, int threads, AVCodecContext& context,
                   media::Options& options) {
  ConfigureX26x(settings, context, options);
  // Zero lets x265 derive its frame threads from the pool.
  context.thread_count = 0;
  std::string extra = absl::StrCat("log-level=none:info=0:open-gop=0:pools=", threads);
  if (settings.level != 0) absl::StrAppend(&extra, ":level-idc=", plan::LevelName(settings.level));
  if (settings.rate.mode == Mode::kConstant) extra += ":strict-cbr=1";
  if (settings.fixed_gop) extra += ":keyint=-1:scenecut=0";
  plan::Tuning tuning = SoftwareTuning(settings);
  if (tuning.references > plan::kMostX265References) tuning.references.reset();
  // x265 refuses a lookahead that does not reach beyond its B-frames.
  if (tuning.lookahead && !tuning.b_frames && !settings.low_latency) {
    tuning.b_frames = std::clamp(*tuning.lookahead - 1, 0, kX265BFrames);
  }
  if (const int least = tuning.b_frames.value_or(0) + 1; least > 1) {
    tuning.lookahead =
        std::max(tuning.lookahead.value_or(settings.low_latency ? 0 : kX265Lookahead), least);
  }
  extra += X26xTuning(tuning);
  if (tuning.b_references) absl::StrAppend(&extra, ":b-pyramid=", *tuning.b_references ? 1 : 0);
  if (tuning.spatial_aq == false) extra += ":aq-strength=0";
  if (tuning.high_tier == false) extra += ":high-tier=0";
  options.Set("x265-params", extra);
}

// The level that SVT-AV1 itself would choose on a machine with this many cores.
int SvtAv1Parallelism(int threads) {
  constexpr int kLeastCores[] = {1, 2, 3, 6, 12, 24};
  if (!media::kSvtAv1CountsLevels) return threads;
  return static_cast<int>(std::ranges::upper_bound(kLeastCores, threads) - kLeastCores);
}

void ConfigureSvtAv1(const plan::EncoderSettings& settings, int threads, AVCodecContext& context,
                     media::Options& options) {
  const plan::RateControl& rate = settings.rate;
  // Since it has had a mode for real time, faster presets leave stale blocks in larger files.
  constexpr int kFastestCleanPreset = media::kSvtAv1HasRealTimeMode ? 10 : 12;
  options.Set("preset",
              std::min(kSvtPresets[static_cast<size_t>(settings.preset)], kFastestCleanPreset));
  std::string extra = absl::StrCat("irefresh-type=2:lp=", SvtAv1Parallelism(threads));
  // SVT-AV1 1.4 ignores a level among its own options.
  if (settings.level != 0) context.level = settings.level;
  // SVT-AV1 cannot cap an average bitrate, only hold a constant one, and that only in its
  // low-delay structure.
  if (SvtAv1RunsAtItsCap(settings)) context.bit_rate = rate.max_bitrate;
  const bool constant = context.bit_rate != 0 && (rate.max_bitrate != 0 || settings.low_latency);
  if (constant) extra += ":rc=2";
  if (constant || settings.low_latency) {
    extra += media::kSvtAv1HasRealTimeMode ? ":pred-struct=1:rtc=1" : ":pred-struct=1";
  }
  if (rate.mode == Mode::kQuality && !constant) {
    options.Set("crf", std::lround(QualityOf(settings)));
    SetRateCap(rate, context);
  }
  if (settings.tuning.qp) options.Set("qp", std::max(*settings.tuning.qp / kAv1QpSteps, 1));
  options.Set("svtav1-params", extra);
}

void ConfigureAom(const plan::EncoderSettings& settings, AVCodecContext& context,
                  media::Options& options) {
  options.Set("cpu-used", 6);
  if (settings.low_latency) options.Set("lag-in-frames", 0);
  if (settings.fixed_gop) context.keyint_min = context.gop_size;
  if (settings.rate.mode == Mode::kQuality) {
    options.Set("crf", std::lround(QualityOf(settings)));
    // With a quality, libaom takes the bitrate as a cap.
    context.bit_rate = settings.rate.max_bitrate;
  }
  if (settings.tuning.qp) {
    context.qmin = context.qmax = std::max(*settings.tuning.qp / kAv1QpSteps, 1);
    options.Set("crf", context.qmin);
  }
}

void ConfigureVpx(const plan::EncoderSettings& settings, int threads, AVCodecContext& context,
                  media::Options& options) {
  const plan::RateControl& rate = settings.rate;
  const bool real_time = settings.low_latency || settings.preset == plan::Preset::kFastest;
  options.Set("deadline", real_time ? "realtime" : "good");
  options.Set("cpu-used", kVpxSpeeds[real_time ? 0 : static_cast<size_t>(settings.preset)]);
  options.Set("row-mt", 1);
  context.thread_count = std::min(threads, kMostVpxThreads);
  if (settings.low_latency) options.Set("lag-in-frames", 0);
  // Only the planned keyframes, which come at times and not after so many frames.
  if (settings.fixed_gop) context.keyint_min = context.gop_size = INT16_MAX;
  SetRateCap(rate, context);
  if (rate.mode == Mode::kConstant) context.rc_min_rate = rate.bitrate;
  if (rate.mode == Mode::kQuality) {
    options.Set("crf", std::lround(QualityOf(settings)));
    // With a quality, libvpx takes the bitrate as a cap.
    context.bit_rate = rate.max_bitrate;
  }
}

void SetCommonFields(const plan::EncoderSettings& settings, AVCodecContext& context) {
  context.width = settings.size.width;
  context.height = settings.size.height;
  context.sample_aspect_ratio = settings.pixel_aspect;
  context.pix_fmt = settings.bit_depth > 8 ? AV_PIX_FMT_YUV420P10 : AV_PIX_FMT_YUV420P;
  context.color_primaries = settings.color.primaries;
  context.color_trc = settings.color.transfer;
  context.colorspace = settings.color.matrix;
  context.color_range = AVCOL_RANGE_MPEG;
  context.chroma_sample_location = AVCHROMA_LOC_LEFT;
  context.field_order = AV_FIELD_PROGRESSIVE;
  context.framerate = settings.frame_rate;
  context.time_base = settings.time_base;
  context.gop_size = settings.gop_frames;
  context.bit_rate = settings.rate.bitrate;
  if (settings.global_header) context.flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
}

absl::StatusOr<media::CodecContextPtr> OpenContext(const std::string& name,
                                                   const plan::EncoderSettings& settings,
                                                   int threads, media::ProgressTracker& tracker) {
  const media::ProgressTracker::Doing opening(
      tracker, media::ProgressTracker::Activity::kEncodingInSoftware);
  ASSIGN_OR_RETURN(media::CodecContextPtr context, media::NewEncoder(name));
  SetCommonFields(settings, *context);
  media::Options options;
  if (name == "libx264") ConfigureX264(settings, threads, *context, options);
  if (name == "libx265") ConfigureX265(settings, threads, *context, options);
  if (name == "libsvtav1") ConfigureSvtAv1(settings, threads, *context, options);
  if (name == "libaom-av1") ConfigureAom(settings, *context, options);
  if (name == "libvpx-vp9") ConfigureVpx(settings, threads, *context, options);
  RETURN_IF_ERROR(media::CheckAv(avcodec_open2(context.get(), nullptr, options.address()),
                                 absl::StrFormat("%s refused these settings at %dx%d", name,
                                                 settings.size.width, settings.size.height),
                                 kInvalidSpec));
  return context;
}

class SoftwareEncoder final : public stage::Encoder {
 public:
  SoftwareEncoder(media::CodecContextPtr context, media::ParametersPtr parameters,
                  const plan::EncoderSettings& settings, int threads,
                  media::ProgressTracker& tracker)
      : context_(std::move(context)),
        parameters_(std::move(parameters)),
        settings_(settings),
        threads_(threads),
        tracker_(tracker) {}

  std::string name() const override { return context_->codec->name; }
  AVPixelFormat input_format() const override { return context_->pix_fmt; }
  const AVCodecParameters& parameters() const override { return *parameters_; }

  absl::Status Encode(const stage::Frame& frame, Timing timing,
                      const media::PacketSink& sink) override {
    // SVT-AV1 makes keyframes only at its own period, and when it starts.
    if (timing.keyframe && frames_ % settings_.gop_frames != 0 && name() == "libsvtav1") {
      RETURN_IF_ERROR(Send(nullptr, sink));
      ASSIGN_OR_RETURN(context_, OpenContext(name(), settings_, threads_, tracker_));
      frames_ = 0;
    }
    ++frames_;
    const media::AvFramePtr input = ShareAsAvFrame(frame);
    input->pts = timing.pts;
    input->pict_type = timing.keyframe ? AV_PICTURE_TYPE_I : AV_PICTURE_TYPE_NONE;
    input->sample_aspect_ratio = context_->sample_aspect_ratio;
    if (!first_pts_) first_pts_ = timing.pts;
    return Send(input.get(), sink);
  }

  absl::Status Flush(const media::PacketSink& sink) override {
    // SVT-AV1 waits for ever if it is flushed before its first picture.
    return first_pts_ ? Send(nullptr, sink) : absl::OkStatus();
  }

 private:
  absl::Status Send(const AVFrame* frame, const media::PacketSink& sink) {
    const media::ProgressTracker::Doing encoding(
        tracker_, media::ProgressTracker::Activity::kEncodingInSoftware);
    return media::EncodeFrame(*context_, frame, [&](media::PacketPtr packet) {
      RETURN_IF_ERROR(tracker_.Step());
      RepairDts(*packet);
      return sink(std::move(packet));
    });
  }

  // x265 leaves the DTS undefined in a video too short to fill its reordering delay.
  void RepairDts(AVPacket& packet) {
    const int64_t earliest = first_pts_.value_or(0) - 60 * int64_t{context_->time_base.den};
    const bool too_short = context_->codec_id == AV_CODEC_ID_HEVC && packets_ < 2 &&
                           (packet.dts > packet.pts || packet.dts < earliest);
    if (too_short || context_->codec_id == AV_CODEC_ID_AV1) packet.dts = packet.pts;
    ++packets_;
  }

  media::CodecContextPtr context_;
  media::ParametersPtr parameters_;
  plan::EncoderSettings settings_;
  int threads_;
  media::ProgressTracker& tracker_;
  int64_t frames_ = 0;
  std::optional<int64_t> first_pts_;
  int64_t packets_ = 0;
};

}  // namespace

bool SvtAv1RunsAtItsCap(const plan::EncoderSettings& settings) {
  return settings.low_latency && settings.rate.mode == Mode::kQuality &&
         settings.rate.max_bitrate != 0;
}

absl::StatusOr<std::unique_ptr<stage::Encoder>> OpenSoftwareEncoder(
    const std::string& name, const plan::EncoderSettings& settings, int threads,
    media::ProgressTracker& tracker) {
  ASSIGN_OR_RETURN(media::CodecContextPtr context, OpenContext(name, settings, threads, tracker));
  ASSIGN_OR_RETURN(media::ParametersPtr parameters, media::ParametersOf(*context));
  // FFmpeg 5.1 does not report how far x265 reorders, and a join needs to know.
  if (name == "libx265" &&
      SoftwareTuning(settings).b_frames.value_or(settings.low_latency ? 0 : 1) > 0) {
    parameters->video_delay = kX265ReorderDelay;
  }
  return std::make_unique<SoftwareEncoder>(std::move(context), std::move(parameters), settings,
                                           threads, tracker);
}

}  // namespace transcoded::software
