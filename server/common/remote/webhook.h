#pragma once

#include <string>

#include "absl/status/status.h"
#include "server/common/remote/options.h"

namespace transcoded::remote {

struct WebhookMessage {
  std::string url;
  std::string id;      // The same for every attempt, so that the receiver can drop a repeat.
  std::string body;    // JSON.
  std::string secret;  // Empty sends no signature. After "whsec_" it is taken to be base64.
};

// How an attempt went.
struct WebhookOutcome {
  absl::Status status;
  bool gone = false;    // The receiver wants no more attempts. Any other failure is worth one.
  int retry_after = 0;  // The seconds for which it asked to be left alone.
};

// Whether a secret can be read in two ways: as its own bytes, and as base64, which is what the
// libraries of Standard Webhooks do even without "whsec_".
bool IsAmbiguousSecret(const std::string& secret);

// Fails with INVALID_SPEC or HOST_NOT_ALLOWED, so that a job can be refused when it is submitted.
absl::Status CheckWebhookUrl(const NetworkOptions& network, absl::string_view url);

// Makes one attempt, of at most the network's timeout, signed as Standard Webhooks are: the header
// webhook-signature is "v1," and the base64 of HMAC-SHA256(secret, "ID.TIMESTAMP.BODY").
//
// An ambiguous secret signs with its own bytes. A receiver that refuses that is asked again at
// once, with both signatures. No message holds more of the URL than its host.
WebhookOutcome PostWebhook(const NetworkOptions& network, const WebhookMessage& message,
                           const Interrupt& interrupt);

}  // namespace transcoded::remote
