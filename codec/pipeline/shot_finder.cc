#include "codec/pipeline/shot_finder.h"

#include <algorithm>
#include <deque>

#include "absl/strings/str_format.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "codec/chain/shot_marker.h"

namespace transcoded::pipeline {
namespace {

// One detector sees every frame, here in a whole task or in the join, so splitting changes nothing.
class ShotCollector final : public media::OutputWriter {
 public:
  // Both must outlive this.
  ShotCollector(const plan::Plan& plan, std::vector<Shot>& shots) : plan_(plan), shots_(shots) {}

  absl::Status Open(const media::VariantHeaders& /*headers*/) override { return absl::OkStatus(); }

  absl::Status Write(size_t /*variant*/, int /*track*/, media::PacketPtr packet) override {
    ASSIGN_OR_RETURN(const shots::Thumbnail picture, chain::ShotThumbnailOf(*packet));
    const AVRational time_base = plan_.video.value().time_base;
    undecided_.push_back(ToMicros(packet->pts, time_base));
    end_ = ToMicros(packet->pts + packet->duration, time_base);
    detector_.Add(picture);
    TakeVerdicts();
    return absl::OkStatus();
  }

  absl::Status Finish() override {
    detector_.Finish();
    TakeVerdicts();
    if (shots_.empty()) return Error(kBadInput, "no picture of the video can be decoded");
    shots_.back().time.end = std::min(end_, plan_.end.value_or(end_));
    return absl::OkStatus();
  }

  int64_t size(size_t /*variant*/) const override { return 0; }

 private:
  void TakeVerdicts() {
    while (const std::optional<bool> begins_shot = detector_.Next()) {
      if (shots_.empty()) shots_.emplace_back();
      if (*begins_shot) {
        shots_.back().time.end = undecided_.front();
        shots_.push_back({{undecided_.front(), undecided_.front()}, decided_});
      }
      undecided_.pop_front();
      ++decided_;
    }
  }

  const plan::Plan& plan_;
  std::vector<Shot>& shots_;
  shots::ShotDetector detector_;
  // The times of the frames that await a verdict.
  std::deque<Micros> undecided_;
  int64_t decided_ = 0;
  Micros end_{0};
};

class ShotWriter final : public media::OutputWriter {
 public:
  ShotWriter(const plan::Plan& plan, media::Destination& destination)
      : name_(plan.variants.front().file_name),
        destination_(destination),
        collector_(plan, shots_) {}

  absl::Status Open(const media::VariantHeaders& headers) override {
    return collector_.Open(headers);
  }

  absl::Status Write(size_t variant, int track, media::PacketPtr packet) override {
    return collector_.Write(variant, track, std::move(packet));
  }

  absl::Status Finish() override {
    RETURN_IF_ERROR(collector_.Finish());
    std::string text = R"({"shots": [)";
    for (const Shot& shot : shots_) {
      absl::StrAppendFormat(&text, R"(%s  {"start": %.6f, "end": %.6f, "first_frame": %d})",
                            shot.first_frame > 0 ? ",\n" : "\n", ToSeconds(shot.time.start),
                            ToSeconds(shot.time.end), shot.first_frame);
    }
    text += "\n]}\n";
    bytes_ = std::ssize(text);
    ASSIGN_OR_RETURN(const std::unique_ptr<media::ByteSink> file, destination_.Create(name_));
    return file->Write(0, media::BytesOf(text));
  }

  int64_t size(size_t /*variant*/) const override { return bytes_; }

 private:
  std::string name_;
  media::Destination& destination_;
  std::vector<Shot> shots_;
  ShotCollector collector_;
  int64_t bytes_ = 0;
};

}  // namespace

absl::StatusOr<std::vector<Shot>> FindShots(const ExtraPass& pass, const plan::Request& request,
                                            TimeRange range) {
  plan::Request list{.container = plan::Container::kShots,
                     .start = request.start + range.start,
                     .crop = request.crop,
                     .deinterlace = request.deinterlace,
                     .program = request.program,
                     .rotate = request.rotate,
                     .pieces = request.pieces};
  list.crop_auto = request.crop_auto;
  list.picture = request.picture;
  if (const Micros end = std::min(range.end, request.duration.value_or(Micros::max()));
      end != Micros::max()) {
    list.duration = end - range.start;
  }
  ASSIGN_OR_RETURN(const plan::Plan plan, plan::MakePlan(pass.input.source, list, pass.limits));
  // The placement's encoders are those of the task's own renditions.
  ExtraPass decoding = pass;
  decoding.placement.encoders.clear();
  decoding.seeks_like = nullptr;
  std::vector<Shot> shots;
  RETURN_IF_ERROR(decoding.Run(plan, std::make_unique<ShotCollector>(plan, shots)).status());
  for (Shot& shot : shots) shot.time = {range.start + shot.time.start, range.start + shot.time.end};
  return shots;
}

std::unique_ptr<media::OutputWriter> MakeShotWriter(const plan::Plan& plan,
                                                    media::Destination& destination) {
  return std::make_unique<ShotWriter>(plan, destination);
}

}  // namespace transcoded::pipeline
