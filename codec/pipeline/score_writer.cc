#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "absl/strings/str_format.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "codec/pipeline/output_writer.h"
#include "codec/score/vmaf.h"

namespace transcoded::pipeline {
namespace {

constexpr Micros kWorstStretch = std::chrono::seconds(1);
constexpr size_t kMostWorstStretches = 5;

// Equal pictures would have an infinite one, which JSON cannot hold.
double PsnrOf(double error) { return std::min(-10 * std::log10(error), 100.0); }

std::string ScoreFields(double vmaf, const score::Features& features) {
  return absl::StrFormat(
      R"("vmaf": %.4f, "psnr": %.4f, "ssim": %.6f, "psnr_y": %.4f, "ssim_y": %.6f)", vmaf,
      PsnrOf(features.error), features.ssim, PsnrOf(features.luma_error), features.luma_ssim);
}

struct Stretch {
  TimeRange time;
  double vmaf = 0;
};

// They do not overlap. A video that is shorter than one has just one.
std::vector<Stretch> WorstStretches(const std::vector<TimeRange>& times,
                                    const std::vector<double>& scores) {
  std::vector<Stretch> all;
  double sum = 0;
  for (size_t first = 0, end = 0; first < scores.size(); sum -= scores[first++]) {
    const Micros until = times[first].start + kWorstStretch - kRoundingSlack;
    if (first > 0 && times.back().end < until) break;
    for (; end < scores.size() && times[end].start < until; ++end) sum += scores[end];
    all.push_back(
        {{times[first].start, times[end - 1].end}, sum / static_cast<double>(end - first)});
  }
  std::vector<Stretch> worst;
  while (worst.size() < kMostWorstStretches && !all.empty()) {
    const TimeRange taken = worst.emplace_back(std::ranges::min(all, {}, &Stretch::vmaf)).time;
    std::erase_if(all, [&](const Stretch& other) {
      return other.time.start == taken.start || (other.time.start < taken.end - kRoundingSlack &&
                                                 other.time.end > taken.start + kRoundingSlack);
    });
  }
  return worst;
}

// A frame's VMAF needs the next frame's motion, so it is found here, where all the parts meet.
class ScoreWriter final : public media::OutputWriter {
 public:
  ScoreWriter(const plan::Plan& plan, media::Destination& destination)
      : variant_(plan.variants.front()),
        picture_(variant_.rendition.value().encoder),
        destination_(destination) {}

  absl::Status Open(const media::VariantHeaders& /*headers*/) override { return absl::OkStatus(); }

  absl::Status Write(size_t /*variant*/, int /*track*/, media::PacketPtr packet) override {
    if (packet->size != sizeof(score::Features))
      return Error(kOutputFailed, "a temporary file of the job is damaged");
    std::memcpy(&frames_.emplace_back(), packet->data, sizeof(score::Features));
    const Micros start = ToMicros(packet->pts, picture_.time_base);
    // A part's last frame does not know when the next begins.
    if (!times_.empty()) times_.back().end = start;
    times_.push_back({start, ToMicros(packet->pts + packet->duration, picture_.time_base)});
    return absl::OkStatus();
  }

  absl::Status Finish() override {
    if (frames_.empty()) return Error(kBadInput, "no picture of the video can be decoded");
    const std::vector<double> scores = score::VmafOf(frames_);
    std::string text = absl::StrFormat("{%s, \"width\": %d, \"height\": %d,\n\"worst\": [",
                                       Means(scores), picture_.size.width, picture_.size.height);
    const char* separator = "\n";
    for (const Stretch& stretch : WorstStretches(times_, scores)) {
      absl::StrAppendFormat(&text, R"(%s  {"start": %.6f, "end": %.6f, "vmaf": %.4f})",
                            std::exchange(separator, ",\n"), ToSeconds(stretch.time.start),
                            ToSeconds(stretch.time.end), stretch.vmaf);
    }
    text += "\n],\n\"frames\": [";
    for (size_t i = 0; i < frames_.size(); ++i) {
      absl::StrAppendFormat(&text, R"(%s  {"time": %.6f, %s})", i > 0 ? ",\n" : "\n",
                            ToSeconds(times_[i].start), ScoreFields(scores[i], frames_[i]));
    }
    text += "\n]}\n";
    bytes_ = std::ssize(text);
    ASSIGN_OR_RETURN(const std::unique_ptr<media::ByteSink> file,
                     destination_.Create(variant_.file_name));
    return file->Write(0, media::BytesOf(text));
  }

  int64_t size(size_t /*variant*/) const override { return bytes_; }

 private:
  std::string Means(const std::vector<double>& scores) const {
    const auto count = static_cast<double>(frames_.size());
    score::Features mean;
    for (const score::Features& frame : frames_) {
      mean.error += frame.error / count;
      mean.luma_error += frame.luma_error / count;
      mean.ssim += frame.ssim / count;
      mean.luma_ssim += frame.luma_ssim / count;
    }
    return ScoreFields(std::reduce(scores.begin(), scores.end()) / count, mean);
  }

  const plan::VariantPlan& variant_;
  const plan::EncoderSettings& picture_;
  media::Destination& destination_;
  std::vector<score::Features> frames_;
  std::vector<TimeRange> times_;
  int64_t bytes_ = 0;
};

}  // namespace

std::unique_ptr<media::OutputWriter> MakeScoreWriter(const plan::Plan& plan,
                                                     media::Destination& destination) {
  return std::make_unique<ScoreWriter>(plan, destination);
}

}  // namespace transcoded::pipeline
