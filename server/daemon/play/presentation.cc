#include "server/daemon/play/presentation.h"

#include <fcntl.h>

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "server/common/remote/encoding.h"
#include "server/common/system/log.h"
#include "server/daemon/fleet/translate.h"
#include "server/daemon/jobs/request.h"
#include "server/daemon/jobs/task.h"
#include "server/daemon/storage/files.h"

namespace transcoded::play {
namespace {

// No URL leads to a hidden name.
constexpr char kOutlineName[] = ".outline";

// The inputs are opened for every request.
constexpr auto kNoDownload = jobs::FileInput::Unranged::kRefused;

// A client's priorities end at 100.
constexpr int kAheadPriority = 101;
constexpr int kAwaitedPriority = 102;

schedule::Demand CpuDemand(schedule::Work work, int priority) {
  return {.work = std::move(work),
          .device = schedule::kCpuDevice,
          .priority = priority,
          .role = schedule::TaskRole::kSegment,
          .threads = 1};
}

absl::StatusOr<std::string> CacheKeyOf(Grant grant) {
  grant.clear_client();
  grant.clear_expire_time();
  return remote::Sha256Of(StableBytesOf(grant));
}

}  // namespace

Presentation::Presentation(const jobs::Services& services, FileCache& cache, Grant grant,
                           play::Interruption interruption, std::shared_ptr<system::Waker> waker)
    : services_(services),
      cache_(cache),
      grant_(std::move(grant)),
      interruption_(std::move(interruption)),
      call_(*this, std::move(waker), services.limits.client_timeout, grant_.client()),
      input_(services, kNoDownload) {}

absl::StatusOr<std::unique_ptr<Presentation>> Presentation::Open(const jobs::Services& services,
                                                                 FileCache& cache, Grant grant,
                                                                 play::Interruption interruption) {
  ASSIGN_OR_RETURN(std::shared_ptr<system::Waker> waker, system::Waker::Create());
  std::unique_ptr<Presentation> presentation(new Presentation(
      services, cache, std::move(grant), std::move(interruption), std::move(waker)));
  RETURN_IF_ERROR(presentation->OpenInputs());
  RETURN_IF_ERROR(presentation->ReadOutline());
  return presentation;
}

// Work goes on for another viewer when the one who began it has left.
absl::Status Presentation::Interruption() const {
  const absl::Status status = interruption_();
  return Is(status, kCancelled) && cache_.IsAwaited(making_) ? absl::OkStatus() : status;
}

absl::Status Presentation::OpenInputs() {
  RETURN_IF_ERROR(input_.Open(grant_.start(), call_));
  RETURN_IF_ERROR(further_inputs_.Open(services_, grant_.start(), call_, kNoDownload));
  const std::string version = further_inputs_.VersionWith(input_.Version());
  if (version.empty()) {
    return Error(
        kBadInput,
        "an input's server sends no ETag or Last-Modified, so a change would go unnoticed");
  }
  if (!grant_.version().empty() && grant_.version() != version)
    return Error(kInputChanged, "an input has changed since the URL was given out");
  grant_.set_version(version);
  ASSIGN_OR_RETURN(key_, CacheKeyOf(grant_));
  return absl::OkStatus();
}

absl::Status Presentation::ReadOutline() {
  ASSIGN_OR_RETURN(const UniqueFd file, OpenListing(kOutlineName));
  if (listed_.ParseFromFileDescriptor(file.get()) && listed_.results_size() == 1)
    return absl::OkStatus();
  return Error(kInternal, "a presentation's outline cannot be read");
}

absl::StatusOr<UniqueFd> Presentation::OpenListing(const std::string& name) {
  return cache_.Open(key_, name, std::bind_front(&Presentation::MakeListings, this), interruption_);
}

absl::StatusOr<UniqueFd> Presentation::OpenExcerpt(const wire::Excerpt& excerpt) {
  return cache_.Open(KeyOf(excerpt), excerpt.file_name(),
                     std::bind_front(&Presentation::MakeExcerpt, this, excerpt, Urgency::kAwaited),
                     interruption_);
}

absl::Status Presentation::Prepare(const wire::Excerpt& excerpt) {
  return cache_.Prepare(
      KeyOf(excerpt), std::bind_front(&Presentation::MakeExcerpt, this, excerpt, Urgency::kAhead));
}

absl::Status Presentation::MakeListings(const FileCache::NewFolder& new_folder) {
  wire::RunTask run;
  run.set_listings(true);
  UniqueFd folder;
  const auto kept_folder = [&]() -> absl::StatusOr<UniqueFd> {
    ASSIGN_OR_RETURN(folder, new_folder());
    return storage::Duplicate(folder.get());
  };
  ASSIGN_OR_RETURN(
      const wire::TaskResult listed,
      Run(std::move(run), CpuDemand({.duration = 1}, kAwaitedPriority), key_, kept_folder));
  const UniqueFd file(
      openat(folder.get(), kOutlineName, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (file.valid() && listed.SerializeToFileDescriptor(file.get())) return absl::OkStatus();
  return SystemError(kOutputFailed, "cannot write in the daemon's spool");
}

absl::StatusOr<schedule::Demand> Presentation::DemandOf(const wire::Excerpt& excerpt,
                                                        Urgency urgency) const {
  constexpr double kShortestWork = 0.1;
  const wire::Outline::Stream& stream = outline().streams(excerpt.stream());
  schedule::Demand demand{
      .work = fleet::ToWork(stream.work(), /*live=*/false),
      .priority = urgency == Urgency::kAwaited ? kAwaitedPriority : kAheadPriority};
  schedule::Work& work = demand.work;
  const Seconds length =
      std::max(static_cast<double>(excerpt.end_us() - excerpt.begin_us()) / 1e6, kShortestWork);
  const double share = length / std::exchange(work.duration, length);
  work.decode.frames *= share;
  for (schedule::VideoStage& stage : work.encodes) stage.frames *= share;
  if (work.encodes.empty()) return CpuDemand(work, demand.priority);
  // A sheet of thumbnails takes seconds, and nothing stalls for want of it.
  demand.role = stream.continuous() ? schedule::TaskRole::kSegment : schedule::TaskRole::kWhole;
  if (!stream.continuous()) demand.priority = kAheadPriority;
  ASSIGN_OR_RETURN(demand.device, services_.fleet.FindDevice(grant_.start().device()));
  return demand;
}

absl::Status Presentation::MakeExcerpt(const wire::Excerpt& excerpt, Urgency urgency,
                                       const FileCache::NewFolder& new_folder) {
  wire::RunTask run;
  *run.mutable_excerpt() = excerpt;
  ASSIGN_OR_RETURN(schedule::Demand demand, DemandOf(excerpt, urgency));
  ASSIGN_OR_RETURN(const wire::TaskResult made,
                   Run(std::move(run), std::move(demand), KeyOf(excerpt), new_folder));
  // Nobody else will hear of them.
  for (const jobs::v1::TranscodeResult& result : made.results()) {
    if (result.warnings().empty()) continue;
    const jobs::v1::TranscodeStart start = jobs::Redacted(grant_.start());
    Log(LogLevel::kInfo, excerpt.file_name(), " of ", start.input_path(), start.input_url(), ": ",
        absl::StrJoin(result.notes(), "; "));
  }
  return absl::OkStatus();
}

absl::StatusOr<wire::TaskResult> Presentation::Run(wire::RunTask run, schedule::Demand demand,
                                                   const std::string& key,
                                                   const FileCache::NewFolder& new_folder) {
  making_ = key;
  const absl::Cleanup done = [this] { making_.clear(); };
  wire::OutputRequest& output = *run.add_outputs();
  *output.mutable_spec() = grant_.start().spec();
  output.set_name(kPlaylistName);
  wire::Command command;
  *command.mutable_run_task() = std::move(run);
  demand.client = grant_.client();
  demand.remote_input = input_.fd() < 0;
  const auto prepare = [&]() -> absl::StatusOr<control::TaskFiles> {
    ASSIGN_OR_RETURN(control::TaskFiles files, input_.ForTask());
    RETURN_IF_ERROR(further_inputs_.AddTo(files));
    ASSIGN_OR_RETURN(files[control::OutputFolderName(0)], new_folder());
    return files;
  };
  jobs::Task task(services_.fleet, call_.waker(), std::move(command), std::move(demand), prepare,
                  jobs::UrlRenewer(services_, call_, grant_.start().input_url()),
                  services_.limits.capacity_timeout);
  const absl::Status ran = jobs::RunToEnd(task, call_);
  // That explains any other failure, too.
  RETURN_IF_ERROR(input_.CheckUnchanged());
  RETURN_IF_ERROR(further_inputs_.CheckUnchanged());
  RETURN_IF_ERROR(ran);
  return task.done().result();
}

}  // namespace transcoded::play
