#include "server/daemon/fleet/translate.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/match.h"
#include "transcode/worker/worker.pb.h"

namespace transcoded::fleet {
namespace {

// For inputs that do not say, or say something absurd.
constexpr double kUsualFrameRate = 30;
constexpr double kMaxFrameRate = 1000;
constexpr Seconds kUsualDuration = 60;

schedule::EngineFormat ToFormat(const transcode::v1::CodecSupport& support) {
  return {support.codec(),      support.bit_depth(), support.chroma(),     support.min_width(),
          support.min_height(), support.max_width(), support.max_height(), support.max_pixels()};
}

std::optional<schedule::EncoderKind> ToNamedEncoder(transcode::v1::Encoder encoder) {
  if (encoder == transcode::v1::ENCODER_NVENC) return schedule::EncoderKind::kNvenc;
  if (encoder == transcode::v1::ENCODER_CUDA) return schedule::EncoderKind::kCuda;
  if (encoder == transcode::v1::ENCODER_SOFTWARE) return schedule::EncoderKind::kSoftware;
  return std::nullopt;
}

schedule::VideoStage ToStage(const transcode::worker::VideoWork& video, Seconds duration,
                             bool live) {
  const bool plausible = video.frame_rate() > 0 && video.frame_rate() <= kMaxFrameRate;
  const double rate = plausible ? video.frame_rate() : kUsualFrameRate;
  return {.codec = video.codec(),
          .bit_depth = video.bit_depth(),
          .chroma = video.chroma(),
          .width = std::max(video.width(), 0),
          .height = std::max(video.height(), 0),
          .frames = !live && video.frames() > 0 ? video.frames() : rate * duration,
          .effort = std::clamp(video.preset() - transcode::v1::PRESET_FASTEST, 0, 4),
          .nvenc_preset = std::clamp(video.nvenc_preset(), 1, schedule::kSlowestNvencPreset),
          .nvenc_buffers = video.nvenc_buffers(),
          .nvenc_low_latency = video.nvenc_low_latency(),
          .low_latency = video.low_latency(),
          .named = ToNamedEncoder(video.encoder()),
          .software_reason = video.software_reason(),
          .cuda_reason = video.cuda_reason(),
          .scored_pixels = 1.0 * video.reference().width() * video.reference().height()};
}

}  // namespace

schedule::Card ToCard(const transcode::worker::Ready& ready) {
  const transcode::v1::Capabilities& can = ready.capabilities();
  schedule::Card card{.decoder_engines = can.decoder_engines(),
                      .encoder_engines = can.encoder_engines(),
                      .compute_capability = can.compute_capability(),
                      .memory_bytes = can.memory_bytes(),
                      .shares_session_cap = absl::StrContains(ready.name(), "GeForce"),
                      .cuda_multiprocessors = can.cuda_encoder() ? can.multiprocessors() : 0,
                      .cuda_jpeg = ready.cuda_jpeg()};
  for (const auto& support : can.decoders()) card.decoders.push_back(ToFormat(support));
  for (const auto& support : can.encoders()) card.encoders.push_back(ToFormat(support));
  return card;
}

schedule::Work ToWork(const transcode::worker::PlanSummary& plan_summary, bool live) {
  schedule::Work work{.duration = plan_summary.duration_us() > 0 ? plan_summary.duration_us() / 1e6
                                                                 : kUsualDuration,
                      .audio_encodes = plan_summary.audio_encodes()};
  if (live) work.duration = 1;
  if (plan_summary.has_decode()) work.decode = ToStage(plan_summary.decode(), work.duration, live);
  for (const auto& encode : plan_summary.encodes()) {
    work.encodes.push_back(ToStage(encode, work.duration, live));
  }
  return work;
}

}  // namespace transcoded::fleet
