#include "server/daemon/queue/job_request.h"

#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <random>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "server/daemon/queue/needs.h"

namespace transcoded::queue {
namespace {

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

absl::Status CheckDurable(const v1::TranscodeStart& start,
                          const std::vector<jobs::JobOutput>& outputs) {
  if (start.spec().live() || start.validate_only()) {
    return Error(kInvalidSpec, "a durable job can be neither live nor a dry run");
  }
  if (start.input_path().empty() == start.input_url().empty()) {
    return Error(kInvalidSpec, "a durable job needs either an input path or an input URL");
  }
  if (std::ranges::any_of(start.inputs(), &v1::FurtherInput::has_upload_size)) {
    return Error(kInvalidSpec, "a durable job needs a path or a URL for each further input");
  }
  for (const jobs::JobOutput& output : outputs) {
    if (output.destination == jobs::JobOutput::kClient || output.location.empty()) {
      return Error(kInvalidSpec, "a durable job needs an output path or an output URL");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<store::Millis> RetentionOf(const v1::CreateJobRequest& request) {
  if (!request.has_retention()) return kDefaultRetention;
  const std::chrono::seconds retention(request.retention().seconds());
  if (retention.count() >= 1 && retention <= kMaxRetention) return retention;
  return Error(kInvalidSpec, "the retention time must be from a second to ten years");
}

std::string NewJobId() {
  std::random_device random;
  return absl::StrCat(absl::Hex(random(), absl::kZeroPad8), absl::Hex(random(), absl::kZeroPad8));
}

}  // namespace

absl::StatusOr<store::NewJob> ToNewJob(const std::string& owner,
                                       const v1::CreateJobRequest& request,
                                       const std::vector<jobs::JobOutput>& outputs) {
  if (request.ByteSizeLong() > kMaxRequestBytes) {
    return Error(kInvalidSpec, "the request is larger than 48 KiB");
  }
  // One such job would keep REST from listing any.
  if (std::string json;
      !google::protobuf::util::MessageToJsonString(request.transcode(), &json).ok()) {
    return Error(kInvalidSpec, "the request has a time that is out of range");
  }
  RETURN_IF_ERROR(CheckDurable(request.transcode(), outputs));
  RETURN_IF_ERROR(CheckText("the request id", request.request_id(), kMaxTextBytes));
  store::NewJob job{.id = NewJobId(),
                    .owner = owner,
                    .request_id = request.request_id(),
                    .request = request.SerializeAsString(),
                    .priority = request.transcode().priority(),
                    .needs = Needs::Of(request.transcode(), outputs).Text(),
                    .has_webhook = !request.webhook_url().empty()};
  ASSIGN_OR_RETURN(job.labels, ToLabelTexts(request.labels()));
  ASSIGN_OR_RETURN(job.retention, RetentionOf(request));
  return job;
}

absl::StatusOr<store::JobFilter> ToFilter(const v1::ListJobsRequest& request) {
  if (request.page_size() < 0) return Error(kInvalidSpec, "the page size is negative");
  store::JobFilter filter;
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
    filter.states.push_back(store::JobState{state});
  }
  RETURN_IF_ERROR(CheckText("the owner", request.owner(), kMaxTextBytes));
  if (!request.owner().empty()) filter.owner = request.owner();
  ASSIGN_OR_RETURN(filter.labels, ToLabelTexts(request.labels()));
  return filter;
}

}  // namespace transcoded::queue
