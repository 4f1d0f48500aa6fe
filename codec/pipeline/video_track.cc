#include "codec/pipeline/video_track.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "codec/chain/picture_chain.h"
#include "codec/pipeline/frame_counter.h"
#include "codec/pipeline/packet_thinner.h"

namespace transcoded::pipeline {
namespace {

struct VideoOutput {
  OutputContext context;
  const plan::VideoPlan& video;
};

chain::Selection SelectionOf(const VideoOutput& output, const PartRange* range) {
  const plan::Plan& plan = output.context.plan;
  const plan::VideoPlan& video = output.video;
  chain::Selection selection{.time_base = video.time_base, .rate = video.constant_rate};
  if (plan.end) selection.end = ToTicks(*plan.end, video.time_base);
  // Stills are numbered from the first instant, even where the video starts later than the audio.
  if (plan.IsImages()) selection.begin = 0;
  if (range == nullptr) return selection;
  if (range->begin)
    selection.begin = av_rescale_q(*range->begin, range->time_base, video.time_base);
  if (range->end) selection.end = av_rescale_q(*range->end, range->time_base, video.time_base);
  return selection;
}

// Feeds a file's video to the picture chain, as its clock, and accounts for what comes out.
class VideoTrack final : public Track, private chain::FrameClock {
 public:
  VideoTrack(std::vector<VideoOutput> outputs, const PartRange* range)
      : outputs_(std::move(outputs)),
        context_(outputs_.front().context),
        video_(outputs_.front().video),
        stream_(context_.demuxer.stream(video_.source.track)),
        clock_(context_.timeline, video_.decoded_time_base,
               av_rescale_q(1, av_inv_q(video_.source.frame_rate), video_.decoded_time_base)),
        codec_(stream_.codecpar->codec_id),
        counter_(codec_),
        may_be_empty_(range != nullptr && range->begin) {
    if (range != nullptr) guard_.emplace(*range, context_.plan, video_);
  }

  absl::Status Open(const chain::StagePlacement& placement, const PartRange* range) {
    std::vector<const plan::RenditionPlan*> renditions;
    for (const VideoOutput& output : outputs_) {
      for (const plan::VariantPlan& variant : output.context.plan.variants) {
        if (variant.rendition) renditions.push_back(&*variant.rendition);
      }
    }
    ASSIGN_OR_RETURN(stages_, chain::StageFactory::Create({video_, std::move(renditions),
                                                           /*live=*/false, context_.limits,
                                                           placement, context_.tracker, notes_}));
    chain::FrameClock& clock = *this;
    chain_ = std::make_unique<chain::PictureChain>(video_, video_.decoded_time_base, *stages_,
                                                   clock, keep_all_);
    RETURN_IF_ERROR(chain_->OpenDecoder(stream_));
    for (const VideoOutput& output : outputs_) RETURN_IF_ERROR(AddOutput(output, range));

    const bool can_skip_frames =
        std::ranges::all_of(outputs_, [](const auto& one) { return one.video.can_skip_frames; });
    // Deinterlacing needs each frame's neighbours.
    if (guard_ && can_skip_frames && stream_.codecpar->field_order <= AV_FIELD_PROGRESSIVE) {
      ASSIGN_OR_RETURN(auto filter, media::ElementaryStreamFilter::Create(*stream_.codecpar));
      const auto is_needed = [this, &guard = *guard_](int64_t from, int64_t until) {
        return chain_->NeedsFrameShown(guard.TimeOf(from), guard.TimeOf(until));
      };
      thinner_.emplace(codec_, std::move(filter), is_needed,
                       [this](const AVPacket& packet) { return Decode(packet); });
    }
    return absl::OkStatus();
  }

  absl::Status Process(AVPacket& packet) override {
    if (guard_) RETURN_IF_ERROR(guard_->AdmitPacket(packet));
    if (IsComplete()) return absl::OkStatus();
    if (const AVStream& carrier = context_.demuxer.CarrierOf(packet);
        carrier.codecpar->codec_id != codec_) {
      RETURN_IF_ERROR(ChangeDecoder(carrier));
    }
    return thinner_ ? thinner_->Push(packet) : Decode(packet);
  }

  bool IsComplete() const override {
    return chain_->IsComplete() || (guard_ && guard_->IsComplete());
  }

  absl::Status Finish() override {
    if (thinner_) RETURN_IF_ERROR(thinner_->Flush());
    RETURN_IF_ERROR(DrainDecoder());
    RETURN_IF_ERROR(chain_->Flush());
    // At a constant rate, the last frame can come long before the next part's keyframe is read.
    const bool ended_early =
        chain_->IsComplete() && std::ranges::all_of(outputs_, [](const auto& one) {
          return one.video.constant_rate.has_value();
        });
    if (guard_ && !ended_early) RETURN_IF_ERROR(guard_->Finish(!thinner_));
    if (damaged_pictures_ > 0) {
      notes_.Warn(plan::Warning::kInputDamaged,
                  absl::StrFormat("the video is damaged: %d pictures are flawed or missing",
                                  damaged_pictures_));
    }
    for (const VideoOutput& output : outputs_) {
      Report& report = output.context.output.report();
      if (report.frames == 0 && !may_be_empty_) return NoFrame();
      report.decoder = absl::StrJoin(decoder_names_, "+");
      report.converter = stages_->converter_name();
      output.context.notes.AddAll(notes_);
    }
    return absl::OkStatus();
  }

