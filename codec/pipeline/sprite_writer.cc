#include <algorithm>
#include <cstring>

#include "base/name_pattern.h"
#include "base/status_macros.h"
#include "codec/package/sprite_index.h"
#include "codec/pipeline/output_writer.h"
#include "codec/software/host_frames.h"
#include "codec/software/software_stages.h"

extern "C" {
#include <libavutil/imgutils.h>
}

namespace transcoded::pipeline {
namespace {

// Takes thumbnails as bare planes, so that those of a split job are compressed only once.
class SpriteWriter final : public media::OutputWriter {
 public:
  SpriteWriter(const plan::Plan& plan, const plan::SpritePlan& sprites,
               media::Destination& destination)
      : plan_(plan),
        sprites_(sprites),
        destination_(destination),
        thumbnail_(plan.variants.back().rendition.value().encoder),
        sheet_names_(NamePattern::Parse(sprites.sheet_pattern).value()),
        sheets_(sprites.first_sheet - 1) {}

  absl::Status Open(const media::VariantHeaders& /*headers*/) override {
    ASSIGN_OR_RETURN(index_, destination_.Create(plan_.variants.back().file_name));
    return AddToIndex("WEBVTT\n");
  }

  absl::Status Write(size_t /*variant*/, int /*track*/, media::PacketPtr packet) override {
    const plan::Size size = thumbnail_.size;
    if (packet->size != size.width * size.height * 3 / 2)
      return Error(kOutputMismatch, "a thumbnail has the wrong size");
    const Micros start = sprites_.interval *
                         IntervalAt(ToMicros(packet->pts, thumbnail_.time_base), sprites_.interval);
    // Each part of a split package gives its first frame, also within an interval.
    if (thumbnails_ > 0 && start <= cue_start_) return absl::OkStatus();
    RETURN_IF_ERROR(EndCue(start));
    last_end_ = ToMicros(packet->pts + packet->duration, thumbnail_.time_base);
    ++thumbnails_;
    waiting_.push_back(std::move(packet));
    return std::ssize(waiting_) == int64_t{sprites_.columns} * sprites_.rows ? WriteSheet()
                                                                             : absl::OkStatus();
  }

  absl::Status Finish() override {
    const Micros end = std::max(
        last_end_, plan_.package ? plan_.expected_duration.value_or(last_end_) : last_end_);
    RETURN_IF_ERROR(EndCue(plan_.expected_duration > cue_start_
                               ? std::min(end, plan_.expected_duration.value_or(end))
                               : end));
    return waiting_.empty() ? absl::OkStatus() : WriteSheet();
  }
  int64_t size(size_t /*variant*/) const override { return index_bytes_ + sheet_bytes_; }

 private:
  // Each thumbnail stands for the time until the next.
  absl::Status EndCue(Micros end) {
    if (thumbnails_ == 0) return absl::OkStatus();
    return AddToIndex(package::SpriteCue(sprites_, thumbnail_.size, thumbnails_ - 1,
                                         {std::exchange(cue_start_, end), end}));
  }

  plan::Rect PlaceOf(int64_t position) const {
    return package::PlaceOnSheet(sprites_, thumbnail_.size, position);
  }

  absl::Status AddToIndex(const std::string& text) {
    return index_->Write(std::exchange(index_bytes_, index_bytes_ + std::ssize(text)),
                         media::BytesOf(text));
  }

  // The last sheet has only the rows, or the columns of one row, that it needs.
  absl::StatusOr<stage::Frame> DrawSheet() {
    const plan::Rect last = PlaceOf(std::ssize(waiting_) - 1);
    const plan::Size size{last.y > 0 ? sprites_.columns * last.width : last.x + last.width,
                          last.y + last.height};
    ASSIGN_OR_RETURN(stage::Frame sheet, pool_.Allocate(AV_PIX_FMT_YUV420P, size));
    const stage::Picture& whole = sheet.picture();
    for (int plane = 0; plane < whole.PlaneCount(); ++plane) {
      std::memset(whole.Pointers()[plane], plane == 0 ? 0 : 128,
                  size_t{1} * whole.pitch[plane] * whole.Rows(plane));
    }
    for (int position = 0; position < std::ssize(waiting_); ++position) {
      const stage::Picture tile = whole.Cropped(PlaceOf(position));
      const uint8_t* from = waiting_[position]->data;
      for (int plane = 0; plane < tile.PlaneCount(); ++plane) {
        const int row = tile.RowBytes(plane);
        av_image_copy_plane(tile.Pointers()[plane], tile.pitch[plane], from, row, row,
                            tile.Rows(plane));
        from += ptrdiff_t{row} * tile.Rows(plane);
      }
    }
    waiting_.clear();
    return sheet;
  }

  absl::Status WriteSheet() {
    ASSIGN_OR_RETURN(const stage::Frame sheet, DrawSheet());
    plan::EncoderSettings settings = thumbnail_;
    settings.codec = plan::VideoCodec::kJpeg;
    settings.size = sheet.picture().size;
    settings.time_base = {1, 1};
    ASSIGN_OR_RETURN(const std::unique_ptr<stage::Encoder> encoder,
                     software::OpenStillEncoder(settings, 1));
    ASSIGN_OR_RETURN(const std::unique_ptr<media::ByteSink> file,
                     destination_.Create(sheet_names_.Name(++sheets_)));
    const media::PacketSink write = [&](media::PacketPtr jpeg) {
      sheet_bytes_ += jpeg->size;
      return file->Write(0, media::BytesOf(*jpeg));
    };
    RETURN_IF_ERROR(encoder->Encode(sheet, {}, write));
    return encoder->Flush(write);
  }

  const plan::Plan& plan_;
  const plan::SpritePlan& sprites_;
  media::Destination& destination_;
  const plan::EncoderSettings& thumbnail_;
  NamePattern sheet_names_;
  std::unique_ptr<media::ByteSink> index_;
  int64_t thumbnails_ = 0;
  // Of the latest thumbnail, whose cue is not yet in the index.
  Micros cue_start_{0};
  Micros last_end_{0};
  // Those of the next sheet.
  std::vector<media::PacketPtr> waiting_;
  software::HostFramePool pool_;
  int64_t sheets_;
  int64_t index_bytes_ = 0;
  int64_t sheet_bytes_ = 0;
};

}  // namespace

std::unique_ptr<media::OutputWriter> MakeSpriteWriter(const plan::Plan& plan,
                                                      const plan::SpritePlan& sprites,
                                                      media::Destination& destination) {
  return std::make_unique<SpriteWriter>(plan, sprites, destination);
}

}  // namespace transcoded::pipeline
