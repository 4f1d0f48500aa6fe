#include "codec/pipeline/output_writer.h"

#include "base/name_pattern.h"
#include "base/status_macros.h"
#include "codec/package/packager.h"
#include "codec/pipeline/shot_finder.h"

namespace transcoded::pipeline {
namespace {

class ContainerWriter final : public media::OutputWriter {
 public:
  ContainerWriter(const plan::Plan& plan, media::Destination& destination,
                  const AVFormatContext& source)
      : plan_(plan), destination_(destination), source_(source) {}

  absl::Status Open(const media::VariantHeaders& headers) override {
    for (size_t variant = 0; variant < headers.size(); ++variant) {
      ASSIGN_OR_RETURN(std::unique_ptr<media::ByteSink> sink,
                       destination_.Create(plan_.variants[variant].file_name));
      ASSIGN_OR_RETURN(muxers_.emplace_back(),
                       media::Muxer::Open(std::move(sink), plan_, plan_.variants[variant], source_,
                                          headers[variant]));
    }
    return absl::OkStatus();
  }

  absl::Status Write(size_t variant, int track, media::PacketPtr packet) override {
    return muxers_[variant]->Write(track, std::move(packet));
  }

  absl::Status Finish() override {
    for (const std::unique_ptr<media::Muxer>& muxer : muxers_) RETURN_IF_ERROR(muxer->Finish());
    return absl::OkStatus();
  }

  int64_t size(size_t variant) const override { return muxers_[variant]->size(); }

 private:
  const plan::Plan& plan_;
  media::Destination& destination_;
  const AVFormatContext& source_;
  std::vector<std::unique_ptr<media::Muxer>> muxers_;
};

// Each packet is a file.
class StillWriter final : public media::OutputWriter {
 public:
  StillWriter(const plan::Plan& plan, media::Destination& destination)
      : plan_(plan), destination_(destination), name_(plan.variants.front().file_name) {}

  absl::Status Open(const media::VariantHeaders& /*headers*/) override { return absl::OkStatus(); }

  absl::Status Write(size_t /*variant*/, int /*track*/, media::PacketPtr packet) override {
    number_ = 1 + StillsBefore(packet->pts);
    ASSIGN_OR_RETURN(const std::unique_ptr<media::ByteSink> file,
                     destination_.Create(pattern_ ? pattern_->Name(number_) : name_));
    bytes_ += packet->size;
    return file->Write(0, media::BytesOf(*packet));
  }

  absl::Status Finish() override { return absl::OkStatus(); }
  int64_t size(size_t /*variant*/) const override { return bytes_; }

 private:
  // Stills are numbered by their time where they can be, and otherwise from 1 in each part.
  int64_t StillsBefore(int64_t pts) const {
    const std::optional<plan::VideoPlan>& video = plan_.video;
    if (!video || !video->constant_rate) return number_;
    if (const std::optional<plan::FrameSpread>& spread = video->spread)
      return ToMicros(pts, video->time_base) * spread->count / spread->length;
    return av_rescale_q(pts, video->time_base, av_inv_q(video->frame_rate));
  }

  const plan::Plan& plan_;
  media::Destination& destination_;
  std::string name_;
  std::optional<NamePattern> pattern_ = NamePattern::Parse(name_);
  int64_t number_ = 0;
  int64_t bytes_ = 0;
};

// The last variant is thumbnails.
class PackageWithSprites final : public media::OutputWriter {
 public:
  PackageWithSprites(std::unique_ptr<media::OutputWriter> package,
                     std::unique_ptr<media::OutputWriter> sprites, size_t last)
      : package_(std::move(package)), sprites_(std::move(sprites)), last_(last) {}

  absl::Status Open(const media::VariantHeaders& headers) override {
    RETURN_IF_ERROR(sprites_->Open({headers.back()}));
    return package_->Open({headers.begin(), headers.end() - 1});
  }

  absl::Status Write(size_t variant, int track, media::PacketPtr packet) override {
    if (variant != last_) return package_->Write(variant, track, std::move(packet));
    return track == 0 ? sprites_->Write(0, 0, std::move(packet)) : absl::OkStatus();
  }

  absl::Status Finish() override {
    RETURN_IF_ERROR(sprites_->Finish());
    return package_->Finish();
  }

  int64_t size(size_t variant) const override {
    return variant == last_ ? sprites_->size(0) : package_->size(variant);
  }

 private:
  std::unique_ptr<media::OutputWriter> package_;
  std::unique_ptr<media::OutputWriter> sprites_;
  size_t last_;
};

}  // namespace

std::unique_ptr<media::OutputWriter> MakeFileWriter(const plan::Plan& plan,
                                                    media::Destination& destination,
                                                    const AVFormatContext& source) {
  if (plan.package && plan.sprites) {
    return std::make_unique<PackageWithSprites>(
        package::MakePackager(plan, *plan.package, destination),
        MakeSpriteWriter(plan, *plan.sprites, destination), plan.variants.size() - 1);
  }
  if (plan.package) return package::MakePackager(plan, *plan.package, destination);
  if (plan.sprites) return MakeSpriteWriter(plan, *plan.sprites, destination);
  if (plan.IsClips()) return MakeClipWriter(plan, destination, source);
  if (plan.comparison) return MakeScoreWriter(plan, destination);
  if (plan.container == plan::Container::kShots) return MakeShotWriter(plan, destination);
  if (plan.IsArray()) return MakeArrayWriter(plan, destination);
  if (plan::IsStills(plan.container)) return std::make_unique<StillWriter>(plan, destination);
  return std::make_unique<ContainerWriter>(plan, destination, source);
}

}  // namespace transcoded::pipeline
