#include "server/daemon/queue/admission.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/errors.h"
#include "base/spec_revision.h"
#include "server/daemon/fleet/fleet.h"
#include "server/daemon/queue/needs.h"

namespace transcoded::queue {
namespace {

// An input that takes longer to open is on a slow server, and should not hold up the queue.
constexpr Seconds kSlowToOpen = 1;
constexpr int kSlowJobsPerDevice = 8;

// By this age, a node with room would have taken the job.
constexpr store::Millis kPassedOver(2000);

// The input has not been seen yet, so the scheduler is asked about ten seconds of 1080p.
schedule::Work TypicalWork(const Needs& needs) {
  const schedule::VideoStage stream{.codec = "h264", .width = 1920, .height = 1080, .frames = 300};
  schedule::Work work{.decode = stream, .duration = 10};
  for (const std::string& codec : needs.codecs) {
    schedule::VideoStage& encode = work.encodes.emplace_back(stream);
    encode.codec = codec;
    if (needs.nvenc_codecs.contains(codec)) encode.named = schedule::EncoderKind::kNvenc;
    if (!needs.cuda_codecs.contains(codec)) {
      encode.cuda_reason = "the preset is taken to be the default";
    } else {
      // Beside any rendition that names NVENC.
      (encode.named ? work.encodes.emplace_back(stream) : encode).named =
          schedule::EncoderKind::kCuda;
    }
  }
  if (needs.cuda_codecs.contains("mjpeg")) {
    schedule::VideoStage& stills = work.encodes.emplace_back(stream);
    stills.codec = "mjpeg";
    stills.named = schedule::EncoderKind::kCuda;
  }
  return work;
}

}  // namespace

Admission::Admission(fleet::Fleet& fleet, const QueueOptions& options, bool alone,
                     std::vector<ClaimedJob> claimed)
    : fleet_(fleet),
      options_(options),
      alone_(alone),
      claimed_(std::move(claimed)),
      stalled_(fleet.StalledJobs()),
      encoders_(options.software_codecs) {
  for (const transcode::v1::Device& device : fleet.ListDevices()) {
    if (device.state() != transcode::v1::Device::READY) continue;
    ++devices_;
    for (const auto& format : device.capabilities().encoders()) encoders_.push_back(format.codec());
  }
}

// The scheduler does not know of a job until it is open, so only a few are opened at a time.
bool Admission::IsFull() const {
  const auto is_opening = [this](const ClaimedJob& job) { return IsOpening(job); };
  return std::ssize(claimed_) >= options_.max_running ||
         std::ranges::count_if(claimed_, is_opening) >= devices_;
}

bool Admission::IsOpening(const ClaimedJob& job) const {
  return job.stage == ClaimedJob::Stage::kOpening && !IsSlow(job);
}

bool Admission::IsSlow(const ClaimedJob& job) const {
  return (job.stage == ClaimedJob::Stage::kOpening && job.age >= kSlowToOpen) ||
         stalled_.contains(job.id);
}

int Admission::CountSlow(const store::LaneHead& lane) const {
  return std::ranges::count_if(
      claimed_, [&](const ClaimedJob& job) { return job.lane.lane == lane.lane && IsSlow(job); });
}

// Slow inputs stop only their own lane. However many hosts an owner names, half of the node's
// places stay for other jobs.
bool Admission::HasTooManySlow(const store::LaneHead& lane, const Needs& needs) const {
  const auto is_owners = [&](const ClaimedJob& job) {
    return job.lane.owner == lane.owner && IsSlow(job);
  };
  return CountSlow(lane) >= kSlowJobsPerDevice * devices_ ||
         (!needs.source.empty() &&
          2 * std::ranges::count_if(claimed_, is_owners) >= options_.max_running);
}

bool Admission::Encodes(const std::string& codec) const {
  return std::count(options_.codecs.begin(), options_.codecs.end(), codec) > 0 &&
         std::count(encoders_.begin(), encoders_.end(), codec) > 0;
}

void Admission::Sort(std::vector<store::LaneHead>& lanes, const schedule::RoundRobin& turns) const {
  std::ranges::stable_sort(lanes, {}, [&](const store::LaneHead& lane) {
    return std::tuple(-lane.priority, turns.LastOf(lane.owner), CountSlow(lane) > 0);
  });
}

bool Admission::Admits(const store::LaneHead& lane) const {
  const Needs needs = Needs::FromText(lane.needs);
  if (needs.spec_revision > kSpecRevision || HasTooManySlow(lane, needs)) return false;
  for (const ClaimedJob& job : claimed_) {
    // Apart, the one that kills nodes cannot take the innocent ones with it.
    if (job.lane.suspect && lane.suspect) return false;
    // Another owner's job may be waiting only because that owner has too many stalled tasks.
    const bool comparable =
        job.lane.needs == lane.needs && (needs.source.empty() || job.lane.owner == lane.owner);
    if (job.stage == ClaimedJob::Stage::kWaiting && comparable && !IsSlow(job) &&
        job.lane.priority >= lane.priority) {
      return false;
    }
  }
  const auto device = fleet_.FindDevice(needs.device);
  const auto decode_device = fleet_.FindDevice(needs.decode_device);
  if (!device.ok() || !decode_device.ok() ||
      !std::all_of(needs.codecs.begin(), needs.codecs.end(),
                   [this](const std::string& codec) { return Encodes(codec); })) {
    return false;
  }
  const absl::StatusOr<std::optional<fleet::ExplainedPlacement>> placed =
      fleet_.Preview({.work = TypicalWork(needs), .device = *device, .priority = lane.priority});
  // With no other node to take it, a job that can never run here had better start, and say why.
  if (Is(placed.status(), kInvalidSpec)) return alone_;
  if (!placed.ok() || !*placed) return false;
  return !(*placed)->placement.must_wait || MayWaitHere(lane);
}

// A job has to be in the scheduler's queue to get ahead of less urgent parts, or to get a turn
// among other clients' parts and the calls that are not durable.
bool Admission::MayWaitHere(const store::LaneHead& lane) const {
  const auto is_less_urgent = [&](const ClaimedJob& job) {
    return job.lane.priority < lane.priority;
  };
  const auto is_opening = [this](const ClaimedJob& job) { return IsOpening(job); };
  if (lane.age < kPassedOver || std::any_of(claimed_.begin(), claimed_.end(), is_opening)) {
    return false;
  }
  const auto goes_first = [&](const ClaimedJob& job) {
    return !IsSlow(job) && (job.lane.owner == lane.owner || job.lane.priority > lane.priority);
  };
  return std::ranges::none_of(claimed_, goes_first) ||
         std::ranges::any_of(claimed_, is_less_urgent);
}

}  // namespace transcoded::queue
