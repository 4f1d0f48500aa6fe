#include "server/daemon/queue/job_request.h"

#include <google/protobuf/util/time_util.h>

#include <algorithm>
#include <random>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "base/url.h"
#include "server/common/control/failure.h"
#include "server/daemon/queue/needs.h"

namespace transcoded {
namespace {

using google::protobuf::util::TimeUtil;
using Labels = google::protobuf::Map<std::string, std::string>;

constexpr size_t kMaxRequestBytes = 48 << 10;
constexpr size_t kMaxLabels = 16;
constexpr size_t kMaxLabelNameBytes = 63;
constexpr size_t kMaxTextBytes = 255;
constexpr int kDefaultPageSize = 100;
constexpr int kMaxPageSize = 1000;
constexpr std::chrono::seconds kDefaultRetention = std::chrono::days(7);
constexpr std::chrono::seconds kMaxRetention = std::chrono::years(10);

absl::Status CheckText(const char* what, const std::string& text, size_t max_bytes) {
  if (text.size() <= max_bytes && std::none_of(text.begin(), text.end(), absl::ascii_iscntrl)) {
    return absl::OkStatus();
  }
  return Error(kInvalidSpec, absl::StrCat(what, " must be at most ", max_bytes,
                                          " bytes, with no line break or other control character"));
}

absl::StatusOr<std::vector<std::string>> ToLabelTexts(const Labels& labels) {
  if (labels.size() > kMaxLabels) {
    return Error(kInvalidSpec, absl::StrCat("a job has at most ", kMaxLabels, " labels"));
  }
  std::vector<std::string> texts;
  for (const auto& label : labels) {
    if (label.first.empty() || absl::StrContains(label.first, '=')) {
      return Error(kInvalidSpec, "a label needs a name, without '='");
    }
    RETURN_IF_ERROR(CheckText("a label's name", label.first, kMaxLabelNameBytes));
    RETURN_IF_ERROR(CheckText("a label's value", label.second, kMaxTextBytes));
    texts.push_back(label.first + "=" + label.second);
  }
  std::sort(texts.begin(), texts.end());
  return texts;
}

absl::Status CheckEnds(const v1::TranscodeStart& start) {
  if (start.spec().live() || start.validate_only()) {
    return Error(kInvalidSpec, "a durable job can be neither live nor a dry run");
  }
  if (start.input_path().empty() == start.input_url().empty()) {
    return Error(kInvalidSpec, "a durable job needs either an input path or an input URL");
  }
  if (start.output_path().empty() && start.output_url().empty()) {
    return Error(kInvalidSpec, "a durable job needs an output path or an output URL");
  }
  return absl::OkStatus();
}

absl::StatusOr<Millis> RetentionOf(const v1::CreateJobRequest& request) {
  if (!request.has_retention()) return kDefaultRetention;
  const std::chrono::seconds retention(request.retention().seconds());
  if (retention.count() >= 1 && retention <= kMaxRetention) return retention;
  return Error(kInvalidSpec, "the retention time must be from a second to ten years");
}

std::string NewJobId() {
  std::random_device random;
  return absl::StrCat(absl::Hex(random(), absl::kZeroPad8), absl::Hex(random(), absl::kZeroPad8));
}

absl::Status Parse(const JobRecord& record, const std::string& bytes,
                   google::protobuf::Message& message) {
  if (message.ParseFromString(bytes)) return absl::OkStatus();
  return Error(kInternal, absl::StrCat("job ", record.id, " is damaged in the job database"));
}

void SetTimes(const JobRecord& record, v1::Job& job) {
  const auto timestamp = [](Millis at) { return TimeUtil::MillisecondsToTimestamp(at.count()); };
  *job.mutable_create_time() = timestamp(record.created_at);
  if (record.started_at != Millis()) *job.mutable_start_time() = timestamp(record.started_at);
  if (record.ended_at != Millis()) *job.mutable_end_time() = timestamp(record.ended_at);
  *job.mutable_retention() = TimeUtil::MillisecondsToDuration(record.retention.count());
}

}  // namespace

absl::StatusOr<NewJob> ToNewJob(const std::string& owner, const v1::CreateJobRequest& request) {
  if (request.ByteSizeLong() > kMaxRequestBytes) {
    return Error(kInvalidSpec, "the request is larger than 48 KiB");
  }
  RETURN_IF_ERROR(CheckEnds(request.transcode()));
  RETURN_IF_ERROR(CheckText("the request id", request.request_id(), kMaxTextBytes));
  NewJob job{.id = NewJobId(),
             .owner = owner,
             .request_id = request.request_id(),
             .request = request.SerializeAsString(),
             .priority = request.transcode().priority(),
             .needs = Needs::Of(request.transcode()).Text(),
             .has_webhook = !request.webhook_url().empty()};
  ASSIGN_OR_RETURN(job.labels, ToLabelTexts(request.labels()));
  ASSIGN_OR_RETURN(job.retention, RetentionOf(request));
  return job;
}

absl::StatusOr<JobFilter> ToFilter(const v1::ListJobsRequest& request) {
  if (request.page_size() < 0) return Error(kInvalidSpec, "the page size is negative");
  JobFilter filter;
  filter.limit =
      request.page_size() == 0 ? kDefaultPageSize : std::min(request.page_size(), kMaxPageSize);
  if (!request.page_token().empty() &&
      !absl::SimpleAtoi(request.page_token(), &filter.before_seq)) {
    return Error(kInvalidSpec, "the page token is not one that ListJobs gave");
  }
  for (const int state : request.states()) {
    if (state == v1::Job::STATE_UNSPECIFIED || !v1::Job::State_IsValid(state)) {
      return Error(kInvalidSpec, absl::StrCat("no job can be in state ", state));
    }
    filter.states.push_back(JobState{state});
  }
  RETURN_IF_ERROR(CheckText("the owner", request.owner(), kMaxTextBytes));
  if (!request.owner().empty()) filter.owner = request.owner();
  ASSIGN_OR_RETURN(filter.labels, ToLabelTexts(request.labels()));
  return filter;
}

absl::StatusOr<v1::CreateJobRequest> RequestOf(const JobRecord& record) {
  v1::CreateJobRequest request;
  RETURN_IF_ERROR(Parse(record, record.request, request));
  return request;
}

absl::StatusOr<v1::Job> ToJobMessage(const JobRecord& record) {
  ASSIGN_OR_RETURN(const v1::CreateJobRequest request, RequestOf(record));
  v1::Job job;
  job.set_id(record.id);
  job.set_state(static_cast<v1::Job::State>(record.state));
  *job.mutable_transcode() = Redacted(request.transcode());
  *job.mutable_labels() = request.labels();
  job.set_request_id(request.request_id());
  job.set_owner(ValidUtf8(record.owner));
  job.set_attempts(record.attempt);
  job.set_node(ValidUtf8(record.node));
  SetTimes(record, job);
  if (!record.progress.empty()) {
    RETURN_IF_ERROR(Parse(record, record.progress, *job.mutable_progress()));
  }
  if (record.state == JobState::kSucceeded) {
    RETURN_IF_ERROR(Parse(record, record.outcome, *job.mutable_result()));
  } else if (!record.outcome.empty()) {
    RETURN_IF_ERROR(Parse(record, record.outcome, *job.mutable_error()));
  }
  if (record.webhook != WebhookState::kNone) {
    v1::Webhook& webhook = *job.mutable_webhook();
    webhook.set_url(RedactWebhookUrl(request.webhook_url()));
    webhook.set_state(static_cast<v1::Webhook::State>(record.webhook));
    webhook.set_attempts(record.webhook_tries);
    webhook.set_last_error(ValidUtf8(record.webhook_error));
  }
  return job;
}

v1::TranscodeStart Redacted(v1::TranscodeStart start) {
  start.set_input_url(RedactUrl(start.input_url()));
  if (start.has_output_url()) start.set_output_url(RedactUrl(start.output_url()));
  return start;
}

std::string ToOutcome(const absl::Status& failure) {
  constexpr size_t kMaxMessageBytes = 2000;
  v1::JobError error;
  error.set_code(failure.raw_code());
  error.set_reason(ReasonOf(failure));
  error.set_message(ValidUtf8(failure.message().substr(0, kMaxMessageBytes)));
  return error.SerializeAsString();
}

}  // namespace transcoded
