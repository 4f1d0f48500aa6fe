#include "server/daemon/queue/job_message.h"

#include <google/protobuf/util/time_util.h>
#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "base/url.h"
#include "server/common/control/failure.h"
#include "server/daemon/jobs/request.h"

namespace transcoded::queue {
namespace {

using google::protobuf::util::TimeUtil;

absl::Status Parse(const store::JobRecord& record, const std::string& bytes,
                   google::protobuf::Message& message) {
  if (message.ParseFromString(bytes)) return absl::OkStatus();
  return Error(kInternal, absl::StrCat("job ", record.id, " is damaged in the job database"));
}

void SetTimes(const store::JobRecord& record, v1::Job& job) {
  const auto timestamp = [](store::Millis at) {
    return TimeUtil::MillisecondsToTimestamp(at.count());
  };
  *job.mutable_create_time() = timestamp(record.created_at);
  if (record.started_at != store::Millis())
    *job.mutable_start_time() = timestamp(record.started_at);
  if (record.ended_at != store::Millis()) *job.mutable_end_time() = timestamp(record.ended_at);
  *job.mutable_retention() = TimeUtil::MillisecondsToDuration(record.retention.count());
}

}  // namespace

absl::StatusOr<v1::CreateJobRequest> RequestOf(const store::JobRecord& record) {
  v1::CreateJobRequest request;
  RETURN_IF_ERROR(Parse(record, record.request, request));
  return request;
}

absl::StatusOr<v1::Job> ToJobMessage(const store::JobRecord& record) {
  ASSIGN_OR_RETURN(const v1::CreateJobRequest request, RequestOf(record));
  v1::Job job;
  job.set_id(record.id);
  job.set_state(static_cast<v1::Job::State>(record.state));
  *job.mutable_transcode() = jobs::Redacted(request.transcode());
  *job.mutable_labels() = request.labels();
  job.set_request_id(request.request_id());
  job.set_owner(control::ValidUtf8(record.owner));
  job.set_attempts(record.attempt);
  job.set_retries(record.retries);
  job.set_node(control::ValidUtf8(record.node));
  SetTimes(record, job);
  if (!record.progress.empty()) {
    RETURN_IF_ERROR(Parse(record, record.progress, *job.mutable_progress()));
  }
  if (record.state == store::JobState::kSucceeded) {
    RETURN_IF_ERROR(Parse(record, record.outcome, *job.mutable_result()));
  } else if (!record.outcome.empty()) {
    RETURN_IF_ERROR(Parse(record, record.outcome, *job.mutable_error()));
  }
  if (record.webhook != store::WebhookState::kNone) {
    v1::Webhook& webhook = *job.mutable_webhook();
    webhook.set_url(RedactWebhookUrl(request.webhook_url()));
    webhook.set_state(static_cast<v1::Webhook::State>(record.webhook));
    webhook.set_attempts(record.webhook_tries);
    webhook.set_last_error(control::ValidUtf8(record.webhook_error));
  }
  return job;
}

std::string ToOutcome(const absl::Status& failure) {
  constexpr size_t kMaxMessageBytes = 2000;
  v1::JobError error;
  error.set_code(failure.raw_code());
  error.set_reason(ReasonOf(failure));
  error.set_message(control::ValidUtf8(failure.message().substr(0, kMaxMessageBytes)));
  return error.SerializeAsString();
}

}  // namespace transcoded::queue
