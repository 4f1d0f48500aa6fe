#include "codec/h264/lookahead.h"

#include <algorithm>

#include "codec/h264/kernels/coarse_search.h"
#include "codec/h264/kernels/estimate.h"
#include "codec/h264/kernels/prepare.h"
#include "codec/h264/kernels/propagate.h"
#include "codec/h264/launch.h"

namespace transcoded::h264 {
namespace {

using Kind = nvidia::GpuBuffer::Kind;

// A frame begins a scene if the one before leaves this share of its cost, and that is a leap.
constexpr double kCutShare = 0.75;
constexpr double kCutLeap = 0.2;
// The more each frame differs from the last, the less it pays to predict from further away. So the
// shares of a group add up to no more than this.
constexpr double kMostGroupShare = 2.6;
// A cut that comes sooner after a keyframe gets a P-frame, which may be all intra.
constexpr int kLeastKeyframeDistance = 12;

double InterShare(const Picture& picture) {
  return 1.0 * picture.costs.inter / picture.costs.intra;
}

EstimateJob JobFor(const Picture& picture) {
  EstimateJob job{.picture = picture.source};
  for (const PicturePtr& reference : picture.references) {
    job.references[job.reference_count++] = reference->source;
  }
  return job;
}

}  // namespace

Lookahead::Lookahead(nvidia::GpuQueue& gpu_queue, const plan::EncoderSettings& settings,
                     const StreamFormat& format)
    : gpu_queue_(gpu_queue), settings_(settings), format_(format) {}

// The costs may still be on their way to pinned memory.
Lookahead::~Lookahead() { gpu_queue_.WaitForAll().IgnoreError(); }

absl::Status Lookahead::Open() {
  ASSIGN_OR_RETURN(device_costs_,
                   gpu_queue_.Allocate(Kind::kDevice, kBatch * sizeof(PictureCosts)));
  ASSIGN_OR_RETURN(host_costs_, gpu_queue_.Allocate(Kind::kPinned, kBatch * sizeof(PictureCosts)));
  ASSIGN_OR_RETURN(scan_done_, gpu_queue_.NewEvent());
  return absl::OkStatus();
}

absl::Status Lookahead::Add(const stage::Frame& frame, stage::Encoder::Timing timing) {
  const auto picture = std::make_shared<Picture>(Picture{.pts = timing.pts,
                                                         .forced_keyframe = timing.keyframe,
                                                         .source = {nullptr, format_.grid},
                                                         .number = frames_++});
  ASSIGN_OR_RETURN(picture->source_memory,
                   gpu_queue_.Allocate(Kind::kDevice, picture->source.bytes()));
  picture->source.base = BaseOf(picture->source_memory);
  const stage::Picture& input = frame.picture();
  const PrepareJob job{
      .luma = reinterpret_cast<const uint8_t*>(input.address[0]),
      .chroma = reinterpret_cast<const uint8_t*>(input.address[1]),
      .pitch = input.pitch[0],
      .width = input.size.width,
      .height = input.size.height,
      .adaptive_quantisation = !settings_.tuning.qp && settings_.tuning.spatial_aq != false,
      .picture = picture->source};
  RETURN_IF_ERROR(Launch<Prepare>(gpu_queue_, format_.grid, {&job, 1}));
  unscanned_.push_back(picture);
  // A file's scans are read a batch late, when they have long been done.
  if (!settings_.low_latency && unscanned_.size() < kBatch) return absl::OkStatus();
  RETURN_IF_ERROR(StartScan());
  if (settings_.low_latency) RETURN_IF_ERROR(FinishScan());
  return FormGroups();
}

absl::Status Lookahead::End() {
  ended_ = true;
  RETURN_IF_ERROR(StartScan());
  RETURN_IF_ERROR(FinishScan());
  return FormGroups();
}

absl::Status Lookahead::StartScan() {
  RETURN_IF_ERROR(FinishScan());
  if (unscanned_.empty()) return absl::OkStatus();
  scanning_ = std::exchange(unscanned_, {});
  std::vector<EstimateJob> jobs;
  const Picture* previous = last_scanned_.get();
  for (const PicturePtr& picture : scanning_) {
    jobs.push_back({.picture = picture->source,
                    .reference_count = previous != nullptr ? 1 : 0,
                    .references = {previous != nullptr ? previous->source : SourcePicture{}},
                    .costs = reinterpret_cast<PictureCosts*>(BaseOf(device_costs_)) + jobs.size()});
    previous = picture.get();
  }
  RETURN_IF_ERROR(Launch<CoarseSearch>(gpu_queue_, format_.grid, jobs));
  RETURN_IF_ERROR(Launch<Scan>(gpu_queue_, format_.grid, jobs));
  RETURN_IF_ERROR(gpu_queue_.Download(device_costs_->address(), BaseOf(host_costs_),
                                      jobs.size() * sizeof(PictureCosts)));
  return gpu_queue_.Mark(scan_done_);
}

absl::Status Lookahead::FinishScan() {
  if (scanning_.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(gpu_queue_.Wait(scan_done_));
  const auto* costs = reinterpret_cast<const PictureCosts*>(BaseOf(host_costs_));
  for (const PicturePtr& picture : std::exchange(scanning_, {})) {
    picture->costs = *costs++;
    if (picture->costs.intra == 0 || picture->costs.inter > picture->costs.intra) {
      return Error(kDeviceError, "the CUDA encoder's lookahead gave impossible costs");
    }
    const double share = InterShare(*picture);
    picture->scene_cut = share > kCutShare && share > last_inter_share_ + kCutLeap;
    last_inter_share_ = share;
    last_scanned_ = picture;
    scanned_.push_back(picture);
  }
  return absl::OkStatus();
}

bool Lookahead::IsKeyframe(const Picture& picture) const {
  if (picture.number == 0 || picture.forced_keyframe) return true;
  const int64_t distance = picture.number - last_keyframe_;
  return !settings_.fixed_gop && (distance >= settings_.gop_frames ||
                                  (picture.scene_cut && distance >= kLeastKeyframeDistance));
}

size_t Lookahead::NextGroupSize() const {
  double unpredictable = 0;
  for (size_t i = 0; i < scanned_.size(); ++i) {
    const Picture& picture = *scanned_[i];
    // No B-frame lies across a cut.
    if (IsKeyframe(picture) || picture.scene_cut) return std::max<size_t>(i, 1);
    unpredictable += InterShare(picture);
    if (i > 0 && unpredictable > kMostGroupShare) return i;
    if (std::cmp_equal(i, format_.b_frames)) return i + 1;
  }
  return ended_ ? scanned_.size() : 0;
}

absl::Status Lookahead::FormGroups() {
  while (const size_t size = NextGroupSize()) {
    const std::vector<PicturePtr> shown(scanned_.begin(), scanned_.begin() + size);
    scanned_.erase(scanned_.begin(), scanned_.begin() + size);
    groups_.push_back(Arrange(shown));
    RETURN_IF_ERROR(Analyse(groups_.back()));
  }
  return absl::OkStatus();
}

Lookahead::Group Lookahead::Arrange(const std::vector<PicturePtr>& shown) {
  Group group;
  const auto add = [&](const PicturePtr& picture, PictureKind kind,
                       std::vector<PicturePtr> references) {
    picture->kind = kind;
    picture->references = std::move(references);
    picture->complexity = picture->costs.inter;
    group.push_back(picture);
  };
  const PicturePtr& anchor = shown.back();
  const PicturePtr earlier = std::exchange(last_anchor_, anchor);
  if (IsKeyframe(*anchor)) {
    add(anchor, PictureKind::kIdr, {});
    anchor->complexity = anchor->costs.intra;
    last_keyframe_ = anchor->number;
    return group;
  }
  add(anchor, PictureKind::kP, {earlier});
  const size_t b_frames = shown.size() - 1;
  for (size_t i = 0; i < b_frames; ++i) anchor->complexity += shown[i]->costs.inter / 2.0;
  anchor->complexity = std::min<double>(anchor->complexity, anchor->costs.intra);

  const size_t middle = b_frames / 2;
  const bool pyramid = format_.pyramid && b_frames > 1;
  if (pyramid) add(shown[middle], PictureKind::kReferenceB, {earlier, anchor});
  for (size_t i = 0; i < b_frames; ++i) {
    if (pyramid && i == middle) continue;
    add(shown[i], PictureKind::kB,
        {pyramid && i > middle ? shown[middle] : earlier,
         pyramid && i < middle ? shown[middle] : anchor});
  }
  return group;
}

absl::Status Lookahead::Analyse(const Group& group) {
  std::vector<EstimateJob> jobs;
  for (const PicturePtr& picture : group) jobs.push_back(JobFor(*picture));
  // The scan has left the coarse vectors of a lone P-frame.
  if (group.size() > 1) RETURN_IF_ERROR(Launch<CoarseSearch>(gpu_queue_, format_.grid, jobs));
  RETURN_IF_ERROR(Launch<Estimate>(gpu_queue_, format_.grid, jobs));
  if (format_.lookahead == 0 || group.size() == 1) return absl::OkStatus();
  // A reference passes on what the others have given it, so it goes after them.
  const size_t references = group[1]->is_reference() ? 1 : 0;
  const std::span<const EstimateJob> b_frames = std::span(jobs).subspan(1);
  RETURN_IF_ERROR(Launch<Propagate>(gpu_queue_, format_.grid, b_frames.subspan(references)));
  return Launch<Propagate>(gpu_queue_, format_.grid, b_frames.first(references));
}

absl::StatusOr<Lookahead::Group> Lookahead::Take() {
  if (groups_.empty()) return Group{};
  const auto ahead = [&](size_t group) {
    return groups_[group][0]->number - groups_[0][0]->number;
  };
  if (!ended_ && ahead(groups_.size() - 1) < format_.lookahead) return Group{};
  size_t last = 0;
  while (last + 1 < groups_.size() && ahead(last) < format_.lookahead &&
         groups_[last + 1][0]->kind == PictureKind::kP) {
    ++last;
  }
  for (; last > 0; --last) {
    const EstimateJob job = JobFor(*groups_[last][0]);
    RETURN_IF_ERROR(Launch<Propagate>(gpu_queue_, format_.grid, {&job, 1}));
  }
  Group group = std::move(groups_.front());
  groups_.pop_front();
  return group;
}

}  // namespace transcoded::h264
