#include "server/daemon/queue/webhook_sender.h"

#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <fstream>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "base/system_error.h"
#include "server/common/system/log.h"
#include "server/daemon/queue/job_message.h"
#include "server/daemon/storage/secret_file.h"
#include "server/daemon/store/job_store.h"

namespace transcoded::queue {
namespace {

constexpr int kMaxInFlight = 32;

// The pauses double from a second to an hour, so the last try is about a day after the first.
constexpr int kMaxTries = 36;
store::Millis PauseAfterTry(int tries, int asked_seconds) {
  const std::chrono::seconds pause(std::max(1 << std::min(tries - 1, 12), asked_seconds));
  return std::min<store::Millis>(pause, std::chrono::hours(1));
}

absl::StatusOr<std::string> ReadSecret(const std::string& path) {
  std::ifstream file(path);
  std::string line;
  if (!file) return SystemError(kInvalidSpec, "--webhook-secret-file " + path);
  std::getline(file, line);
  // Some editors begin a file with a byte order mark.
  const std::string secret(absl::StripAsciiWhitespace(absl::StripPrefix(line, "\xEF\xBB\xBF")));
  if (!secret.empty()) return secret;
  return Error(kInvalidSpec, "--webhook-secret-file " + path + ": the first line is empty");
}

}  // namespace

absl::StatusOr<std::string> LoadWebhookSecret(const QueueOptions& options) {
  if (!options.webhook_secret_file.empty()) return ReadSecret(options.webhook_secret_file);
  if (!options.database.empty()) return "";
  const std::string path = options.state_dir + "/webhook-secret";
  if (absl::StatusOr<std::string> secret = ReadSecret(path); secret.ok()) return secret;
  RETURN_IF_ERROR(storage::MakeSecretFile(
      path, [](const std::string& bytes) { return "whsec_" + absl::Base64Escape(bytes); }));
  return ReadSecret(path);
}

absl::StatusOr<std::string> WebhookBody(const google::protobuf::Message& subject) {
  google::protobuf::util::JsonPrintOptions style;
  style.preserve_proto_field_names = true;
#if GOOGLE_PROTOBUF_VERSION >= 5026000
  style.always_print_fields_with_no_presence = true;
#else
  style.always_print_primitive_fields = true;
#endif
  std::string body;
  if (google::protobuf::util::MessageToJsonString(subject, &body, style).ok()) return body;
  return Error(kInternal, "the webhook's body cannot be written as JSON");
}

WebhookSender::WebhookSender(const QueueContext& context)
    : context_(context), threads_(kMaxInFlight) {}

void WebhookSender::Start() {
  if (remote::IsAmbiguousSecret(context_.webhook_secret)) {
    Log(LogLevel::kWarning,
        "--webhook-secret-file: the secret lacks whsec_, so a receiver that decodes it as base64 "
        "will refuse each webhook once; for such a receiver, put whsec_ before the secret");
  }
  if (!context_.webhook_secret.empty()) claiming_.Start([this] { return ClaimWebhook(); });
}

WebhookSender::~WebhookSender() {
  claiming_.Stop();
  threads_.Abort();
  // Each of them ends by its own deadlines.
  while (!threads_.WaitUntilIdle(1)) {
  }
}

Seconds WebhookSender::ClaimWebhook() {
  constexpr Seconds kPoll = 1;
  if (in_flight_ >= kMaxInFlight) return kPoll;
  const Seconds term = context_.services.remote.network.timeout + context_.options.lease;
  const std::optional<store::JobRecord> job =
      context_.store.ClaimWebhook(store::Millis(static_cast<int64_t>(term * 1000)))
          .value_or(std::nullopt);
  if (!job) return kPoll;
  ++in_flight_;
  const auto end = [this, job = *job](const remote::WebhookOutcome& outcome) {
    RecordOutcome(job, outcome);
    --in_flight_;
    claiming_.Wake();
  };
  const absl::Status launched =
      threads_.LaunchUncounted(nullptr, [this, end, job = *job] { end(Post(job)); });
  if (!launched.ok()) end({launched});
  return 0;
}

absl::StatusOr<remote::WebhookMessage> WebhookSender::MessageAbout(
    const store::JobRecord& job) const {
  ASSIGN_OR_RETURN(const v1::CreateJobRequest request, RequestOf(job));
  ASSIGN_OR_RETURN(v1::Job described, ToJobMessage(job));
  described.clear_webhook();  // So that every try has the same body.
  // A receiver drops an id that it has seen, so each of a job's ends has its own.
  const std::string id = job.retries == 0 ? job.id : absl::StrCat(job.id, "-", job.retries);
  remote::WebhookMessage message{
      .url = request.webhook_url(), .id = id, .secret = context_.webhook_secret};
  ASSIGN_OR_RETURN(message.body, WebhookBody(described));
  return message;
}

remote::WebhookOutcome WebhookSender::Post(const store::JobRecord& job) const {
  const absl::StatusOr<remote::WebhookMessage> message = MessageAbout(job);
  if (!message.ok()) return {message.status()};
  return remote::PostWebhook(context_.services.remote.network, *message, [this] {
    return threads_.aborted() ? Error(kShuttingDown, "the daemon stopped") : absl::OkStatus();
  });
}

void WebhookSender::RecordOutcome(const store::JobRecord& job,
                                  const remote::WebhookOutcome& outcome) const {
  const JobLogScope scope(job.id, job.owner);
  store::WebhookState state = store::WebhookState::kDelivered;
  const std::string error(outcome.status.message());
  if (!outcome.status.ok()) {
    const bool again = !outcome.gone && job.webhook_tries < kMaxTries;
    state = again ? store::WebhookState::kPending : store::WebhookState::kAbandoned;
    Log(again ? LogLevel::kInfo : LogLevel::kWarning, "the webhook ",
        again ? "will be tried again: " : "is abandoned: ", error);
  }
  // If this is lost, the webhook is due again when its term is over.
  const absl::Status stored = context_.store.SettleWebhook(
      job, state, error, PauseAfterTry(job.webhook_tries, outcome.retry_after));
  if (!stored.ok()) Log(LogLevel::kDebug, stored.message());
}

}  // namespace transcoded::queue
