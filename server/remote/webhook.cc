#include "server/remote/webhook.h"

#include "absl/strings/escaping.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "server/remote/attempts.h"
#include "server/remote/encoding.h"
#include "server/system/waker.h"

namespace transcoded {
namespace {

absl::StatusOr<std::string> Signature(const WebhookMessage& message, const std::string& timestamp) {
  std::string key = message.secret;
  if (absl::string_view encoded = message.secret;
      absl::ConsumePrefix(&encoded, "whsec_") && !absl::Base64Unescape(encoded, &key)) {
    return Error(kInvalidSpec, "the secret begins with whsec_, but the rest is not base64");
  }
  ASSIGN_OR_RETURN(const std::string digest,
                   HmacSha256(key, absl::StrCat(message.id, ".", timestamp, ".", message.body)));
  return "v1," + absl::Base64Escape(digest);
}

absl::Status Post(const NetworkOptions& network, const WebhookMessage& message,
                  const Interrupt& interrupt) {
  const std::string timestamp = absl::StrCat(absl::ToUnixSeconds(absl::Now()));
  HttpRequest request{.method = "POST",
                      .headers = {"Content-Type: application/json", "webhook-id: " + message.id,
                                  "webhook-timestamp: " + timestamp},
                      .text = message.body};
  ASSIGN_OR_RETURN(request.url, UrlParts::Parse(message.url));
  if (!message.secret.empty()) {
    ASSIGN_OR_RETURN(const std::string signature, Signature(message, timestamp));
    request.headers.push_back("webhook-signature: " + signature);
  }
  HttpClient client(network, [&, deadline = SteadyNow() + network.timeout] {
    if (SteadyNow() < deadline) return interrupt();
    return Error(kRemoteUnavailable,
                 absl::StrCat("no answer in ", network.timeout, " s (--remote-timeout)"));
  });
  return SendChecked(client, request, kOutputFailed).status();
}

}  // namespace

absl::Status CheckWebhookUrl(const NetworkOptions& network, absl::string_view url) {
  const absl::StatusOr<UrlParts> parts = UrlParts::Parse(url);
  return WhileDoing("the webhook", parts.ok() ? CheckHttpUrl(network, *parts) : parts.status());
}

absl::Status PostWebhook(const NetworkOptions& network, const WebhookMessage& message,
                         const Interrupt& interrupt) {
  return WhileDoing("cannot call " + RedactWebhookUrl(message.url),
                    Post(network, message, interrupt));
}

}  // namespace transcoded