 private:
  absl::Status AddOutput(const VideoOutput& wanted, const PartRange* range) {
    TaskOutput& output = wanted.context.output;
    const plan::VideoPlan& video = wanted.video;
    chain::PictureChain::Branch& branch =
        chain_->AddOutput(video, SelectionOf(wanted, range), [&output] { output.CountFrame(); });
    for (size_t variant = 0; variant < output.plan().variants.size(); ++variant) {
      const std::optional<plan::RenditionPlan>& plan = output.plan().variants[variant].rendition;
      if (!plan) continue;
      // The video is a variant's first track.
      ASSIGN_OR_RETURN(
          const chain::Rendition* rendition,
          branch.AddRendition(*plan, wanted.context.notes,
                              std::bind_front(&TaskOutput::Write, &output, variant, 0)));
      const stage::Encoder& encoder = rendition->encoder();
      output.AddTrack(variant, {&encoder.parameters(), video.time_base, &stream_, video.frame_rate,
                                plan->hdr, encoder.name()});
    }
    return absl::OkStatus();
  }

  absl::Status Decode(const AVPacket& packet) {
    counter_.AddPacket(packet);
    return chain_->Decode(&packet);
  }

  absl::Status DrainDecoder() {
    RETURN_IF_ERROR(chain_->Decode(nullptr));
    const stage::Decoder& decoder = chain_->decoder();
    // A thinned video lacks references on purpose.
    damaged_pictures_ +=
        std::max(decoder.damaged_packets(), thinner_ ? 0 : counter_.missing_frames());
    if (std::ranges::count(decoder_names_, decoder.name()) == 0) {
      decoder_names_.push_back(decoder.name());
    }
    return absl::OkStatus();
  }

  // A broadcast can change its codec along with its table.
  absl::Status ChangeDecoder(const AVStream& carrier) {
    RETURN_IF_ERROR(DrainDecoder());
    codec_ = carrier.codecpar->codec_id;
    counter_ = FrameCounter(codec_);
    if (const char* name = avcodec_get_name(codec_); name != video_.source.codec) {
      notes_.Add(absl::StrCat("partly decoded in software: the video changes its codec to ", name));
    }
    return chain_->OpenDecoder(carrier);
  }

  absl::StatusOr<bool> Stamp(stage::FrameInfo& info) override {
    counter_.AddFrame(info);
    if (chain_->IsComplete()) return false;
    any_picture_ = true;
    const auto rescale = [&](int64_t stamp) {
      return media::RescaleStamp(stamp, stream_.time_base, video_.decoded_time_base);
    };
    if (guard_) {
      const bool interlaced = info.interlaced || video_.source.container_says_top_field_first;
      if (info.pts == AV_NOPTS_VALUE || (thinner_ && interlaced)) {
        return Error(kCannotSplit, "the video's frames cannot be taken one by one");
      }
      info.pts = guard_->TimeOf(info.pts);
      RETURN_IF_ERROR(guard_->AdmitFrame(info.pts, info.damaged));
    } else {
      info.pts = clock_.PlaceInOrder(rescale(info.pts));
    }
    info.duration = clock_.CredibleDuration(
        info.pts, video_.source.has_timestamps ? rescale(info.duration) : 0);
    return true;
  }

  absl::Status NoFrame() const {
    if (guard_) return Error(kCannotSplit, "the first part is empty");
    if (any_picture_ || context_.plan.start_offset > Micros(0)) {
      return Error(kInvalidSpec, "the video has no frame within the chosen start and duration");
    }
    return Error(kBadInput, "no picture of the video can be decoded");
  }

  std::vector<VideoOutput> outputs_;
  // The first output's, for what all of them share.
  const OutputContext& context_;
  const plan::VideoPlan& video_;
  const AVStream& stream_;
  media::TrackClock clock_;
  // Set for a part, and then used in place of the clock.
  std::optional<PartGuard> guard_;
  // What concerns every output.
  plan::Notes notes_;
  chain::DropPolicy keep_all_;
  std::unique_ptr<chain::StageFactory> stages_;
  std::unique_ptr<chain::PictureChain> chain_;
  std::optional<PacketThinner> thinner_;
  // These two change with the decoder.
  AVCodecID codec_;
  FrameCounter counter_;
  // Of the decoders that have been drained.
  std::vector<std::string> decoder_names_;
  int64_t damaged_pictures_ = 0;
  bool may_be_empty_;
  bool any_picture_ = false;
};

}  // namespace

absl::Status OpenDecodedVideo(std::span<const OutputContext> outputs,
                              const chain::StagePlacement& placement, const PartRange* range,
                              Tracks& tracks) {
  std::vector<VideoOutput> decoded;
  for (const OutputContext& context : outputs) {
    const std::optional<plan::VideoPlan>& video = context.plan.video;
    if (video && video->decoded) decoded.push_back({context, *video});
  }
  if (decoded.empty()) return absl::OkStatus();
  const int number = decoded.front().video.source.track;
  auto track = std::make_unique<VideoTrack>(std::move(decoded), range);
  RETURN_IF_ERROR(track->Open(placement, range));
  tracks.emplace(number, std::move(track));
  return absl::OkStatus();
}

}  // namespace transcoded::pipeline
