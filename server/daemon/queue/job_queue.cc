#include "server/daemon/queue/job_queue.h"

#include <google/protobuf/util/message_differencer.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "server/common/remote/webhook.h"
#include "server/common/system/log.h"
#include "server/daemon/jobs/call_threads.h"
#include "server/daemon/jobs/output_overlap.h"
#include "server/daemon/jobs/remote_publisher.h"
#include "server/daemon/queue/admission.h"
#include "server/daemon/queue/job_folders.h"
#include "server/daemon/queue/job_message.h"
#include "server/daemon/queue/job_request.h"
#include "server/daemon/queue/needs.h"
#include "server/daemon/storage/output_checks.h"
#include "server/daemon/store/job_store.h"

namespace transcoded::queue {
namespace {

using google::protobuf::util::MessageDifferencer;

// Clients take messages of up to 4 MiB.
constexpr size_t kMaxPageBytes = 3 << 20;

// After a job's end, its node removes its folders, which its next run is going to use again.
constexpr store::Millis kCleanUpTime = std::chrono::seconds(2);

// Progress is stored this often.
constexpr Seconds kWatchInterval = 1;

// Whether the text is short, and has only letters, digits and `others`.
bool IsWord(const std::string& text, absl::string_view others) {
  return text.size() <= 64 && std::all_of(text.begin(), text.end(), [&](char c) {
           return absl::ascii_isalnum(c) || absl::StrContains(others, c);
         });
}

absl::StatusOr<store::JobFilter> FilterFor(const jobs::Identity& client,
                                           const v1::ListJobsRequest& request) {
  ASSIGN_OR_RETURN(store::JobFilter filter, ToFilter(request));
  if (client.admin) return filter;
  if (filter.owner.value_or(client.name) != client.name) {
    return Error(kAdminOnly, "only an admin may list another client's jobs");
  }
  filter.owner = client.name;
  return filter;
}

std::string CancelledOutcome() { return ToOutcome(Error(kCancelled, "the job was cancelled")); }

}  // namespace

absl::StatusOr<v1::CreateJobResponse> JobQueue::Create(const jobs::Identity& client,
                                                       const v1::CreateJobRequest& request) {
  // This bounds the outputs, of which a large message could name a million.
  if (request.transcode().also_size() >= jobs::kMaxOutputs)
    return jobs::CheckStart(request.transcode());
  const std::vector<jobs::JobOutput> outputs = jobs::OutputsOf(request.transcode());
  ASSIGN_OR_RETURN(const store::NewJob job, ToNewJob(client.name, request, outputs));
  // A repeat is answered even if its input has gone since.
  ASSIGN_OR_RETURN(std::optional<store::JobRecord> record,
                   context_.store.FindByRequestId(job.owner, job.request_id));
  if (!record) {
    RETURN_IF_ERROR(CheckHere(request, outputs));
    ASSIGN_OR_RETURN(record, context_.store.Submit(job, context_.options.max_queued));
  }
  v1::CreateJobResponse response;
  ASSIGN_OR_RETURN(*response.mutable_job(), ToJobMessage(*record));
  response.set_existed(record->id != job.id);
  if (response.existed() && !MessageDifferencer::Equivalent(response.job().transcode(),
                                                            jobs::Redacted(request.transcode()))) {
    return Error(kRequestIdReused,
                 absl::StrCat("the request id '", job.request_id, "' belongs to job ", record->id,
                              ", which has other files or settings"));
  }
  return response;
}

absl::Status JobQueue::CheckHere(const v1::CreateJobRequest& request,
                                 const std::vector<jobs::JobOutput>& outputs) const {
  const jobs::Services& services = context_.services;
  const v1::TranscodeStart& start = request.transcode();
  RETURN_IF_ERROR(jobs::CheckStart(start));
  RETURN_IF_ERROR(jobs::CheckUrls(services, start, outputs));
  RETURN_IF_ERROR(CheckDevice(start.device()));
  RETURN_IF_ERROR(CheckDevice(start.decode_device()));
  if (!context_.store.shared()) {
    // With no other node to take it, the job would wait for ever.
    const Admission node(services.fleet, context_.options, /*alone=*/true, {});
    for (const std::string& codec : Needs::Of(start, outputs).codecs) {
      if (node.Encodes(codec)) continue;
      return Error(kInvalidSpec, absl::StrCat("the daemon has no ", codec,
                                              " encoder, or --job-codecs leaves it out"));
    }
  }
  if (!request.webhook_url().empty()) {
    RETURN_IF_ERROR(remote::CheckWebhookUrl(services.remote.network, request.webhook_url()));
    if (context_.webhook_secret.empty()) {
      return Error(kInvalidSpec, "with --database, webhooks need --webhook-secret-file");
    }
  }
  return CheckPaths(request, outputs);
}

absl::Status JobQueue::CheckDevice(const std::string& name) const {
  const bool may_be_elsewhere =
      context_.store.shared() && IsWord(name, ":-") &&
      (absl::StartsWithIgnoreCase(name, "gpu:") || absl::StartsWithIgnoreCase(name, "gpu-"));
  return may_be_elsewhere ? absl::OkStatus() : context_.services.fleet.FindDevice(name).status();
}

absl::Status JobQueue::CheckPaths(const v1::CreateJobRequest& request,
                                  const std::vector<jobs::JobOutput>& outputs) const {
  const storage::MediaRoots& roots = context_.services.roots;
  const v1::TranscodeStart& start = request.transcode();
  UniqueFd input;
  if (!start.input_path().empty()) {
    ASSIGN_OR_RETURN(input, roots.OpenInput(start.input_path()));
  }
  for (const v1::FurtherInput& further : start.inputs()) {
    if (further.has_path())
      RETURN_IF_ERROR(WhileDoing(further.name(), roots.OpenInput(further.path()).status()));
  }
  for (const jobs::JobOutput& output : outputs) {
    if (output.destination != jobs::JobOutput::kFolder) continue;
    ASSIGN_OR_RETURN(const storage::OutputFolder folder, request.create_folders()
                                                             ? roots.MakeFolderOf(output.location)
                                                             : roots.OpenFolderOf(output.location));
    if (input.valid()) RETURN_IF_ERROR(storage::CheckReplaceable(folder, output.name, input.get()));
  }
  return jobs::CheckNoOverlap(context_.services, outputs, jobs::ExpectedFiles(outputs));
}

absl::StatusOr<store::JobRecord> JobQueue::Find(const jobs::Identity& client,
                                                const std::string& id) {
  if (!IsWord(id, "")) return store::NoSuchJob(id);
  ASSIGN_OR_RETURN(store::JobRecord record, context_.store.Get(id));
  if (!client.admin && record.owner != client.name) return store::NoSuchJob(id);
  return record;
}

absl::StatusOr<v1::Job> JobQueue::Get(const jobs::Identity& client, const std::string& id) {
  ASSIGN_OR_RETURN(const store::JobRecord record, Find(client, id));
  return ToJobMessage(record);
}

absl::StatusOr<v1::ListJobsResponse> JobQueue::List(const jobs::Identity& client,
                                                    const v1::ListJobsRequest& request) {
  ASSIGN_OR_RETURN(store::JobFilter filter, FilterFor(client, request));
  const int page_size = filter.limit++;  // One more shows whether there is another page.
  ASSIGN_OR_RETURN(const std::vector<store::JobRecord> records, context_.store.List(filter));
  v1::ListJobsResponse page;
  size_t bytes = 0;
  for (int i = 0; i < std::ssize(records); ++i) {
    if (i == page_size || bytes > kMaxPageBytes) {
      page.set_next_page_token(absl::StrCat(records[i - 1].seq));
      break;
    }
    ASSIGN_OR_RETURN(*page.add_jobs(), ToJobMessage(records[i]));
    bytes += page.jobs(i).ByteSizeLong();
  }
  return page;
}

absl::StatusOr<v1::Job> JobQueue::Cancel(const jobs::Identity& client, const std::string& id) {
  RETURN_IF_ERROR(Find(client, id).status());
  ASSIGN_OR_RETURN(const store::JobRecord record, context_.store.Cancel(id, CancelledOutcome()));
  ASSIGN_OR_RETURN(v1::Job job, ToJobMessage(record));
  // The node that made the folder may be gone for good.
  if (store::HasEnded(record.state) && record.attempt > 0)
    context_.folders.Remove(id, jobs::OutputsOf(job.transcode()));
  return job;
}

absl::StatusOr<v1::CancelJobsResponse> JobQueue::CancelByLabel(
    const jobs::Identity& client, const v1::CancelJobsRequest& request,
    const std::function<absl::Status()>& interruption) {
  if (request.labels().empty()) return Error(kInvalidSpec, "name at least one label");
  v1::ListJobsRequest wanted;
  *wanted.mutable_labels() = request.labels();
  wanted.set_owner(request.owner());
  wanted.add_states(v1::Job::QUEUED);
  wanted.add_states(v1::Job::RUNNING);
  ASSIGN_OR_RETURN(store::JobFilter filter, FilterFor(client, wanted));
  v1::CancelJobsResponse response;
  // Newest first, so that the room that a running job leaves does not go to the next of them.
  while (true) {
    ASSIGN_OR_RETURN(const std::vector<store::JobRecord> page, context_.store.List(filter));
    if (page.empty()) return response;
    RETURN_IF_ERROR(interruption());
    ASSIGN_OR_RETURN(const int cancelled, CancelEach(client, page));
    response.set_cancelled(response.cancelled() + cancelled);
    filter.before_seq = page.back().seq;
  }
}

absl::StatusOr<int> JobQueue::CancelEach(const jobs::Identity& client,
                                         const std::vector<store::JobRecord>& records) {
  absl::StatusOr<std::vector<bool>> done =
      context_.store.CancelUnstarted(records, CancelledOutcome());
  // One at a time, they can use the database's reserve.
  if (Is(done.status(), kDiskFull)) done = std::vector<bool>(records.size());
  RETURN_IF_ERROR(done.status());
  int cancelled = static_cast<int>(std::count(done->begin(), done->end(), true));
  for (size_t i = 0; i < records.size(); ++i) {
    if ((*done)[i]) continue;
    const absl::StatusOr<v1::Job> job = Cancel(client, records[i].id);
    if (Is(job.status(), kJobNotFound)) continue;
    RETURN_IF_ERROR(job.status());
    if (job->state() == v1::Job::CANCELLED) ++cancelled;
  }
  return cancelled;
}

absl::StatusOr<v1::Job> JobQueue::Retry(const jobs::Identity& client, const std::string& id) {
  ASSIGN_OR_RETURN(const store::JobRecord ended, Find(client, id));
  RETURN_IF_ERROR(store::CheckRetryable(ended));
  ASSIGN_OR_RETURN(const v1::CreateJobRequest request, RequestOf(ended));
  RETURN_IF_ERROR(CheckHere(request, jobs::OutputsOf(request.transcode())));
  ASSIGN_OR_RETURN(const store::JobRecord queued,
                   context_.store.Retry(id, context_.options.max_queued, kCleanUpTime));
  return ToJobMessage(queued);
}

absl::Status JobQueue::Delete(const jobs::Identity& client, const std::string& id) {
  RETURN_IF_ERROR(Find(client, id).status());
  return context_.store.Delete(id);
}

absl::StatusOr<store::JobCounts> JobQueue::Count() { return context_.store.Count(); }

absl::StatusOr<bool> JobQueue::IsPaused() { return context_.store.IsPaused(); }

absl::StatusOr<bool> JobQueue::SetPaused(const jobs::Identity& admin, bool paused) {
  RETURN_IF_ERROR(context_.store.SetPaused(paused));
  Log(LogLevel::kInfo, "the queue is ", paused ? "paused" : "resumed",
      admin.name.empty() ? "" : " by ", admin.name);
  return paused;
}

absl::Status JobQueue::Watch(const jobs::Identity& client, const std::string& id,
                             JobWatcher& watcher, const system::Waker& waker) {
  MutexLock lock(mutex_);
  const auto entry = watchers_.emplace(id, &waker);
  lock.Unlock();
  absl::Status status = Follow(client, id, watcher, waker);
  lock.Lock();
  watchers_.erase(entry);
  return status;
}

absl::Status JobQueue::Follow(const jobs::Identity& client, const std::string& id,
                              JobWatcher& watcher, const system::Waker& waker) {
  v1::Job sent;
  Seconds last_writable = SteadyNow();
  while (!watcher.IsCancelled()) {
    if (watcher.CanWrite()) {
      last_writable = SteadyNow();
      ASSIGN_OR_RETURN(v1::Job job, Get(client, id));
      if (!MessageDifferencer::Equals(job, sent)) watcher.Write(sent = std::move(job));
      if (sent.has_end_time()) return absl::OkStatus();
    } else if (SteadyNow() - last_writable > context_.services.limits.client_timeout) {
      return Error(kClientStalled, "the client read nothing for too long (--client-timeout)");
    }
    // A job can outlast any grace period, and its watcher can go to another node.
    if (context_.threads.refusing()) return Error(kShuttingDown, "the daemon is stopping");
    waker.Wait(kWatchInterval);
  }
  return Error(kCancelled, "the call was cancelled");
}

void JobQueue::OnJobEnded(const std::string& id) {
  const MutexLock lock(mutex_);
  for (auto [entry, end] = watchers_.equal_range(id); entry != end; ++entry) entry->second->Wake();
}

}  // namespace transcoded::queue
