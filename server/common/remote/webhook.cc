#include "server/common/remote/webhook.h"

#include <span>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "server/common/remote/attempts.h"
#include "server/common/remote/encoding.h"
#include "server/common/system/waker.h"

namespace transcoded::remote {
namespace {

constexpr int kGone = 410;

// The keys that a secret may stand for, the usual one first. An empty secret has none.
absl::StatusOr<std::vector<std::string>> KeysOf(const std::string& secret) {
  absl::string_view encoded = secret;
  const bool prefixed = absl::ConsumePrefix(&encoded, "whsec_");
  std::string decoded;
  const bool is_base64 = absl::Base64Unescape(encoded, &decoded);
  if (prefixed && !is_base64) {
    return Error(kInvalidSpec, "the secret begins with whsec_, but the rest is not base64");
  }
  std::vector<std::string> keys;
  if (secret.empty()) return keys;
  if (!prefixed) keys.push_back(secret);
  if (is_base64) keys.push_back(decoded);
  return keys;
}

absl::StatusOr<HttpReply> PostSigned(HttpClient& client, const WebhookMessage& message,
                                     std::span<const std::string> keys) {
  const std::string timestamp = absl::StrCat(absl::ToUnixSeconds(absl::Now()));
  HttpRequest request{.method = "POST",
                      .headers = {"Content-Type: application/json", "webhook-id: " + message.id,
                                  "webhook-timestamp: " + timestamp},
                      .text = message.body};
  ASSIGN_OR_RETURN(request.url, UrlParts::Parse(message.url));
  if (!keys.empty()) request.headers.emplace_back("webhook-signature:");
  for (const std::string& key : keys) {
    ASSIGN_OR_RETURN(const std::string digest,
                     HmacSha256(key, absl::StrCat(message.id, ".", timestamp, ".", message.body)));
    absl::StrAppend(&request.headers.back(), " v1,", absl::Base64Escape(digest));
  }
  return client.Send(request);
}

// A receiver that does not catch its library's exception answers 500.
bool MayRefuseSignature(const HttpReply& reply) {
  return (reply.status == 400 || reply.status == 401 || reply.status == 403 ||
          reply.status == 500) &&
         reply.Header("retry-after").empty();
}

absl::StatusOr<HttpReply> Post(const NetworkOptions& network, const WebhookMessage& message,
                               const Interrupt& interrupt) {
  HttpClient client(network, [&, deadline = SteadyNow() + network.timeout] {
    if (SteadyNow() < deadline) return interrupt();
    return Error(kRemoteUnavailable,
                 absl::StrCat("no answer in ", network.timeout, " s (--remote-timeout)"));
  });
  ASSIGN_OR_RETURN(const std::vector<std::string> keys, KeysOf(message.secret));
  if (keys.size() < 2) return PostSigned(client, message, keys);
  // One signature comes first, because a receiver may compare the whole header.
  ASSIGN_OR_RETURN(HttpReply first, PostSigned(client, message, std::span(keys).first(1)));
  if (!MayRefuseSignature(first)) return first;
  absl::StatusOr<HttpReply> second = PostSigned(client, message, keys);
  if (second.ok() && MayRefuseSignature(*second)) return first;
  return second;
}

}  // namespace

absl::Status CheckWebhookUrl(const NetworkOptions& network, absl::string_view url) {
  const absl::StatusOr<UrlParts> parts = UrlParts::Parse(url);
  return WhileDoing("the webhook", parts.ok() ? CheckHttpUrl(network, *parts) : parts.status());
}

bool IsAmbiguousSecret(const std::string& secret) {
  const absl::StatusOr<std::vector<std::string>> keys = KeysOf(secret);
  return keys.ok() && keys->size() > 1;
}

WebhookOutcome PostWebhook(const NetworkOptions& network, const WebhookMessage& message,
                           const Interrupt& interrupt) {
  const absl::StatusOr<HttpReply> reply = Post(network, message, interrupt);
  WebhookOutcome outcome{reply.status()};
  if (reply.ok() && !reply->succeeded()) {
    outcome = {ReplyFailure(*reply, kOutputFailed), reply->status == kGone};
    if (!absl::SimpleAtoi(reply->Header("retry-after"), &outcome.retry_after))
      outcome.retry_after = 0;
  }
  outcome.status = WhileDoing("cannot call " + RedactWebhookUrl(message.url), outcome.status);
  return outcome;
}

}  // namespace transcoded::remote
