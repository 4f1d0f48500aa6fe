#pragma once

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "server/common/remote/http_client.h"

namespace transcoded::remote {

// The text of the first element of that name in one of S3's replies; empty when there is none.
std::string XmlElement(absl::string_view document, absl::string_view name);
bool HasXmlElement(absl::string_view document, absl::string_view name);

// Why a reply is a failure: REMOTE_UNAVAILABLE if that may pass, REMOTE_DENIED, or `otherwise`.
// Servers quote the request, signature and all, so no more of the body is shown than S3's code.
absl::Status ReplyFailure(const HttpReply& reply, Reason otherwise);

// One attempt, in which a reply that did not succeed is a failure too.
absl::StatusOr<HttpReply> SendChecked(HttpClient& client, const HttpRequest& request,
                                      Reason otherwise);

// Sleeps, unless it is interrupted.
absl::Status Pause(const Interrupt& interrupt, double seconds);

// Repeats `attempt`, after growing pauses, while it fails with REMOTE_UNAVAILABLE.
absl::Status WithRetries(const NetworkOptions& network, const Interrupt& interrupt,
                         const std::function<absl::Status()>& attempt);
inline absl::Status WithRetries(const HttpClient& client,
                                const std::function<absl::Status()>& attempt) {
  return WithRetries(client.network(), client.interrupt(), attempt);
}

}  // namespace transcoded::remote
