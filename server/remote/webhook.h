#pragma once

#include <string>

#include "absl/status/status.h"
#include "server/remote/options.h"

namespace transcoded {

struct WebhookMessage {
  std::string url;
  std::string id;      // The same for every attempt, so that the receiver can drop a repeat.
  std::string body;    // JSON.
  std::string secret;  // Empty sends no signature. After "whsec_" it is taken to be base64.
};

// Fails with INVALID_SPEC or HOST_NOT_ALLOWED, so that a job can be refused when it is submitted.
absl::Status CheckWebhookUrl(const NetworkOptions& network, absl::string_view url);

// Makes one attempt, of at most the network's timeout, signed as Standard Webhooks are: the header
// webhook-signature is "v1," and the base64 of HMAC-SHA256(secret, "ID.TIMESTAMP.BODY").
//
// REMOTE_UNAVAILABLE is worth another attempt later. Any other failure, apart from the interrupt's
// own, is final. No message holds more of the URL than its host.
absl::Status PostWebhook(const NetworkOptions& network, const WebhookMessage& message,
                         const Interrupt& interrupt);

}  // namespace transcoded
